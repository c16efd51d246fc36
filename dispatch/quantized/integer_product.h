// The driver of integer products, for each group of the weights:
//
//   result[row][group][column] = epilogue(what ProductTerms makes of A[row][group] times B[group])
//
// Sums are exact, so no result depends on the method, the blocks or the threads. The epilogue is
// for float32 results alone. The result overlaps neither A nor the residual.
#ifndef LANEWISE_DISPATCH_QUANTIZED_INTEGER_PRODUCT_H_
#define LANEWISE_DISPATCH_QUANTIZED_INTEGER_PRODUCT_H_

#include <functional>
#include <vector>

#include "dispatch/quantized/product_terms.h"

namespace lanewise {

// Rows whose segments lie apart in memory, as the patches of a convolution do. They are in the
// method's type already, and each segment is readable as far as it is padded. Offsets count bytes.
struct ScatteredRows {
  // Writes where `count` rows start, from the row `first` on.
  std::function<void(size_t first, size_t count, size_t* offsets)> locate;
  std::vector<size_t> segment_offsets;
  size_t group_offset = 0;
};

struct IntegerProduct {
  size_t rows;
  const void* a;
  // If `scattered` is null, A is a dense matrix of this type, and B has one group and one segment.
  ElementType a_type;
  const ScatteredRows* scattered;
  const IntegerWeights& b;
  const ProductTerms& terms;
  // Null, or int32 that are laid out like the result and added to the sums.
  const int32_t* addend;
  void* result;
  Epilogue epilogue;
};

void Multiply(Device& device, const IntegerProduct& product);

// The same on the calling thread alone, for use within a task.
void MultiplySerially(Device& device, const IntegerProduct& product);

// An estimate in the units of Device::ParallelFor.
size_t IntegerProductWork(const Device& device, size_t rows, size_t depth, size_t columns);

}  // namespace lanewise

#endif  // LANEWISE_DISPATCH_QUANTIZED_INTEGER_PRODUCT_H_
