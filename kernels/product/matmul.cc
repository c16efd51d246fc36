// Matrix products, one tile of C at a time. Each step multiplies broadcast elements of A with
// vectors of B. A tile's rows of A stay in L1 while the block of B streams past them from L2, so A
// needs no packing.

#include <utility>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/product/matmul.cc"
#include "kernels/foreach_target_but_sse4.h"

#include "kernels/product/finishing-inl.h"
#include "kernels/product/margin-inl.h"
#include "kernels/product/one_row-inl.h"
#include "kernels/product/packing-inl.h"
#include "kernels/product/tiny-inl.h"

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

// Finishes a tile that overhangs the last column of C. Its `sums` are in memory, column by column.
template <typename T>
HWY_NOINLINE void FinishRaggedTile(const BlockProduct& p, const T* sums, size_t first_row,
                                   size_t rows, size_t column) {
  const ScalableTag<T> d;
  const size_t stride = p.c_stride;
  const bool accumulate = p.accumulate;
  const Finishing finishing = p.finishing;
  const auto low = Splat(d, hwy::IsFloat<T>() ? finishing.low : 0);
  const auto high = Splat(d, hwy::IsFloat<T>() ? finishing.high : 0);
  auto* c = static_cast<T*>(p.c);
  // Where adjoining rows are shorter than a vector, a store may run over into rows that follow.
  const size_t may_overrun =
      stride == p.columns && stride < Lanes(d) && !accumulate ? p.rows * stride : 0;
  const auto finish = [&](size_t count) LANEWISE_INLINE_LAMBDA {
    const auto load = [&](const void* from, size_t offset) LANEWISE_INLINE_LAMBDA {
      const T* first = static_cast<const T*>(from) + offset;
      return count == Lanes(d) ? LoadU(d, first) : LoadPartial(d, Zero(d), first, count);
    };
    const auto bias =
        finishing.bias != nullptr ? load(finishing.bias, column) : Set(d, static_cast<T>(-0.0));
    size_t offset = first_row * stride + column;
    for (size_t row = 0; row < rows; ++row, offset += stride, sums += Lanes(d)) {
      auto sum = Load(d, sums);
      if (accumulate) sum = Add(load(c, offset), sum);
      sum = Add(sum, bias);
      if (finishing.residual != nullptr) sum = Add(sum, load(finishing.residual, offset));
      if constexpr (hwy::IsFloat<T>()) {
        if (finishing.clamps) sum = Clamped(sum, low, high);
      }
      count == Lanes(d) || offset + Lanes(d) <= may_overrun ? StoreU(sum, d, c + offset)
                                                            : StoreN(sum, d, c + offset, count);
    }
  };
  for (const size_t whole = p.columns - p.columns % Lanes(d); column < whole; column += Lanes(d))
    finish(Lanes(d));
  finish(p.columns % Lanes(d));
}

// Memory that the tiles prefetch as they go. The distances are in bytes: from one step of depth to
// the next, from a tile to its neighbour, and from a row of tiles to the one below.
struct Lookahead {
  uintptr_t address = 0;
  size_t step = 0;
  size_t across = 0;
  size_t down = 0;
};

// How the tiles go through a block.
struct Walk {
  const DepthRun* runs;
  // The next block of B.
  Lookahead first;
  // The next rows of A, or else more of that block of B.
  Lookahead second;

  void MoveDown() {
    first.address += first.down;
    second.address += second.down;
  }
};

template <class D, typename B>
HWY_INLINE Vec<D> LoadWidened(D d, const B* b) {
  if constexpr (std::is_same_v<B, TFromD<D>>) {
    return LoadU(d, b);
  } else {
    return PromoteTo(d, LoadU(Rebind<B, D>(), b));
  }
}

// The steps of depth in one turn of a dense tile's loop. Wider tiles have enough work for each
// step. Longer turns are slower while another thread shares the core's cache of decoded
// instructions.
template <typename T>
constexpr size_t kUnroll = kTileVectors<T> == 2 ? 2 : 1;

