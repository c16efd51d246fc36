// The transforms of Winograd's convolution. Each applies a one-dimensional transform down the
// columns, and then along the rows. kOutputs is the side of a Winograd square, and kInputs the side
// of the pixels that it reads. The last vector of channels may overlap the one before.

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/window/winograd.cc"
#include "kernels/foreach_target_but_sse4.h"

#include "kernels/product/finishing-inl.h"

HWY_BEFORE_NAMESPACE();
namespace lanewise::HWY_NAMESPACE {

namespace {

using D = CappedTag<float, kWinogradChannels>;
using V = Vec<D>;

// get(i) reads element i of a line, and put(i, v) writes one. A spread line has an element for each
// interpolation point: 0, near, -near, far, -far and infinity, or 0, 1, -1 and infinity.
template <size_t kOutputs, class Get, class Put>
HWY_INLINE void SpreadLine(const Get& get, const Put& put) {
  const D d;
  const V x0 = get(0);
  const V x1 = get(1);
  const V x2 = get(2);
  const V x3 = get(3);
  if constexpr (kOutputs == 2) {
    put(0, Sub(x2, x0));
    put(1, Add(x2, x1));
    put(2, Sub(x2, x1));
    put(3, Sub(x3, x1));
  } else {
    constexpr float kNear2 = kWinogradNear * kWinogradNear;
    constexpr float kFar2 = kWinogradFar * kWinogradFar;
    const V x4 = get(4);
    const auto end = [&](V a, V b, V c) LANEWISE_INLINE_LAMBDA {
      return MulAdd(a, Set(d, kNear2 * kFar2), NegMulAdd(b, Set(d, kNear2 + kFar2), c));
    };
    const auto pair = [&](size_t plane, float point, float other_square) LANEWISE_INLINE_LAMBDA {
      const V even = NegMulAdd(x2, Set(d, other_square), x4);
      const V odd = NegMulAdd(x1, Set(d, other_square), x3);
      put(plane, MulAdd(odd, Set(d, point), even));
      put(plane + 1, NegMulAdd(odd, Set(d, point), even));
    };
    put(0, end(x0, x2, x4));
    pair(1, kWinogradNear, kFar2);
    pair(3, kWinogradFar, kNear2);
    put(5, end(x1, x3, get(5)));
  }
}

template <size_t kOutputs, class Get, class Put>
HWY_INLINE void GatherLine(const Get& get, const Put& put) {
  const V near_even = Add(get(1), get(2));
  const V near_odd = Sub(get(1), get(2));
  if constexpr (kOutputs == 2) {
    put(0, Add(get(0), near_even));
    put(1, Add(near_odd, get(3)));
  } else {
    const D d;
    constexpr float kNear = kWinogradNear;
    constexpr float kFar = kWinogradFar;
    const V far_even = Add(get(3), get(4));
    const V far_odd = Sub(get(3), get(4));
    put(0, Add(Add(get(0), near_even), far_even));
    put(1, MulAdd(near_odd, Set(d, kNear), Mul(far_odd, Set(d, kFar))));
    put(2, MulAdd(near_even, Set(d, kNear * kNear), Mul(far_even, Set(d, kFar * kFar))));
    put(3, MulAdd(near_odd, Set(d, kNear * kNear * kNear),
                  MulAdd(far_odd, Set(d, kFar * kFar * kFar), get(5))));
  }
}

template <size_t kOutputs>
void Spread(const float* const* pixels, size_t channels, float* planes, size_t plane_stride) {
  constexpr size_t kInputs = kOutputs + 2;
  const D d;
  for (size_t next = 0; next < channels; next += Lanes(d)) {
    const size_t channel = HWY_MIN(next, channels - Lanes(d));
    alignas(64) float columns_done[kInputs][kInputs][HWY_MAX_LANES_D(D)];
    for (size_t x = 0; x < kInputs; ++x) {
      SpreadLine<kOutputs>(
          [&](size_t y)
              LANEWISE_INLINE_LAMBDA { return LoadU(d, pixels[y * kInputs + x] + channel); },
          [&](size_t y, V v) LANEWISE_INLINE_LAMBDA { Store(v, d, columns_done[y][x]); });
    }
    for (size_t y = 0; y < kInputs; ++y) {
      SpreadLine<kOutputs>([&](size_t x)
                               LANEWISE_INLINE_LAMBDA { return Load(d, columns_done[y][x]); },
                           [&](size_t x, V v) LANEWISE_INLINE_LAMBDA {
                             StoreU(v, d, planes + (y * kInputs + x) * plane_stride + channel);
                           });
    }
  }
}

template <size_t kOutputs>
bool Gather(const float* planes, size_t plane_stride, size_t channels, size_t rows, size_t columns,
            const Finishing& finishing, size_t row_stride, float* output) {
  constexpr size_t kInputs = kOutputs + 2;
  const D d;
  const auto* bias = static_cast<const float*>(finishing.bias);
  const auto* residual = static_cast<const float*>(finishing.residual);
  const bool clamps = finishing.clamps;
  const V low = Splat(d, finishing.low);
  const V high = Splat(d, finishing.high);
  // x - x has no bit set unless x is infinite or NaN.
  V not_finite = Zero(d);
  for (size_t next = 0; next < channels; next += Lanes(d)) {
    const size_t channel = HWY_MIN(next, channels - Lanes(d));
    alignas(64) float columns_done[kOutputs][kInputs][HWY_MAX_LANES_D(D)];
    for (size_t x = 0; x < kInputs; ++x) {
      GatherLine<kOutputs>(
          [&](size_t y) LANEWISE_INLINE_LAMBDA {
            return LoadU(d, planes + (y * kInputs + x) * plane_stride + channel);
          },
          [&](size_t y, V v) LANEWISE_INLINE_LAMBDA { Store(v, d, columns_done[y][x]); });
    }
    const V shift = bias != nullptr ? LoadU(d, bias + channel) : Splat(d, -0.0);
    for (size_t y = 0; y < rows; ++y) {
      GatherLine<kOutputs>([&](size_t x)
                               LANEWISE_INLINE_LAMBDA { return Load(d, columns_done[y][x]); },
                           [&](size_t x, V sum) LANEWISE_INLINE_LAMBDA {
                             if (x >= columns) return;
                             const size_t at = y * row_stride + x * channels + channel;
                             not_finite = Or(not_finite, Sub(sum, sum));
                             sum = Add(sum, shift);
                             if (residual != nullptr) sum = Add(sum, LoadU(d, residual + at));
                             StoreU(clamps ? Clamped(sum, low, high) : sum, d, output + at);
                           });
    }
  }
  return AllFalse(d, IsNaN(not_finite));
}

}  // namespace

constinit const WinogradKernels kWinogradKernels = {{Spread<2>, Gather<2>}, {Spread<4>, Gather<4>}};

}  // namespace lanewise::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
