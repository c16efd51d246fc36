#include "lanewise/strided_view.h"

#include <algorithm>
#include <cstdlib>
#include <utility>

#include "core/memory.h"
#include "core/strided_view_internals.h"
#include "core/tensor_internals.h"
#include "core/view.h"

namespace lanewise {
namespace {

// The address of the view's lowest byte, and the one after its highest.
std::pair<uintptr_t, uintptr_t> AddressRange(const StridedView& view) {
  const Tensor& header = StridedViewInternals::HeaderOf(view);
  uintptr_t low = reinterpret_cast<uintptr_t>(view.data());
  if (view.is_dense()) return {low, low + header.byte_size()};
  const size_t size = ElementSize(view.type());
  uintptr_t high = low + size;
  for (size_t axis = 0; axis < header.rank(); ++axis) {
    const int64_t reach = (view.shape()[axis] - 1) * view.strides()[axis];
    (reach < 0 ? low : high) += static_cast<uintptr_t>(reach) * size;
  }
  return {low, high};
}

}  // namespace

StridedView::StridedView(const Tensor& tensor) : strides_(DenseStrides(tensor.shape())) {
  TensorInternals::AssignView(first_, tensor);
}

StridedView::StridedView(ElementType type, const Shape& shape, std::span<const int64_t> strides,
                         void* data)
    : first_(Tensor::Borrow(type, shape, data, ByteSize(type, shape))) {
  if (strides.size() != shape.rank())
    FailArgument("a view of ", first_, " cannot have the strides ", ToString(strides));
  const bool is_empty = shape.element_count() == 0;
  int64_t dense = 1;
  for (size_t axis = shape.rank(); axis-- > 0; dense = strides_[axis] * shape[axis]) {
    strides_[axis] = is_empty || shape[axis] == 1 ? dense : strides[axis];
    is_dense_ &= strides_[axis] == dense;
    const auto most = static_cast<int64_t>(kMaxTensorBytes) / std::max<int64_t>(shape[axis], 1);
    if (!is_dense_ && (strides_[axis] > most || strides_[axis] < -most))
      FailArgument("the strides ", ToString(strides), " are too large for ", first_);
  }
  if (!is_dense_ && IsPacked(type))
    FailArgument("a view of ", first_, " must be dense, as its elements share bytes");
}

StridedView::StridedView(ElementType type, const Shape& shape, std::span<const int64_t> strides,
                         const void* data)
    : StridedView(type, shape, strides, const_cast<void*>(data)) {
  TensorInternals::MakeReadOnly(first_);
}

bool MayOverlap(const StridedView& a, const StridedView& b) {
  const auto [a_low, a_high] = AddressRange(a);
  const auto [b_low, b_high] = AddressRange(b);
  return a_low < b_high && b_low < a_high;
}

bool MayOverlapItself(const StridedView& view) {
  if (view.is_dense()) return false;
  // Each axis must step over all that the axes of smaller strides reach.
  const Shape& shape = view.shape();
  for (size_t axis = 0; axis < shape.rank(); ++axis) {
    const int64_t step = std::abs(view.strides()[axis]);
    int64_t reach = 0;
    for (size_t other = 0; other < shape.rank(); ++other) {
      const int64_t other_step = std::abs(view.strides()[other]);
      if (other != axis && other_step <= step) reach += (shape[other] - 1) * other_step;
    }
    if (shape[axis] > 1 && step <= reach) return true;
  }
  return false;
}

}  // namespace lanewise
