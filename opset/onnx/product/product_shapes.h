// The shapes and strides of MatMul's operands.
#ifndef LANEWISE_OPSET_ONNX_PRODUCT_PRODUCT_SHAPES_H_
#define LANEWISE_OPSET_ONNX_PRODUCT_PRODUCT_SHAPES_H_

#include <algorithm>
#include <string_view>

#include "core/view.h"
#include "dispatch/product/matmul.h"

namespace lanewise {

[[noreturn]] inline void RefuseProduct(const Shape& a, const Shape& b, std::string_view why) {
  FailArgument("cannot multiply the shapes ", a, " and ", b, ": ", why);
}

// The axes before the last two.
inline Shape BatchOf(const Shape& matrices) {
  return matrices.dims().first(std::max<size_t>(matrices.rank(), 2) - 2);
}

// The strides of the last two axes, of which there are at least two.
inline Matrix MatrixOf(const View& view, const void* data = nullptr) {
  const size_t rank = view.shape.rank();
  return {data, static_cast<size_t>(view.strides[rank - 2]),
          static_cast<size_t>(view.strides[rank - 1])};
}

}  // namespace lanewise

#endif  // LANEWISE_OPSET_ONNX_PRODUCT_PRODUCT_SHAPES_H_
