// Rearrangements that convolutions of floats and of bytes both need.
#ifndef LANEWISE_DISPATCH_WINDOW_CONV_OPERANDS_H_
#define LANEWISE_DISPATCH_WINDOW_CONV_OPERANDS_H_

#include "dispatch/device.h"

namespace lanewise {

// The weights with the inputs last, as a patch has them: [outputs, taps, inputs].
Tensor InOrderOfPatches(Device& device, const Tensor& weights);

// A depthwise kernel pairs channels one to one, so each input channel is repeated for its outputs.
Tensor WithChannelsRepeated(Device& device, const Tensor& input, size_t repeats);

}  // namespace lanewise

#endif  // LANEWISE_DISPATCH_WINDOW_CONV_OPERANDS_H_
