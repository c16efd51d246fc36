// Convolutions and pools with their lanes along the width.
#include <utility>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/window/plane.cc"
#include "kernels/foreach_target_but_sse4.h"

#include "kernels/window/plane_conv-inl.h"
#include "kernels/window/plane_kernels.h"

HWY_BEFORE_NAMESPACE();
namespace lanewise::HWY_NAMESPACE {
namespace {

// Folds kWay vectors of outputs, or else a part of one. The first kAcross of them start at `x` in
// `row`, and none later than `last`. Any others lie `below` rows further down.
template <bool kMax, size_t kStep, bool kPartial, size_t kAcross, typename T, size_t... kWay>
HWY_INLINE void FoldVectors(const PlaneFold& fold, size_t row, size_t below, size_t x, size_t last,
                            std::index_sequence<kWay...>) {
  const ScalableTag<T> d;
  using V = Vec<decltype(d)>;
  const size_t lanes = Lanes(d);
  const size_t count = fold.length;
  const size_t at[] = {HWY_MIN(x + kWay % kAcross * lanes, last)...};
  const size_t from[] = {kWay / kAcross * below * fold.input_stride + kStep * at[kWay]...};
  const T* input = static_cast<const T*>(fold.input) + row * fold.input_stride;
  const auto load = [&](const T* first) LANEWISE_INLINE_LAMBDA {
    const V low = kPartial ? LoadPartial(d, Zero(d), first, kStep * count) : LoadU(d, first);
    if constexpr (kStep == 1) return low;
    if (kPartial && 2 * count <= lanes) return ConcatEven(d, low, low);
    const T* next = first + lanes;
    return ConcatEven(
        d, kPartial ? LoadPartial(d, Zero(d), next, 2 * count - lanes) : LoadU(d, next), low);
  };
  [&](Repeated<V, kWay>... totals) LANEWISE_INLINE_LAMBDA {
    for (size_t group = 0, tap = 1; group < fold.groups; ++group, tap = 0) {
      for (; tap < fold.taps; ++tap) {
        const T* taken = input + group * fold.group_step + tap * fold.tap_step;
        ((totals = kMax ? Maximum(totals, load(taken + from[kWay]))
                        : Add(totals, load(taken + from[kWay]))),
         ...);
      }
    }
    if (const auto* divisors = static_cast<const T*>(fold.divisors); !kMax && divisors) {
      ((totals = Div(totals, Mul(Splat(d, fold.factors[row + kWay / kAcross * below]),
                                 kPartial ? LoadPartial(d, Splat(d, 1), divisors, count)
                                          : LoadU(d, divisors + at[kWay])))),
       ...);
    }
    T* output = static_cast<T*>(fold.output) + row * fold.output_stride;
    ((kPartial
          ? StorePartial(totals, d, output, count)
          : StoreU(totals, d, output + (kWay / kAcross * below * fold.output_stride + at[kWay]))),
     ...);
  }(load(input + from[kWay])...);
}

template <bool kMax, size_t kStep, typename T>
HWY_NOINLINE void FoldRows(const PlaneFold fold) {
  constexpr std::make_index_sequence<4> kFour;
  const size_t lanes = Lanes(ScalableTag<T>());
  if (fold.length < lanes) {
    for (size_t row = 0; row < fold.rows; ++row)
      FoldVectors<kMax, kStep, true, 1, T>(fold, row, 0, 0, 0, std::make_index_sequence<1>());
    return;
  }
  const size_t last = fold.length - lanes;
  const size_t wide = (fold.length + 2 * lanes - 1) / (4 * lanes) * (4 * lanes);
  for (size_t row = 0; row < fold.rows && wide != 0; ++row) {
    for (size_t x = 0; x < wide; x += 4 * lanes)
      FoldVectors<kMax, kStep, false, 4, T>(fold, row, 0, x, last, kFour);
  }
  // Up to two vectors are left of each row, so two rows go together.
  const size_t below = fold.rows > 1 ? 1 : 0;
  for (size_t row = 0; row < fold.rows && wide < fold.length; row += 2)
    FoldVectors<kMax, kStep, false, 2, T>(fold, HWY_MIN(row, fold.rows - 1 - below), below, wide,
                                          last, kFour);
}

template <bool kMax, typename T>
void Fold(const PlaneFold& fold) {
  fold.step == 1 ? FoldRows<kMax, 1, T>(fold) : FoldRows<kMax, 2, T>(fold);
}

}  // namespace

constinit const PlaneKernels kPlaneKernels = {
    ConvolveRows, ForFloatTypes([]<typename T>() { return &Fold<true, T>; }),
    ForFloatTypes([]<typename T>() { return &Fold<false, T>; })};

}  // namespace lanewise::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
