// Winograd's method for a 3 x 3 convolution, as conv.h defines that:
//
//   a square of outputs = gather(for each plane: spread(the square's input) * the plane's weights)
//
// Terms:
//   Winograd square  the outputs of one transform: 4 x 4 pixels, or 2 x 2 in wide layers
//   plane            one of the 36 or 16 values that `spread` makes of each channel; over a
//                    block of squares, each plane is one matrix product
//
// That takes a quarter of the direct method's multiplications, or four ninths. Strides and
// dilations must be 1. Sums are in float32, and the weights and images may be 16-bit floats. Under
// the fast precision, the planes are multiplied as scaled products.
#ifndef LANEWISE_DISPATCH_WINDOW_WINOGRAD_H_
#define LANEWISE_DISPATCH_WINDOW_WINOGRAD_H_

#include "dispatch/product/packing.h"
#include "dispatch/window/window.h"
#include "dispatch/window/winograd_squares.h"

namespace lanewise {

class WinogradFilter {
 public:
  // Whether the method is faster, and exact enough, for an ungrouped convolution with these
  // weights, which are in ONNX's order: [outputs, inputs, taps...].
  static bool Suits(const Device& device, const Tensor& weights);

  // Takes weights that suit, reordered to [outputs, 9, inputs].
  WinogradFilter(Device& device, const Tensor& weights);

  // Computes the squares that have been set aside.
  using DirectMethod = std::function<void(const WinogradSquares& squares)>;

  // Returns false, and leaves the output undefined, if the image is too small to gain. It does the
  // same if a sum is not finite, since the transforms would spread that to the sum's neighbours.
  bool Convolve(Device& device, const Window& window, const Tensor& input, const Epilogue& epilogue,
                Tensor& output, const DirectMethod& direct) const;

  bool is_scaled() const { return planes_.is_scaled(); }

 private:
  class Run;

  size_t inputs_;
  size_t outputs_;
  // The side of a Winograd square.
  size_t side_;
  // A matrix of inputs x outputs for each plane.
  PackedMatrices planes_;
};

}  // namespace lanewise

#endif  // LANEWISE_DISPATCH_WINDOW_WINOGRAD_H_
