// The driver of Resize. Along each axis that changes:
//
//   output[j] = the sum over the taps t of weight[t][j] * input[index[t][j]]
//
// The taps of output j are the input elements around its position, which Resampling::Position
// gives. Nearest mode has one tap, and copies it. Axes that shrink go first, from the outermost;
// then those that grow, from the innermost. That order moves the fewest elements, and fixes the
// rounding.
//
// The 16-bit floats interpolate in float32. Integers interpolate in float64, and round to the
// nearest. Only a band of rows at a time exists in those types.
//
// The caller passes a ResizedAxis for each axis, which agrees with both shapes. The tensors have
// one type, and are not empty.
#ifndef LANEWISE_DISPATCH_WINDOW_RESAMPLING_H_
#define LANEWISE_DISPATCH_WINDOW_RESAMPLING_H_

#include <span>

#include "dispatch/device.h"
#include "lanewise/tensor.h"

namespace lanewise {

struct ResizedAxis {
  // The lengths before and after.
  int64_t input = 1;
  int64_t output = 1;
  // The scale is stretched / original. As a fraction, it places a sample exactly when it comes from
  // sizes.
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

// The attributes of Resize. The enumerators are in the order of the attributes' values.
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
  // With kCrop, the value of the outputs whose position is outside the input.
  double extrapolation_value = 0;

  // The position in the input, along `axis`, of the output element `at`.
  double Position(const ResizedAxis& axis, int64_t at) const;
};

void Resample(Device& device, const Resampling& how, std::span<const ResizedAxis> axes,
              const Tensor& input, Tensor& output);

}  // namespace lanewise

#endif  // LANEWISE_DISPATCH_WINDOW_RESAMPLING_H_