// What a tile may assume, which makes its offsets constants.
enum class Layout : uint8_t {
  kAny,
  // The runs of A and the panels of B are contiguous.
  kDenseRuns,
  // A is also one run.
  kDense,
};

// Computes one tile. Sum i is at row i / kVectors and vector i % kVectors. Each sum spells out its
// own loads, and the compiler merges the equal ones.
template <size_t kVectors, Layout kLayout, class D, typename B, size_t... kSum,
          typename T = TFromD<D>>
HWY_INLINE void MultiplyTile(D d, const BlockProduct& p, const Walk& walk, size_t row,
                             size_t column, const B* b, uintptr_t first_ahead,
                             uintptr_t second_ahead, std::index_sequence<kSum...> indices,
                             Repeated<Vec<D>, kSum>... sums) {
  constexpr size_t kRows = sizeof...(kSum) / kVectors;
  constexpr size_t kPerPanel = kTileVectors<T>;
  constexpr bool kDense = kLayout != Layout::kAny;
  const size_t lanes = Lanes(d);
  if (HWY_UNLIKELY(p.start != nullptr)) {
    TileCursor<kVectors, const T> start{
        static_cast<const T*>(p.start) + row * p.start_stride + column, p.start_stride};
    ((sums = LoadU(d, start.template At<kSum>(lanes))), ...);
  }
  const size_t a_row_stride = p.a_row_stride;
  const size_t a_depth_stride = kDense ? 1 : p.a_depth_stride;
  const size_t b_depth_stride = kDense ? kPerPanel * lanes : p.b_depth_stride;
  const size_t b_panel_stride = p.b_panel_stride;
  const T* a = nullptr;
  // A tall tile has a second pointer, as the offsets of all its rows would not fit in registers.
  const T* a_below = nullptr;
  constexpr size_t kUpper = kTileRows<T>;

  const auto load_b = [&](size_t vector) LANEWISE_INLINE_LAMBDA {
    const auto loaded =
        LoadWidened(d, b + vector / kPerPanel * b_panel_stride + vector % kPerPanel * lanes);
    return kRows == 2 ? InRegister(loaded) : loaded;
  };
  const auto load_a = [&](size_t i) LANEWISE_INLINE_LAMBDA {
    return Set(d, (i < kUpper ? a : a_below)[i % kUpper * a_row_stride]);
  };
  const auto multiply_add = [&](Repeated<Vec<D>, kSum>&... running) LANEWISE_INLINE_LAMBDA {
    ((running = MulAdd(load_a(kSum / kVectors), load_b(kSum % kVectors), running)), ...);
    a += a_depth_stride;
    if constexpr (kRows > kUpper) {
      a_below += a_depth_stride;
      asm("" : "+r"(a_below));
    }
    b += b_depth_stride;
  };
  if (kDense && p.depth >= 64) {
    // The tile's places in C and in the residual arrive while the sums are computed.
    const auto fetch_tile = [&](const void* matrix) LANEWISE_INLINE_LAMBDA {
      TileCursor<kVectors, const T> tile{static_cast<const T*>(matrix) + row * p.c_stride + column,
                                         p.c_stride};
      ((kSum % kVectors * lanes * sizeof(T) % 64 == 0
            ? Fetch<3>(reinterpret_cast<uintptr_t>(tile.template At<kSum>(lanes)))
            : void()),
       ...);
    };
    fetch_tile(p.c);
    if (p.finishing.residual != nullptr) fetch_tile(p.finishing.residual);
  }
  const DepthRun* run = walk.runs;
  constexpr bool kOneRun = kLayout == Layout::kDense;
  size_t depths = p.depth;
  do {
    a = static_cast<const T*>(p.a) + row * a_row_stride + (kOneRun ? 0 : run->offset);
    if constexpr (kRows > kUpper) a_below = a + kUpper * a_row_stride;
    size_t left = kOneRun ? depths : run->length;
    if constexpr (kDense) {
      for (const T* end = a + left / kUnroll<T> * kUnroll<T>; a != end;) {
        Fetch<2>(first_ahead += kUnroll<T> * walk.first.step);
        Fetch<2>(second_ahead += kUnroll<T> * walk.second.step);
        multiply_add(sums...);
        if constexpr (kUnroll<T> == 2) multiply_add(sums...);
      }
      if (left % kUnroll<T> != 0) multiply_add(sums...);
    } else {
      for (; left != 0; --left) {
        if constexpr (kVectors <= kPerPanel) Fetch<2>(first_ahead += walk.first.step);
        multiply_add(sums...);
      }
    }
  } while (!kOneRun && (depths -= run++->length) != 0);
  if (!kHasCheapMasks && HWY_UNLIKELY(column + kVectors * lanes > p.columns)) {
    HWY_ALIGN T spilled[sizeof...(kSum) * HWY_MAX_LANES_D(D)];
    (Store(sums, d, spilled + (kSum % kVectors * kRows + kSum / kVectors) * lanes), ...);
    return FinishRaggedTile(p, spilled, row, kRows, column);
  }
  auto* c = static_cast<T*>(p.c);
  const size_t offset = row * p.c_stride + column;
  const TileAccess<D, kVectors, kHasCheapMasks> tile{p.columns - column};
  if (p.accumulate) {
    TileCursor<kVectors, const T> before{c + offset, p.c_stride};
    ((sums = Add(tile.template Load<kSum>(before.template At<kSum>(lanes)), sums)), ...);
  }
  FinishVectors(tile, p.finishing, column, offset, p.c_stride, c, indices, sums...);
}

