// The matrix product's driver: blocking, packing, batches and threads.
#ifndef LANEWISE_DISPATCH_MATMUL_H_
#define LANEWISE_DISPATCH_MATMUL_H_

#include "core/broadcast.h"
#include "dispatch/device.h"
#include "lanewise/tensor.h"

namespace lanewise {

// A batch of dense matrices, each stored by rows or, if `transposed`, by columns.
struct MatrixOperand {
  const void* data = nullptr;
  bool transposed = false;
  // In the layout of PackMatrix, which makes `transposed` moot.
  bool packed = false;
  // The axes of the batch along which it changes.
  AxisMask batch_axes = 0;
};

// C[i] = A[i] B[i] + bias, with A of rows x depth, B of depth x columns, and C dense.
struct MatrixProduct {
  ElementType type;
  size_t rows;
  size_t depth;
  size_t columns;
  Shape batch;
  MatrixOperand a;
  MatrixOperand b;
  // One for each column, or null.
  const void* bias;
  void* c;
};

void Multiply(Device& device, const MatrixProduct& product);

// Rearranges a constant B, a 2-D tensor, into the panels that this device's kernel reads.
Tensor PackMatrix(const Device& device, const Tensor& b, bool transposed);

}  // namespace lanewise

#endif  // LANEWISE_DISPATCH_MATMUL_H_
