#ifndef LANEWISE_SHAPE_H_
#define LANEWISE_SHAPE_H_

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <span>
#include <string>
#include <vector>

#include "lanewise/detail/assertion.h"
#include "lanewise/export.h"

namespace lanewise {

inline constexpr size_t kMaxRank = 16;

// The dimensions of a tensor, held without allocation. A Shape is always valid: making one with a
// negative dimension, more than kMaxRank of them, or a product that overflows throws Error.
class LANEWISE_API Shape {
 public:
  Shape() {}  // NOLINT(modernize-use-equals-default): that would zero the unused dimensions.
  Shape(std::span<const int64_t> dims) {
    for (const int64_t dim : dims) push_back(dim);
  }
  Shape(std::initializer_list<int64_t> dims) : Shape(std::span(dims.begin(), dims.size())) {}
  Shape(const std::vector<int64_t>& dims) : Shape(std::span(dims)) {}

  size_t rank() const { return rank_; }
  int64_t element_count() const { return has_zero_ ? 0 : nonzero_product_; }

  int64_t operator[](size_t axis) const {
    LANEWISE_ASSERT(axis < rank_);
    return dims_[axis];
  }
  int64_t back() const { return (*this)[rank_ - 1]; }
  const int64_t* begin() const { return dims_; }
  const int64_t* end() const { return dims_ + rank_; }
  std::span<const int64_t> dims() const { return {dims_, rank_}; }

  // The product of the dimensions from `first` up to but without `last`.
  int64_t Product(size_t first, size_t last) const {
    LANEWISE_ASSERT(first >= last || last <= rank_);
    int64_t product = 1;
    for (size_t axis = first; axis < last; ++axis) product *= dims_[axis];
    return product;
  }

  void push_back(int64_t dim) {
    int64_t product = 0;
    if (rank_ == kMaxRank || dim < 0 ||
        __builtin_mul_overflow(nonzero_product_, dim == 0 ? 1 : dim, &product)) [[unlikely]] {
      Refuse(dim);
    }
    nonzero_product_ = product;
    has_zero_ |= dim == 0;
    dims_[rank_++] = dim;
  }

  friend bool operator==(const Shape& a, const Shape& b) {
    if (a.rank_ != b.rank_) return false;
    for (size_t axis = 0; axis < a.rank_; ++axis) {
      if (a.dims_[axis] != b.dims_[axis]) return false;
    }
    return true;
  }

 private:
  friend class TensorInternals;

  [[noreturn]] void Refuse(int64_t dim) const;

  uint32_t rank_ = 0;
  bool has_zero_ = false;
  // Zeros are left out so that no partial product can overflow, even in an empty tensor.
  int64_t nonzero_product_ = 1;
  int64_t dims_[kMaxRank];
};

// "[2, 3]".
LANEWISE_API std::string ToString(std::span<const int64_t> dims);
inline std::string ToString(const Shape& shape) { return ToString(shape.dims()); }
inline std::string ToString(const std::vector<int64_t>& dims) { return ToString(std::span(dims)); }

}  // namespace lanewise

#endif  // LANEWISE_SHAPE_H_
