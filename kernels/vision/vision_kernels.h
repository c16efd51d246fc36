// The kernels that read an image at arbitrary points, and those that add patches and compare boxes.
//
//   result[point][c] = the sum over taps t of weight(t, point) * image[index(t, point)][c]
//
// A tap is one pixel's share in a point. Sums are one chain of multiply-adds in order of taps.
#ifndef LANEWISE_KERNELS_VISION_VISION_KERNELS_H_
#define LANEWISE_KERNELS_VISION_VISION_KERNELS_H_

#include <cstddef>
#include <cstdint>

#include "kernels/elementwise/elementwise_kernels.h"
#include "kernels/line/axis_kernels.h"

namespace lanewise {

// The stride of a table of taps whose lanes are points is a multiple of this, so that it holds
// whole vectors on every target.
inline constexpr size_t kPointUnit = 64;

// Indices and weights, each [taps][stride]. The indices are signed integers as wide as the weights.
// A tap outside the image has the index -1, and is left out.
struct Taps {
  size_t points;
  size_t taps;
  size_t stride;
  void* indices;
  void* weights;
};

enum class Interpolation : uint8_t { kLinear, kNearest, kCubic };
enum class Border : uint8_t { kZeros, kRepeat, kReflect };

constexpr size_t TapsPerAxis(Interpolation interpolation) {
  return interpolation == Interpolation::kNearest  ? 1
         : interpolation == Interpolation::kLinear ? 2
                                                   : 4;
}

// One axis of the image, and how a coordinate on it becomes taps.
struct SampledAxis {
  enum class Unit : uint8_t {
    kPixels,
    // -1 and 1 are the outer edges, or the centres, of the first and last pixels.
    kEdges,
    kCentres,
  };

  // At least 1.
  int64_t size;
  Unit unit;
  Interpolation interpolation;
  Border border;
};

struct PixelFold {
  const void* image;
  size_t channels;
  // Between pixels, or for `sum_planes` between channels. The same goes for the result.
  size_t image_stride;
  void* result;
  size_t result_stride;
};

// Boxes as five arrays, `stride` apart: the least y and x, the greatest y and x, and the area. Each
// is readable up to a multiple of kPointUnit.
struct Boxes {
  const float* data;
  size_t count;
  size_t stride;
};

struct VisionKernels {
  // Replaces each tap with TapsPerAxis taps along a further, inner axis. There is a coordinate for
  // each point, in an array as long as the stride. A NaN counts as far below 0.
  ByType<void (*)(const SampledAxis& axis, const void* coordinates, Taps& taps)> add_axis;
  // For an image and a result with their channels last. `max_pixels` takes the largest product in
  // place of the sum.
  ByType<void (*)(const Taps& taps, const PixelFold& fold)> sum_pixels;
  ByType<void (*)(const Taps& taps, const PixelFold& fold)> max_pixels;
  // For both with their channels first. The taps must come from add_axis.
  ByType<void (*)(const Taps& taps, const PixelFold& fold)> sum_planes;
  // Adds a matrix to rows that are `stride` apart. It rewrites up to kPointUnit sums past each
  // row's end with the values that they have.
  ByType<void (*)(const MatrixView& values, void* sums, size_t stride)> add_rows;
  // Whether the intersection over union of `box`, five numbers without a NaN, with any of the
  // others is above the threshold.
  bool (*overlaps_any)(const float* box, const Boxes& others, float threshold);
};

}  // namespace lanewise

#endif  // LANEWISE_KERNELS_VISION_VISION_KERNELS_H_
