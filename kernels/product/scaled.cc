// Scaled products, one tile of C at a time. Each step multiplies two depths: a broadcast pair of
// elements of A, with vectors of B that hold a pair in each lane.

#include <utility>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/product/scaled.cc"
#include "kernels/foreach_target_but_sse4.h"

#include "kernels/product/finishing-inl.h"
#include "kernels/product/scaling-inl.h"

// SVE has no widening multiply-add of int16, so its table holds NEON's kernels.
#if !HWY_HAVE_SCALABLE

HWY_BEFORE_NAMESPACE();
namespace lanewise::HWY_NAMESPACE {

namespace {

// This leaves registers for a row of B, a pair of A and a product.
constexpr size_t kTileRows = 6;
constexpr size_t kPanelWidth = kPanelVectors * kLanes;
// The rows of A that are converted together.
constexpr size_t kBand = 2 * kTileRows;
// The steps in each round of a tile's loop. Narrower vectors need more to hide the loop's overhead.
constexpr size_t kSteps = kHasAvx512 ? 2 : 4;
constexpr bool kMayHaveDotProducts = HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX2;

// Two elements of A, as AddPairs takes them: in every lane, or for NEON in the first alone.
HWY_INLINE LaneVec LoadPair(const uint8_t* from) {
#if HWY_TARGET_IS_NEON
  LaneVec pair;
  asm("ldr %s0, %1" : "=w"(pair.raw) : "m"(*reinterpret_cast<const int16_t (*)[2]>(from)));
  return pair;
#else
  return BroadcastLane(from);
#endif
}

// Adds the products of both halves of each lane to `sum`.
template <bool kDotProducts>
HWY_INLINE LaneVec AddPairs(LaneVec a, LaneVec b, LaneVec sum) {
#if HWY_TARGET_IS_NEON
  // The products of each depth widen into the sum by themselves, once B's depths are sorted apart.
  const int16x8_t pair = vreinterpretq_s16_s32(a.raw);
  const int16x8_t sorted = vreinterpretq_s16_s8(
      vqtbl1q_s8(vreinterpretq_s8_s32(b.raw),
                 uint8x16_t{0, 1, 4, 5, 8, 9, 12, 13, 2, 3, 6, 7, 10, 11, 14, 15}));
  return LaneVec(vmlal_high_laneq_s16(vmlal_laneq_s16(sum.raw, vget_low_s16(sorted), pair, 0),
                                      sorted, pair, 1));
#else
  if constexpr (!kDotProducts && HWY_TARGET == HWY_AVX2) {
    // With 16 registers, GCC would spill a sum to keep two products in flight.
    LaneVec product;
    asm("vpmaddwd %3, %2, %1\n\tvpaddd %1, %0, %0"
        : "+x"(sum.raw), "=x"(product.raw)
        : "x"(a.raw), "x"(b.raw));
  } else if constexpr (!kDotProducts) {
    const Repartition<int16_t, LaneTag> d16;
    sum = AddInPlace(sum, WidenMulPairwiseAdd(LaneTag(), BitCast(d16, a), BitCast(d16, b)));
  } else if constexpr (kHasAvx512) {  // NOLINT(bugprone-branch-clone)
    asm("vpdpwssd %2, %1, %0" : "+v"(sum.raw) : "v"(a.raw), "v"(b.raw));
  } else {
    asm("%{vex%} vpdpwssd %2, %1, %0" : "+x"(sum.raw) : "x"(a.raw), "x"(b.raw));
  }
  return sum;
#endif
}

// Finishes a tile that overhangs the last column of C. `sums` are in memory, with their columns'
// scales applied.
HWY_NOINLINE void FinishRaggedTile(const ScaledBlock& p, const float* sums, size_t first_row,
                                   size_t rows, size_t first_column) {
  const FloatTag d;
  for (size_t row = first_row; row < first_row + rows; ++row) {
    const FloatVec scale = Set(d, p.a.scale_of(row));
    for (size_t column = first_column; column < p.columns; column += kLanes, sums += kLanes) {
      const size_t count = HWY_MIN(kLanes, p.columns - column);
      const size_t offset = row * p.c_stride + column;
      const FloatVec sum =
          p.accumulate ? MulAdd(Load(d, sums), scale, LoadPartial(d, Zero(d), p.c + offset, count))
                       : Mul(Load(d, sums), scale);
      FinishPart(d, sum, p.finishing, column, offset, count, p.c);
    }
  }
}

template <size_t kVectors, size_t... kSum>
HWY_INLINE void FinishTile(const ScaledBlock& p, size_t row, size_t column,
                           std::index_sequence<kSum...> indices, Repeated<FloatVec, kSum>... sums) {
  const FloatTag d;
  if (HWY_UNLIKELY(column + kVectors * kLanes > p.columns)) {
    HWY_ALIGN float spilled[sizeof...(kSum) * kLanes];
    (Store(sums, d, spilled + kSum * kLanes), ...);
    return FinishRaggedTile(p, spilled, row, sizeof...(kSum) / kVectors, column);
  }
  const ScaledRows a = p.a.From(row);
  const size_t stride = p.c_stride;
  const size_t offset = row * stride + column;
  if (p.accumulate) {
    ((sums = MulAdd(sums, Set(d, a.scale_of(kSum / kVectors)),
                    LoadU(d, p.c + offset + kSum / kVectors * stride + kSum % kVectors * kLanes))),
     ...);
  } else {
    ((sums = Mul(sums, Set(d, a.scale_of(kSum / kVectors)))), ...);
  }
  FinishVectors(TileAccess<std::remove_const_t<decltype(d)>, kVectors>(), p.finishing, column,
                offset, stride, p.c, indices, sums...);
}

// Between them, the tiles in one row prefetch rows of A that come later: in float32 and a band
// further on, or if A is converted already, the next tile's. This is the address of one of those.
HWY_INLINE uintptr_t RowAhead(const ScaledBlock& p, size_t row, size_t which) {
  row += which % kTileRows;
  if (p.unconverted.data == nullptr)
    return reinterpret_cast<uintptr_t>(p.a.values) +
           (row + kTileRows) * p.a.stride * sizeof(int16_t);
  return reinterpret_cast<uintptr_t>(p.unconverted.data) +
         (row + kBand) * p.unconverted.stride * sizeof(float);
}

// Computes one tile. Sum i is at row i / kVectors and vector i % kVectors. Each sum spells out its
// own loads, and the compiler merges the equal ones. `b` is left at the next panel.
template <bool kDotProducts, size_t kVectors, size_t... kSum>
HWY_INLINE void MultiplyTile(const ScaledBlock& p, size_t row, size_t column, const int32_t*& b,
                             Prefetcher& prefetcher, std::index_sequence<kSum...> indices,
                             Repeated<LaneVec, kSum>... sums) {
  constexpr size_t kRows = sizeof...(kSum) / kVectors;
  constexpr size_t kWidth = kVectors * kLanes;
  const size_t stride = p.a.stride * sizeof(int16_t);
  const auto* a = reinterpret_cast<const uint8_t*>(p.a.values) + row * stride;
  const uint8_t* const end = a + p.depth * sizeof(int16_t);
  if (kRows >= 4 && p.depth >= 64) {
    const float* c = p.c + row * p.c_stride + column;
    ((kSum % kVectors * kLanes % 16 == 0
          ? Fetch<3>(reinterpret_cast<uintptr_t>(c + kSum / kVectors * p.c_stride +
                                                 kSum % kVectors * kLanes))
          : void()),
     ...);
  }
  // Each stream of prefetches covers one float32 row, or two where the tiles are too few for that.
  constexpr size_t kStreams = kRows < kTileRows ? 0 : kHasAvx512 ? 3 : 2;
  const size_t stream_rows = hwy::DivCeil(p.columns, kPanelWidth) * kStreams < kTileRows ? 2 : 1;
  std::array<uintptr_t, kStreams> streams;
  HWY_UNROLL(3)
  for (size_t i = 0; i != kStreams; ++i)
    streams[i] = RowAhead(p, row, (hwy::DivCeil(column, kPanelWidth) * kStreams + i) * stream_rows);
  size_t fetched = 0;
  do {
    HWY_UNROLL(3)
    for (const uintptr_t start : streams) Fetch<2>(start + fetched);
    fetched += stream_rows * 2 * kSteps * sizeof(float);
    HWY_UNROLL(4)
    for (size_t step = 0; step < kSteps; ++step) {
      if constexpr (kRows >= 4) {
        if (kHasAvx512 || step == 0) prefetcher.Step();
      } else {
        // So few rows wait for memory, and read B as a stream. Only with the widest vectors does
        // the CPU look far enough ahead to take it from L2 by itself.
        constexpr size_t kLead = 3072;
        for (size_t line = 0; line < kWidth; line += 16)
          Fetch<kHasAvx512 ? 2 : 3>(reinterpret_cast<uintptr_t>(b + line) + kLead);
      }
      ((sums = AddPairs<kDotProducts>(LoadPair(a + kSum / kVectors * stride),
                                      Load(LaneTag(), b + kSum % kVectors * kLanes), sums)),
       ...);
      a += 2 * sizeof(int16_t);
      b += kWidth;
    }
  } while (a != end);
  const FloatTag d;
  const auto* scales = reinterpret_cast<const float*>(std::exchange(b, b + kWidth));
  FinishTile<kVectors>(p, row, column, indices,
                       Mul(ConvertTo(d, sums), Load(d, scales + kSum % kVectors * kLanes))...);
}

template <bool kDotProducts, size_t kVectors, size_t... kSum>
HWY_INLINE void MultiplyFromZero(const ScaledBlock& p, size_t row, size_t column, const int32_t*& b,
                                 Prefetcher& prefetcher, std::index_sequence<kSum...> indices) {
  MultiplyTile<kDotProducts, kVectors>(p, row, column, b, prefetcher, indices,
                                       (static_cast<void>(kSum), Zero(LaneTag()))...);
}

// Computes one row of tiles from `column` on: the panels of kVectors vectors, and then the narrower
// ones.
template <bool kDotProducts, size_t kRows, size_t kVectors>
HWY_NOINLINE void MultiplyAcross(const ScaledBlock& p, size_t row, size_t column, const int32_t* b,
                                 Prefetcher& shared_prefetcher) {
  Prefetcher prefetcher = shared_prefetcher;
  for (; column + (kVectors - 1) * kLanes < p.columns; column += kVectors * kLanes) {
    MultiplyFromZero<kDotProducts, kVectors>(p, row, column, b, prefetcher,
                                             std::make_index_sequence<kRows * kVectors>());
  }
  shared_prefetcher = prefetcher;
  if constexpr (kVectors > 1) {
    if (column < p.columns)
      MultiplyAcross<kDotProducts, kRows, kVectors / 2>(p, row, column, b, shared_prefetcher);
  }
}

// Computes these rows: in tiles of kRows rows while they fit, and then in shorter ones.
template <bool kDotProducts, size_t kRows>
HWY_INLINE void MultiplyDown(const ScaledBlock& p, size_t row, size_t last_row,
                             Prefetcher& prefetcher) {
  for (; row + kRows <= last_row; row += kRows) {
    MultiplyAcross<kDotProducts, kRows, kPanelVectors>(p, row, 0, static_cast<const int32_t*>(p.b),
                                                       prefetcher);
  }
  if constexpr (kRows > 1)
    MultiplyDown<kDotProducts, HWY_MIN(kRows - 1, size_t{4})>(p, row, last_row, prefetcher);
}

template <bool kDotProducts>
void MultiplyBlock(const ScaledBlock& p) {
  // The tiles of four rows or more share the prefetching evenly.
  const size_t tiles = (p.rows + kTileRows - 4) / kTileRows * hwy::DivCeil(p.columns, kPanelWidth);
  const size_t fetches = tiles * p.depth / (kHasAvx512 ? 1 : 4);
  Prefetcher prefetcher{
      reinterpret_cast<uintptr_t>(p.ahead),
      HWY_MIN(hwy::DivCeil(p.ahead_bytes, HWY_MAX(fetches, size_t{1})), size_t{64})};
  for (size_t row = 0; row < p.rows; row += kBand) {
    const size_t rows = HWY_MIN(kBand, p.rows - row);
    if (const MatrixView& a = p.unconverted; a.data != nullptr)
      ConvertRows({static_cast<const float*>(a.data) + row * a.stride, rows, a.columns, a.stride},
                  p.a.From(row));
    MultiplyDown<kDotProducts, kTileRows>(p, row, row + rows, prefetcher);
  }
}

}  // namespace

constinit const ScaledKernels kScaledKernels = {
    .lanes = kLanes,
    .panel_width = kPanelWidth,
    .tile_rows = kTileRows,
    .convert = ConvertRows,

    .pack = PackPanels,
    .multiply = MultiplyBlock<false>,
    .multiply_with_dot_products = MultiplyBlock<kMayHaveDotProducts>};

}  // namespace lanewise::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif  // !HWY_HAVE_SCALABLE
