// The driver of products whose weights are quantised in blocks:
//
//   C = epilogue(norm(A) B), or with a gate, C = gate(epilogue(norm(A) B), epilogue2(norm(A) B2))
//
// A is rows x depth and C is rows x columns. Both are dense, and have one float type. `norm` is an
// optional RMS normalisation of each row. kernels/blockwise/blockwise_kernels.h defines B and the
// terms, and dispatch/product/epilogue.h the epilogue.
//
// If A is rounded, a row's bits depend on nothing but that row. If it stays float, one or two rows
// add their products in another order than more do.
//
// The caller checks the shapes, and keeps C apart from A and the residual.
#ifndef LANEWISE_DISPATCH_BLOCKWISE_BLOCKWISE_PRODUCT_H_
#define LANEWISE_DISPATCH_BLOCKWISE_BLOCKWISE_PRODUCT_H_

#include "dispatch/blockwise/blockwise_weights.h"
#include "dispatch/product/epilogue.h"

namespace lanewise {

// What A is rounded to. Each value is the number of rows of int8 that a row becomes.
enum class RowRounding : uint8_t {
  kNone,
  kInt8,
  // int8, and a second row of int8 for what the first has lost: nearly 16 bits in all.
  kTwoInt8,
};

struct BlockwiseProduct {
  struct Gate {
    // B2 has the shape of B, and neither has floats as zero points.
    const BlockwiseWeights* b = nullptr;
    Epilogue epilogue{};
    // It takes the two products, and gives C.
    const ElementwiseProgram* program = nullptr;
  };

  ElementType type;
  size_t rows;
  const void* a;
  const BlockwiseWeights* b;
  void* c;
  // Weights whose zero points are floats take no rounded A.
  RowRounding rounding = RowRounding::kNone;
  const LineOptions* norm = nullptr;
  // With a gate, neither epilogue has a residual.
  Epilogue epilogue{};
  Gate gate{};
};

void MultiplyBlockwise(Device& device, const BlockwiseProduct& product);

}  // namespace lanewise

#endif  // LANEWISE_DISPATCH_BLOCKWISE_BLOCKWISE_PRODUCT_H_
