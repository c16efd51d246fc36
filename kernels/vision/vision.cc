// Sampling of images, sums of patches, and overlap of boxes. vision_kernels.h defines them.
#include <utility>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/vision/vision.cc"
#include "kernels/foreach_target_but_sse4.h"

#include "kernels/vector-inl.h"
#include "kernels/vision/vision_kernels.h"

HWY_BEFORE_NAMESPACE();
namespace lanewise::HWY_NAMESPACE {
namespace {

// A coordinate in pixels, with pixel i's centre at i. It is bounded so that it fits the index type.
template <class D, class V = Vec<D>>
HWY_INLINE V InPixels(D d, const SampledAxis& axis, V x) {
  using enum SampledAxis::Unit;
  const V one = Splat(d, 1);
  const V size = Splat(d, static_cast<double>(axis.size));
  if (axis.unit == kEdges) x = Mul(Sub(Mul(Add(x, one), size), one), Splat(d, 0.5));
  if (axis.unit == kCentres) x = Mul(Mul(Add(x, one), Splat(d, 0.5)), Sub(size, one));
  const V limit = Splat(d, sizeof(TFromD<D>) == 4 ? 0x1p30 : 0x1p50);
  return IfThenElse(Gt(x, Neg(limit)), AtMost(x, limit), Neg(limit));
}

// The weight of a pixel at that distance. The cubic is Keys's, with a = -0.75.
template <class D, class V = Vec<D>>
HWY_INLINE V WeightAt(D d, Interpolation interpolation, V distance, bool is_outer) {
  const V one = Splat(d, 1);
  if (interpolation == Interpolation::kNearest) return one;
  if (interpolation == Interpolation::kLinear) return Sub(one, distance);
  if (!is_outer)
    return MulAdd(Mul(MulAdd(Splat(d, 1.25), distance, Splat(d, -2.25)), distance), distance, one);
  const V rest = Sub(distance, Splat(d, 2));
  return Mul(Mul(Splat(d, -0.75), Sub(distance, one)), Mul(rest, rest));
}

template <class D, class V = Vec<D>>
HWY_INLINE V Reflected(D d, const SampledAxis& axis, V pixel) {
  const int64_t repeats_edge = axis.unit == SampledAxis::Unit::kCentres ? 0 : 1;
  const V period = Splat(d, static_cast<double>(HWY_MAX(2 * (axis.size - 1 + repeats_edge), 1)));
  const V phase = Sub(pixel, Mul(Floor(Div(pixel, period)), period));
  return Min(phase, Sub(Sub(period, phase), Splat(d, static_cast<double>(repeats_edge))));
}

template <typename T>
void AddAxis(const SampledAxis& given, const void* coordinates, Taps& taps) {
  const ScalableTag<T> d;
  const RebindToSigned<decltype(d)> di;
  using Index = hwy::MakeSigned<T>;
  const SampledAxis axis = given;
  const auto [points, old_taps, stride, index_data, weight_data] = taps;
  auto* indices = static_cast<Index*>(index_data);
  auto* weights = static_cast<T*>(weight_data);
  const size_t count = TapsPerAxis(axis.interpolation);
  const auto size = Set(di, static_cast<Index>(axis.size));
  // Old tap t becomes new taps t, t + old_taps and so on. The first comes last, as it overwrites t.
  for (size_t k = count; k-- > 0;) {
    for (size_t point = 0; point < points; point += Lanes(d)) {
      const auto x = InPixels(d, axis, LoadU(d, static_cast<const T*>(coordinates) + point));
      const auto base = count == 1 ? Round(x) : Floor(x);
      const auto offset = Splat(d, static_cast<double>(k) - (count == 4 ? 1 : 0));
      const auto weight =
          WeightAt(d, axis.interpolation, Abs(Sub(Sub(x, base), offset)), k % 3 == 0);
      auto pixel = Add(base, offset);
      if (axis.border == Border::kReflect) pixel = Reflected(d, axis, pixel);
      const auto wanted = ConvertInRangeTo(di, pixel);
      const auto index = Min(Max(wanted, Zero(di)), Sub(size, Set(di, 1)));
      const auto outside =
          axis.border == Border::kZeros ? VecFromMask(di, Ne(index, wanted)) : Zero(di);
      for (size_t at = point; at < old_taps * stride; at += stride) {
        const auto outer = LoadU(di, indices + at);
        const size_t to = at + k * old_taps * stride;
        StoreU(Or3(MulAdd(outer, size, index), BroadcastSignBit(outer), outside), di, indices + to);
        StoreU(Mul(LoadU(d, weights + at), weight), d, weights + to);
      }
    }
  }
  taps.taps *= count;
}

// Folds one point's taps, for as many vectors from `channel` on as there are `totals`. A single
// vector may overhang the last channel.
template <bool kMax, class D, size_t... kVector, typename T = TFromD<D>>
HWY_INLINE void FoldVectors(D d, const Taps& taps, const PixelFold& fold, size_t point,
                            size_t channel, std::index_sequence<kVector...>,
                            Repeated<Vec<D>, kVector>... totals) {
  constexpr bool kPartial = sizeof...(kVector) == 1;
  const size_t left = fold.channels - channel;
  for (size_t tap = 0, at = point; tap < taps.taps; ++tap, at += taps.stride) {
    const auto index = static_cast<const hwy::MakeSigned<T>*>(taps.indices)[at];
    if (index < 0) continue;
    const auto weight = Set(d, static_cast<const T*>(taps.weights)[at]);
    const T* pixel = static_cast<const T*>(fold.image) +
                     static_cast<size_t>(index) * fold.image_stride + channel;
    const auto load = [&](size_t vector) LANEWISE_INLINE_LAMBDA {
      return kPartial ? LoadPartial(d, Zero(d), pixel, left) : LoadU(d, pixel + vector * Lanes(d));
    };
    ((totals = kMax ? Maximum(totals, Mul(weight, load(kVector)))
                    : MulAdd(weight, load(kVector), totals)),
     ...);
  }
  T* result = static_cast<T*>(fold.result) + point * fold.result_stride + channel;
  ((kPartial ? StorePartial(totals, d, result, left)
             : StoreU(totals, d, result + kVector * Lanes(d))),
   ...);
}

template <bool kMax, typename T>
void FoldPixels(const Taps& given_taps, const PixelFold& given_fold) {
  const ScalableTag<T> d;
  const Taps taps = given_taps;
  const PixelFold fold = given_fold;
  const auto start = kMax ? Neg(Inf(d)) : Zero(d);
  for (size_t point = 0; point < taps.points; ++point) {
    size_t channel = 0;
    for (; channel + 4 * Lanes(d) <= fold.channels; channel += 4 * Lanes(d))
      FoldVectors<kMax>(d, taps, fold, point, channel, std::make_index_sequence<4>(), start, start,
                        start, start);
    for (; channel < fold.channels; channel += Lanes(d))
      FoldVectors<kMax>(d, taps, fold, point, channel, std::make_index_sequence<1>(), start);
  }
}

template <typename T>
void SumPlanes(const Taps& given_taps, const PixelFold& fold) {
  const ScalableTag<T> d;
  const RebindToSigned<decltype(d)> di;
  const Taps taps = given_taps;
  for (size_t channel = 0; channel < fold.channels; ++channel) {
    const T* plane = static_cast<const T*>(fold.image) + channel * fold.image_stride;
    T* result = static_cast<T*>(fold.result) + channel * fold.result_stride;
    for (size_t point = 0; point < taps.points; point += Lanes(d)) {
      auto sum = Zero(d);
      for (size_t at = point; at < taps.taps * taps.stride; at += taps.stride) {
        const auto index = LoadU(di, static_cast<const hwy::MakeSigned<T>*>(taps.indices) + at);
        const auto weight = LoadU(d, static_cast<const T*>(taps.weights) + at);
        sum = IfThenElse(RebindMask(d, IsNegative(index)), sum,
                         MulAdd(weight, GatherIndex(d, plane, Max(index, Zero(di))), sum));
      }
      StorePartial(sum, d, result + point, taps.points - point);
    }
  }
}

template <typename T>
void AddRows(const MatrixView& values, void* sums, size_t stride) {
  const ScalableTag<T> d;
  const auto [data, rows, columns, value_stride] = values;
  const size_t whole = columns - columns % Lanes(d);
  for (size_t row = 0; row < rows; ++row) {
    const T* from = static_cast<const T*>(data) + row * value_stride;
    T* to = static_cast<T*>(sums) + row * stride;
    for (size_t i = 0; i < whole; i += Lanes(d))
      StoreU(Add(LoadU(d, to + i), LoadU(d, from + i)), d, to + i);
    if (whole != columns)
      StoreU(Add(LoadU(d, to + whole), LoadPartial(d, Zero(d), from + whole, columns - whole)), d,
             to + whole);
  }
}

bool OverlapsAny(const float* box, const Boxes& others, float threshold) {
  const ScalableTag<float> d;
  for (size_t i = 0; i < others.count; i += Lanes(d)) {
    const auto other = [&](size_t field) LANEWISE_INLINE_LAMBDA {
      return LoadU(d, others.data + field * others.stride + i);
    };
    const auto height = Sub(Min(Set(d, box[2]), other(2)), Max(Set(d, box[0]), other(0)));
    const auto width = Sub(Min(Set(d, box[3]), other(3)), Max(Set(d, box[1]), other(1)));
    const auto meets =
        And(And(Gt(height, Zero(d)), Gt(width, Zero(d))), FirstN(d, others.count - i));
    const auto shared = Mul(height, width);
    const auto ratio = Div(shared, Sub(Add(Set(d, box[4]), other(4)), shared));
    if (!AllFalse(d, And(meets, Gt(ratio, Set(d, threshold))))) return true;
  }
  return false;
}

}  // namespace

constinit const VisionKernels kVisionKernels = {
    ForFloatTypes([]<typename T>() { return &AddAxis<T>; }),
    ForFloatTypes([]<typename T>() { return &FoldPixels<false, T>; }),
    ForFloatTypes([]<typename T>() { return &FoldPixels<true, T>; }),
    ForFloatTypes([]<typename T>() { return &SumPlanes<T>; }),
    ForFloatTypes([]<typename T>() { return &AddRows<T>; }),
    OverlapsAny};

}  // namespace lanewise::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
