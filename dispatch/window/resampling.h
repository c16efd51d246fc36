// How Resize samples one axis.
#ifndef LANEWISE_DISPATCH_WINDOW_RESAMPLING_H_
#define LANEWISE_DISPATCH_WINDOW_RESAMPLING_H_

#include "dispatch/device.h"
#include "lanewise/tensor.h"

namespace lanewise {

struct ResizedAxis {
  int64_t input = 1;
  int64_t output = 1;
  // The scale is their quotient. Kept apart, they place a sample exactly when sizes are given.
  double stretched = 1;
  double original = 1;
  // The region of interest, as fractions of the input.
  double start = 0;
  double end = 1;
  // Whether the scale comes from `sizes`, and not from `scales`.
  bool by_size = false;

  bool changes() const {
    return input != output || stretched != original || start != 0 || end != 1;
  }
};

// The enumerators are in the order of the attributes' values.
struct Resampling {
  enum class Mode : uint8_t { kNearest, kLinear, kCubic };
  enum class Coordinates : uint8_t {
    kHalfPixel,
    kHalfPixelSymmetric,
    kPytorchHalfPixel,
    kAlignCorners,
    kAsymmetric,
    kCrop,
    kHalfPixelForNearest
  };
  enum class Rounding : uint8_t { kHalfDown, kHalfUp, kDown, kUp };

  Mode mode = Mode::kNearest;
  Coordinates coordinates = Coordinates::kAsymmetric;
  Rounding rounding = Rounding::kDown;
  double cubic_a = -0.75;
  bool excludes_outside = false;
  bool antialiases = false;

  // Where in the input that element of the output lies.
  double Position(const ResizedAxis& axis, int64_t at) const;

  // `output` is `input` with that axis resized, and neither is empty. Unless the mode is nearest
  // they hold float32 or float64.
  void Run(Device& device, const ResizedAxis& resized, size_t axis, const Tensor& input,
           Tensor& output) const;
};

}  // namespace lanewise

#endif  // LANEWISE_DISPATCH_WINDOW_RESAMPLING_H_
