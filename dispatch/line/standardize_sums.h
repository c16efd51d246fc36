// The driver that adds rows and standardises their sum while it is still in the cache:
//
//   sums[r]   = (addend 0's row r + addend 1's row r) + addend 2's row r
//   output[r] = standardize(sums[r])
//
// Each addition is rounded to the tensors' type, so the bits are those of Add followed by MapLines.
//
// The caller checks the shapes and the indices, and allocates the results, which overlap nothing.
#ifndef LANEWISE_DISPATCH_LINE_STANDARDIZE_SUMS_H_
#define LANEWISE_DISPATCH_LINE_STANDARDIZE_SUMS_H_

#include <span>

#include "dispatch/device.h"
#include "lanewise/tensor.h"

namespace lanewise {

// Rows that repeat: row r of the addend is row r % period of `table`, or, if there are indices, row
// indices[r % period].
struct RowAddend {
  const void* table;
  size_t period;
  const int32_t* indices = nullptr;
};

struct StandardizedSums {
  // float32, float16 or bfloat16, like the addends. Rows lie along its last axis, and are not
  // empty.
  Tensor& output;
  // The rest may be null. The sums have the output's type and shape.
  void* sums = nullptr;
  // For each row: the mean that was subtracted, and 1 / sqrt(variance + epsilon). If the second is
  // set, so is the first.
  float* means = nullptr;
  float* inverse_deviations = nullptr;
};

class SumStandardizer {
 public:
  explicit SumStandardizer(const KernelTable& kernels);

  // Takes two addends or more. options.scale and options.bias hold float32. Throws Error if a row
  // is too long for one block.
  void Run(Device& device, std::span<const RowAddend> addends, const LineOptions& options,
           const StandardizedSums& results) const;

 private:
  class Pass;

  ElementwiseFn add_;
  ElementwiseFn subtract_;
};

}  // namespace lanewise

#endif  // LANEWISE_DISPATCH_LINE_STANDARDIZE_SUMS_H_
