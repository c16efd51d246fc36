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

// The type of the kernel for tensors of `type`. float32 holds every 8-bit integer exactly.
constexpr ElementType SlideType(ElementType type) {
  return type == ElementType::kFloat64 ? type : ElementType::kFloat32;
}

struct SlideOptions {
  // For a depthwise convolution: [taps, channels], in the kernel's type.
  const void* weights = nullptr;
  Epilogue epilogue{};
  // For an average: whether taps in the padding add to the divisor.
  bool counts_padding = false;
};

// `kernel` is one of WindowKernels, for the SlideType of both tensors.
void Slide(Device& device, void (*kernel)(const WindowRow&), const Window& window,
           const SlideOptions& options, const Tensor& input, Tensor& output);

}  // namespace lanewise

#endif  // LANEWISE_DISPATCH_WINDOW_SLIDE_H_
