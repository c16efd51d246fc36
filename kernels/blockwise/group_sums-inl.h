// The innermost step of an integer product with blockwise weights.
#if defined(LANEWISE_KERNELS_BLOCKWISE_GROUP_SUMS_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef LANEWISE_KERNELS_BLOCKWISE_GROUP_SUMS_INL_H_
#undef LANEWISE_KERNELS_BLOCKWISE_GROUP_SUMS_INL_H_
#else
#define LANEWISE_KERNELS_BLOCKWISE_GROUP_SUMS_INL_H_
#endif

#include "kernels/blockwise/methods-inl.h"

HWY_BEFORE_NAMESPACE();
namespace lanewise::HWY_NAMESPACE {

#if !HWY_HAVE_SCALABLE

HWY_INLINE LaneVec LoadOnce(const int32_t* words) { return InRegister(Load(LaneTag(), words)); }

// The codes of a word that step number `step` multiplies, a byte each.
template <size_t kBits>
HWY_INLINE LaneVec CodesOfStep(LaneVec word, size_t step) {
  if constexpr (kBits == 8) return word;
  return And(step == 0 ? word : ShiftRightSame(word, static_cast<int>(step * kBits)),
             BitCast(LaneTag(), Set(Repartition<uint8_t, LaneTag>(), (1 << kBits) - 1)));
}

// The integer sums of one group, for kRows rows and kPanels panels that lie `spacing` bytes apart.
template <class Method, size_t kRows, size_t kPanels = 1>
class GroupSums {
 public:
  HWY_INLINE GroupSums(const PanelCursor& cursor, const QuantizedGroup* a, size_t spacing = 0)
      : a_(a), spacing_(spacing) {
    if (HWY_LIKELY(!cursor.has_zero_points())) {
      HWY_UNROLL(16)
      for (size_t i = 0; i < kRows * kVectors; ++i)
        sums_[i / kVectors][i % kVectors] = BroadcastLane(a[i / kVectors].start);
      return;
    }
    HWY_UNROLL(8)
    for (size_t v = 0; v < kVectors; ++v) {
      const LaneVec low =
          cursor.Shifted(v / kPanelVectors * spacing).ByteZeroPoints(v % kPanelVectors);
      const auto both =
          Sub(BitCast(HalfTag(), Or(low, ShiftLeft<16>(low))), Set(HalfTag(), Method::kCodeOffset));
      HWY_UNROLL(8)
      for (size_t row = 0; row < kRows; ++row)
        sums_[row][v] = Method::Start(both, BroadcastLane(a[row].start));
    }
  }

  // Adds the 16 depths of the group from `first` on, and moves `words` past them.
  template <size_t kBits>
  HWY_INLINE void AddSixteen(const int32_t*& words, size_t first) {
    HWY_UNROLL(4)
    for (size_t end = first + 16; first != end; first += 32 / kBits, words += kPanelWidth) {
      HWY_UNROLL(4)
      for (size_t panel = 0; panel < kPanels; ++panel) {
        const auto* own = static_cast<const int32_t*>(AddBytes(words, panel * spacing_));
        AddWords<kBits>(LoadOnce(own), LoadOnce(own + kLanes), panel, first);
      }
    }
  }

  // `totals` is [panel][row][column].
  HWY_INLINE void AddTo(const PanelCursor& cursor, float* totals) const {
    if constexpr (kPanels == 1) return AddScaled<void>(cursor, totals);
    // Several panels share one branch on the type of their scales.
    if (cursor.scale_type() == ElementType::kBFloat16)
      return AddScaled<hwy::bfloat16_t>(cursor, totals);
    if (cursor.scale_type() == ElementType::kFloat16)
      return AddScaled<hwy::float16_t>(cursor, totals);
    AddScaled<float>(cursor, totals);
  }

 private:
  static constexpr size_t kVectors = kPanels * kPanelVectors;

  template <size_t kBits>
  HWY_INLINE void AddWords(LaneVec left, LaneVec right, size_t panel, size_t first) {
    HWY_UNROLL(4)
    for (size_t step = 0; step < 8 / kBits; ++step) {
      HWY_UNROLL(8)
      for (size_t row = 0; row < kRows; ++row) {
        const LaneVec a =
            BroadcastLane(reinterpret_cast<const uint8_t*>(a_[row].codes) + first + 4 * step);
        LaneVec* sums = sums_[row] + panel * kPanelVectors;
        sums[0] = Method::Accumulate(CodesOfStep<kBits>(left, step), a, sums[0]);
        sums[1] = Method::Accumulate(CodesOfStep<kBits>(right, step), a, sums[1]);
      }
    }
  }

  template <typename Scale>
  HWY_INLINE void AddScaled(const PanelCursor& cursor, float* totals) const {
    HWY_UNROLL(4)
    for (size_t panel = 0; panel < kPanels; ++panel) {
      FloatVec scales[kPanelVectors];
      cursor.Shifted(panel * spacing_).template LoadScales<Scale>(scales);
      HWY_UNROLL(8)
      for (size_t row = 0; row < kRows; ++row) {
        // A copy of the group stays in registers, since the stores to `totals` cannot alias it.
        const QuantizedGroup group = a_[row];
        HWY_UNROLL(2)
        for (size_t v = 0; v < kPanelVectors; ++v, totals += kLanes) {
          const FloatVec sum = Method::Multiplied(sums_[row][panel * kPanelVectors + v], group);
          Store(MulAdd(sum, scales[v], Load(FloatTag(), totals)), FloatTag(), totals);
        }
      }
    }
  }

  const QuantizedGroup* a_;
  size_t spacing_;
  LaneVec sums_[kRows][kVectors];
};

// One vector of a row of C, from the totals of the row's terms, which lie `stride` apart.
HWY_INLINE FloatVec SumOfTerms(const float* totals, size_t stride, const float* units,
                               size_t terms) {
  const FloatTag d;
  const FloatVec first = Mul(Load(d, totals), Set(d, units[0]));
  return terms == 2 ? MulAdd(Load(d, totals + stride), Set(d, units[1]), first) : first;
}

#endif  // !HWY_HAVE_SCALABLE

}  // namespace lanewise::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif  // LANEWISE_KERNELS_BLOCKWISE_GROUP_SUMS_INL_H_
