// Depthwise convolutions of bytes. A lane holds one channel at several taps, so the arithmetic is
// that of a product. A tile's rows are pixels, which share the loads of weights.
#if defined(LANEWISE_KERNELS_QUANTIZED_DEPTHWISE_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef LANEWISE_KERNELS_QUANTIZED_DEPTHWISE_INL_H_
#undef LANEWISE_KERNELS_QUANTIZED_DEPTHWISE_INL_H_
#else
#define LANEWISE_KERNELS_QUANTIZED_DEPTHWISE_INL_H_
#endif

#include <utility>

#include "kernels/quantized/finishing-inl.h"
#include "kernels/quantized/methods-inl.h"

HWY_BEFORE_NAMESPACE();
namespace lanewise::HWY_NAMESPACE {

template <class Method, size_t kVectors, size_t... kSum>
HWY_INLINE void FoldSteps(const DepthwiseBlock& p, size_t pixel, size_t channel,
                          std::index_sequence<kSum...> indices, Repeated<LaneVec, kSum>... sums) {
  const LaneTag d;
  const size_t lanes = Lanes(d);
  const int32_t* first = p.input + pixel * p.pixel_stride + channel;
  const int32_t* weights = p.weights + channel;
  for (const size_t step : p.step_offsets) {
    const int32_t* input = first + step;
    ((sums = Method::Accumulate(
          LoadU(d, input + kSum / kVectors * p.pixel_stride + kSum % kVectors * lanes),
          LoadU(d, weights + kSum % kVectors * lanes), sums)),
     ...);
    weights += p.channels;
  }
  Finish<kVectors, HWY_NATIVE_FMA>(
      d, p.finishing, nullptr,
      {p.output, pixel * p.channels + channel, p.channels, channel, p.channels - channel}, 0,
      indices, sums...);
}

template <class Method, size_t kVectors, size_t... kSum>
HWY_INLINE void FoldFromOffsets(const DepthwiseBlock& p, size_t pixel, size_t channel,
                                std::index_sequence<kSum...> indices) {
  const LaneTag d;
  FoldSteps<Method, kVectors>(
      p, pixel, channel, indices,
      LoadU(d, p.finishing.offsets + channel + kSum % kVectors * Lanes(d))...);
}

// Computes the channels from `channel` on, kVectors vectors at a time and then fewer.
template <class Method, size_t kPixels, size_t kVectors>
HWY_NOINLINE void FoldChannels(const DepthwiseBlock& block, size_t channel) {
  // A copy cannot alias the bytes that are stored, so its fields stay in registers.
  const DepthwiseBlock p = block;
  const size_t lanes = Lanes(LaneTag());
  for (; channel + (kVectors - 1) * lanes < p.channels; channel += kVectors * lanes) {
    // The last tile overlaps the one before it.
    for (size_t pixel = 0; pixel < p.pixels; pixel += kPixels) {
      FoldFromOffsets<Method, kVectors>(p, HWY_MIN(pixel, p.pixels - kPixels), channel,
                                        std::make_index_sequence<kPixels * kVectors>());
    }
  }
  if constexpr (kVectors > 1) {
    if (channel < p.channels) FoldChannels<Method, kPixels, kVectors / 2>(block, channel);
  }
}

template <class Method>
void FoldBlock(const DepthwiseBlock& block) {
  constexpr size_t kPixels = 4;
  block.pixels >= kPixels ? FoldChannels<Method, kPixels, Method::kTileVectors>(block, 0)
                          : FoldChannels<Method, 1, 1>(block, 0);
}

}  // namespace lanewise::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif  // LANEWISE_KERNELS_QUANTIZED_DEPTHWISE_INL_H_
