// Integer products of many rows with blockwise weights. The rows share a copy of one panel's codes,
// at a byte each.

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/blockwise/blockwise.cc"
#include <hwy/foreach_target.h>

#include "kernels/blockwise/floats-inl.h"
#include "kernels/blockwise/rounding-inl.h"
#include "kernels/blockwise/streams-inl.h"

HWY_BEFORE_NAMESPACE();
namespace lanewise::HWY_NAMESPACE {

// SVE's table holds NEON's kernels, since a panel's width is a constant here.
#if !HWY_HAVE_SCALABLE

namespace {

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

// What the tiles of one panel share.
struct PanelPass {
  const BlockwiseFormat& format;
  size_t groups;
  PanelCursor start;
  const int32_t* words;
  WeightStream& stream;
};

// Computes kRows rows of totals, not yet multiplied by the rows' units. They stay in memory, which
// leaves the registers to the integer sums, and costs little beside a group's work.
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
  const PanelProduct p = shared;
  for (size_t i = 0, row = first / terms; i < count; i += terms, ++row) {
    HWY_UNROLL(2)
    for (size_t v = 0; v < kPanelVectors; ++v) {
      FinishAt(
          p, row, column + v * kLanes,
          SumOfTerms(totals + i * kPanelWidth + v * kLanes, kPanelWidth, units + first + i, terms));
    }
  }
}

template <class Method>
HWY_NOINLINE void MultiplyManyRows(const PanelProduct& p, const QuantizedRows& a, size_t terms,
                                   void* scratch) {
  const BlockwiseFormat& format = p.format;
  const size_t rows = p.rows * terms;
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

template <class Method, bool kHasBytes>
void MultiplyIntegers(const PanelProduct& p, const QuantizedRows& a, size_t terms, void* scratch) {
  if (p.rows * terms > kMostStreamingRows) return MultiplyManyRows<Method>(p, a, terms, scratch);
  if constexpr (kHasBytes) {
    MultiplyFewRows<Method, 8>(p, a, terms);
  } else {
    (p.format.bits == 4 ? MultiplyFewRows<Method, 4> : MultiplyFewRows<Method, 2>)(p, a, terms);
  }
}

template <class Method, bool kHasBytes>
constexpr BlockwiseMethod kMethod = {QuantizeRow<Method>, MultiplyIntegers<Method, kHasBytes>};

}  // namespace

constinit const BlockwiseKernels kBlockwiseKernels = {
    .panel_width = kPanelWidth,
    .tile_rows = kTileRows,
    .methods = {{kMethod<NarrowCodes, false>, kMethod<WideningCodes, true>},
                {kMethod<DottedCodes, false>, kMethod<DottedBytes, true>}},
    .multiply_floats = MultiplyFloats,
    .dequantize = DequantizePanel};

#endif  // !HWY_HAVE_SCALABLE

}  // namespace lanewise::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