template <typename T, size_t kVectors, Layout kLayout, typename B, size_t... kSum>
HWY_INLINE void MultiplyFromZero(const BlockProduct& p, const Walk& walk, size_t row, size_t column,
                                 const B* b, uintptr_t first_ahead, uintptr_t second_ahead,
                                 std::index_sequence<kSum...> sums) {
  const ScalableTag<T> d;
  MultiplyTile<kVectors, kLayout>(d, p, walk, row, column, b, first_ahead, second_ahead, sums,
                                  (static_cast<void>(kSum), Zero(d))...);
}

// Computes one row of tiles from `column` on: those that need all kVectors vectors, and then
// narrower ones for the rest.
template <typename T, size_t kRows, size_t kVectors, Layout kLayout = Layout::kAny, typename B = T>
HWY_NOINLINE void MultiplyAcross(const BlockProduct& p, const Walk& walk, size_t row, size_t column,
                                 const B* b) {
  const size_t lanes = LaneCount<T>();
  const size_t panel = column / PanelWidth<T>();
  uintptr_t first_ahead = walk.first.address + panel * walk.first.across;
  uintptr_t second_ahead = walk.second.address + panel * walk.second.across;
  for (; column + (kVectors - 1) * lanes < p.columns; column += kVectors * lanes) {
    MultiplyFromZero<T, kVectors, kLayout>(p, walk, row, column, b, first_ahead, second_ahead,
                                           std::make_index_sequence<kRows * kVectors>());
    b += HWY_MAX(kVectors / kTileVectors<T>, size_t{1}) * p.b_panel_stride;
    first_ahead += walk.first.across;
    second_ahead += walk.second.across;
  }
  if constexpr (kVectors > 1) {
    constexpr size_t kNarrower = kVectors > kTileVectors<T> ? kVectors / 2 : kVectors - 1;
    if (column < p.columns) MultiplyAcross<T, kRows, kNarrower>(p, walk, row, column, b);
  }
}

template <typename T>
HWY_INLINE bool IsDense(const BlockProduct& p) {
  return p.a_depth_stride == 1 && p.b_depth_stride == PanelWidth<T>();
}

// The MultiplyAcross for a block. Only the tiles that do most of the work have special ones.
template <typename T, size_t kRows, size_t kVectors>
HWY_INLINE auto ChooseAcross(const BlockProduct& p) {
  constexpr bool kHasDense = kRows >= 4 && HWY_NATIVE_FMA;
  constexpr bool kHasDenseRuns =
      kHasDense && std::is_same_v<T, float> && kRows * kVectors >= 12 && kRows != 5;
  if (!IsDense<T>(p)) return MultiplyAcross<T, kRows, kVectors>;
  constexpr Layout kForRuns = kHasDenseRuns ? Layout::kDenseRuns : Layout::kAny;
  constexpr Layout kForOneRun = kHasDense ? Layout::kDense : Layout::kAny;
  if (p.a_runs != nullptr) return MultiplyAcross<T, kRows, kVectors, kForRuns>;
  return MultiplyAcross<T, kRows, kVectors, kForOneRun>;
}

