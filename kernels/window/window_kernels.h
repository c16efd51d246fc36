// The kernels of convolutions, pools and resampling. Images have their channels last.
#ifndef LANEWISE_KERNELS_WINDOW_WINDOW_KERNELS_H_
#define LANEWISE_KERNELS_WINDOW_WINDOW_KERNELS_H_

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include "kernels/product/product_kernels.h"

namespace lanewise {

// The positions from `first` up to but without `last`.
struct Interval {
  int64_t first;
  int64_t last;

  constexpr int64_t size() const { return last - first; }
  constexpr Interval operator&(Interval other) const {
    const int64_t start = std::max(first, other.first);
    return {start, std::max(start, std::min(last, other.last))};
  }
};

// The i below `count` for which start + i * step is from 0 up to but without `limit`.
constexpr Interval StepsWithin(int64_t start, int64_t step, int64_t count, int64_t limit) {
  const auto steps_to = [=](int64_t position) {
    if (position <= start) return int64_t{0};
    return std::min(count, step == 1 ? position - start : (position - start + step - 1) / step);
  };
  return {steps_to(0), steps_to(limit)};
}

// Tap t of output o reads the input at o * stride + t * dilation - pad_before.
struct WindowAxis {
  int64_t input = 1;
  int64_t output = 1;
  int64_t taps = 1;
  int64_t stride = 1;
  int64_t dilation = 1;
  int64_t pad_before = 0;
  int64_t pad_after = 0;

  constexpr int64_t Position(int64_t at, int64_t tap) const {
    return at * stride + tap * dilation - pad_before;
  }
  // Those that read the input and not its padding.
  constexpr Interval TapsOf(int64_t at) const {
    return StepsWithin(Position(at, 0), dilation, taps, input);
  }
  constexpr Interval OutputsOf(int64_t tap) const {
    return StepsWithin(Position(0, tap), stride, output, input);
  }
  constexpr Interval Interior() const { return OutputsOf(0) & OutputsOf(taps - 1); }
  // What an average divides by. Taps beyond the padding never count.
  constexpr int64_t CountedTaps(int64_t at, bool counts_padding) const {
    return (counts_padding
                ? StepsWithin(at * stride, dilation, taps, pad_before + input + pad_after)
                : TapsOf(at))
        .size();
  }
};

// A part of one row of the output, each channel by itself. Taps are taken in order, and those in
// the padding are left out. Steps count elements.
struct WindowRow {
  // The taps of an outer axis that read the input.
  struct Taps {
    size_t count;
    size_t input_step;
    size_t weight_step;
  };

  size_t channels;
  WindowAxis axis;
  Interval outputs;
  Taps planes;
  Taps rows;
  // At column 0 of the first of those rows.
  const void* input;
  const void* weights;
  // At column 0.
  void* output;
  Finishing finishing;
  // For an average: the product of the outer axes' counted taps.
  double outer_count;
  bool counts_padding;
};

// Winograd's F(m x m, 3 x 3) takes a square of m + 2 pixels to as many planes, where the
// convolution is one product for each plane. float32, with channels in multiples of
// kWinogradChannels.
inline constexpr size_t kWinogradChannels = 16;
inline constexpr size_t kMostWinogradPlanes = 36;
// F(4 x 4) interpolates at 0, infinity and both signs of these, which lose fewer bits than 1 and 2.
inline constexpr float kWinogradNear = 0.625f;
inline constexpr float kWinogradFar = 1.5f;

struct WinogradKernel {
  // `pixels` has a pointer for each of the square, by rows.
  void (*spread)(const float* const* pixels, size_t channels, float* planes, size_t plane_stride);
  // Writes the first `rows` x `columns` pixels of the tile that starts `offset` into `output`.
  // Returns whether all sums were finite.
  bool (*gather)(const float* planes, size_t plane_stride, size_t channels, size_t rows,
                 size_t columns, const Finishing& finishing, size_t offset, size_t row_stride,
                 float* output);
};

// output[j][i] = the sum over t of weights[t][j] * input[indices[t][j]][i], for each of `count`
// matrices. The indices are signed integers as wide as the elements.
struct Blend {
  size_t count;
  size_t input_length;
  size_t output_length;
  size_t inner;
  size_t taps;
  const void* indices;
  const void* weights;
  const void* input;
  void* output;
};

}  // namespace lanewise

#endif  // LANEWISE_KERNELS_WINDOW_WINDOW_KERNELS_H_
