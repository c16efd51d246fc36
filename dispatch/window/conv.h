// Convolutions of images whose channels are last, in float32 or float64.
#ifndef LANEWISE_DISPATCH_WINDOW_CONV_H_
#define LANEWISE_DISPATCH_WINDOW_CONV_H_

#include <optional>
#include <string_view>

#include "dispatch/window/winograd.h"

namespace lanewise {

// Weights in the form that their kernel reads.
class ConvFilter {
 public:
  enum class Use : uint8_t { kOnce, kOften, kOftenAtEveryPixel };

  // `weights` is [outputs, inputs / groups, taps...]. kOftenAtEveryPixel promises a stride and a
  // dilation of 1.
  ConvFilter(Device& device, const Tensor& weights, size_t groups, Use use = Use::kOnce);

  void Convolve(Device& device, const Window& window, const Tensor& input, const Epilogue& epilogue,
                Tensor& output) const;

  std::string_view algorithm() const {
    return winograd_ ? "Winograd" : is_depthwise() ? "depthwise" : "matrix product";
  }

 private:
  bool is_depthwise() const { return group_inputs_ == 1 && groups_ > 1; }
  void ConvolveDepthwise(Device& device, const Window& window, const Tensor& input,
                         const Epilogue& epilogue, Tensor& output) const;
  void ConvolvePatches(Device& device, const Window& window, const Tensor& input,
                       const Epilogue& epilogue, Tensor& output) const;

  size_t groups_;
  size_t group_inputs_;
  size_t group_outputs_;
  // [taps, outputs] if depthwise, else a packed [taps x inputs, outputs] for each group.
  Tensor packed_;
  std::optional<WinogradFilter> winograd_;
};

// The same for a transposed convolution.
class TransposedConvFilter {
 public:
  // `weights` is [inputs, outputs / groups, taps...].
  TransposedConvFilter(Device& device, const Tensor& weights, size_t groups);

  // `window` is that of the convolution which this undoes, so its output is the `input` here. Adds
  // to what `output` holds.
  void Accumulate(Device& device, const Window& window, const Tensor& input, Tensor& output) const;

 private:
  size_t groups_;
  size_t group_inputs_;
  size_t group_outputs_;
  // [groups, taps, a packed matrix].
  Tensor packed_;
};

}  // namespace lanewise

#endif  // LANEWISE_DISPATCH_WINDOW_CONV_H_
