// Turns the sums of an integer tile into results, as IntegerFinishing and RowTerms describe.
#if defined(LANEWISE_KERNELS_QUANTIZED_FINISHING_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef LANEWISE_KERNELS_QUANTIZED_FINISHING_INL_H_
#undef LANEWISE_KERNELS_QUANTIZED_FINISHING_INL_H_
#else
#define LANEWISE_KERNELS_QUANTIZED_FINISHING_INL_H_
#endif

#include <utility>

#include "kernels/product/finishing-inl.h"
#include "kernels/quantized/bytes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace lanewise::HWY_NAMESPACE {

// Where a tile's results go. `offset` and `stride` count elements of the result, and `count` is the
// number of columns from `column` to the last.
struct TilePlace {
  void* result;
  size_t offset;
  size_t stride;
  size_t column;
  size_t count;
};

// Codes the four vectors from kFirst on, and stores the rows of kVectors vectors that they make.
template <size_t kVectors, size_t kFirst, class... V>
HWY_INLINE void StoreRowsOfCodes(ByteCoding coding, size_t count, uint8_t* out, size_t stride,
                                 V... rounded) {
  constexpr size_t kLast = sizeof...(V) - 1;
  const auto bytes = CodeBytes(
      coding, Nth<kFirst>(rounded...), Nth<HWY_MIN(kFirst + 1, kLast)>(rounded...),
      Nth<HWY_MIN(kFirst + 2, kLast)>(rounded...), Nth<HWY_MIN(kFirst + 3, kLast)>(rounded...));
  const ScalableTag<uint8_t> whole;
  const ScalableTag<uint8_t, static_cast<int>(kVectors / 2) - 2> d;
  HWY_UNROLL(4)
  for (size_t i = 0; i < HWY_MIN(4, kLast + 1 - kFirst) / kVectors; ++i) {
    StorePartial(ResizeBitCast(d, SlideDownLanes(whole, bytes, i * Lanes(d))), d,
                 out + (kFirst / kVectors + i) * stride, count);
  }
  if constexpr (kFirst + 4 <= kLast)
    StoreRowsOfCodes<kVectors, kFirst + 4>(coding, count, out, stride, rounded...);
}

template <size_t kVectors, class DF, size_t... kSum>
HWY_INLINE void FinishScaled(DF df, const IntegerFinishing& finishing, const TilePlace& place,
                             std::index_sequence<kSum...> indices,
                             Repeated<Vec<DF>, kSum>... values) {
  if (finishing.type == ElementType::kFloat32) {
    return FinishVectors(TileAccess<DF, kVectors, kHasCheapMasks>{place.count}, finishing.floats,
                         place.column, place.offset, place.stride,
                         static_cast<float*>(place.result), indices, values...);
  }
  if (const float* shifts = finishing.shifts)
    ((values = Add(values, LoadU(df, shifts + place.column + kSum % kVectors * Lanes(df)))), ...);
  if (HWY_UNLIKELY(finishing.may_be_huge)) ((values = Limited(values)), ...);
  StoreRowsOfCodes<kVectors, 0>(
      finishing.bytes, kHasCheapMasks ? place.count : kVectors * Lanes(df),
      static_cast<uint8_t*>(place.result) + place.offset, place.stride, RoundToCode(values)...);
}

// Finishes sums that form rows of kVectors vectors, while they are in registers.
template <size_t kVectors, class D, size_t... kSum>
HWY_INLINE void FinishTile(D d, const IntegerFinishing& finishing, const TilePlace& place,
                           std::index_sequence<kSum...> indices, Repeated<Vec<D>, kSum>... sums) {
  const size_t lanes = Lanes(d);
  if (finishing.type == ElementType::kInt32) {
    int32_t* out = static_cast<int32_t*>(place.result) + place.offset;
    const TileAccess<D, kVectors, kHasCheapMasks> tile{place.count};
    (tile.template Store<kSum>(sums,
                               out + kSum / kVectors * place.stride + kSum % kVectors * lanes),
     ...);
    return;
  }
  const RebindToFloat<D> df;
  const float* scales = finishing.scales + place.column;
  FinishScaled<kVectors>(df, finishing, place, indices,
                         Mul(ConvertTo(df, sums), LoadU(df, scales + kSum % kVectors * lanes))...);
}

