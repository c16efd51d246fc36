#ifndef LANEWISE_DISPATCH_PRODUCT_MATRIX_OF_H_
#define LANEWISE_DISPATCH_PRODUCT_MATRIX_OF_H_

#include "core/view.h"
#include "dispatch/product/matmul.h"

namespace lanewise {

// The matrix in the last two axes of a view, which has at least two.
inline Matrix MatrixOf(const View& view, const void* data = nullptr) {
  const size_t rank = view.shape.rank();
  return {data, static_cast<size_t>(view.strides[rank - 2]),
          static_cast<size_t>(view.strides[rank - 1])};
}

}  // namespace lanewise

#endif  // LANEWISE_DISPATCH_PRODUCT_MATRIX_OF_H_
