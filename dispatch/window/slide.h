// The driver that depthwise convolutions and pools share. It keeps the channels apart:
//
//   output[pixel][c] = epilogue(the kernel's fold of input[what a tap reads][c] over all taps)
//
// window.h defines the terms. Taps are folded in order, so the bits do not depend on how the work
// is cut. Both tensors have their channels last, equally many of them, and the extents that the
// window states. A tensor that is not in the kernel's type is converted block by block.
#ifndef LANEWISE_DISPATCH_WINDOW_SLIDE_H_
#define LANEWISE_DISPATCH_WINDOW_SLIDE_H_

#include "dispatch/product/epilogue.h"
#include "dispatch/window/window.h"

namespace lanewise {

struct SlideOptions {
  // The type of the kernel.
  ElementType type;
  // For a depthwise convolution: [taps, channels], in the kernel's type.
  const void* weights = nullptr;
  Epilogue epilogue{};
  // For an average: whether taps in the padding add to the divisor.
  bool counts_padding = false;
  // Set to leave an average undivided.
  bool keeps_sum = false;
  // For tensors of codes: programs that take the input to the kernel's type, and that type to the
  // output. They replace the casts.
  const ElementwiseProgram* dequantize = nullptr;
  const ElementwiseProgram* quantize = nullptr;
};

// `kernel` is one of WindowKernels.
void Slide(Device& device, void (*kernel)(const WindowRow&), const Window& window,
           const SlideOptions& options, const Tensor& input, Tensor& output);

}  // namespace lanewise

#endif  // LANEWISE_DISPATCH_WINDOW_SLIDE_H_
