// Integer products with blockwise weights, one panel at a time. A row or two unpack the codes in
// registers, as they stream in from memory. More rows share one copy of them at a byte each.

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/blockwise/blockwise.cc"
#include <hwy/foreach_target.h>

#include "kernels/blockwise/floats-inl.h"
#include "kernels/blockwise/methods-inl.h"
#include "kernels/blockwise/rounding-inl.h"

HWY_BEFORE_NAMESPACE();
namespace lanewise::HWY_NAMESPACE {

// SVE's table holds NEON's kernels, since a panel's width is a constant here.
#if !HWY_HAVE_SCALABLE

namespace {

// GCC would load a word again for each use.
HWY_INLINE LaneVec LoadOnce(const int32_t* words) {
  LaneVec word = Load(LaneTag(), words);
#if HWY_ARCH_X86
  asm("" : "+v"(word.raw));
#endif
  return word;
}

// The codes of a word that step number `step` multiplies, a byte each.
template <size_t kBits>
HWY_INLINE LaneVec CodesOfStep(LaneVec word, size_t step) {
  if constexpr (kBits == 8) return word;
  return And(step == 0 ? word : ShiftRightSame(word, static_cast<int>(step * kBits)),
             BitCast(LaneTag(), Set(Repartition<uint8_t, LaneTag>(), (1 << kBits) - 1)));
}

template <size_t kBits>
HWY_NOINLINE void UnpackToBytes(const int32_t* words, size_t count, int32_t* bytes) {
  for (const int32_t* end = words + count * kPanelWidth; words != end; words += kPanelWidth) {
    const LaneVec left = LoadOnce(words);
    const LaneVec right = LoadOnce(words + kLanes);
    HWY_UNROLL(4)
    for (size_t step = 0; step < 8 / kBits; ++step, bytes += kPanelWidth) {
      Store(CodesOfStep<kBits>(left, step), LaneTag(), bytes);
      Store(CodesOfStep<kBits>(right, step), LaneTag(), bytes + kLanes);
    }
  }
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
    // One branch serves all the panels.
    if constexpr (kPanels == 1) return AddScaled<void>(cursor, totals);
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
        const LaneVec multiplier = BroadcastLane(a_[row].multiplier);
        HWY_UNROLL(2)
        for (size_t v = 0; v < kPanelVectors; ++v, totals += kLanes) {
          const FloatVec sum =
              Method::Multiplied(sums_[row][panel * kPanelVectors + v], multiplier);
          Store(MulAdd(sum, scales[v], Load(FloatTag(), totals)), FloatTag(), totals);
        }
      }
    }
  }

  const QuantizedGroup* a_;
  size_t spacing_;
  LaneVec sums_[kRows][kVectors];
};

// What the tiles of one panel share.
struct PanelPass {
  const BlockwiseFormat& format;
  size_t groups;
  PanelCursor start;
  const int32_t* words;
  WeightStream& stream;
};

// Computes kRows rows of totals, in units. They stay in memory, which leaves the registers to the
// integer sums, and costs little beside a group's work.
template <class Method, size_t kRows>
HWY_NOINLINE void SumTile(const PanelPass& pass, const QuantizedGroup* a, float* totals) {
  HWY_UNROLL(16)
  for (size_t i = 0; i < kRows * kPanelVectors; ++i)
    Store(Zero(FloatTag()), FloatTag(), totals + i * kLanes);
  const size_t group_depth = pass.format.group_depth();
  PanelCursor cursor = pass.start;
  WeightStream stream = pass.stream;
  const int32_t* words = pass.words;
  for (const QuantizedGroup* end = a + pass.groups * kTileRows; a != end; a += kTileRows) {
    stream.Step();
    GroupSums<Method, kRows> sums(cursor, a);
    sums.template AddSixteen<8>(words, 0);
    if (HWY_LIKELY(group_depth == 32)) sums.template AddSixteen<8>(words, 16);
    sums.AddTo(cursor, totals);
    cursor.Advance(group_depth);
  }
  pass.stream = stream;
}

// Computes up to twice kRows rows of totals from codes of a byte each, with tiles that halve.
template <class Method, size_t kRows>
HWY_INLINE void SumRows(const PanelPass& pass, const QuantizedGroup* a, size_t rows,
                        float* totals) {
  const size_t taken = rows & kRows;
  if (taken != 0) SumTile<Method, kRows>(pass, a, totals);
  if constexpr (kRows > 1)
    SumRows<Method, kRows / 2>(pass, a + taken, rows, totals + taken * kPanelWidth);
}

// Makes rows of C from the totals of `count` rows of A, of which `first` is the first.
HWY_NOINLINE void FinishTotals(const PanelProduct& shared, const float* units, size_t terms,
                               size_t first, size_t count, size_t column, const float* totals) {
  const FloatTag d;
  const PanelProduct p = shared;
  for (size_t i = 0, row = first / terms; i < count; i += terms, ++row) {
    HWY_UNROLL(2)
    for (size_t v = 0; v < kPanelVectors; ++v) {
      const float* total = totals + i * kPanelWidth + v * kLanes;
      FloatVec sum = Mul(Load(d, total), Set(d, units[first + i]));
      if (terms == 2) sum = MulAdd(Load(d, total + kPanelWidth), Set(d, units[first + i + 1]), sum);
      FinishAt(p, row, column + v * kLanes, sum);
    }
  }
}

