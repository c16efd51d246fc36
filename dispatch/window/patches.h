// Turns a convolution into a matrix product, by writing out what each output pixel reads:
//
//   patches[pixel][tap][c] = input[the pixel that the tap reads][group * channels of a group + c]
//
// A tap in the padding gives zeros. The input has its channels last, and patches have its type.
#ifndef LANEWISE_DISPATCH_WINDOW_PATCHES_H_
#define LANEWISE_DISPATCH_WINDOW_PATCHES_H_

#include "dispatch/interruption.h"
#include "dispatch/window/window.h"

namespace lanewise {

// Each thread needs its own.
class PatchWriter {
 public:
  PatchWriter(const Device& device, const Window& window, const Tensor& input,
              size_t group_channels);

  // Writes the patches of `count` output pixels, which are numbered through the whole batch.
  void Write(size_t group, size_t first_pixel, size_t count, void* patches);

 private:
  void WriteRow(size_t group, const Window::Row& row, Interval columns, void* patches);

  const MovementKernels& kernels_;
  const Window& window_;
  const void* input_;
  size_t pixel_bytes_;
  size_t tap_bytes_;
  size_t patch_bytes_;
  WorkMeter meter_;
};

}  // namespace lanewise

#endif  // LANEWISE_DISPATCH_WINDOW_PATCHES_H_
