#include "core/broadcast.h"

#include <algorithm>

#include "core/dims.h"

namespace lanewise {
namespace {

// The dimension of `operand` that lines up with `axis` of a result of rank `rank`.
int64_t AlignedDim(const Shape& operand, size_t axis, size_t rank) {
  const size_t missing = rank - operand.rank();
  return axis < missing ? 1 : operand[axis - missing];
}

}  // namespace

Shape BroadcastShapes(const Shape& a, const Shape& b) {
  return BroadcastDims(a.dims(), b.dims()).shape();
}

bool BroadcastsTo(const Shape& operand, const Shape& result) {
  return MayBroadcastTo(operand.dims(), result.dims());
}

AxisMask VaryingAxes(const Shape& operand, const Shape& result) {
  if (operand.element_count() == 1) return 0;
  AxisMask mask = 0;
  for (size_t axis = 0; axis < result.rank(); ++axis) {
    if (AlignedDim(operand, axis, result.rank()) != 1) mask |= AxisMask{1} << axis;
  }
  return mask;
}

Shape MergeAxes(const Shape& result, std::span<AxisMask> masks) {
  Shape merged;
  // For each merged axis, the first of the original axes that it joins.
  std::array<size_t, kMaxRank> leaders{};
  size_t rank = 0;
  int64_t dim = 1;
  for (size_t axis = 0; axis < result.rank(); ++axis) {
    if (result[axis] == 1) continue;
    const bool joins = rank > 0 && std::ranges::all_of(masks, [&](AxisMask mask) {
                         return HasAxis(mask, axis) == HasAxis(mask, leaders[rank - 1]);
                       });
    if (!joins) {
      if (rank > 0) merged.push_back(dim);
      leaders[rank++] = axis;
      dim = 1;
    }
    dim *= result[axis];
  }
  merged.push_back(dim);

  for (AxisMask& mask : masks) {
    // If the result has one element, each operand counts as varying, and needs no special case.
    AxisMask rewritten = rank == 0 ? 1 : 0;
    for (size_t axis = 0; axis < rank; ++axis) {
      if (HasAxis(mask, leaders[axis])) rewritten |= AxisMask{1} << axis;
    }
    mask = rewritten;
  }
  return merged;
}

Strides StridesOf(const Shape& result, AxisMask varying) {
  Strides strides{};
  int64_t stride = 1;
  for (size_t axis = result.rank(); axis-- > 0;) {
    if (!HasAxis(varying, axis)) continue;
    strides[axis] = stride;
    stride *= result[axis];
  }
  return strides;
}

}  // namespace lanewise
