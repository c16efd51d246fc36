#ifndef LANEWISE_STRIDED_VIEW_H_
#define LANEWISE_STRIDED_VIEW_H_

#include <array>
#include <cstdint>
#include <initializer_list>
#include <span>

#include "lanewise/tensor.h"

namespace lanewise {

// Elements in the caller's memory, with element (i, j, ...) at data[i * strides[0] + j * strides[1]
// + ...]. Strides count elements, and may be negative or zero. A view owns nothing.
class LANEWISE_API StridedView {
 public:
  // Undefined: stands for an omitted input.
  StridedView() {}  // NOLINT(modernize-use-equals-default): that would zero the strides.
  StridedView(const Tensor& tensor);

  // `data` must be aligned for the type. Const memory is read-only. Elements of under 8 bits must
  // be dense.
  StridedView(ElementType type, const Shape& shape, std::span<const int64_t> strides, void* data);
  StridedView(ElementType type, const Shape& shape, std::span<const int64_t> strides,
              const void* data);
  template <typename T>
  StridedView(T* data, const Shape& shape, std::initializer_list<int64_t> strides)
      : StridedView(ElementTypeOf<T>(), shape, {strides.begin(), strides.size()}, data) {}

  bool defined() const { return first_.defined(); }
  bool writable() const { return first_.writable(); }
  ElementType type() const { return first_.type(); }
  const Shape& shape() const { return first_.shape(); }
  // Where a stride has no effect, as along an axis of length 1, it is given as in a dense tensor.
  std::span<const int64_t> strides() const { return {strides_.data(), first_.rank()}; }
  const void* data() const { return first_.data(); }
  // Whether the elements lie as those of a Tensor do.
  bool is_dense() const { return is_dense_; }

 private:
  friend class StridedViewInternals;

  // The type, the shape and the address of the first element.
  Tensor first_;
  std::array<int64_t, kMaxRank> strides_;
  bool is_dense_ = true;
};

}  // namespace lanewise

#endif  // LANEWISE_STRIDED_VIEW_H_
