// Gaussian elimination with partial pivoting, as far as a determinant needs it.
#ifndef LANEWISE_KERNELS_PRODUCT_ELIMINATION_KERNELS_H_
#define LANEWISE_KERNELS_PRODUCT_ELIMINATION_KERNELS_H_

#include <cstddef>

#include "kernels/elementwise/elementwise_kernels.h"

namespace lanewise {

// Eliminates the columns from `first` up to `last` of a square matrix, whose earlier ones are done.
// That leaves each column's pivot on the diagonal, and nothing meaningful to its left. The rows'
// stride is a whole number of vectors, and the kernel may change their padding.
struct Elimination {
  void* matrix;
  size_t order;
  size_t stride;
  size_t first;
  size_t last;
};

struct EliminationKernels {
  // Returns how often it exchanged two rows.
  ByType<size_t (*)(const Elimination& elimination)> eliminate;
};

}  // namespace lanewise

#endif  // LANEWISE_KERNELS_PRODUCT_ELIMINATION_KERNELS_H_
