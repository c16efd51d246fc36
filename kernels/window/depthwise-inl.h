// Depthwise convolutions with the usual windows. A tile is one vector of channels for several
// pixels of one row, or with AVX-512 of two. It holds a line of weights for each in registers, and
// loads each input once for all the taps that read it. The bits are those of the general kernel.
#if defined(LANEWISE_KERNELS_WINDOW_DEPTHWISE_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef LANEWISE_KERNELS_WINDOW_DEPTHWISE_INL_H_
#undef LANEWISE_KERNELS_WINDOW_DEPTHWISE_INL_H_
#else
#define LANEWISE_KERNELS_WINDOW_DEPTHWISE_INL_H_
#endif

#include <utility>

#include "kernels/product/finishing-inl.h"

HWY_BEFORE_NAMESPACE();
namespace lanewise::HWY_NAMESPACE {

inline constexpr size_t kDepthwisePixels = 8;

// Sum i is for row i / kDepthwisePixels and pixel i % kDepthwisePixels.
template <size_t kTaps, size_t kStride, size_t kRows>
struct DepthwiseTile {
  using D = ScalableTag<float>;
  using V = Vec<D>;
  // The columns of the input that a tile reads.
  static constexpr size_t kSpan = (kDepthwisePixels - 1) * kStride + kTaps;

  // `weights` has a line for each row from kFirstRow on that takes part.
  template <size_t kFirstRow, size_t kColumn, size_t kSum, class... Weights>
  static HWY_INLINE V AddTap(V sum, V x, Weights... weights) {
    // For an earlier column or row, these wrap around to huge numbers.
    constexpr size_t kTap = kColumn - kSum % kDepthwisePixels * kStride;
    constexpr size_t kLine = kSum / kDepthwisePixels - kFirstRow;
    if constexpr (kTap < kTaps && kLine < sizeof...(Weights) / kTaps) {
      return MulAdd(x, Nth<kLine * kTaps + kTap>(weights...), sum);
    } else {
      return sum;
    }
  }

  // Adds the columns from kColumn on that are in `columns`. `input` is the first of those.
  template <size_t kFirstRow, size_t kColumn, size_t... kSum, size_t... kWeight>
  static HWY_INLINE void AddColumns(const float* input, size_t channels, Interval columns,
                                    std::index_sequence<kSum...> indices,
                                    std::index_sequence<kWeight...> taps,
                                    Repeated<V, kWeight>... weights, Repeated<V, kSum>&... sums) {
    if constexpr (kColumn < kSpan) {
      constexpr auto kAt = static_cast<int64_t>(kColumn);
      if (HWY_UNLIKELY(kAt == columns.last)) return;
      if (kColumn >= kTaps / 2 || HWY_LIKELY(kAt >= columns.first)) {
        const V x = InRegister(LoadU(D(), input));
        ((sums = AddTap<kFirstRow, kColumn, kSum>(sums, x, weights...)), ...);
        input += channels;
        asm("" : "+r"(input));
      }
      AddColumns<kFirstRow, kColumn + 1>(input, channels, columns, indices, taps, weights...,
                                         sums...);
    }
  }

  // Adds one row of the input to the rows of sums from kFirstRow on, and moves on to the next.
  // `weights` is the line for the tile's first row; the second takes the line before.
  template <size_t kFirstRow, size_t... kSum, size_t... kWeight>
  static HWY_INLINE void AddLine(const WindowRow& row, const float*& input, const float*& weights,
                                 Interval columns, std::index_sequence<kSum...> indices,
                                 std::index_sequence<kWeight...> taps, Repeated<V, kSum>&... sums) {
    AddColumns<kFirstRow, 0>(
        input, row.channels, columns, indices, taps,
        LoadU(D(), weights - (kFirstRow + kWeight / kTaps) * row.rows.weight_step +
                       kWeight % kTaps * row.channels)...,
        sums...);
    input += row.rows.input_step;
    weights += row.rows.weight_step;
  }

