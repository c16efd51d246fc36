// The driver of the depthwise convolution over time that comes before linear attention. With
// `samples` the past followed by the input, and H = (taps - 1) * dilation:
//
//   sum[b][c][t]    = the sum over j of weights[c][j] * samples[b][c][t + j * dilation]
//   output[b][c][t] = activation(bias[c] + sum[b][c][t])
//   present[b][c]   = the last H samples
//
// Sums are in float32, and their order is always that of j. Long inputs are filtered along time.
// Short ones, such as a single token, are transposed to give each channel a lane.
//
// The caller checks the shapes, and allocates the results. The tensors share one type, which is
// float32 or a 16-bit float. `present` may be the memory of `past`; nothing else may overlap.
#ifndef LANEWISE_DISPATCH_ATTENTION_CAUSAL_CONV_H_
#define LANEWISE_DISPATCH_ATTENTION_CAUSAL_CONV_H_

#include "dispatch/device.h"
#include "lanewise/tensor.h"

namespace lanewise {

struct CausalConv {
  // [batch][channels][length], like the output.
  const Tensor& input;
  // [channels][1][taps], with at least one tap.
  const Tensor& weights;
  // Null, or [channels].
  const Tensor* bias;
  // [batch][channels][H] like `present`, or null for zeros.
  const Tensor* past;
  size_t dilation;
  // Null, or the float32 kernel of Swish, which is run with an alpha of 1.
  ElementwiseFn swish;

  Tensor& output;
  Tensor& present;
};

void ConvolveCausally(Device& device, const CausalConv& conv);

}  // namespace lanewise

#endif  // LANEWISE_DISPATCH_ATTENTION_CAUSAL_CONV_H_
