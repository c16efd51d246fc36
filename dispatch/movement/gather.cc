// GatherSlices, which copy.h declares.
#include <algorithm>
#include <cstring>
#include <span>

#include "core/memory.h"
#include "dispatch/interruption.h"
#include "dispatch/movement/copy.h"

namespace lanewise {
namespace {

template <typename Index>
struct SliceGather {
  const void* data;
  size_t length;
  size_t slice_bytes;
  std::span<const Index> indices;
  void* output;

  size_t Resolve(int64_t index) const {
    return static_cast<size_t>(index < 0 ? index + static_cast<int64_t>(length) : index);
  }

  // Writes the output's slices from `begin` up to but without `end`.
  void operator()(size_t begin, size_t end) const {
    // A copy of the members, which the compiler could otherwise not keep in registers.
    WithKnownSize(slice_bytes, [&, *this](auto bytes) {
      void* to = AddBytes(output, begin * bytes);
      for (size_t outer = begin / indices.size(); begin < end; ++outer) {
        const void* from = AddBytes(data, outer * length * bytes);
        const size_t first = begin - outer * indices.size();
        const size_t count = std::min(end - begin, indices.size() - first);
#pragma GCC unroll 4
        for (const int64_t index : indices.subspan(first, count)) {
          std::memcpy(to, AddBytes(from, Resolve(index) * bytes), bytes);
          to = AddBytes(to, size_t{bytes});
        }
        begin += count;
      }
    });
  }
};

template <typename Index>
void GatherBy(Device& device, const Tensor& data, const AxisSplit& split,
              std::span<const Index> indices, void* output) {
  const size_t bytes = split.inner * ElementSize(data.type());
  const SliceGather<Index> gather{data.data(), split.length, bytes, indices, output};
  const size_t slices = split.outer * indices.size();
  const size_t work = bytes / 4 + 4;
  const size_t worst_work = (work + 4) * kUncachedWork;
  if (worst_work < kWorkBetweenChecks)
    return ParallelForWithChecks(device, slices, work, worst_work, gather);
  // A slice this long is itself shared between threads, and interrupted.
  for (size_t slice = 0; slice < slices; ++slice) {
    const size_t source =
        slice / indices.size() * split.length + gather.Resolve(indices[slice % indices.size()]);
    CheckInterruption();
    CopyNest(1)
        .Axis(static_cast<int64_t>(bytes), 1, 1)
        .Run(device, AddBytes(data.data(), source * bytes), AddBytes(output, slice * bytes));
  }
}

}  // namespace

void GatherSlices(Device& device, const Tensor& data, const AxisSplit& split, const Tensor& indices,
                  Tensor& output) {
  if (output.size() == 0) return;
  if (indices.type() == ElementType::kInt32) {
    GatherBy(device, data, split, indices.values<int32_t>(), output.mutable_data());
  } else {
    GatherBy(device, data, split, indices.values<int64_t>(), output.mutable_data());
  }
}

void GatherSlicesSerially(const void* data, const AxisSplit& split, size_t element_size,
                          std::span<const int64_t> indices, void* output) {
  SliceGather<int64_t>{data, split.length, split.inner * element_size, indices, output}(
      0, split.outer * indices.size());
}

}  // namespace lanewise
