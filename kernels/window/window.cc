// Depthwise convolutions and pools, with a lane for each channel, and the blend that resamples.
#include <limits>
#include <type_traits>
#include <utility>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/window/window.cc"
#include "kernels/foreach_target_but_sse4.h"

#include "kernels/product/finishing-inl.h"
#include "kernels/window/depthwise-inl.h"
#include "kernels/window/depthwise_band-inl.h"

HWY_BEFORE_NAMESPACE();
namespace lanewise::HWY_NAMESPACE {

namespace {

enum class Kind : uint8_t { kDepthwise, kMax, kAverage };

template <typename T>
constexpr T kLowest = hwy::IsFloat<T>() ? static_cast<T>(-std::numeric_limits<T>::infinity())
                                        : std::numeric_limits<T>::lowest();

// Folds `taps` into sums that are held in registers. Sum i is for pixel i / kVectors after `pixel`,
// and vector i % kVectors after `channel`. kPartial says that the channels end within the vector,
// and kAllTaps that this one call does the whole fold.
template <Kind kKind, bool kAllTaps, size_t kVectors, bool kPartial, class D, size_t... kSum,
          typename T = TFromD<D>>
HWY_INLINE void FoldTaps(D d, const WindowRow& row, int64_t pixel, size_t channel, Interval taps,
                         std::index_sequence<kSum...> indices, Repeated<Vec<D>, kSum>... sums) {
  const size_t lanes = Lanes(d);
  const size_t channels = row.channels;
  const auto load = [&](const T* from) LANEWISE_INLINE_LAMBDA {
    return kPartial ? LoadPartial(d, Zero(d), from, channels - channel) : LoadU(d, from);
  };
  const size_t offset = static_cast<size_t>(pixel - row.outputs.first) * channels + channel;
  if (!kAllTaps && row.resumes) {
    const T* partial = static_cast<const T*>(row.output) + offset;
    ((sums = load(partial + kSum / kVectors * channels + kSum % kVectors * lanes)), ...);
  }
  const bool finishes = kAllTaps || row.finishes;
  const size_t pixel_step = static_cast<size_t>(row.axis.stride) * channels;
  const size_t tap_step = static_cast<size_t>(row.axis.dilation) * channels;
  const size_t first_input =
      static_cast<size_t>(row.axis.Position(pixel, taps.first) - row.input_column) * channels +
      channel;
  const size_t first_weight = static_cast<size_t>(taps.first) * channels + channel;
  const auto* input = static_cast<const T*>(row.input);
  const auto* weights = static_cast<const T*>(row.weights);
  for (size_t plane = 0; plane < row.planes.count; ++plane) {
    for (size_t line = 0; line < row.rows.count; ++line) {
      size_t x = first_input + plane * row.planes.input_step + line * row.rows.input_step;
      size_t w = first_weight + plane * row.planes.weight_step + line * row.rows.weight_step;
      for (int64_t left = taps.size(); left > 0; --left, x += tap_step, w += channels) {
        const auto value = [&](size_t sum) LANEWISE_INLINE_LAMBDA {
          return load(input + x + sum / kVectors * pixel_step + sum % kVectors * lanes);
        };
        if constexpr (kKind == Kind::kDepthwise) {
          ((sums = MulAdd(value(kSum), load(weights + w + kSum % kVectors * lanes), sums)), ...);
        } else {
          ((sums = kKind == Kind::kMax ? Maximum(sums, value(kSum)) : Add(sums, value(kSum))), ...);
        }
      }
    }
  }
  if constexpr (kKind == Kind::kAverage) {
    if (finishes && !row.keeps_sum) {
      const auto count = Splat(d, row.outer_count * static_cast<double>(row.axis.CountedTaps(
                                                        pixel, row.counts_padding)));
      ((sums = Div(sums, count)), ...);
    }
  }
  auto* output = static_cast<T*>(row.output);
  const Finishing finishing = kKind == Kind::kDepthwise && finishes ? row.finishing : Finishing{};
  if constexpr (kPartial) {
    (FinishPart(d, sums, finishing, channel, offset + kSum * channels, channels - channel, output),
     ...);
  } else {
    FinishVectors(TileAccess<D, kVectors>(), finishing, channel, offset, channels, output, indices,
                  sums...);
  }
}

template <Kind kKind, bool kAllTaps, size_t kVectors, bool kPartial, typename T, size_t... kSum>
HWY_INLINE void FoldTapsFromIdentity(const WindowRow& row, int64_t pixel, size_t channel,
                                     Interval taps, std::index_sequence<kSum...> indices) {
  const ScalableTag<T> d;
  FoldTaps<kKind, kAllTaps, kVectors, kPartial>(
      d, row, pixel, channel, taps, indices,
      (static_cast<void>(kSum), Set(d, kKind == Kind::kMax ? kLowest<T> : T{0}))...);
}

// Computes all channels of kPixels pixels, for all of which `taps` read the input.
template <Kind kKind, bool kAllTaps, size_t kPixels, size_t kVectors, typename T>
HWY_NOINLINE void SlidePixels(const WindowRow& row, int64_t pixel, Interval taps) {
  const size_t lanes = Lanes(ScalableTag<T>());
  size_t channel = 0;
  for (; channel + kVectors * lanes <= row.channels; channel += kVectors * lanes) {
    FoldTapsFromIdentity<kKind, kAllTaps, kVectors, false, T>(
        row, pixel, channel, taps, std::make_index_sequence<kPixels * kVectors>());
  }
  for (; channel < row.channels; channel += lanes) {
    if (HWY_NATIVE_FMA && channel + lanes <= row.channels) {
      FoldTapsFromIdentity<kKind, kAllTaps, 1, false, T>(row, pixel, channel, taps,
                                                         std::make_index_sequence<kPixels>());
    } else {
      FoldTapsFromIdentity<kKind, kAllTaps, 1, true, T>(row, pixel, channel, taps,
                                                        std::make_index_sequence<kPixels>());
    }
  }
}

template <Kind kKind, typename T>
void Slide(const WindowRow& row) {
  if constexpr (kKind == Kind::kDepthwise && std::is_same_v<T, float> && HWY_NATIVE_FMA) {
    if (SlideUsualDepthwise<1>(row, {})) return;
  }
  constexpr size_t kVectorsOfOnePixel = kKind == Kind::kDepthwise ? 6 : 4;
  if (HWY_UNLIKELY(row.resumes || !row.finishes)) {
    for (int64_t pixel = row.outputs.first; pixel < row.outputs.last; ++pixel)
      SlidePixels<kKind, false, 1, 4, T>(row, pixel, row.axis.TapsOf(pixel) & row.taps);
    return;
  }
  // Pixels whose taps all miss the padding are taken several at a time, to share loads of weights.
  constexpr int64_t kPixels = 4;
  const Interval interior = row.axis.Interior() & row.outputs;
  for (int64_t pixel = row.outputs.first; pixel < row.outputs.last; ++pixel) {
    if constexpr (sizeof(T) <= 4) {
      if (pixel >= interior.first && pixel + kPixels <= interior.last) {
        SlidePixels<kKind, true, kPixels, 2, T>(row, pixel, {0, row.axis.taps});
        pixel += kPixels - 1;
        continue;
      }
    }
    SlidePixels<kKind, true, 1, kVectorsOfOnePixel, T>(row, pixel, row.axis.TapsOf(pixel));
  }
}

template <typename T>
void BlendLines(const Blend& blend) {
  const ScalableTag<T> d;
  const RebindToSigned<decltype(d)> di;
  const size_t lanes = Lanes(d);
  const auto [count, input_length, length, inner, taps, index_data, weight_data, input_data,
              output_data] = blend;
  const auto* indices = static_cast<const hwy::MakeSigned<T>*>(index_data);
  const auto* weights = static_cast<const T*>(weight_data);
  const auto* input = static_cast<const T*>(input_data);
  auto* output = static_cast<T*>(output_data);
  for (size_t n = 0; n < count; ++n, input += input_length * inner, output += length * inner) {
    for (size_t j = 0; j < length && inner == 1; j += lanes) {
      auto sum = Zero(d);
      for (size_t at = j; at < taps * length; at += length) {
        sum = MulAdd(LoadN(d, weights + at, length - j),
                     GatherIndex(d, input, LoadN(di, indices + at, length - j)), sum);
      }
      StorePartial(sum, d, output + j, length - j);
    }
    for (size_t j = 0; j < length && inner != 1; ++j) {
      for (size_t i = 0; i < inner; i += lanes) {
        auto sum = Zero(d);
        for (size_t at = j; at < taps * length; at += length) {
          const T* x = input + static_cast<size_t>(indices[at]) * inner + i;
          sum =
              MulAdd(Set(d, weights[at]),
                     i + lanes <= inner ? LoadU(d, x) : LoadPartial(d, Zero(d), x, inner - i), sum);
        }
        StorePartial(sum, d, output + j * inner + i, inner - i);
      }
    }
  }
}

consteval WindowKernels MakeWindowKernels() {
  WindowKernels kernels{};
  ForEachLaneType([&]<typename T>() {
    constexpr size_t kType = TypeIndex(ElementTypeOf<T>());
    if constexpr (hwy::IsFloat<T>() || sizeof(T) == 1)
      kernels.max_pool[kType] = Slide<Kind::kMax, T>;
    if constexpr (hwy::IsFloat<T>()) {
      kernels.depthwise[kType] = Slide<Kind::kDepthwise, T>;
      kernels.average_pool[kType] = Slide<Kind::kAverage, T>;
      kernels.blend[kType] = BlendLines<T>;
    }
  });
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX3
  kernels.depthwise_pair = SlideUsualDepthwise<2>;
#endif
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX2
  kernels.depthwise_band = SlideDepthwiseBand;
#endif
  return kernels;
}

}  // namespace

constinit const WindowKernels kWindowKernels = MakeWindowKernels();

}  // namespace lanewise::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