// Computes the block from `row` on: in tiles of kRows rows while they fit, and then in one row of
// shorter tiles.
template <typename T, size_t kRows>
HWY_INLINE void MultiplyDown(const BlockProduct& p, Walk& walk, size_t row) {
  const auto across = ChooseAcross<T, kRows, PanelsFor<T>(kRows) * kTileVectors<T>>(p);
  for (; row + kRows <= p.rows; row += kRows, walk.MoveDown())
    across(p, walk, row, 0, static_cast<const T*>(p.b));
  if constexpr (kRows > 1) {
    if (row != p.rows) MultiplyDown<T, kRows - 1>(p, walk, row);
  }
}

// Each turn of a tile's loop prefetches from one row. Tiles that lie side by side take different
// parts of the same rows.
template <typename T>
HWY_NOINLINE Lookahead SpreadOverTiles(const BlockProduct& p, const RowsAhead& ahead) {
  const size_t rows_each = p.depth / kUnroll<T>;
  const size_t tiles_below = HWY_MAX(p.rows / kTileRows<T>, size_t{2}) - 1;
  const size_t down = hwy::DivCeil(ahead.rows - HWY_MIN(rows_each, ahead.rows), tiles_below);
  return {reinterpret_cast<uintptr_t>(ahead.data) - ahead.stride, ahead.stride / kUnroll<T>,
          ahead.length / hwy::DivCeil(p.columns, PanelWidth<T>()),
          HWY_MIN(down, rows_each) * ahead.stride};
}

// The rows of tiles share the prefetching of the next block of B evenly. Where there are enough of
// them, each also prefetches the rows of A for the next.
template <typename T, typename B = T>
HWY_INLINE Walk PlanWalk(const BlockProduct& p, const DepthRun& whole, size_t tile_rows) {
  const auto a = reinterpret_cast<uintptr_t>(p.a);
  Walk walk{p.a_runs != nullptr ? p.a_runs : &whole, {a}, {a}};
  constexpr size_t kLongestStep = 64 / kUnroll<T>;
  size_t step = 0;
  if (p.b_ahead != 0) {
    const size_t tiles = HWY_MAX((p.rows + 2) / tile_rows, size_t{1});
    step = HWY_MIN(hwy::DivCeil(p.b_depth_stride * sizeof(B), tiles), 2 * kLongestStep);
    walk.first = {reinterpret_cast<uintptr_t>(p.b) + static_cast<uintptr_t>(p.b_ahead), step,
                  p.b_panel_stride * sizeof(B), step * p.depth};
  }
  if (step > kLongestStep) {
    walk.second = walk.first;
    walk.second.address += kUnroll<T> * step / 2;
  } else if (p.rows > tile_rows && p.a_runs == nullptr) {
    // A tile takes one row, or more where the rows adjoin and the tiles are few.
    const size_t row_bytes = p.a_row_stride * sizeof(T);
    const size_t panels = hwy::DivCeil(p.columns, PanelWidth<T>());
    const size_t rows = p.a_row_stride != p.depth || panels >= 6 ? 1 : panels >= 3 ? 2 : 6 / panels;
    walk.second = {a + tile_rows * row_bytes, rows * sizeof(T), rows * row_bytes,
                   tile_rows * row_bytes};
  }
  return walk;
}

// Rows that suit tiles of 4, 6 and 12 rows alike, and stay in L1.
constexpr size_t kTallRows = 12;

