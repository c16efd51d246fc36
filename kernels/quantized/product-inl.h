// Integer products, one tile at a time. A tile's rows of A stay in L1 while the panels of B stream
// past them from L2, and its sums stay in registers over the whole depth.
#if defined(LANEWISE_KERNELS_QUANTIZED_PRODUCT_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef LANEWISE_KERNELS_QUANTIZED_PRODUCT_INL_H_
#undef LANEWISE_KERNELS_QUANTIZED_PRODUCT_INL_H_
#else
#define LANEWISE_KERNELS_QUANTIZED_PRODUCT_INL_H_
#endif

#include <array>
#include <bit>
#include <utility>

#include "kernels/quantized/finishing-inl.h"
#include "kernels/quantized/methods-inl.h"

HWY_BEFORE_NAMESPACE();
namespace lanewise::HWY_NAMESPACE {

// Computes one tile. Sum i is at row i / kVectors and vector i % kVectors. Each sum spells out its
// own loads, and the compiler merges the equal ones. `b` is left at the next panel.
template <class Method, size_t kVectors, size_t kRows, size_t... kSum>
HWY_INLINE void MultiplyTile(const IntegerBlock& p, size_t row, size_t column,
                             const std::array<size_t, kRows>& rows, const int32_t*& b,
                             Prefetcher& prefetcher, std::index_sequence<kSum...> indices,
                             Repeated<LaneVec, kSum>... sums) {
  const LaneTag d;
  const size_t lanes = Lanes(d);
  const size_t width = kVectors * lanes;
  for (const size_t segment : p.segment_offsets) {
    const uint8_t* a = p.a + segment;
    const uint8_t* const end = a + p.segment_bytes;
    do {
      if constexpr (kRows >= 4 && kVectors > 1) prefetcher.Step();
      // A single row reads B once, as a stream.
      if constexpr (kRows == 1) {
        constexpr size_t kLead = 2048;
        ((kSum * lanes % 16 == 0 ? Fetch<3>(reinterpret_cast<uintptr_t>(b + kSum * lanes) + kLead)
                                 : void()),
         ...);
      }
      if constexpr (Method::kMaySaturate && Method::kSteps == 2) {
        ((sums = Method::template AccumulateTwo<kSum % kVectors>(
              BroadcastLane(a + rows[kSum / kVectors]), b + kSum % kVectors * lanes,
              BroadcastLane(a + rows[kSum / kVectors] + 4), b + width + kSum % kVectors * lanes,
              sums)),
         ...);
      } else {
        HWY_UNROLL(2)
        for (size_t step = 0; step < Method::kSteps; ++step) {
          ((sums = Method::Accumulate(BroadcastLane(a + rows[kSum / kVectors] + 4 * step),
                                      Load(d, b + step * width + kSum % kVectors * lanes), sums)),
           ...);
        }
      }
      a += 4 * Method::kSteps;
      b += Method::kSteps * width;
    } while (a != end);
  }
  if (Method::kMaySaturate && p.extras.starts != nullptr) {
    const uint32_t* starts = p.extras.starts + column / lanes;
    HWY_UNROLL(4)
    for (size_t vector = 0; vector < kVectors; ++vector) {
      for (size_t i = starts[vector]; i < starts[vector + 1]; ++i) {
        const ExtraStep step = p.extras.steps[i];
        const uint8_t* a = p.a + p.segment_offsets[step.segment] + step.offset;
        const LaneVec weights =
            LoadU(d, reinterpret_cast<const int32_t*>(p.extras.weights) + i * lanes);
        ((sums = kSum % kVectors == vector
                     ? Method::Accumulate(BroadcastLane(a + rows[kSum / kVectors]), weights, sums)
                     : sums),
         ...);
      }
    }
  }
  constexpr bool kIsUsual = kRows >= 4 || (kRows == 1 && kVectors == Method::kTileVectors);
  Finish<kVectors, (kIsUsual && HWY_NATIVE_FMA)>(
      d, p.finishing, p.row_terms,
      {p.c, row * p.c_stride + column, p.c_stride, column, p.columns - column}, row, indices,
      sums...);
}

template <class Method, size_t kVectors, size_t kRows, size_t... kSum>
HWY_INLINE void MultiplyFromOffsets(const IntegerBlock& p, size_t row, size_t column,
                                    const std::array<size_t, kRows>& rows, const int32_t*& b,
                                    Prefetcher& prefetcher, std::index_sequence<kSum...> indices) {
  const LaneTag d;
  const int32_t* offsets = p.finishing.offsets + column;
  MultiplyTile<Method, kVectors>(p, row, column, rows, b, prefetcher, indices,
                                 LoadU(d, offsets + kSum % kVectors * Lanes(d))...);
}

// Computes tiles of kRows rows from `first_row` to `last_row`: the panels of kVectors vectors from
// `first_column` on, and then the narrower ones.
template <class Method, size_t kRows, size_t kVectors>
HWY_NOINLINE void MultiplyTiles(const IntegerBlock& p, size_t first_row, size_t last_row,
                                size_t first_column, Prefetcher& shared_prefetcher) {
  const size_t lanes = Lanes(LaneTag());
  const size_t width = kVectors * lanes;
  const size_t last_column = first_column + (p.columns + lanes - 1 - first_column) / width * width;
  const int32_t* panels = static_cast<const int32_t*>(p.b) +
                          first_column * p.segment_offsets.size() * p.segment_bytes / 4;
  Prefetcher prefetcher = shared_prefetcher;
  for (size_t row = first_row; row < last_row && first_column != last_column; row += kRows) {
    std::array<size_t, kRows> rows;
    HWY_UNROLL(8)
    for (size_t i = 0; i < kRows; ++i)
      rows[i] = p.row_offsets != nullptr ? p.row_offsets[row + i] : (row + i) * p.a_stride;
    const int32_t* b = panels;
    for (size_t column = first_column; column < last_column; column += width) {
      MultiplyFromOffsets<Method, kVectors>(p, row, column, rows, b, prefetcher,
                                            std::make_index_sequence<kRows * kVectors>());
    }
  }
  shared_prefetcher = prefetcher;
  if constexpr (kVectors > 1) {
    if (last_column < p.columns)
      MultiplyTiles<Method, kRows, kVectors / 2>(p, first_row, last_row, last_column,
                                                 shared_prefetcher);
  }
}

// Computes the block from `row` on: in tiles of kRows rows while they fit, and then in shorter
// ones.
template <class Method, size_t kRows>
HWY_INLINE void MultiplyDown(const IntegerBlock& p, size_t row, Prefetcher& prefetcher) {
  const size_t last_row = p.rows - (p.rows - row) % kRows;
  if (row != last_row)
    MultiplyTiles<Method, kRows, Method::kTileVectors>(p, row, last_row, 0, prefetcher);
  if constexpr (kRows > 1) MultiplyDown<Method, std::bit_floor(kRows - 1)>(p, last_row, prefetcher);
}

template <class Method>
void MultiplyBlock(const IntegerBlock& p) {
  // The tiles share the prefetching evenly.
  const size_t tiles = (p.rows + Method::kTileRows - 4) / Method::kTileRows *
                       hwy::DivCeil(p.columns, Method::kTileVectors * Lanes(LaneTag()));
  const size_t steps = p.segment_offsets.size() * p.segment_bytes / (4 * Method::kSteps);
  const size_t stride = hwy::DivCeil(p.ahead_bytes, HWY_MAX(2 * tiles * steps, size_t{1}));
  Prefetcher prefetcher{reinterpret_cast<uintptr_t>(p.ahead), HWY_MIN(stride, size_t{64})};
  MultiplyDown<Method, Method::kTileRows>(p, 0, prefetcher);
}

}  // namespace lanewise::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif  // LANEWISE_KERNELS_QUANTIZED_PRODUCT_INL_H_
