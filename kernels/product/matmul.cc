// Matrix products, one tile of C at a time. Each step multiplies broadcast elements of A with
// vectors of B. A tile's rows of A stay in L1 while the block of B streams past them from L2, so A
// needs no packing.

#include <utility>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/product/matmul.cc"
#include <hwy/foreach_target.h>

#include "kernels/product/finishing-inl.h"
#include "kernels/table_parts-inl.h"

HWY_BEFORE_NAMESPACE();
namespace lanewise::HWY_NAMESPACE {

namespace {

// With 32 registers, 6 x 4 sums leave room for 4 vectors of B and one of A; with 16, 6 x 2 do.
// Either has more sums in flight than two FMA units with a latency of 4 need. Integer products are
// rare and their code is long, so they get a small tile.
template <typename T>
constexpr size_t kTileRows = hwy::IsFloat<T>() ? 6 : 2;
template <typename T>
constexpr size_t kTileVectors = hwy::IsFloat<T>() && (kHasAvx512 || HWY_ARCH_ARM_A64) ? 4 : 2;

// A tile of few rows spans several panels, to keep enough sums in flight.
template <typename T>
constexpr size_t PanelsFor(size_t rows) {
  if (!hwy::IsFloat<T>() || rows > 3) return 1;
  return rows == 1 ? 8 / kTileVectors<T> : 2;
}

template <typename T>
size_t LaneCount() {
  return Lanes(ScalableTag<T>());
}

template <typename T>
size_t PanelWidth() {
  return kTileVectors<T> * LaneCount<T>();
}

// Finishes a tile that overhangs the last column of C. Its `sums` are in memory, with the rows
// `stride` apart.
template <typename T>
HWY_NOINLINE void FinishRaggedTile(const BlockProduct& p, const T* sums, size_t stride,
                                   size_t first_row, size_t rows, size_t first_column) {
  const ScalableTag<T> d;
  auto* c = static_cast<T*>(p.c);
  for (size_t row = first_row; row < first_row + rows; ++row, sums += stride) {
    for (size_t column = first_column; column < p.columns; column += Lanes(d)) {
      const size_t count = HWY_MIN(Lanes(d), p.columns - column);
      const size_t offset = row * p.c_stride + column;
      auto sum = Load(d, sums + column - first_column);
      if (p.accumulate) sum = Add(LoadPartial(d, Zero(d), c + offset, count), sum);
      FinishPart(d, sum, p.finishing, column, offset, count, c);
    }
  }
}

// The part of the next block of B that one tile fetches: from `offset` on, `step` bytes at a time.
struct Lookahead {
  ptrdiff_t offset;
  size_t step;
};

template <class D, typename B>
HWY_INLINE Vec<D> LoadWidened(D d, const B* b) {
  if constexpr (std::is_same_v<B, TFromD<D>>) {
    return LoadU(d, b);
  } else {
    return PromoteTo(d, LoadU(Rebind<B, D>(), b));
  }
}

// Computes one tile. Sum i is at row i / kVectors and vector i % kVectors. Each sum spells out its
// own loads, and the compiler merges the equal ones. kDense says that A's rows and B's panels are
// contiguous, so that offsets are constants.
template <size_t kVectors, bool kDense, class D, typename B, size_t... kSum, typename T = TFromD<D>>
HWY_INLINE void MultiplyTile(D d, const BlockProduct& p, size_t row, size_t column, const B* b,
                             Lookahead lookahead, std::index_sequence<kSum...>,
                             Repeated<Vec<D>, kSum>... sums) {
  constexpr size_t kRows = sizeof...(kSum) / kVectors;
  constexpr size_t kPerPanel = kTileVectors<T>;
  const size_t lanes = Lanes(d);
  const auto at = [=](size_t sum, size_t stride) {
    return sum / kVectors * stride + sum % kVectors * lanes;
  };
  if (p.start != nullptr) {
    const T* start = static_cast<const T*>(p.start) + row * p.start_stride + column;
    ((sums = LoadU(d, start + at(kSum, p.start_stride))), ...);
  }
  const size_t c_stride = p.c_stride;
  T* c = static_cast<T*>(p.c) + row * c_stride + column;
  const size_t a_row_stride = p.a_row_stride;
  const size_t a_depth_stride = kDense ? 1 : p.a_depth_stride;
  const size_t b_depth_stride = kDense ? kPerPanel * lanes : p.b_depth_stride;
  const size_t b_panel_stride = p.b_panel_stride;
  const T* a = static_cast<const T*>(p.a) + row * a_row_stride;

  uintptr_t ahead = reinterpret_cast<uintptr_t>(b) + static_cast<uintptr_t>(lookahead.offset);
  const auto load_b = [&](size_t vector) LANEWISE_INLINE_LAMBDA {
    const auto loaded =
        LoadWidened(d, b + vector / kPerPanel * b_panel_stride + vector % kPerPanel * lanes);
    return kRows == 2 ? InRegister(loaded) : loaded;
  };
  const auto multiply_add = [&](Repeated<Vec<D>, kSum>&... running) LANEWISE_INLINE_LAMBDA {
    ((running =
          MulAdd(Set(d, a[kSum / kVectors * a_row_stride]), load_b(kSum % kVectors), running)),
     ...);
    a += a_depth_stride;
    b += b_depth_stride;
  };
  size_t left = p.depth;
  if constexpr (kDense) {
    // Between them, the tiles in one row prefetch the rows of A that the next row of tiles reads.
    const size_t next_a = (kRows + column / (kVectors * lanes) % kRows) * a_row_stride * sizeof(T);
    if (left >= 64)
      ((kSum % kVectors * lanes * sizeof(T) % 64 == 0
            ? Fetch<3>(reinterpret_cast<uintptr_t>(c + at(kSum, c_stride)))
            : void()),
       ...);
    const size_t step = lookahead.step * (kPerPanel == 2 ? 2 : 1);
    // Wider tiles have enough work for each step, and unrolling them spills sums.
    constexpr size_t kUnroll = kPerPanel == 2 ? 4 : 1;
    for (const T* end = a + left / kUnroll * kUnroll; a != end;) {
      Fetch<3>(reinterpret_cast<uintptr_t>(a) + next_a);
      Fetch<2>(ahead += step);
      multiply_add(sums...);
      if constexpr (kUnroll == 4) {
        multiply_add(sums...);
        Fetch<2>(ahead += step);
        multiply_add(sums...);
        multiply_add(sums...);
      }
    }
    left %= kUnroll;
  }
  for (; left != 0; --left) {
    if constexpr (!kDense && kVectors <= kPerPanel) Fetch<2>(ahead += lookahead.step);
    multiply_add(sums...);
  }
  if (HWY_UNLIKELY(column + kVectors * lanes > p.columns)) {
    HWY_ALIGN T spilled[sizeof...(kSum) * HWY_MAX_LANES_D(D)];
    (Store(sums, d, spilled + kSum * lanes), ...);
    return FinishRaggedTile(p, spilled, kVectors * lanes, row, kRows, column);
  }
  if (p.accumulate) ((sums = Add(LoadU(d, c + at(kSum, c_stride)), sums)), ...);
  FinishVectors<kVectors>(d, p.finishing, column, row * c_stride + column, c_stride,
                          static_cast<T*>(p.c), std::index_sequence<kSum...>(), sums...);
}

template <typename T, size_t kVectors, bool kDense, typename B, size_t... kSum>
HWY_INLINE void MultiplyFromZero(const BlockProduct& p, size_t row, size_t column, const B* b,
                                 Lookahead lookahead, std::index_sequence<kSum...> sums) {
  const ScalableTag<T> d;
  MultiplyTile<kVectors, kDense>(d, p, row, column, b, lookahead, sums,
                                 (static_cast<void>(kSum), Zero(d))...);
}

// Computes one row of tiles from `column` on: those that need all kVectors vectors, and then
// narrower ones for the rest.
template <typename T, size_t kRows, size_t kVectors, bool kDense = false, typename B = T>
HWY_NOINLINE void MultiplyAcross(const BlockProduct& p, size_t row, size_t column, const B* b,
                                 Lookahead lookahead) {
  const size_t lanes = LaneCount<T>();
  for (; column + (kVectors - 1) * lanes < p.columns; column += kVectors * lanes) {
    MultiplyFromZero<T, kVectors, kDense>(p, row, column, b, lookahead,
                                          std::make_index_sequence<kRows * kVectors>());
    b += HWY_MAX(kVectors / kTileVectors<T>, size_t{1}) * p.b_panel_stride;
  }
  if constexpr (kVectors > 1) {
    constexpr size_t kNarrower = kVectors > kTileVectors<T> ? kVectors / 2 : kVectors - 1;
    if (column < p.columns) MultiplyAcross<T, kRows, kNarrower>(p, row, column, b, lookahead);
  }
}

// Computes the block from `row` on: in tiles of kRows rows while they fit, and then in one row of
// shorter tiles.
template <typename T, size_t kRows>
HWY_INLINE void MultiplyDown(const BlockProduct& p, size_t row, Lookahead lookahead) {
  constexpr bool kHasDense = kRows >= 4 && HWY_NATIVE_FMA;
  constexpr size_t kVectors = PanelsFor<T>(kRows) * kTileVectors<T>;
  const bool dense = p.a_depth_stride == 1 && p.b_depth_stride == PanelWidth<T>();
  for (; row + kRows <= p.rows; row += kRows) {
    (dense ? MultiplyAcross<T, kRows, kVectors, kHasDense>
           : MultiplyAcross<T, kRows, kVectors>)(p, row, 0, static_cast<const T*>(p.b), lookahead);
    lookahead.offset += static_cast<ptrdiff_t>(lookahead.step * p.depth);
  }
  if constexpr (kRows > 1) {
    if (row != p.rows) MultiplyDown<T, kRows - 1>(p, row, lookahead);
  }
}

template <typename T>
void MultiplyBlock(const BlockProduct& p) {
  size_t step = 0;
  if (p.b_ahead != 0) {
    // The rows of tiles share the prefetching of the next block evenly, at up to a cache line for
    // each step of depth. Tiles that span several panels take no part.
    const size_t tiles = HWY_MAX((p.rows + 2) / kTileRows<T>, size_t{1});
    step = HWY_MIN(hwy::DivCeil(p.b_depth_stride * sizeof(T), tiles), size_t{64});
  }
  MultiplyDown<T, kTileRows<T>>(p, 0, {p.b_ahead, step});
}

// Computes the block from `row` on, for a B of 16-bit floats. Tiles have 4, 2 or 1 rows, which
// keeps the code short.
template <typename B, size_t kRows>
HWY_INLINE void MultiplyDownWidening(const BlockProduct& p, size_t row, Lookahead lookahead) {
  for (; row + kRows <= p.rows; row += kRows) {
    MultiplyAcross<float, kRows, PanelsFor<float>(kRows) * kTileVectors<float>>(
        p, row, 0, static_cast<const B*>(p.b), lookahead);
    lookahead.offset += static_cast<ptrdiff_t>(lookahead.step * p.depth);
  }
  if constexpr (kRows > 1) MultiplyDownWidening<B, kRows / 2>(p, row, lookahead);
}

template <typename B>
void MultiplyBlockWidening(const BlockProduct& p) {
  // The rows of tiles share the prefetching, as in MultiplyBlock.
  const size_t tiles = HWY_MAX(p.rows / 4, size_t{1});
  MultiplyDownWidening<B, 4>(p, 0, {p.b_ahead, hwy::DivCeil(p.b_depth_stride * sizeof(B), tiles)});
}

template <typename T>
void PackBlock(const Packing& packing) {
  const ScalableTag<T> d;
  const auto [depth, columns, b, depth_stride, column_stride, packed, to_stride, panel_stride] =
      packing;
  const size_t width = PanelWidth<T>();
  // A B that is stored by rows is taken in bands across all panels, to read it in long runs.
  const size_t band = column_stride == 1 ? 8 : depth;
  for (size_t top = 0; top < depth; top += band) {
    const size_t rows = HWY_MIN(band, depth - top);
    T* panel = static_cast<T*>(packed) + top * to_stride;
    for (size_t first = 0; first < columns; first += width, panel += panel_stride) {
      const T* from = static_cast<const T*>(b) + top * depth_stride + first * column_stride;
      const size_t count = HWY_MIN(width, columns - first);
      const size_t whole = count - count % Lanes(d);
      for (size_t k = 0; k < rows && column_stride == 1; ++k) {
        for (size_t i = 0; i < whole; i += Lanes(d))
          StoreU(LoadU(d, from + k * depth_stride + i), d, panel + k * to_stride + i);
        if (whole != count)
          StoreU(LoadPartial(d, Zero(d), from + k * depth_stride + whole, count - whole), d,
                 panel + k * to_stride + whole);
      }
      if (column_stride == 1) continue;
      for (size_t k = 0; k < rows && whole != count; ++k)
        StoreU(Zero(d), d, panel + k * to_stride + whole);
      if (depth_stride == 1) {
        kTransposeKernels[sizeof(T)]({from, count, rows, column_stride}, panel, to_stride);
        continue;
      }
      for (size_t k = 0; k < rows; ++k) {
        for (size_t i = 0; i < count; ++i)
          panel[k * to_stride + i] = from[k * depth_stride + i * column_stride];
      }
    }
  }
}

// Each row of B and of C is one short vector. Whole vectors are loaded and stored, though they run
// over into the rows that follow. The last few products take partial ones, to stay in the buffers.
// A kDepth of 0 means that the depth is known only at run time.
template <size_t kDepth, typename T>
HWY_INLINE void MultiplyTinyOfDepth(const TinyProducts p) {
  const CappedTag<T, kMostTinyColumns> d;
  const size_t depth = kDepth != 0 ? kDepth : p.depth;
  const auto* a = static_cast<const T*>(p.a);
  const auto* b = static_cast<const T*>(p.b);
  auto* c = static_cast<T*>(p.c);
  const size_t last_few =
      p.b_step == 0 || p.columns > Lanes(d) ? p.count : HWY_MIN(p.count, Lanes(d));
  for (size_t left = p.count; left > last_few; --left, a += p.a_step, b += p.b_step) {
    for (size_t row = 0; row < p.rows; ++row, c += p.columns) {
      auto sum = Zero(d);
      HWY_UNROLL(4)
      for (size_t k = 0; k < depth; ++k)
        sum = MulAdd(Set(d, a[row * depth + k]), LoadU(d, b + k * p.columns), sum);
      StoreU(sum, d, c);
    }
  }
  for (size_t left = last_few; left != 0; --left, a += p.a_step, b += p.b_step) {
    for (size_t row = 0; row < p.rows; ++row, c += p.columns) {
      for (size_t column = 0; column < p.columns; column += Lanes(d)) {
        const size_t count = p.columns - column;
        auto sum = Zero(d);
        for (size_t k = 0; k < p.depth; ++k)
          sum =
              MulAdd(Set(d, a[row * depth + k]), LoadN(d, b + k * p.columns + column, count), sum);
        StoreN(sum, d, c + column, count);
      }
    }
  }
}

template <typename T>
void MultiplyTiny(const TinyProducts& p) {
  if constexpr (hwy::IsFloat<T>()) {
    if (p.depth == 2) return MultiplyTinyOfDepth<2, T>(p);
    if (p.depth == 3) return MultiplyTinyOfDepth<3, T>(p);
    if (p.depth == 4) return MultiplyTinyOfDepth<4, T>(p);
  }
  MultiplyTinyOfDepth<0, T>(p);
}

consteval ByType<MatMulKernel> MakeMatMulKernels() {
  ByType<MatMulKernel> kernels{};
  ForEachLaneType([&]<typename Element>() {
    if constexpr (sizeof(Element) >= 4) {
      using T = Wrapping<Element>;
      kernels[TypeIndex(ElementTypeOf<Element>())] = {LaneCount<T>,     PanelWidth<T>,
                                                      kTileRows<T>,     PackBlock<T>,
                                                      MultiplyBlock<T>, MultiplyTiny<T>};
    }
  });
#if HWY_NATIVE_FMA
  MatMulKernel& float32 = kernels[TypeIndex(ElementType::kFloat32)];
  float32.multiply_by_float16 = MultiplyBlockWidening<hwy::float16_t>;
  float32.multiply_by_bfloat16 = MultiplyBlockWidening<hwy::bfloat16_t>;
#endif
  return kernels;
}

}  // namespace

constinit const ByType<MatMulKernel> kMatMulKernels = MakeMatMulKernels();

}  // namespace lanewise::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
