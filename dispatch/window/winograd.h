#ifndef LANEWISE_DISPATCH_WINDOW_WINOGRAD_H_
#define LANEWISE_DISPATCH_WINDOW_WINOGRAD_H_

#include "dispatch/window/window.h"

namespace lanewise {

// A 3 x 3 convolution in a quarter of the multiplications, or for wide layers in four ninths.
class WinogradFilter {
 public:
  // Whether it pays, and is exact enough, for these weights of an ungrouped convolution, which are
  // [outputs, inputs, 3, 3].
  static bool Suits(const Tensor& weights);

  // From those weights as [outputs, 9, inputs].
  WinogradFilter(Device& device, const Tensor& weights);

  // For a stride and dilation of 1. Returns false, and leaves the output undefined, if the image is
  // too small to gain or a sum is not finite: the transforms would spread that to its neighbours.
  bool Convolve(Device& device, const Window& window, const Tensor& input, const Epilogue& epilogue,
                Tensor& output) const;

 private:
  class Run;

  size_t inputs_;
  size_t outputs_;
  size_t tile_;
  // A packed matrix for each plane.
  Tensor planes_;
};

}  // namespace lanewise

#endif  // LANEWISE_DISPATCH_WINDOW_WINOGRAD_H_
