// Makes weights safe for IntegerKernels::single and paired, which add two or four products in a
// 16-bit lane.
//
// A is at most 255, so no lane can saturate or wrap if its positive weights add up to at most 128,
// and its negative ones to at least -128. Trained weights are mostly small, and few lanes break
// that rule. Those give some of their weights to extra steps, which keep to it too.
#ifndef LANEWISE_DISPATCH_QUANTIZED_SATURATION_H_
#define LANEWISE_DISPATCH_QUANTIZED_SATURATION_H_

#include <vector>

#include "kernels/quantized/integer_kernels.h"

namespace lanewise {

// What ExtraSteps points to.
struct ExtraStepList {
  // Ends with the number of steps.
  std::vector<uint32_t> starts;
  std::vector<ExtraStep> steps;
  std::vector<int8_t> weights;
};

// Mends a vector of `lanes` lanes at `weights`, which is at `place`, and together with it those of
// the next steps that share its 16-bit lanes. There are 1 or 2 `steps`, `stride` bytes apart.
void MoveSaturatingWeights(int8_t* weights, size_t lanes, size_t steps, size_t stride,
                           ExtraStep place, ExtraStepList& extras);

}  // namespace lanewise

#endif  // LANEWISE_DISPATCH_QUANTIZED_SATURATION_H_
