#include "dispatch/elementwise/block_caster.h"

#include <algorithm>
#include <cstring>

#include "core/memory.h"

namespace lanewise {

CastStep FirstCastStep(const KernelTable& kernels, ElementType from, ElementType to) {
  using enum ElementType;
  if (from == kBool) return {nullptr, kUint8};
  const ByType<ElementwiseFn>& direct = kernels.cast.direct[TypeIndex(from)];
  if (direct[TypeIndex(to)] != nullptr) return {direct[TypeIndex(to)], to};
  if (kIntegerTypes.contains(from) && kIntegerTypes.contains(to)) return {nullptr, to};
  // The remaining casts have a 16-bit float on at least one side, and pass through float32.
  const ElementwiseFn odd = kernels.cast.to_float32_odd[TypeIndex(from)];
  return {odd != nullptr ? odd : direct[TypeIndex(kFloat32)], kFloat32};
}

void BlockCaster::FindKernels(const KernelTable& kernels, ElementType from, ElementType to) {
  while (from != to) {
    const CastStep step = FirstCastStep(kernels, from, to);
    (first_ == nullptr ? first_ : second_) = step.kernel;
    from = step.type;
  }
}

void BlockCaster::operator()(const void* source, size_t count, void* destination) const {
  if (count == 0) return;
  if (first_ == nullptr) {
    std::memcpy(destination, source, count * to_size_);
  } else if (second_ == nullptr) {
    first_({{source}, destination, count, 0, {}});
  } else {
    alignas(kAlignment) float halfway[1024];
    for (size_t done = 0; done < count; done += std::size(halfway)) {
      const size_t part = std::min(std::size(halfway), count - done);
      first_({{AddBytes(source, done * from_size_)}, halfway, part, 0, {}});
      second_({{halfway}, AddBytes(destination, done * to_size_), part, 0, {}});
    }
  }
}

void BlockCaster::operator()(const MatrixView& source, void* destination,
                             size_t destination_stride) const {
  if (source.stride == source.columns && destination_stride == source.columns)
    return (*this)(source.data, source.rows * source.columns, destination);
  for (size_t row = 0; row < source.rows; ++row) {
    (*this)(AddBytes(source.data, row * source.stride * from_size_), source.columns,
            AddBytes(destination, row * destination_stride * to_size_));
  }
}

}  // namespace lanewise
