// How every elementwise kernel is called.
#ifndef LANEWISE_KERNELS_ELEMENTWISE_ELEMENTWISE_KERNELS_H_
#define LANEWISE_KERNELS_ELEMENTWISE_ELEMENTWISE_KERNELS_H_

#include <array>
#include <cstddef>
#include <cstdint>

#include "kernels/elementwise/rows.h"

namespace lanewise {

// Indexed by TypeIndex. The 16-bit floats have entries only for kernels that just move their bits,
// and float16 for the commonest operators on some targets.
template <typename T>
using ByType = std::array<T, kElementTypeLimit>;

// output[i] = f(inputs[0][i], ...) for i below `count`. The output may be one of the inputs.
struct ElementwiseArgs {
  std::array<const void*, 3> inputs;
  void* output;
  size_t count;
  // Bit i says that input i is one element, to be used throughout.
  uint32_t repeated;
  Parameters parameters;
  // Asks for stores that bypass the caches. Other threads see those only after hwy::FlushStream().
  bool streams = false;
  // Constants of the kernel's own, where `parameters` are too few.
  const void* attachment = nullptr;
};

// Returns false if an element has no result. ElementwiseRow::fault says why.
using ElementwiseFn = bool (*)(const ElementwiseArgs&);

// Rows that do not adjoin in memory. A stride counts the elements from one row's start to the next.
struct StridedRows {
  size_t count;
  std::array<int64_t, 3> input_strides;
  int64_t output_stride;
};

// Does for each row what an ElementwiseFn does for the first, which the arguments describe. A
// repeated input has one element for each row.
using StridedRowsFn = void (*)(const ElementwiseArgs&, const StridedRows&);

}  // namespace lanewise

#endif  // LANEWISE_KERNELS_ELEMENTWISE_ELEMENTWISE_KERNELS_H_
