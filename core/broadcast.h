// Shapes and strides under NumPy-style (multidirectional) broadcasting, for any number of operands.
// Nothing here allocates.
#ifndef LANEWISE_CORE_BROADCAST_H_
#define LANEWISE_CORE_BROADCAST_H_

#include <array>
#include <cstdint>
#include <span>

#include "lanewise/shape.h"

namespace lanewise {

// The shape that both operands broadcast to. Throws Error with their shapes if there is none.
Shape BroadcastShapes(const Shape& a, const Shape& b);

// Whether broadcasting `operand` with `result` gives `result`.
bool BroadcastsTo(const Shape& operand, const Shape& result);

// Bit i is set if an operand's elements change along axis i, and clear if they repeat.
using AxisMask = uint32_t;
static_assert(kMaxRank < 32);

constexpr bool HasAxis(AxisMask mask, size_t axis) { return ((mask >> axis) & 1) != 0; }
constexpr AxisMask AxesBelow(size_t rank) { return (AxisMask{1} << rank) - 1; }

// The axes of `result` along which `operand` is not repeated.
AxisMask VaryingAxes(const Shape& operand, const Shape& result);

// The shape of the shallowest loop nest that covers `result`. Drops axes of size 1, and joins two
// neighbouring axes if each operand either varies along both or repeats along both. `masks` has one
// for each operand, and is rewritten for the shape returned, whose rank is at least 1.
Shape MergeAxes(const Shape& result, std::span<AxisMask> masks);

using Strides = std::array<int64_t, kMaxRank>;

// The element strides of a dense operand within `result`: 0 where it repeats.
Strides StridesOf(const Shape& result, AxisMask varying);

// Splits the row-major `index` into coordinates in the first `rank` axes of `shape`, and returns
// their offset in elements under `strides`.
inline int64_t OffsetAt(const Shape& shape, size_t rank, const Strides& strides, int64_t index) {
  int64_t offset = 0;
  for (size_t axis = rank; axis-- > 0 && index != 0; index /= shape[axis]) {
    offset += index % shape[axis] * strides[axis];
  }
  return offset;
}

}  // namespace lanewise

#endif  // LANEWISE_CORE_BROADCAST_H_
