// Makes weights safe for IntegerKernels::paired, which adds four products in a 16-bit lane.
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

// Mends the two steps at `pair`, each `width` lanes wide. The first of them is at `place`. The
// extra steps get `stride` lanes each.
void MoveSaturatingWeights(int8_t* pair, size_t width, ExtraStep place, size_t stride,
                           ExtraStepList& extras);

}  // namespace lanewise

#endif  // LANEWISE_DISPATCH_QUANTIZED_SATURATION_H_
