// The dimensions of a shape that may be known only in part, as it is while a model loads.
//
// A dimension is a size (0 or more), kUnknownDim, or a symbol (any lower number). Two dimensions
// with the same symbol are equal in every run. At run time all are sizes, so the same functions
// serve then. Each throws Error only for what is wrong whatever the unknown sizes turn out to be.
#ifndef LANEWISE_CORE_DIMS_H_
#define LANEWISE_CORE_DIMS_H_

#include <algorithm>
#include <array>
#include <optional>
#include <span>
#include <string>

#include "core/fail.h"
#include "lanewise/shape.h"
#include "lanewise/value_info.h"

namespace lanewise {

using DimSpan = std::span<const int64_t>;

constexpr bool IsKnown(int64_t dim) { return dim >= 0; }
constexpr bool Differ(int64_t a, int64_t b) { return a != b && IsKnown(a) && IsKnown(b); }
// Of two dimensions that must be equal, the one that says more.
constexpr int64_t BetterKnown(int64_t a, int64_t b) {
  return IsKnown(b) || a == kUnknownDim ? b : a;
}

// At most kMaxRank dimensions, held without allocation.
class Dims {
 public:
  Dims() {}  // NOLINT(modernize-use-equals-default): that would zero the unused dimensions.
  Dims(DimSpan dims) { append(dims); }
  Dims(std::initializer_list<int64_t> dims) : Dims(DimSpan(dims.begin(), dims.size())) {}
  Dims(const Shape& shape) : rank_(shape.rank()) {
    // A call of memmove would cost more than these few moves.
    for (size_t axis = 0; axis < kMaxRank && axis < rank_; ++axis) dims_[axis] = shape[axis];
  }

  size_t rank() const { return rank_; }
  int64_t operator[](size_t axis) const {
    LANEWISE_ASSERT(axis < rank_);
    return dims_[axis];
  }
  int64_t& operator[](size_t axis) {
    LANEWISE_ASSERT(axis < rank_);
    return dims_[axis];
  }
  int64_t back() const { return (*this)[rank_ - 1]; }
  const int64_t* begin() const { return dims_; }
  const int64_t* end() const { return dims_ + rank_; }
  DimSpan first(size_t count) const { return DimSpan(dims_, rank_).first(count); }
  DimSpan from(size_t axis) const { return DimSpan(dims_, rank_).subspan(axis); }
  bool all_known() const { return std::all_of(begin(), end(), IsKnown); }
  // All must be known.
  Shape shape() const { return from(0); }

  void push_back(int64_t dim) {
    if (rank_ == kMaxRank) FailArgument("the rank is above the limit of ", kMaxRank);
    dims_[rank_++] = dim;
  }
  Dims& append(DimSpan dims) {
    for (const int64_t dim : dims) push_back(dim);
    return *this;
  }
  Dims With(size_t axis, int64_t dim) const {
    Dims changed = *this;
    changed[axis] = dim;
    return changed;
  }

 private:
  size_t rank_ = 0;
  int64_t dims_[kMaxRank];
};

// Absent if even the rank is unknown.
using PartialShape = std::optional<Dims>;

// For a shape that is known in full, as each one is in a run.
inline Shape ShapeOf(const PartialShape& dims) {
  if (!dims) FailArgument("the rank is above the limit of ", kMaxRank);
  return dims->shape();
}

// "[?, 3]".
std::string ToString(const Dims& dims);

// `rank` unknown dimensions. Absent if `rank` is itself unknown, or above the limit.
PartialShape UnknownDims(int64_t rank);

// A product or a sum of one unknown dimension with only neutral numbers is that dimension.
int64_t DimProduct(DimSpan dims);
int64_t DimProduct(int64_t a, int64_t b);
int64_t DimSum(int64_t a, int64_t b);

// Whether the two are equal in some run, and whether they are in every run.
bool MayEqual(const Dims& a, const Dims& b);
bool AlwaysEqual(const Dims& a, const Dims& b);

// The dimensions that all operands stretch to, under NumPy's rules.
Dims BroadcastDims(std::span<const DimSpan> operands);
inline Dims BroadcastDims(DimSpan a, DimSpan b) { return BroadcastDims(std::array{a, b}); }

// Whether `operand` can stretch to `result` without changing it.
bool MayBroadcastTo(DimSpan operand, DimSpan result);

}  // namespace lanewise

#endif  // LANEWISE_CORE_DIMS_H_
