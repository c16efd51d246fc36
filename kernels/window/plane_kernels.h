// The kernels of sliding windows that have their lanes along the width. They serve images with too
// few channels to fill a vector, and images with their channels first.
//
// A plane is one channel of an image. The caller copies what a window reads into scratch, with the
// padding written out, so that each tap lies a fixed distance from its output. Distances count
// elements.
#ifndef LANEWISE_KERNELS_WINDOW_PLANE_KERNELS_H_
#define LANEWISE_KERNELS_WINDOW_PLANE_KERNELS_H_

#include <cstddef>

#include "kernels/elementwise/elementwise_kernels.h"
#include "kernels/product/product_kernels.h"

namespace lanewise {

// The most lanes that PlaneConvolution uses.
inline constexpr size_t kPlaneLanes = 16;

// output[o][r][x] = the sum over k of weights[k][o] * input[offsets[k] + r * input_pitch + x], as
// one chain in order. With `accumulate`, that is added to the output. `finishing` then applies,
// with a bias for each output and no residual.
//
// `length` is at least kPlaneLanes. The last vector of a row may overlap the one before, so with
// `accumulate` there must be one row, whose length is a multiple of kPlaneLanes.
struct PlaneConvolution {
  size_t outputs;
  size_t rows;
  size_t length;
  size_t depth;
  // If not 1, the depths form so many equal lines, each of which reads one row below the last.
  size_t lines;
  const float* input;
  size_t input_pitch;
  const size_t* offsets;
  const float* weights;
  size_t weight_stride;
  bool accumulate;
  Finishing finishing;
  float* output;
  size_t output_pitch;
  size_t output_stride;
};

// output[r][x] = the maximum or the sum of input[r][x * step + tap] over all taps, in order. The
// taps are `taps` times `tap_step`, within each of `groups` times `group_step`. A sum is then
// divided by factors[r] * divisors[x], unless `divisors` is null.
struct PlaneFold {
  size_t rows;
  size_t length;
  const void* input;
  size_t input_stride;
  // 1 or 2. With 2, the element after each one that is folded must be readable too.
  size_t step = 1;
  size_t taps = 1;
  size_t tap_step = 0;
  size_t groups = 1;
  size_t group_step = 0;
  const void* divisors = nullptr;
  const double* factors = nullptr;
  void* output;
  size_t output_stride;
};

struct PlaneKernels {
  void (*convolve)(const PlaneConvolution& convolution);
  // For float32 and float64.
  ByType<void (*)(const PlaneFold& fold)> maximum;
  ByType<void (*)(const PlaneFold& fold)> sum;
};

}  // namespace lanewise

#endif  // LANEWISE_KERNELS_WINDOW_PLANE_KERNELS_H_
