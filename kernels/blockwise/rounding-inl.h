// Rounds rows of A to int8, group by group, as blockwise_kernels.h describes.
#if defined(LANEWISE_KERNELS_BLOCKWISE_ROUNDING_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef LANEWISE_KERNELS_BLOCKWISE_ROUNDING_INL_H_
#undef LANEWISE_KERNELS_BLOCKWISE_ROUNDING_INL_H_
#else
#define LANEWISE_KERNELS_BLOCKWISE_ROUNDING_INL_H_
#endif

#include <algorithm>
#include <bit>
#include <cmath>

#include "kernels/blockwise/panel-inl.h"

HWY_BEFORE_NAMESPACE();
namespace lanewise::HWY_NAMESPACE {

#if !HWY_HAVE_SCALABLE

inline constexpr float kLargestCode = 127;
inline constexpr float kLargestMultiplier = 32767;

using CodesTag = Full128<int8_t>;

// The largest magnitude among `count` values, a multiple of 16. Comparing the bits keeps a NaN.
HWY_INLINE float PeakOf(const float* values, size_t count) {
  const LaneTag d;
  LaneVec peaks = Zero(d);
  for (size_t i = 0; i < count; i += kLanes)
    peaks = Max(peaks, BitCast(d, Abs(LoadU(FloatTag(), values + i))));
  return std::bit_cast<float>(ReduceMax(d, peaks));
}

// Rounds 16 values to multiples of `step`, whose reciprocal is `factor`.
template <class D = LaneTag>
HWY_INLINE Vec<CodesTag> RoundSixteen(const float* values, float step, float factor,
                                      float* remainders) {
  const auto round = [&](size_t vector) LANEWISE_INLINE_LAMBDA {
    const FloatTag d;
    const FloatVec exact = LoadU(d, values + vector * kLanes);
    const Vec<D> codes = NearestInt(Mul(exact, Set(d, factor)));
    if (remainders != nullptr)
      StoreU(NegMulAdd(ConvertTo(d, codes), Set(d, step), exact), d, remainders + vector * kLanes);
    return codes;
  };
  const Repartition<int16_t, D> d16;
  if constexpr (MaxLanes(D()) == 16) {
    return DemoteTo(CodesTag(), round(0));
  } else if constexpr (MaxLanes(D()) == 8) {
    return DemoteTo(CodesTag(), OrderedDemote2To(d16, round(0), round(1)));
  } else {
    return OrderedDemote2To(CodesTag(), OrderedDemote2To(d16, round(0), round(1)),
                            OrderedDemote2To(d16, round(2), round(3)));
  }
}

// Masking a word of B yields the first code of each of its bytes, then the second, and so on. These
// are the depths in that order, for 2, 4 and 8 bits.
alignas(16) inline constexpr int8_t kDepthOrders[3][16] = {
    {0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15},
    {0, 2, 4, 6, 1, 3, 5, 7, 8, 10, 12, 14, 9, 11, 13, 15},
    {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15}};

// `sums` are those of the codes that meet the low and the high half of a lane.
template <class Method>
HWY_INLINE void DescribeGroup(const BlockwiseFormat& format, std::array<int16_t, 2> sums,
                              float multiplier, QuantizedGroup& group) {
  const auto halves = [](int32_t low, int32_t high) {
    return std::bit_cast<int32_t>(
        std::array{static_cast<int16_t>(low), static_cast<int16_t>(high)});
  };
  // Where the zero points differ, the tile multiplies by them.
  const int32_t factor =
      format.has_zero_points() ? -1 : Method::kCodeOffset - format.shared_zero_point;
  const int32_t start = Method::kSumsInHalves || format.has_zero_points()
                            ? halves(factor * sums[0], factor * sums[1])
                            : factor * (sums[0] + sums[1]) + std::bit_cast<int32_t>(Method::kLift);
  const auto whole = static_cast<int32_t>(multiplier);
  const int32_t bits =
      Method::kSumsInHalves ? halves(whole, whole) : std::bit_cast<int32_t>(multiplier);
  std::memcpy(group.start, &start, sizeof(start));
  std::memcpy(group.multiplier, &bits, sizeof(bits));
  if constexpr (Method::kLift != 0) {
    const float drop = -Method::kLift * multiplier;
    std::memcpy(group.drop, &drop, sizeof(drop));
  }
}

template <class Method>
void QuantizeRow(const BlockwiseFormat& shared_format, const float* values, const QuantizedRows& a,
                 size_t row, float* remainders) {
  // Stores of bytes cannot alias a copy.
  const BlockwiseFormat format = shared_format;
  const size_t depth = format.padded_depth();
  const size_t group_depth = format.group_depth();
  const float found = PeakOf(values, depth);
  // The lower limit keeps the unit normal, and its reciprocal finite.
  const float peak = std::isfinite(found) ? std::max(found, 0x1p-100f) : 1;
  const float unit = peak / (kLargestCode * kLargestMultiplier);
  a.units[row] = std::isfinite(found) ? unit : std::numeric_limits<float>::quiet_NaN();
  const float to_multiplier = kLargestMultiplier / peak;
  const auto order = Load(CodesTag(), kDepthOrders[format.bits / 4]);
  QuantizedGroup* group = a.groups + (row - row % kTileRows) * format.groups() + row % kTileRows;

  // The steps of several groups are found first, so that their long latencies overlap.
  constexpr size_t kBatch = 16;
  HWY_ALIGN float multipliers[kBatch] = {};
  HWY_ALIGN float factors[kBatch];
  for (size_t k = 0; k < depth;) {
    size_t count = 0;
    for (size_t at = k; at < depth && count < kBatch; at += group_depth)
      multipliers[count++] = group_depth == 32 ? PeakOf(values + at, 32) : PeakOf(values + at, 16);
    for (size_t i = 0; i < count; i += kLanes) {
      const FloatTag d;
      const FloatVec needed = Ceil(Mul(Load(d, multipliers + i), Set(d, to_multiplier)));
      const FloatVec largest = Set(d, kLargestMultiplier);
      const FloatVec whole = IfThenElse(Lt(needed, largest), Max(needed, Set(d, 1)), largest);
      Store(whole, d, multipliers + i);
      Store(Div(Set(d, 1), Mul(whole, Set(d, unit))), d, factors + i);
    }
    for (size_t i = 0; i < count; ++i, group += kTileRows) {
      const Full128<int16_t> d16;
      auto sums = Zero(d16);
      for (size_t at = 0; at < group_depth; at += 16, k += 16) {
        const auto codes =
            TableLookupBytes(RoundSixteen(values + k, multipliers[i] * unit, factors[i],
                                          remainders != nullptr ? remainders + k : nullptr),
                             order);
        StoreU(codes, CodesTag(), group->codes + at);
        sums = Add(sums, SumsOf2(codes));
      }
      const Full128<int32_t> d32;
      sums = Add(sums, BitCast(d16, Shuffle1032(BitCast(d32, sums))));
      sums = Add(sums, BitCast(d16, Shuffle2301(BitCast(d32, sums))));
      DescribeGroup<Method>(format,
                            std::bit_cast<std::array<int16_t, 2>>(GetLane(BitCast(d32, sums))),
                            multipliers[i], *group);
    }
  }
}

#endif  // !HWY_HAVE_SCALABLE

}  // namespace lanewise::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif  // LANEWISE_KERNELS_BLOCKWISE_ROUNDING_INL_H_
