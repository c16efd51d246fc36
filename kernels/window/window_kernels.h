// The kernels of sliding windows: depthwise convolutions, pools, Winograd's transforms and
// resampling. The first two fold the taps of each channel by itself:
//
//   output[pixel][c] = finish(the fold of input[the pixel that a tap reads][c] over all taps)
//
// A pixel is all channels at one place, and a tap is one place in the window. The fold is a sum of
// products with weights[tap][c], a maximum, or a sum that `finish` divides. Images have their
// channels last, and steps and strides count elements. The caller cuts an image into rows, leaves
// out the taps of outer axes that are in the padding, and keeps the output apart from the input.
#ifndef LANEWISE_KERNELS_WINDOW_WINDOW_KERNELS_H_
#define LANEWISE_KERNELS_WINDOW_WINDOW_KERNELS_H_

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include "kernels/product/product_kernels.h"

namespace lanewise {

// The positions from `first` up to, but not including, `last`.
struct Interval {
  int64_t first;
  int64_t last;

  constexpr int64_t size() const { return last - first; }
  // The overlap, which is empty and never reversed if there is none.
  constexpr Interval operator&(Interval other) const {
    const int64_t start = std::max(first, other.first);
    return {start, std::max(start, std::min(last, other.last))};
  }
};

// The i in [0, count) for which start + i * step is in [0, limit).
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
  // The distance from the first tap to the last.
  constexpr int64_t reach() const { return (taps - 1) * dilation; }
  // How many inputs and places of padding lie under so many neighbouring outputs.
  constexpr int64_t Span(int64_t outputs) const { return (outputs - 1) * stride + reach() + 1; }
  // The taps of the output `at` that read the input and not its padding.
  constexpr Interval TapsOf(int64_t at) const {
    return StepsWithin(Position(at, 0), dilation, taps, input);
  }
  // The outputs for which `tap` reads the input and not its padding.
  constexpr Interval OutputsOf(int64_t tap) const {
    return StepsWithin(Position(0, tap), stride, output, input);
  }
  // The outputs whose taps all read the input.
  constexpr Interval Interior() const { return OutputsOf(0) & OutputsOf(taps - 1); }
  // What an average divides by. Taps beyond the padding never count.
  constexpr int64_t CountedTaps(int64_t at, bool counts_padding) const {
    return (counts_padding
                ? StepsWithin(at * stride, dilation, taps, pad_before + input + pad_after)
                : TapsOf(at))
        .size();
  }
};

// One call of a depthwise or pool kernel: some taps for some pixels of one output row. Taps are
// folded in order of plane, row and column, and those in the padding are left out.
struct WindowRow {
  // Taps along an outer axis, all of which read the input and not its padding.
  struct OuterTaps {
    size_t count;
    size_t input_step;
    size_t weight_step;
  };

  size_t channels;
  // The axis along the row, and the output pixels and taps to cover on it.
  WindowAxis axis;
  Interval outputs;
  Interval taps;
  OuterTaps planes;
  OuterTaps rows;
  // Points to column `input_column` of the first input row that is read.
  const void* input;
  int64_t input_column;
  // Points to tap 0 of the row of weights that meets that input row.
  const void* weights;
  // Points to the first of `outputs`, as the residual in `finishing` does.
  void* output;
  Finishing finishing;
  // For an average: the product of the outer axes' CountedTaps.
  double outer_count;
  bool counts_padding;
  // Set to leave an average undivided.
  bool keeps_sum;
  // A fold may take several calls. Each but the first resumes from what `output` holds, and only
  // the last finishes, by dividing an average or applying `finishing`. A call that does the
  // whole fold takes all taps along the row, whatever `taps` says.
  bool resumes;
  bool finishes;
};

// The output row after a WindowRow's, for a window that moves down by one row of the input. Which
// rows it reads depends on the padding.
struct RowBelow {
  // Whether it reads the first row that the WindowRow reads, and the row after the last.
  bool reads_first;
  bool reads_further;
};

// Two or more whole rows of a float32 depthwise convolution, with a window of 3 x 3. Both axes have
// the same stride, 1 or 2, and no dilation, and no window has its middle in the padding. The
// `finishing` has no residual.
struct DepthwiseBand {
  size_t channels;
  WindowAxis width;
  size_t rows;
  // False where the top line of the first row's windows is padding, or the bottom one of the
  // last's.
  bool reads_above;
  bool reads_below;
  // Points to the first row that is read.
  const float* input;
  const float* weights;
  float* output;
  Finishing finishing;
};

// Winograd's F(m x m, 3 x 3) computes a Winograd square of m x m output pixels. It spreads the
// (m + 2) x (m + 2) pixels that they read into as many planes. The convolution is then one product
// for each plane, whose results are gathered into the square. Elements are float32, and the number
// of channels is at least kWinogradChannels.
inline constexpr size_t kWinogradChannels = 16;
inline constexpr size_t kMostWinogradPlanes = 36;
// F(4 x 4) interpolates at 0, infinity and both signs of these, which lose fewer bits than 1 and 2.
inline constexpr float kWinogradNear = 0.625f;
inline constexpr float kWinogradFar = 1.5f;

struct WinogradKernel {
  // `pixels` points to each input pixel that the square reads, row by row.
  void (*spread)(const float* const* pixels, size_t channels, float* planes, size_t plane_stride);
  // Writes the first `rows` x `columns` pixels of the square. Returns whether all sums were finite.
  bool (*gather)(const float* planes, size_t plane_stride, size_t channels, size_t rows,
                 size_t columns, const Finishing& finishing, size_t row_stride, float* output);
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
