// The driver of Conv:
//
//   output[p][o] = epilogue(the sum of input[what tap t of pixel p reads][i] * weights[o][i][t])
//
// The sum is over all taps t, and over the input channels i of o's group. window.h defines the
// terms, and epilogue.h the epilogue, whose columns are the output channels.
//
// Images have the extents that the window states, and there is no residual for an output with its
// channels first. The weights, the input and the output are all float64, or each any of float16,
// bfloat16 and float32. Images stay in their own type, and are converted block by block.
#ifndef LANEWISE_DISPATCH_WINDOW_CONV_H_
#define LANEWISE_DISPATCH_WINDOW_CONV_H_

#include <optional>
#include <span>
#include <string_view>

#include "dispatch/window/boxes.h"
#include "dispatch/window/conv_transpose.h"
#include "dispatch/window/winograd.h"

namespace lanewise {

// A convolution's weights, packed for this device's kernels. Thread-safe.
class ConvFilter {
 public:
  enum class Use : uint8_t {
    // The weights serve one run, so they are packed into recycled memory.
    kOnce,
    kConstant,
    // The caller promises strides and dilations of 1, which Winograd's method needs.
    kConstantWithUnitStride,
  };

  // `weights` is [outputs, inputs / groups, taps...].
  ConvFilter(Device& device, const Tensor& weights, size_t groups, Use use = Use::kOnce);

  void Convolve(Device& device, const Window& window, const Tensor& input, const Epilogue& epilogue,
                Tensor& output, ImageOrder order = {}) const;

  // Whether the filter of these constant weights suits ConvolveParts. `groups` must be positive.
  static bool ReadsParts(const Device& device, const Tensor& weights, size_t groups, Use use);
  // Convolve for a float32 input whose channels are those of `parts` in turn. All images have their
  // channels last. Returns false, and writes nothing, if this input is better joined first.
  bool ConvolveParts(Device& device, const Window& window, std::span<const Tensor* const> parts,
                     const Epilogue& epilogue, Tensor& output) const;

  std::string_view algorithm() const;
  bool is_depthwise() const { return group_inputs_ == 1 && groups_ > 1; }
  size_t outputs() const { return groups_ * group_outputs_; }
  size_t byte_size() const { return is_depthwise() ? by_tap_.byte_size() : packed_.byte_size(); }

 private:
  class PatchMultiplier;

  // Each returns false if its method does not suit.
  bool ConvolveInBoxes(Device& device, const ConvCall& call) const;
  bool ConvolveAlongWidth(Device& device, const ConvCall& call) const;
  // These take whole images with their channels last.
  void ConvolveWhole(Device& device, const Window& window, const Tensor& input,
                     const Epilogue& epilogue, Tensor& output) const;
  void ConvolveDepthwise(Device& device, const Window& window, const Tensor& input,
                         const Epilogue& epilogue, Tensor& output) const;
  void ConvolvePatches(Device& device, const Window& window, const Tensor& input,
                       const Epilogue& epilogue, Tensor& output) const;
  void ConvolveSquares(Device& device, const Window& window, const WinogradSquares& squares,
                       const Tensor& input, const Epilogue& epilogue, Tensor& output) const;

  size_t groups_;
  size_t group_inputs_;
  size_t group_outputs_;
  // If depthwise: [taps, outputs], in the compute type.
  Tensor by_tap_;
  // Otherwise: a matrix of (taps x inputs) x outputs for each group.
  PackedMatrices packed_;
  std::optional<WinogradFilter> winograd_;
};

}  // namespace lanewise

#endif  // LANEWISE_DISPATCH_WINDOW_CONV_H_
