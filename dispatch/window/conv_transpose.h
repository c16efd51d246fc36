// The driver of ConvTranspose, which spreads each input pixel over a window of the output:
//
//   output[where tap t of pixel p lands][o] = bias[o] + the sum of input[p][i] * weights[i][o][t]
//
// The sum is over all such input pixels p and taps t, and over the channels i of o's group. Each
// tap is one matrix product, whose rows land a stride apart, and taps are added in order. Groups of
// few outputs take the method in narrow_conv_transpose.h instead. Types are as in conv.h.
#ifndef LANEWISE_DISPATCH_WINDOW_CONV_TRANSPOSE_H_
#define LANEWISE_DISPATCH_WINDOW_CONV_TRANSPOSE_H_

#include "dispatch/product/packing.h"
#include "dispatch/window/window.h"

namespace lanewise {

// A transposed convolution's weights, packed for this device's kernel. Thread-safe.
class TransposedConvFilter {
 public:
  // `weights` is [inputs, outputs / groups, taps...].
  TransposedConvFilter(Device& device, const Tensor& weights, size_t groups,
                       PackedMatrices::Use use = PackedMatrices::Use::kOnce);

  // `window` belongs to the convolution that this one transposes, so its `output` extents are those
  // of `input` here, and the reverse. `bias` is null, or has an element of the compute type for
  // each output channel.
  void Convolve(Device& device, const Window& window, const Tensor& input, const void* bias,
                Tensor& output, ImageOrder order = {}) const;

  std::string_view algorithm() const { return packed_.is_scaled() ? "int16" : ""; }

 private:
  class Worker;

  // `matrices` is as `packed_`, and both images have their channels last.
  void ConvolveTapByTap(Device& device, const Window& window, const PackedMatrices& matrices,
                        const Tensor& input, const void* bias, Tensor& output) const;

  size_t groups_;
  size_t group_inputs_;
  size_t group_outputs_;
  ElementType sum_type_;
  // For narrow groups: [groups, outputs, taps, inputs].
  Tensor by_output_;
  // Otherwise: a matrix of inputs x outputs for each tap of each group.
  PackedMatrices packed_;
};

}  // namespace lanewise

#endif  // LANEWISE_DISPATCH_WINDOW_CONV_TRANSPOSE_H_
