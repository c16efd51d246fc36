// The driver of matrix products, which shares a batch of them among threads:
//
//   C[i] = epilogue(A[i] B[i]) for each i of the batch
//
// product.h defines one product and the terms, and multiplier.h the order of additions. The caller
// checks the shapes, and gives a packed B only to a device of the ISA that packed it. Operands stay
// in their own types: a 16-bit float is converted block by block, and C is rounded once.
#ifndef LANEWISE_DISPATCH_PRODUCT_MATMUL_H_
#define LANEWISE_DISPATCH_PRODUCT_MATMUL_H_

#include "core/broadcast.h"
#include "dispatch/device.h"
#include "dispatch/product/multiplier.h"
#include "dispatch/product/packing.h"
#include "dispatch/product/product.h"

namespace lanewise {

// Several products of one shape. The strides lead from one matrix to the next along each axis of
// `shape`, and are 0 where an operand repeats. The results, and any residuals, follow one another.
struct Batch {
  Shape shape;
  Strides a_strides{};
  Strides b_strides{};
};

void Multiply(Device& device, const Product& product, const Batch& batch);
void Multiply(Device& device, const Product& product);

}  // namespace lanewise

#endif  // LANEWISE_DISPATCH_PRODUCT_MATMUL_H_