// For tiles two vectors wide. One of a single vector would wait for its sums, so an odd vector
// joins the last panel, in tiles of 4 x 3. Starts at `row`, and returns the first row left to do.
template <typename T>
HWY_INLINE size_t MultiplyWithOddVector(const BlockProduct& p, Walk& walk, size_t row,
                                        size_t vectors) {
  BlockProduct left = p;
  left.columns = (vectors - 3) * LaneCount<T>();
  const T* b = static_cast<const T*>(p.b);
  for (; row + kTallRows <= p.rows; row += kTallRows) {
    for (size_t i = 0; i < 3; ++i) {
      if (i < 2 && vectors > 3) ChooseAcross<T, 6, 2>(p)(left, walk, row + 6 * i, 0, b);
      ChooseAcross<T, 4, 3>(p)(p, walk, row + 4 * i, left.columns,
                               b + (vectors - 3) / 2 * p.b_panel_stride);
      if (i < 2) walk.MoveDown();
    }
  }
  return row;
}

// For a last panel of kVectors vectors, at most half the usual, which takes tiles of twice the
// height. Starts at `row`, and returns the first row left to do.
template <typename T, size_t kVectors>
HWY_NOINLINE size_t MultiplyWithTallTiles(const BlockProduct& p, Walk& walk, size_t row) {
  const size_t panels = p.columns / PanelWidth<T>();
  BlockProduct left = p;
  left.columns = panels * PanelWidth<T>();
  const auto across = ChooseAcross<T, kTileRows<T>, kTileVectors<T>>(p);
  const T* b = static_cast<const T*>(p.b);
  // Without whole panels, it falls to the tall tiles to prefetch the next rows of A.
  const bool fetches = panels == 0 && p.a_runs == nullptr && p.a_row_stride == p.depth;
  const Walk tall{walk.runs, {.step = fetches ? kTallRows * sizeof(T) : 0}};
  for (; row + kTallRows <= p.rows; row += kTallRows) {
    for (size_t i = 0; i < 2 && panels != 0; ++i, walk.MoveDown())
      across(left, walk, row + kTileRows<T> * i, 0, b);
    const size_t ahead = fetches ? (row + 2 * kTallRows) * p.depth * sizeof(T) : 0;
    MultiplyFromZero<T, kVectors, Layout::kAny>(p, tall, row, left.columns,
                                                b + panels * p.b_panel_stride,
                                                reinterpret_cast<uintptr_t>(p.a) + ahead, 0,
                                                std::make_index_sequence<kTallRows * kVectors>());
  }
  return row;
}

// Computes the block from `row` on, in the tiles that suit its width.
template <typename T>
HWY_INLINE void MultiplyInTiles(const BlockProduct& p, Walk& walk, size_t row) {
  if constexpr (std::is_same_v<T, float> && HWY_NATIVE_FMA) {
    const size_t vectors = hwy::DivCeil(p.columns, LaneCount<T>());
    const size_t spare = p.rows < row + kTallRows ? 0 : vectors % kTileVectors<T>;
    if constexpr (kTileVectors<T> == 4) {
      if (spare == 1) row = MultiplyWithTallTiles<T, 1>(p, walk, row);
      if (spare == 2) row = MultiplyWithTallTiles<T, 2>(p, walk, row);
    } else if (vectors == 1) {
      row = MultiplyWithTallTiles<T, 1>(p, walk, row);
    } else if (spare == 1 && IsDense<T>(p)) {
      row = MultiplyWithOddVector<T>(p, walk, row, vectors);
    }
  }
  MultiplyDown<T, kTileRows<T>>(p, walk, row);
}

