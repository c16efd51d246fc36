// Which input elements each output of Resize reads along one axis, and with what weights.
#ifndef LANEWISE_DISPATCH_WINDOW_RESAMPLING_TAPS_H_
#define LANEWISE_DISPATCH_WINDOW_RESAMPLING_TAPS_H_

#include "dispatch/window/resampling.h"

namespace lanewise {

// The taps of some consecutive outputs.
struct ResamplingTaps {
  // The worst cost of making one tap of one output, as Device counts work.
  static constexpr size_t kWorkEach = 300;

  // For each output.
  static size_t Count(const Resampling& how, const ResizedAxis& axis);

  // For `outputs` outputs from `first_output` on. `type` is that of the weights, which nearest mode
  // does not have.
  static ResamplingTaps Make(Device& device, const Resampling& how, const ResizedAxis& axis,
                             ElementType type, size_t first_output, size_t outputs);

  size_t count = 0;
  size_t outputs = 0;
  // The taps read within the `inputs` elements from `first_input` on. If there are taps for all
  // outputs, that is the whole axis.
  size_t first_input = 0;
  size_t inputs = 0;
  // Both are [count][outputs]. The indices count from `first_input`. They are as wide as the
  // weights, or int64 in nearest mode.
  Tensor indices;
  Tensor weights;
};

}  // namespace lanewise

#endif  // LANEWISE_DISPATCH_WINDOW_RESAMPLING_TAPS_H_
