// The online softmax that attention_kernels.h describes.
#if defined(LANEWISE_KERNELS_ATTENTION_SOFTMAX_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef LANEWISE_KERNELS_ATTENTION_SOFTMAX_INL_H_
#undef LANEWISE_KERNELS_ATTENTION_SOFTMAX_INL_H_
#else
#define LANEWISE_KERNELS_ATTENTION_SOFTMAX_INL_H_
#endif

#include <algorithm>

#include "kernels/attention/attention_kernels.h"
#include "kernels/math/exp-inl.h"

HWY_BEFORE_NAMESPACE();
namespace lanewise::HWY_NAMESPACE {

template <typename T>
using WeightTag = CappedTag<T, kWeightSums>;

template <typename T>
inline constexpr T kHiddenScore = -std::numeric_limits<T>::infinity();

// e^x for an x of at most 0. A weight so small that its products could be subnormal, and so slow,
// is 0.
template <class D, class V = Vec<D>>
HWY_INLINE V WeightOf(D d, V x) {
  V shifted = x;
  V power = x;
  if constexpr (kIsFloat32<D>) {
    // The error of log2(e) grows with |x|, but far more slowly than the weight shrinks.
    const V log2e = Splat(d, std::numbers::log2e);
    shifted = MulAdd(x, log2e, ExponentShift(d));
    const V r = MulSub(x, log2e, Sub(shifted, ExponentShift(d)));
    power = MulAdd(Polynomial(d, r, kExp2), r, Splat(d, 1));
  } else {
    power = ExpReduced(d, ReduceByLn2(d, x, shifted));
  }
  return IfThenZeroElse(Lt(x, Splat(d, -80.0f, -700.0)), Mul(power, Pow2FromShifted(d, shifted)));
}

template <typename T>
HWY_NOINLINE void ScaleEachRow(const MatrixView& matrix, double factor, void* result,
                               size_t result_stride) {
  const ScalableTag<T> d;
  const auto [data, rows, columns, stride] = matrix;
  const auto factors = Splat(d, factor);
  for (size_t row = 0; row < rows; ++row) {
    const T* from = static_cast<const T*>(data) + row * stride;
    T* to = static_cast<T*>(result) + row * result_stride;
    size_t i = 0;
    for (; i + Lanes(d) <= columns; i += Lanes(d))
      StoreU(Mul(LoadU(d, from + i), factors), d, to + i);
    if (i != columns)
      StorePartial(Mul(LoadPartial(d, Zero(d), from + i, columns - i), factors), d, to + i,
                   columns - i);
  }
}

template <typename T>
HWY_NOINLINE void HideScores(const ScoreBand& band) {
  const WeightTag<T> d;
  const size_t lanes = Lanes(d);
  const auto hidden = Set(d, kHiddenScore<T>);
  const auto [data, rows, columns, stride, first_seen, end_seen] = band;
  for (size_t row = 0; row < rows; ++row) {
    T* scores = static_cast<T*>(data) + row * stride;
    const auto shift = static_cast<int64_t>(row);
    const auto limit = static_cast<int64_t>(columns);
    const auto first = static_cast<size_t>(std::clamp<int64_t>(first_seen + shift, 0, limit));
    const auto end = static_cast<size_t>(std::clamp<int64_t>(end_seen + shift, 0, limit));
    for (size_t i = 0; i < first; i += lanes)
      StoreU(IfThenElse(FirstN(d, HWY_MIN(first - i, lanes)), hidden, LoadU(d, scores + i)), d,
             scores + i);
    size_t i = end / lanes * lanes;
    if (i == stride) continue;
    StoreU(IfThenElse(FirstN(d, end - i), LoadU(d, scores + i), hidden), d, scores + i);
    for (i += lanes; i < stride; i += lanes) StoreU(hidden, d, scores + i);
  }
}

// The maximum may miss a NaN, which is harmless since the NaN still reaches the sum of the weights.
template <class D, typename T>
HWY_INLINE T LargestScore(D d, const T* scores, size_t count, T so_far) {
  const size_t lanes = Lanes(d);
  auto even = Set(d, so_far);
  auto odd = even;
  size_t i = 0;
  for (; i + 4 * lanes <= count; i += 4 * lanes) {
    even = Max(even, Max(LoadU(d, scores + i), LoadU(d, scores + i + lanes)));
    odd = Max(odd, Max(LoadU(d, scores + i + 2 * lanes), LoadU(d, scores + i + 3 * lanes)));
  }
  for (; i < count; i += lanes) even = Max(even, LoadU(d, scores + i));
  return ReduceMax(d, Max(even, odd));
}

template <typename T>
void WeighScores(const ScoreBand& band, const RunningTotals& running) {
  const WeightTag<T> d;
  const size_t rows = band.rows;
  const size_t count = band.stride;
  const size_t totals_stride = running.stride;
  if (band.columns != count || band.end < static_cast<int64_t>(count) ||
      band.first + static_cast<int64_t>(rows) > 1)
    HideScores<T>(band);
  // All maxima come first, so that the latencies of their reductions overlap.
  T* const maxima = static_cast<T*>(running.maxima);
  T* scores = static_cast<T*>(band.scores);
  T* totals = static_cast<T*>(running.totals);
  for (size_t row = 0; row < rows; ++row) {
    const T old = maxima[row];
    maxima[row] = LargestScore(d, scores + row * count, count, old);
    if (old == kHiddenScore<T>) continue;
    const auto shrink = WeightOf(d, Set(d, old - maxima[row]));
    for (size_t i = row * totals_stride; i < (row + 1) * totals_stride; i += Lanes(d))
      StoreU(Mul(LoadU(d, totals + i), shrink), d, totals + i);
  }
  for (size_t row = 0; row < rows; ++row, scores += count, totals += totals_stride) {
    const auto maximum = Set(d, maxima[row] == kHiddenScore<T> ? T{0} : maxima[row]);
    for (size_t lane = 0; lane < kWeightSums; lane += Lanes(d)) {
      auto sum = LoadU(d, totals + lane);
      for (size_t i = lane; i < count; i += kWeightSums) {
        const auto weight = WeightOf(d, Sub(LoadU(d, scores + i), maximum));
        StoreU(weight, d, scores + i);
        sum = Add(sum, weight);
      }
      StoreU(sum, d, totals + lane);
    }
  }
}

template <typename T>
size_t DivideByWeights(const WeightDivision& p) {
  for (size_t row = 0; row < p.values.rows; ++row) {
    const T* s = static_cast<const T*>(p.sums) + row * p.sums_stride;
    const auto quarter = [&](size_t i) { return (s[i] + s[i + 4]) + (s[i + 8] + s[i + 12]); };
    const T sum = (quarter(0) + quarter(1)) + (quarter(2) + quarter(3));
    T* result = static_cast<T*>(p.result) + row * p.result_stride;
    if (HWY_UNLIKELY(p.empty_rows == EmptyRows::kZeros
                         ? sum == 0
                         : p.empty_rows == EmptyRows::kZerosAlsoForNan && !(sum > 0)))
      return row;
    ScaleEachRow<T>(
        {static_cast<const T*>(p.values.data) + row * p.values.stride, 1, p.values.columns, 0},
        1 / sum, result, 0);
  }
  return p.values.rows;
}

}  // namespace lanewise::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif  // LANEWISE_KERNELS_ATTENTION_SOFTMAX_INL_H_