// Computes one row of totals for each of kPanels panels, from the codes as they are stored. `step`
// is one group's share of a panel's bytes.
template <class Method, size_t kBits, size_t kPanels>
HWY_NOINLINE void SumStreams(const BlockwiseFormat& format, const uint8_t* panel, size_t spacing,
                             size_t step, const QuantizedGroup* a, size_t groups, float* totals) {
  HWY_UNROLL(8)
  for (size_t i = 0; i < kPanels * kPanelVectors; ++i)
    Store(Zero(FloatTag()), FloatTag(), totals + i * kLanes);
  const size_t group_depth = format.group_depth();
  PanelCursor cursor(format, panel);
  const int32_t* words = WordsOf(format, panel);
  // The prefetches move at an even pace, through the words and on into the next panel's scales.
  constexpr size_t kLead = 512;
  uintptr_t ahead = reinterpret_cast<uintptr_t>(words) + kLead;
  for (const QuantizedGroup* end = a + groups * kTileRows; a != end;
       a += kTileRows, ahead += step) {
    HWY_UNROLL(4)
    for (size_t i = 0; i < kPanels; ++i) {
      HWY_UNROLL(16)
      for (size_t line = 0; line <= 4 * kBits * kPanelWidth; line += kAlignment)
        Fetch<3>(ahead + i * spacing + line);
    }
    GroupSums<Method, 1, kPanels> sums(cursor, a, spacing);
    sums.template AddSixteen<kBits>(words, 0);
    if (HWY_LIKELY(group_depth == 32)) sums.template AddSixteen<kBits>(words, 16);
    sums.AddTo(cursor, totals);
    cursor.Advance(group_depth);
  }
}

// Multiplies kPanels * `each` panels from `first` on, as kPanels streams.
template <class Method, size_t kPanels>
void MultiplyStreams(const PanelProduct& p, const QuantizedRows& a, size_t terms, size_t first,
                     size_t each) {
  const BlockwiseFormat& format = p.format;
  const size_t panel_bytes = format.panel_bytes(kPanelWidth);
  const size_t groups = format.groups();
  const size_t step = panel_bytes / HWY_MAX(groups, 1);
  const auto sum_row = format.bits == 4   ? SumStreams<Method, 4, kPanels>
                       : format.bits == 8 ? SumStreams<Method, 8, kPanels>
                                          : SumStreams<Method, 2, kPanels>;
  const FloatTag d;
  HWY_ALIGN float totals[2][kPanels * kPanelWidth];
  for (size_t panel = first; panel < first + each; ++panel) {
    for (size_t row = 0; row < p.rows; ++row) {
      for (size_t term = 0; term < terms; ++term) {
        sum_row(format, p.panels + panel * panel_bytes, each * panel_bytes, step,
                a.groups + row * terms + term, groups, totals[term]);
      }
      for (size_t i = 0; i < kPanels * kPanelWidth; i += kLanes) {
        FloatVec sum = Mul(Load(d, totals[0] + i), Set(d, a.units[row * terms]));
        if (terms == 2) sum = MulAdd(Load(d, totals[1] + i), Set(d, a.units[2 * row + 1]), sum);
        FinishAt(p, row, (panel + i / kPanelWidth * each) * kPanelWidth + i % kPanelWidth, sum);
      }
    }
  }
}

template <class Method>
void MultiplyIntegers(const PanelProduct& p, const QuantizedRows& a, size_t terms, void* scratch) {
  const BlockwiseFormat& format = p.format;
  const size_t rows = p.rows * terms;
  if (rows <= kMostStreamingRows) {
    const size_t panels = DivideUp(p.columns, kPanelWidth);
    MultiplyStreams<Method, kMemoryStreams>(p, a, terms, 0, panels / kMemoryStreams);
    return MultiplyStreams<Method, 1>(p, a, terms, panels - panels % kMemoryStreams,
                                      panels % kMemoryStreams);
  }
  const size_t panel_bytes = format.panel_bytes(kPanelWidth);
  const size_t groups = format.groups();
  const size_t tiles = rows / kTileRows + static_cast<size_t>(std::popcount(rows % kTileRows));
  WeightStream stream(format, p.panels, panel_bytes, tiles);
  HWY_ALIGN float totals[kTileRows * kPanelWidth];
  const uint8_t* panel = p.panels;
  for (size_t column = 0; column < p.columns; column += kPanelWidth, panel += panel_bytes) {
    PanelPass pass{format, groups, {format, panel}, WordsOf(format, panel), stream};
    if (format.bits != 8) {
      auto* bytes = static_cast<int32_t*>(scratch);
      (format.bits == 4 ? UnpackToBytes<4> : UnpackToBytes<2>)(pass.words, format.words(), bytes);
      pass.words = bytes;
    }
    for (size_t row = 0; row < rows; row += kTileRows) {
      const size_t count = HWY_MIN(kTileRows, rows - row);
      for (size_t i = row / terms; i * terms < row + count; ++i) {
        const auto c = reinterpret_cast<uintptr_t>(p.c + i * p.c_stride + column);
        for (size_t at = 0; at < kPanelWidth * sizeof(float); at += kAlignment) Fetch<3>(c + at);
      }
      SumRows<Method, kTileRows>(pass, a.groups + row * groups, count, totals);
      FinishTotals(p, a.units, terms, row, count, column, totals);
    }
  }
}

template <class Method>
constexpr BlockwiseMethod kMethod = {QuantizeRow<Method::kSumsInHalves, Method::kCodeOffset>,
                                     MultiplyIntegers<Method>};

}  // namespace

constinit const BlockwiseKernels kBlockwiseKernels = {
    .panel_width = kPanelWidth,
    .tile_rows = kTileRows,
    .methods = {{kMethod<NarrowCodes>, kMethod<WideningCodes>},
                {kMethod<DottedCodes>, kMethod<DottedBytes>}},
    .multiply_floats = MultiplyFloats,
    .dequantize = DequantizePanel};

#endif  // !HWY_HAVE_SCALABLE

}  // namespace lanewise::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
