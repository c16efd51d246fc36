// Tiles for the margin of a float32 product: the last columns, where they fill at most half a
// vector. An ordinary tile would leave the other lanes idle, so here several rows share a vector.
// Each sum is still one chain in order of depth.
//
// These tiles are for AVX-512, and for an A that is stored by rows.
#if defined(LANEWISE_KERNELS_PRODUCT_MARGIN_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef LANEWISE_KERNELS_PRODUCT_MARGIN_INL_H_
#undef LANEWISE_KERNELS_PRODUCT_MARGIN_INL_H_
#else
#define LANEWISE_KERNELS_PRODUCT_MARGIN_INL_H_
#endif

#include <utility>

#include "kernels/product/finishing-inl.h"

HWY_BEFORE_NAMESPACE();
namespace lanewise::HWY_NAMESPACE {

// A strip is the columns that fill a 128-bit block. A margin has one or two.
inline constexpr size_t kStripWidth = 4;
inline constexpr size_t kWidestMargin = 2 * kStripWidth;
// A group is the rows whose strips share a vector.
inline constexpr size_t kGroupRows = 4;
// The rows of a tile of the margin alone, and of a paired tile, which has one whole vector too.
inline constexpr size_t kMarginRows = 24;
inline constexpr size_t kPairedRows = 12;

// Finishes whole groups of rows from `row` on. `sums` has half a vector for each row.
template <class D, size_t... kRow>
HWY_NOINLINE void FinishMargin(D half, const BlockProduct& p, const float* sums, size_t row,
                               size_t rows, size_t column, std::index_sequence<kRow...> group) {
  const TileAccess<D, 1, true> tile{p.columns - column};
  const Finishing finishing = p.finishing;
  const size_t stride = p.c_stride;
  const bool accumulate = p.accumulate;
  auto* c = static_cast<float*>(p.c);
  size_t offset = row * stride + column;
  for (size_t i = 0; i < rows; i += kGroupRows, offset += kGroupRows * stride) {
    [&](Repeated<Vec<D>, kRow>... sum) LANEWISE_INLINE_LAMBDA {
      if (accumulate) ((sum = Add(tile.template Load<0>(c + offset + kRow * stride), sum)), ...);
      FinishVectors(tile, finishing, column, offset, stride, c, group, sum...);
    }(Load(half, sums + (i + kRow) * kWidestMargin)...);
  }
}

// Loads a group's rows of A, one into each block. `load` must fill every block alike.
template <class D, class Load>
HWY_INLINE Vec<D> LoadGroup(D d, const float* a, size_t stride, Load load) {
  const auto two =
      IfThenElse(FirstN(d, 3 * kStripWidth), load(a + 2 * stride), load(a + 3 * stride));
  const auto three = IfThenElse(FirstN(d, 2 * kStripWidth), load(a + stride), two);
  return IfThenElse(FirstN(d, kStripWidth), load(a), three);
}

// Computes a tile of the margin alone. Sum i is for group i / kStrips and strip i % kStrips. Each
// sum spells out its own loads, and the compiler merges the equal ones.
template <size_t kStrips, class D, size_t... kSum>
HWY_INLINE void MultiplyMarginTile(D d, const BlockProduct& p, const DepthRun* run, size_t row,
                                   size_t column, const float* b, std::index_sequence<kSum...>,
                                   Repeated<Vec<D>, kSum>... sums) {
  const size_t stride = p.a_row_stride;
  const size_t b_stride = p.b_depth_stride;
  const auto load_four = [&](const float* a) LANEWISE_INLINE_LAMBDA { return LoadDup128(d, a); };
  const auto load_one = [&](const float* a) LANEWISE_INLINE_LAMBDA { return Set(d, *a); };
  const auto multiply_add = [&](Repeated<Vec<D>, kSum>... from_a) LANEWISE_INLINE_LAMBDA {
    ((sums = MulAdd(from_a, LoadDup128(d, b + kSum % kStrips * kStripWidth), sums)), ...);
    b += b_stride;
  };
  // Where the margin is all there is, no other tile prefetches the next rows of A.
  const bool fetches = column == 0 && stride == p.depth;
  uintptr_t ahead = reinterpret_cast<uintptr_t>(p.a) + (row + kMarginRows) * stride * sizeof(float);
  for (size_t depths = p.depth; depths != 0; depths -= run++->length) {
    const float* a = static_cast<const float*>(p.a) + row * stride + run->offset;
    size_t left = run->length;
    for (; left >= 4; left -= 4, a += 4) {
      if (fetches) {
        ((kSum % kStrips == 0 ? Fetch<3>(ahead + kSum / kStrips * sizeof(Vec<D>)) : void()), ...);
        ahead += kMarginRows * 4 * sizeof(float);
      }
      [&](Repeated<Vec<D>, kSum>... four_depths) LANEWISE_INLINE_LAMBDA {
        multiply_add(Broadcast<0>(four_depths)...);
        multiply_add(Broadcast<1>(four_depths)...);
        multiply_add(Broadcast<2>(four_depths)...);
        multiply_add(Broadcast<3>(four_depths)...);
      }(LoadGroup(d, a + kSum / kStrips * kGroupRows * stride, stride, load_four)...);
    }
    for (; left != 0; --left, ++a)
      multiply_add(LoadGroup(d, a + kSum / kStrips * kGroupRows * stride, stride, load_one)...);
  }
  HWY_ALIGN float spilled[kMarginRows * kWidestMargin];
  const auto spill = [&](size_t group, Vec<D> first, Vec<D> second) LANEWISE_INLINE_LAMBDA {
    Store(InterleaveLowerBlocks(d, first, second), d, spilled + 2 * group * Lanes(d));
    Store(InterleaveUpperBlocks(d, first, second), d, spilled + (2 * group + 1) * Lanes(d));
  };
  ((kSum % kStrips == kStrips - 1 ? spill(kSum / kStrips, Nth<kSum - kSum % kStrips>(sums...), sums)
                                  : void()),
   ...);
  FinishMargin(Half<D>(), p, spilled, row, kMarginRows, column,
               std::make_index_sequence<kGroupRows>());
}

// Computes the margin, which starts at `column`, of kMarginRows rows. `b` points at that column.
template <class D, size_t kStrips>
HWY_NOINLINE void MultiplyMargin(const BlockProduct& p, const DepthRun* runs, size_t row,
                                 size_t column, const float* b) {
  [&]<size_t... kSum>(std::index_sequence<kSum...> sums) LANEWISE_INLINE_LAMBDA {
    MultiplyMarginTile<kStrips>(D(), p, runs, row, column, b, sums,
                                (static_cast<void>(kSum), Zero(D()))...);
  }(std::make_index_sequence<kStrips * kMarginRows / kGroupRows>());
}

// Computes a paired tile. Each row has a whole vector in `sums`. Rows 2i and 2i + 1 share
// margins[i], which reuses their broadcast elements of A.
template <class D, size_t... kRow, size_t... kPair>
HWY_INLINE void MultiplyPairedTile(D d, const BlockProduct& p, const DepthRun* run, size_t row,
                                   std::index_sequence<kRow...> rows, std::index_sequence<kPair...>,
                                   Repeated<Vec<D>, kRow>... sums,
                                   Repeated<Vec<D>, kPair>... margins) {
  constexpr size_t kUpper = kPairedRows / 2;
  const Half<D> half;
  const size_t stride = p.a_row_stride;
  const size_t b_stride = p.b_depth_stride;
  const auto* b = static_cast<const float*>(p.b);
  // Rows of A that adjoin are prefetched two tiles ahead.
  const size_t step = stride == p.depth ? kPairedRows * sizeof(float) : 0;
  uintptr_t ahead =
      reinterpret_cast<uintptr_t>(p.a) + (row + 2 * kPairedRows) * stride * sizeof(float);
  for (size_t depths = p.depth; depths != 0; depths -= run++->length) {
    const float* a = static_cast<const float*>(p.a) + row * stride + run->offset;
    // The offsets of all rows from one pointer would not fit in registers.
    const float* a_below = a + kUpper * stride;
    for (const float* end = a + run->length; a != end; ++a, ++a_below, b += b_stride) {
      asm("" : "+r"(a_below));
      Fetch<2>(ahead += step);
      const auto load_a = [&](size_t i) LANEWISE_INLINE_LAMBDA {
        return Set(d, (i < kUpper ? a : a_below)[i % kUpper * stride]);
      };
      const auto load_pair = [&](size_t i) LANEWISE_INLINE_LAMBDA {
        return IfThenElse(FirstN(d, kWidestMargin), load_a(2 * i), load_a(2 * i + 1));
      };
      const auto whole = LoadU(d, b);
      const auto margin = LoadU(half, b + Lanes(d));
      ((sums = MulAdd(load_a(kRow), whole, sums)), ...);
      ((margins = MulAdd(load_pair(kPair), Combine(d, margin, margin), margins)), ...);
    }
  }
  auto* c = static_cast<float*>(p.c);
  const size_t offset = row * p.c_stride;
  if (p.accumulate) {
    TileCursor<1, const float> before{c + offset, p.c_stride};
    ((sums = Add(LoadU(d, before.template At<kRow>(0)), sums)), ...);
  }
  FinishVectors(TileAccess<D, 1>(), p.finishing, 0, offset, p.c_stride, c, rows, sums...);
  HWY_ALIGN float spilled[kPairedRows * kWidestMargin];
  (Store(margins, d, spilled + kPair * Lanes(d)), ...);
  FinishMargin(half, p, spilled, row, kPairedRows, Lanes(d),
               std::make_index_sequence<kGroupRows>());
}

// Computes a block of one vector and a margin in paired tiles. Returns how many rows it computed.
template <class D>
HWY_NOINLINE size_t MultiplyInPairs(D d, const BlockProduct& p, const DepthRun* runs) {
  size_t row = 0;
  for (; row + kPairedRows <= p.rows; row += kPairedRows) {
    [&]<size_t... kRow, size_t... kPair>(std::index_sequence<kRow...> rows,
                                         std::index_sequence<kPair...> pairs)
        LANEWISE_INLINE_LAMBDA {
          MultiplyPairedTile(d, p, runs, row, rows, pairs, (static_cast<void>(kRow), Zero(d))...,
                             (static_cast<void>(kPair), Zero(d))...);
        }(std::make_index_sequence<kPairedRows>(), std::make_index_sequence<kPairedRows / 2>());
  }
  return row;
}

}  // namespace lanewise::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif  // LANEWISE_KERNELS_PRODUCT_MARGIN_INL_H_