// Computes rows in tiles that share the lanes of the margin, where those pay. Returns how many.
template <typename T>
HWY_NOINLINE size_t MultiplyWithMargin(const BlockProduct& p, Walk& walk, size_t margin) {
  using D = ScalableTag<T>;
  const size_t column = p.columns - margin;
  if (column == LaneCount<T>()) return p.depth >= 16 ? MultiplyInPairs(D(), p, walk.runs) : 0;
  // A margin that shares its panel has to repay a pass of its own. It cannot if that leaves a lone
  // vector, whose tile waits for loads.
  const size_t beside = column % PanelWidth<T>();
  if (beside == LaneCount<T>() || p.depth < (beside == 0 ? 1 : 32)) return 0;
  const T* b = static_cast<const T*>(p.b) + column / PanelWidth<T>() * p.b_panel_stride + beside;
  const auto multiply = margin <= kStripWidth ? MultiplyMargin<D, 1> : MultiplyMargin<D, 2>;
  BlockProduct left = p;
  left.columns = column;
  size_t row = 0;
  for (; row + kMarginRows <= p.rows; row += kMarginRows) {
    left.rows = row + kMarginRows;
    if (column != 0) MultiplyInTiles<T>(left, walk, row);
    multiply(p, walk.runs, row, column, b);
  }
  // A last tile overlaps the one before, unless it would read sums that are already stored.
  if (row == 0 || p.rows - row < kMarginRows / 2 || p.accumulate || p.finishing.residual != nullptr)
    return row;
  left.rows = p.rows;
  if (column != 0) MultiplyInTiles<T>(left, walk, row);
  multiply(p, walk.runs, p.rows - kMarginRows, column, b);
  return p.rows;
}

template <typename T>
void MultiplyBlock(const BlockProduct& p) {
  if (p.columns == 0) return;
  const DepthRun whole{0, p.depth};
  Walk walk = PlanWalk<T>(p, whole, kTileRows<T>);
  if (std::is_same_v<T, float> && HWY_NATIVE_FMA && p.rows_ahead != nullptr) {
    walk.first = SpreadOverTiles<T>(p, p.rows_ahead->front());
    walk.second = SpreadOverTiles<T>(p, p.rows_ahead->back());
  }
  size_t row = 0;
  if constexpr (std::is_same_v<T, float> && kHasAvx512) {
    const size_t margin = p.columns % LaneCount<T>();
    if (p.rows >= kPairedRows && margin != 0 && margin <= kWidestMargin && p.a_depth_stride == 1 &&
        p.start == nullptr)
      row = MultiplyWithMargin<T>(p, walk, margin);
  }
  MultiplyInTiles<T>(p, walk, row);
}

// Computes the block from `row` on, for a B of 16-bit floats. Tiles have 4, 2 or 1 rows, which
// keeps the code short.
template <typename B, size_t kRows>
HWY_INLINE void MultiplyDownWidening(const BlockProduct& p, Walk& walk, size_t row) {
  for (; row + kRows <= p.rows; row += kRows, walk.MoveDown()) {
    MultiplyAcross<float, kRows, PanelsFor<float>(kRows) * kTileVectors<float>>(
        p, walk, row, 0, static_cast<const B*>(p.b));
  }
  if constexpr (kRows > 1) MultiplyDownWidening<B, kRows / 2>(p, walk, row);
}

template <typename B>
void MultiplyBlockWidening(const BlockProduct& p) {
  const DepthRun whole{0, p.depth};
  Walk walk = PlanWalk<float, B>(p, whole, 4);
  MultiplyDownWidening<B, 4>(p, walk, 0);
}

consteval ByType<MatMulKernel> MakeMatMulKernels() {
  ByType<MatMulKernel> kernels{};
  ForEachLaneType([&]<typename Element>() {
    if constexpr (sizeof(Element) >= 4) {
      using T = Wrapping<Element>;
      kernels[TypeIndex(ElementTypeOf<Element>())] = {
          LaneCount<T>,     PanelWidth<T>,  kTileRows<T>, PackBlock<T, kTileVectors<T>>,
          MultiplyBlock<T>, MultiplyTiny<T>};
    }
  });
#if HWY_NATIVE_FMA
  MatMulKernel& float32 = kernels[TypeIndex(ElementType::kFloat32)];
  float32.multiply_by_float16 = MultiplyBlockWidening<hwy::float16_t>;
  float32.multiply_by_bfloat16 = MultiplyBlockWidening<hwy::bfloat16_t>;
  float32.multiply_row = MultiplyRow<float>;
  float32.widest_margin = kHasAvx512 ? kWidestMargin : 0;
#endif
  return kernels;
}

}  // namespace

constinit const ByType<MatMulKernel> kMatMulKernels = MakeMatMulKernels();

}  // namespace lanewise::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