// Applies RowTerms to the sums of a tile that starts at `first_row`.
inline void CorrectSums(const RowTerms& terms, const TilePlace& place, size_t first_row,
                        size_t rows, size_t width, int32_t* sums) {
  const ScalableTag<int32_t> d;
  for (size_t i = 0; i < width; i += Lanes(d)) {
    for (const RowTerms::Correction& correction : terms.corrections) {
      if (correction.rows == nullptr) continue;
      const auto factors = LoadU(d, correction.columns + place.column + i);
      for (size_t row = 0; row < rows; ++row) {
        int32_t* sum = sums + row * width + i;
        Store(NegMulAdd(Set(d, correction.rows[first_row + row]), factors, Load(d, sum)), d, sum);
      }
    }
    for (size_t row = 0; row < rows && terms.addend != nullptr; ++row) {
      const int32_t* addend = terms.addend + place.offset + row * place.stride + i;
      int32_t* sum = sums + row * width + i;
      Store(Add(Load(d, sum), LoadPartial(d, Zero(d), addend, place.count - i)), d, sum);
    }
  }
}

// Finishes any tile, from `rows` x `width` sums in memory. `terms` may be null.
HWY_NOINLINE inline void FinishSpilledTile(const IntegerFinishing& finishing, const RowTerms* terms,
                                           const TilePlace& place, size_t first_row, size_t rows,
                                           size_t width, int32_t* sums) {
  const ScalableTag<int32_t> d;
  const RebindToFloat<decltype(d)> df;
  if (terms != nullptr) CorrectSums(*terms, place, first_row, rows, width, sums);
  const float* row_scales = terms != nullptr ? terms->scales : nullptr;
  for (size_t row = 0; row < rows; ++row) {
    for (size_t i = 0; i < width; i += Lanes(d)) {
      const size_t column = place.column + i;
      const size_t offset = place.offset + row * place.stride + i;
      const size_t count = place.count - i;
      const auto sum = Load(d, sums + row * width + i);
      if (finishing.type == ElementType::kInt32) {
        StorePartial(sum, d, static_cast<int32_t*>(place.result) + offset, count);
        continue;
      }
      auto scale = LoadU(df, finishing.scales + column);
      if (row_scales != nullptr) scale = Mul(scale, Set(df, row_scales[first_row + row]));
      auto value = Mul(ConvertTo(df, sum), scale);
      if (finishing.type == ElementType::kFloat32) {
        FinishPart(df, value, finishing.floats, column, offset, count,
                   static_cast<float*>(place.result));
        continue;
      }
      if (finishing.shifts != nullptr) value = Add(value, LoadU(df, finishing.shifts + column));
      StoreRowsOfCodes<1, 0>(finishing.bytes, count, static_cast<uint8_t*>(place.result) + offset,
                             0, RoundToCode(Limited(value)));
    }
  }
}

// Finishes a tile of any kind. The code for registers is long, so only the usual tiles get it.
template <size_t kVectors, bool kIsUsual, class D, size_t... kSum>
HWY_INLINE void Finish(D d, const IntegerFinishing& finishing, const RowTerms* terms,
                       const TilePlace& place, size_t first_row,
                       std::index_sequence<kSum...> indices, Repeated<Vec<D>, kSum>... sums) {
  if constexpr (kIsUsual) {
    if (HWY_LIKELY(terms == nullptr && (kHasCheapMasks || place.count >= kVectors * Lanes(d))))
      return FinishTile<kVectors>(d, finishing, place, indices, sums...);
  }
  HWY_ALIGN int32_t spilled[sizeof...(kSum) * HWY_MAX_LANES_D(D)];
  (Store(sums, d, spilled + kSum * Lanes(d)), ...);
  FinishSpilledTile(finishing, terms, TilePlace(place), first_row, sizeof...(kSum) / kVectors,
                    kVectors * Lanes(d), spilled);
}

}  // namespace lanewise::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif  // LANEWISE_KERNELS_QUANTIZED_FINISHING_INL_H_
