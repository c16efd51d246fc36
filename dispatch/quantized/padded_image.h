// Lets an integer product read a convolution's patches where they lie. A patch is what one output
// pixel reads, and a segment is one line of its taps, or one tap of one group.
//
// Tiles cannot skip taps, so an image that has padding is copied with the padding written out. So
// is one that is not in the method's type. window.h defines the geometry.
#ifndef LANEWISE_DISPATCH_QUANTIZED_PADDED_IMAGE_H_
#define LANEWISE_DISPATCH_QUANTIZED_PADDED_IMAGE_H_

#include "dispatch/quantized/integer_product.h"
#include "dispatch/window/window.h"

namespace lanewise {

class PaddedImage {
 public:
  // `input` has its channels last, and `padding` is its code for 0. `weights` has a segment for
  // each tap, or for each line of taps that adjoin.
  PaddedImage(Device& device, const Window& window, const Tensor& input, uint8_t padding,
              const IntegerWeights& weights);
  PaddedImage(const PaddedImage&) = delete;
  PaddedImage& operator=(const PaddedImage&) = delete;

  const void* data() const { return image_.data(); }
  const ScatteredRows& patches() const { return patches_; }

 private:
  void Copy(Device& device, const Window& original, uint8_t padding, const IntegerWeights& weights);
  void Locate(size_t first, size_t count, size_t* offsets) const;

  // The window over `image_`, which has no padding.
  Window window_;
  Tensor image_;
  size_t pixel_bytes_;
  ScatteredRows patches_;
};

}  // namespace lanewise

#endif  // LANEWISE_DISPATCH_QUANTIZED_PADDED_IMAGE_H_