  template <size_t... kSum>
  static HWY_INLINE void Compute(const WindowRow& row, RowBelow below, const float* input,
                                 const float* weights, const float* bias, Interval columns,
                                 size_t count, float* output, std::index_sequence<kSum...> indices,
                                 Repeated<V, kSum>... sums) {
    const D d;
    constexpr std::make_index_sequence<kTaps> kOneLine;
    size_t line = 0;
    if (kRows == 2 && !below.reads_first) {
      AddLine<0>(row, input, weights, columns, indices, kOneLine, sums...);
      ++line;
    }
    for (; line < row.rows.count; ++line)
      AddLine<0>(row, input, weights, columns, indices, std::make_index_sequence<kRows * kTaps>(),
                 sums...);
    if (kRows == 2 && below.reads_further)
      AddLine<1>(row, input, weights, columns, indices, kOneLine, sums...);
    if (bias != nullptr) ((sums = Add(sums, LoadU(d, bias))), ...);
    if (row.finishing.clamps) {
      const V low = Splat(d, row.finishing.low);
      const V high = Splat(d, row.finishing.high);
      ((sums = Clamped(sums, low, high)), ...);
    }
    StoreRow<0>(output, row.channels, count, std::make_index_sequence<kDepthwisePixels>(), sums...);
    if constexpr (kRows == 2) {
      StoreRow<kDepthwisePixels>(output + static_cast<size_t>(row.outputs.size()) * row.channels,
                                 row.channels, count, std::make_index_sequence<kDepthwisePixels>(),
                                 sums...);
    }
  }

  template <size_t kFirstSum, size_t... kPixel, class... Sums>
  static HWY_INLINE void StoreRow(float* output, size_t channels, size_t count,
                                  std::index_sequence<kPixel...>, Sums... sums) {
    TileCursor<1, float> results{output, channels};
    static_cast<void>(
        ((HWY_LIKELY(kPixel != count) &&
          (StoreU(Nth<kFirstSum + kPixel>(sums...), D(), results.At<kPixel>(0)), true)) &&
         ...));
  }

  template <size_t... kSum>
  static HWY_INLINE void Slide(const WindowRow& row, RowBelow below,
                               std::index_sequence<kSum...> indices) {
    const D d;
    const size_t channels = row.channels;
    const auto* bias = static_cast<const float*>(row.finishing.bias);
    constexpr auto kPixels = static_cast<int64_t>(kDepthwisePixels);
    for (int64_t pixel = row.outputs.first; pixel < row.outputs.last; pixel += kPixels) {
      const int64_t count = HWY_MIN(kPixels, row.outputs.last - pixel);
      const int64_t start = row.axis.Position(pixel, 0);
      const int64_t end = row.axis.Position(pixel + count - 1, kTaps);
      const Interval columns{HWY_MAX(-start, 0), HWY_MIN(end, row.axis.input) - start};
      const float* input = static_cast<const float*>(row.input) +
                           static_cast<size_t>(start + columns.first - row.input_column) * channels;
      float* output = static_cast<float*>(row.output) +
                      static_cast<size_t>(pixel - row.outputs.first) * channels;
      for (size_t next = 0; next < channels; next += Lanes(d)) {
        // The last vector may overlap the one before.
        const size_t channel = HWY_MIN(next, channels - Lanes(d));
        Compute(row, below, input + channel, static_cast<const float*>(row.weights) + channel,
                bias != nullptr ? bias + channel : nullptr, columns, static_cast<size_t>(count),
                output + channel, indices, (static_cast<void>(kSum), Zero(d))...);
      }
    }
  }
};

template <size_t kTaps, size_t kStride, size_t kRows>
HWY_NOINLINE bool SlideDepthwiseTiles(const WindowRow& row, RowBelow below) {
  DepthwiseTile<kTaps, kStride, kRows>::Slide(row, below,
                                              std::make_index_sequence<kRows * kDepthwisePixels>());
  return true;
}

// Returns false, and does nothing, if there is no tile for this call. `below` counts only for two
// rows.
template <size_t kRows>
bool SlideUsualDepthwise(const WindowRow& row, RowBelow below) {
  const WindowAxis& axis = row.axis;
  if (row.resumes || !row.finishes || row.planes.count != 1 || row.finishing.residual != nullptr ||
      row.channels < Lanes(ScalableTag<float>()) || axis.dilation != 1 ||
      axis.pad_before > axis.taps / 2 || axis.Position(row.outputs.last - 1, 0) >= axis.input)
    return false;
  if (axis.stride == 1) {
    if (axis.taps == 3) return SlideDepthwiseTiles<3, 1, kRows>(row, below);
    if (axis.taps == 5) return SlideDepthwiseTiles<5, 1, kRows>(row, below);
    return axis.taps == 7 && SlideDepthwiseTiles<7, 1, kRows>(row, below);
  }
  if (kRows == 2 || axis.stride != 2) return false;
  if (axis.taps == 3) return SlideDepthwiseTiles<3, 2, 1>(row, below);
  return axis.taps == 5 && SlideDepthwiseTiles<5, 2, 1>(row, below);
}

}  // namespace lanewise::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif  // LANEWISE_KERNELS_WINDOW_DEPTHWISE_INL_H_
