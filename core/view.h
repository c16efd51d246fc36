// A tensor's elements seen through strides, so that a permutation needs no copy.
#ifndef LANEWISE_CORE_VIEW_H_
#define LANEWISE_CORE_VIEW_H_

#include <span>
#include <vector>

#include "core/broadcast.h"
#include "core/fail.h"

namespace lanewise {

inline Strides DenseStrides(const Shape& shape) {
  Strides strides{};
  int64_t stride = 1;
  for (size_t axis = shape.rank(); axis-- > 0; stride *= shape[axis]) strides[axis] = stride;
  return strides;
}

inline Shape WithDim(const Shape& shape, size_t axis, int64_t dim) {
  Shape result;
  for (size_t i = 0; i < shape.rank(); ++i) result.push_back(i == axis ? dim : shape[i]);
  return result;
}

inline Shape WithoutAxis(const Shape& shape, size_t axis) {
  Shape result = shape.dims().first(axis);
  for (const int64_t dim : shape.dims().subspan(axis + 1)) result.push_back(dim);
  return result;
}

// `axis` is the new axis's place in the result.
inline Shape WithNewAxis(const Shape& shape, size_t axis, int64_t dim) {
  Shape result = shape.dims().first(axis);
  result.push_back(dim);
  for (const int64_t later : shape.dims().subspan(axis)) result.push_back(later);
  return result;
}

// For each axis of the result, the axis of the source. Empty keeps the order.
using Permutation = std::vector<int64_t>;

struct View {
  Shape shape;
  Strides strides;

  explicit View(const Shape& dense) : shape(dense), strides(DenseStrides(dense)) {}

  // A dense tensor, transposed by the Permutation `order`.
  View(const Shape& dense, std::span<const int64_t> order) : View(dense) { Permute(order); }

  // Throws Error if `order` has the wrong length; the caller must have checked that it names each
  // axis once.
  void Permute(std::span<const int64_t> order) {
    if (order.empty()) return;
    if (order.size() != shape.rank())
      FailArgument("the perm ", ToString(order), " does not permute the axes of ", shape);
    const View original = *this;
    shape = {};
    for (size_t axis = 0; axis < order.size(); ++axis) {
      shape.push_back(original.shape[static_cast<size_t>(order[axis])]);
      strides[axis] = original.strides[static_cast<size_t>(order[axis])];
    }
  }

  // The strides of the first `rank` axes as they broadcast to `result`: 0 where they repeat.
  Strides StridesWithin(const Shape& result, size_t rank) const {
    Strides within{};
    for (size_t axis = 0; axis < rank; ++axis)
      within[result.rank() - rank + axis] = shape[axis] == 1 ? 0 : strides[axis];
    return within;
  }
};

}  // namespace lanewise

#endif  // LANEWISE_CORE_VIEW_H_
