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

constexpr size_t kMostStreamingRows = 2;

// The codes that step number `step` multiplies, a byte each, in one vector of a panel.
template <size_t kBits>
HWY_INLINE LaneVec CodesOfStep(const int32_t* words, size_t step, size_t vector) {
  constexpr size_t kStepsInWord = 8 / kBits;
  const LaneVec word = Load(LaneTag(), words + step / kStepsInWord * kPanelWidth + vector * kLanes);
  if constexpr (kBits == 8) return word;
  const auto shift = static_cast<int>(step % kStepsInWord * kBits);
  return And(shift == 0 ? word : ShiftRightSame(word, shift),
             BitCast(LaneTag(), Set(Repartition<uint8_t, LaneTag>(), (1 << kBits) - 1)));
}

template <size_t kBits>
HWY_NOINLINE void UnpackToBytes(const int32_t* words, size_t count, int32_t* bytes) {
  for (const int32_t* end = words + count * kPanelWidth; words != end; words += kPanelWidth) {
    HWY_UNROLL(4)
    for (size_t step = 0; step < 8 / kBits; ++step, bytes += kPanelWidth) {
      Store(CodesOfStep<kBits>(words, step, 0), LaneTag(), bytes);
      Store(CodesOfStep<kBits>(words, step, 1), LaneTag(), bytes + kLanes);
    }
  }
}

// The integer sums of one group, for kRows rows and one panel.
template <class Method, size_t kRows>
class GroupSums {
 public:
  HWY_INLINE GroupSums(const PanelCursor& cursor, const QuantizedGroup* a) : a_(a) {
    if (!cursor.has_zero_points()) {
      HWY_UNROLL(8)
      for (size_t row = 0; row < kRows; ++row)
        sums_[row][0] = sums_[row][1] = BroadcastLane(a[row].start);
      return;
    }
    HWY_UNROLL(2)
    for (size_t v = 0; v < kPanelVectors; ++v) {
      const LaneVec low = cursor.ByteZeroPoints(v);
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
    for (size_t step = 0; step < 4; ++step) {
      const LaneVec left = CodesOfStep<kBits>(words, step, 0);
      const LaneVec right = CodesOfStep<kBits>(words, step, 1);
      HWY_UNROLL(8)
      for (size_t row = 0; row < kRows; ++row) {
        const LaneVec a =
            BroadcastLane(reinterpret_cast<const uint8_t*>(a_[row].codes) + first + 4 * step);
        sums_[row][0] = Method::Accumulate(left, a, sums_[row][0]);
        sums_[row][1] = Method::Accumulate(right, a, sums_[row][1]);
      }
    }
    words += kBits / 2 * kPanelWidth;
  }

  HWY_INLINE void AddTo(const PanelCursor& cursor, float* totals) const {
    FloatVec scales[kPanelVectors];
    cursor.LoadScales(scales);
    HWY_UNROLL(8)
    for (size_t row = 0; row < kRows; ++row) {
      const LaneVec multiplier = BroadcastLane(a_[row].multiplier);
      HWY_UNROLL(2)
      for (size_t v = 0; v < kPanelVectors; ++v) {
        float* total = totals + row * kPanelWidth + v * kLanes;
        Store(MulAdd(Method::Multiplied(sums_[row][v], multiplier), scales[v],
                     Load(FloatTag(), total)),
              FloatTag(), total);
      }
    }
  }

 private:
  const QuantizedGroup* a_;
  LaneVec sums_[kRows][kPanelVectors];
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
template <class Method, size_t kBits, size_t kRows>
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
    sums.template AddSixteen<kBits>(words, 0);
    if (HWY_LIKELY(group_depth == 32)) sums.template AddSixteen<kBits>(words, 16);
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
  if (taken != 0) SumTile<Method, 8, kRows>(pass, a, totals);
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

template <class Method>
void MultiplyIntegers(const PanelProduct& p, const QuantizedRows& a, size_t terms, void* scratch) {
  const BlockwiseFormat& format = p.format;
  const size_t rows = p.rows * terms;
  const size_t panel_bytes = format.panel_bytes(kPanelWidth);
  const size_t groups = format.groups();
  const bool streams = rows <= kMostStreamingRows;
  const size_t tiles = rows / kTileRows + static_cast<size_t>(std::popcount(rows % kTileRows));
  WeightStream stream = streams ? WeightStream::JustAhead(format, p.panels, rows)
                                : WeightStream(format, p.panels, panel_bytes, tiles);
  const auto sum_row = format.bits == 4   ? SumTile<Method, 4, 1>
                       : format.bits == 8 ? SumTile<Method, 8, 1>
                                          : SumTile<Method, 2, 1>;
  HWY_ALIGN float totals[kTileRows * kPanelWidth];
  const uint8_t* panel = p.panels;
  for (size_t column = 0; column < p.columns; column += kPanelWidth, panel += panel_bytes) {
    PanelPass pass{format, groups, {format, panel}, WordsOf(format, panel), stream};
    if (streams) {
      for (size_t row = 0; row < rows; ++row)
        sum_row(pass, a.groups + row, totals + row * kPanelWidth);
      FinishTotals(p, a.units, terms, 0, rows, column, totals);
      continue;
    }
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
