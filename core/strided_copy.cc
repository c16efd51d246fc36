#include "core/strided_copy.h"

#include <algorithm>
#include <cstring>

#include "core/memory.h"

namespace lanewise {
namespace {

// A view with no axis of size 1, no two that could be one, and its contiguous tail as the element.
struct CopyLoops {
  size_t rank = 0;
  Strides dims{};
  Strides byte_strides{};
  size_t run_bytes = 0;
};

CopyLoops Simplify(const Shape& shape, const Strides& strides, size_t element_size) {
  CopyLoops walk{.run_bytes = element_size};
  for (size_t axis = 0; axis < shape.rank(); ++axis) {
    if (shape[axis] == 1) continue;
    const int64_t stride = strides[axis] * static_cast<int64_t>(element_size);
    if (walk.rank > 0 && walk.byte_strides[walk.rank - 1] == stride * shape[axis]) {
      walk.dims[walk.rank - 1] *= shape[axis];
    } else {
      walk.dims[walk.rank++] = shape[axis];
    }
    walk.byte_strides[walk.rank - 1] = stride;
  }
  if (walk.rank > 0 && walk.byte_strides[walk.rank - 1] == static_cast<int64_t>(element_size)) {
    walk.run_bytes *= static_cast<size_t>(walk.dims[--walk.rank]);
  }
  return walk;
}

// Returns the end of what it wrote.
template <typename Size>
std::byte* CopyAxis(const CopyLoops& walk, Size run_bytes, size_t axis, const std::byte* source,
                    std::byte* destination) {
  const int64_t count = walk.dims[axis];
  const int64_t stride = walk.byte_strides[axis];
  if (axis + 1 < walk.rank) {
    for (int64_t i = 0; i < count; ++i) {
      destination = CopyAxis(walk, run_bytes, axis + 1, source + i * stride, destination);
    }
    return destination;
  }
  for (int64_t i = 0; i < count; ++i, destination += run_bytes) {
    std::memcpy(destination, source + i * stride, run_bytes);
  }
  return destination;
}

}  // namespace

void StridedCopy(const void* source, const Shape& shape, const Strides& strides,
                 size_t element_size, void* destination) {
  if (shape.element_count() == 0) return;
  const CopyLoops walk = Simplify(shape, strides, element_size);
  if (walk.rank == 0) {
    std::memcpy(destination, source, walk.run_bytes);
    return;
  }
  WithKnownSize(walk.run_bytes, [&](auto run_bytes) {
    CopyAxis(walk, run_bytes, 0, static_cast<const std::byte*>(source),
             static_cast<std::byte*>(destination));
  });
}

}  // namespace lanewise
