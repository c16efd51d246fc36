// A 3 x 3 depthwise convolution over a band of rows. It walks down strips that are a few pixels and
// one vector of channels wide. The nine weights stay in registers, and each row of the input is
// loaded once for the three rows of sums that read it. That takes a third of the loads, and of the
// traffic from L2, of going row by row. The bits are those of the general kernel.
#if defined(LANEWISE_KERNELS_WINDOW_DEPTHWISE_BAND_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef LANEWISE_KERNELS_WINDOW_DEPTHWISE_BAND_INL_H_
#undef LANEWISE_KERNELS_WINDOW_DEPTHWISE_BAND_INL_H_
#else
#define LANEWISE_KERNELS_WINDOW_DEPTHWISE_BAND_INL_H_
#endif

#include "kernels/product/finishing-inl.h"

#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX2
HWY_BEFORE_NAMESPACE();
namespace lanewise::HWY_NAMESPACE {

// The pixels across a strip. Three rows of their sums must fit in registers beside the weights.
inline constexpr int64_t kStripPixels = kHasAvx512 ? 4 : 2;

template <size_t kStride, bool kClamps>
class DepthwiseStrip {
 public:
  HWY_INLINE DepthwiseStrip(const DepthwiseBand& band, int64_t pixel, size_t channel)
      : band_(band),
        reads_left_(band.width.Position(pixel, 0) >= 0),
        reads_right_(band.width.Position(pixel + kStripPixels - 1, 2) < band.width.input),
        input_(band.input + static_cast<size_t>(band.width.Position(pixel, 1)) * band.channels +
               channel),
        output_(band.output + static_cast<size_t>(pixel) * band.channels + channel) {
    const auto* bias = static_cast<const float*>(band.finishing.bias);
    bias_ = bias != nullptr ? LoadU(D(), bias + channel) : SignBit(D());
    TileCursor<1, const float> weights{band.weights + channel, band.channels};
    weights_[0] = LoadU(D(), weights.At<0>(0));
    HWY_UNROLL(8)
    for (size_t tap = 1; tap < 9; ++tap) weights_[tap] = LoadU(D(), weights.At<1>(0));
  }

  HWY_INLINE void Compute() {
    Sums upper;
    Sums lower;
    if (band_.reads_above) AddRow<0>(upper);
    if constexpr (kStride == 1) {
      AddRow<1, 0>(upper, lower);
      for (size_t left = band_.rows - 2; left != 0; --left) {
        Sums next;
        AddRow<2, 1, 0>(upper, lower, next);
        Finish(upper);
        upper = lower;
        lower = next;
      }
      AddRow<2, 1>(upper, lower);
      Finish(upper);
    } else {
      lower = upper;
      for (size_t left = band_.rows - 1; AddRow<1>(lower), left != 0; --left) {
        Sums next;
        AddRow<2, 0>(lower, next);
        Finish(lower);
        lower = next;
      }
    }
    if (band_.reads_below) AddRow<2>(lower);
    Finish(lower);
  }

 private:
  using D = ScalableTag<float>;
  using V = Vec<D>;

  static constexpr size_t kPixels = kStripPixels;
  // The columns of the input that a strip reads.
  static constexpr size_t kSpan = (kPixels - 1) * kStride + 3;

  // Of the pixels in one row of the output.
  struct Sums {
    HWY_INLINE Sums() {
      HWY_UNROLL(8)
      for (V& sum : of_pixel) sum = Zero(D());
    }
    V of_pixel[kPixels];
  };

  // Adds one row of the input to each of `sums`, with that line of the weights, and moves on.
  template <size_t... kLine>
  HWY_INLINE void AddRow(Repeated<Sums, kLine>&... sums) {
    HWY_UNROLL(16)
    for (size_t column = 0; column < kSpan; ++column) {
      if (column == 0 ? !reads_left_ : column == kSpan - 1 && !reads_right_) continue;
      const V x = InRegister(LoadU(
          D(), column == 0 ? input_ - band_.channels : input_ + (column - 1) * band_.channels));
      HWY_UNROLL(8)
      for (size_t pixel = 0; pixel < kPixels; ++pixel) {
        // For an earlier column, this wraps around to a huge number.
        const size_t tap = column - pixel * kStride;
        if (tap >= 3) continue;
        ((sums.of_pixel[pixel] = MulAdd(x, weights_[3 * kLine + tap], sums.of_pixel[pixel])), ...);
      }
    }
    input_ += static_cast<size_t>(band_.width.input) * band_.channels;
    asm("" : "+r"(input_));
  }

  HWY_INLINE void Finish(const Sums& sums) {
    HWY_UNROLL(8)
    for (size_t pixel = 0; pixel < kPixels; ++pixel) {
      V sum = Add(sums.of_pixel[pixel], bias_);
      if constexpr (kClamps)
        sum = Clamped(sum, Splat(D(), band_.finishing.low), Splat(D(), band_.finishing.high));
      StoreU(sum, D(), output_ + pixel * band_.channels);
    }
    output_ += static_cast<size_t>(band_.width.output) * band_.channels;
    asm("" : "+r"(output_));
  }

  const DepthwiseBand& band_;
  bool reads_left_;
  bool reads_right_;
  // Points to the leftmost pixel's middle tap.
  const float* input_;
  float* output_;
  V bias_;
  V weights_[9];
};

// The last strip and the last vector may overlap the ones before.
template <size_t kStride, bool kClamps>
HWY_NOINLINE void SlideStrips(const DepthwiseBand band) {
  const size_t lanes = Lanes(ScalableTag<float>());
  for (int64_t pixel = 0; pixel < band.width.output; pixel += kStripPixels) {
    for (size_t channel = 0; channel < band.channels; channel += lanes) {
      DepthwiseStrip<kStride, kClamps>(band, HWY_MIN(pixel, band.width.output - kStripPixels),
                                       HWY_MIN(channel, band.channels - lanes))
          .Compute();
    }
  }
}

inline bool SlideDepthwiseBand(const DepthwiseBand& band) {
  if (band.channels < Lanes(ScalableTag<float>()) || band.width.output < kStripPixels) return false;
  if (band.width.stride == 1) {
    band.finishing.clamps ? SlideStrips<1, true>(band) : SlideStrips<1, false>(band);
  } else {
    band.finishing.clamps ? SlideStrips<2, true>(band) : SlideStrips<2, false>(band);
  }
  return true;
}

}  // namespace lanewise::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
#endif

#endif  // LANEWISE_KERNELS_WINDOW_DEPTHWISE_BAND_INL_H_
