// Kernels that walk along a line in order: searches, and running sums and products.
#include <bit>
#include <cstring>
#include <type_traits>
#include <utility>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/line/scan.cc"
#include "kernels/foreach_target_but_sse4.h"

#include "kernels/elementwise/convert-inl.h"
#include "kernels/math/exp-inl.h"
#include "kernels/math/log-inl.h"
#include "kernels/table_parts-inl.h"

HWY_BEFORE_NAMESPACE();
namespace lanewise::HWY_NAMESPACE {

namespace {

template <class V>
HWY_INLINE auto Matches(V x, V target) {
  if constexpr (FloatVector<V>) {
    // Any NaN is a match, since a line that holds one has NaN as its target.
    return Or(Eq(x, target), IsNaN(x));
  } else {
    return Eq(x, target);
  }
}

template <typename T>
HWY_INLINE size_t LocateInRow(const T* row, size_t count, T value, bool last) {
  const ScalableTag<T> d;
  const size_t lanes = Lanes(d);
  const auto target = Set(d, value);
  const auto matches = [&](size_t i)
                           LANEWISE_INLINE_LAMBDA { return Matches(LoadU(d, row + i), target); };
  const auto none_in_four = [&](size_t i) LANEWISE_INLINE_LAMBDA {
    return AllFalse(d, Or(Or(matches(i), matches(i + lanes)),
                          Or(matches(i + 2 * lanes), matches(i + 3 * lanes))));
  };
  size_t begin = 0;
  size_t end = count;
  if (last) {
    while (end > 4 * lanes && none_in_four(end - 4 * lanes)) end -= 4 * lanes;
    while (end > lanes && AllFalse(d, matches(end - lanes))) end -= lanes;
    begin = end - HWY_MIN(end, lanes);
  } else {
    while (begin + 4 * lanes < end && none_in_four(begin)) begin += 4 * lanes;
    while (begin + lanes < end && AllFalse(d, matches(begin))) begin += lanes;
  }
  const size_t left = HWY_MIN(end - begin, lanes);
  const auto found =
      And(FirstN(d, left), Matches(LoadPartial(d, target, row + begin, left), target));
  return begin + (last ? FindKnownLastTrue(d, found) : FindKnownFirstTrue(d, found));
}

// The same for a row of one vector or a few. Reading all of it is quicker than a branch on the
// data, which cannot be predicted.
template <bool kLast, typename T>
HWY_INLINE size_t LocateInShortRow(const T* row, size_t count, T value) {
  const ScalableTag<T> d;
  const RebindToSigned<decltype(d)> di;
  using Index = TFromD<decltype(di)>;
  const size_t lanes = Lanes(d);
  const auto target = Set(d, value);
  const auto step = Set(di, static_cast<Index>(kLast ? lanes : 0 - lanes));
  const auto take = [&](size_t start, auto indices, auto found) LANEWISE_INLINE_LAMBDA {
    return IfThenElse(RebindMask(di, Matches(LoadU(d, row + start), target)), indices, found);
  };
  // Each match overwrites the one before, so the walk goes backwards to find the first.
  auto found = Set(di, static_cast<Index>(kLast ? 0 : count));
  auto indices = Iota(di, kLast ? 0 : count - lanes);
  for (size_t done = 0; done + lanes < count; done += lanes, indices = Add(indices, step))
    found = take(kLast ? done : count - lanes - done, indices, found);
  const size_t rest = kLast ? count - lanes : 0;
  found = take(rest, Iota(di, rest), found);
  return static_cast<size_t>(kLast ? ReduceMax(di, found) : ReduceMin(di, found));
}

template <typename T>
void LocateInEachRow(const MatrixView& matrix, const void* targets, bool last, int64_t* positions) {
  const size_t lanes = Lanes(ScalableTag<T>());
  if (matrix.columns >= lanes && matrix.columns <= 12 * lanes) {
    const auto [data, rows, columns, stride] = matrix;
    for (size_t row = 0; row < rows; ++row) {
      const T* line = static_cast<const T*>(data) + row * stride;
      const T target = static_cast<const T*>(targets)[row];
      positions[row] = static_cast<int64_t>(last ? LocateInShortRow<true>(line, columns, target)
                                                 : LocateInShortRow<false>(line, columns, target));
    }
    return;
  }

  for (size_t row = 0; row < matrix.rows; ++row) {
    positions[row] = static_cast<int64_t>(
        LocateInRow(static_cast<const T*>(matrix.data) + row * matrix.stride, matrix.columns,
                    static_cast<const T*>(targets)[row], last));
  }
}

// The position of the first `target` in a block of kShortestOnePassRow elements, or else that many.
template <class D>
HWY_INLINE size_t LocateInBlock(D d, const float* block, Vec<D> target) {
  static_assert(kShortestOnePassRow == 64);
#if HWY_ARCH_X86
  uint64_t found = 0;
  HWY_UNROLL(16)
  for (size_t i = 0; i < kShortestOnePassRow; i += Lanes(d))
    found |= BitsFromMask(d, Eq(LoadU(d, block + i), target)) << i;
  return static_cast<size_t>(std::countr_zero(found));
#else
  const RebindToUnsigned<D> du;
  auto found = Set(du, kShortestOnePassRow);
  for (size_t end = kShortestOnePassRow; end != 0; end -= Lanes(d)) {
    const auto matches = Eq(LoadU(d, block + end - Lanes(d)), target);
    found = IfThenElse(RebindMask(du, matches), Iota(du, end - Lanes(d)), found);
  }
  return ReduceMin(du, found);
#endif
}

// Each lane keeps its extreme so far and the block that held it. Only the winning block is read
// again. Returns -1 if the row holds a NaN.
template <bool kLargest>
HWY_INLINE int64_t LocateExtreme(const float* row, size_t count) {
  constexpr size_t kBlock = kShortestOnePassRow;
  const CappedTag<float, kBlock / 4> d;
  const RebindToSigned<decltype(d)> di;
  const size_t lanes = Lanes(d);
  const auto pick = [](auto a, auto b)
                        LANEWISE_INLINE_LAMBDA { return kLargest ? Max(a, b) : Min(a, b); };
  auto unordered = MaskFalse(d);
  const auto extreme_of_four = [&](const float* first) LANEWISE_INLINE_LAMBDA {
    const auto at = [&](size_t i)
                        LANEWISE_INLINE_LAMBDA { return InRegister(LoadU(d, first + i * lanes)); };
    unordered = Or(unordered, Or(IsEitherNaN(at(0), at(1)), IsEitherNaN(at(2), at(3))));
    return pick(pick(at(0), at(1)), pick(at(2), at(3)));
  };
  const auto extreme_of_block = [&](const float* block) LANEWISE_INLINE_LAMBDA {
    auto extreme = extreme_of_four(block);
    HWY_UNROLL(4)
    for (size_t i = 4 * lanes; i < kBlock; i += 4 * lanes)
      extreme = pick(extreme, extreme_of_four(block + i));
    return extreme;
  };
  auto best = extreme_of_block(row);
  // Blocks are counted, and the last one may overlap the one before.
  auto blocks = Zero(di);
  auto block = blocks;
  for (size_t next = kBlock; next < count; next += kBlock) {
    const auto extreme = extreme_of_block(row + HWY_MIN(next, count - kBlock));
    const auto beats = RebindMask(di, kLargest ? Gt(extreme, best) : Lt(extreme, best));
    block = Add(block, Set(di, 1));
    blocks = Max(blocks, IfThenElseZero(beats, block));
    best = pick(best, extreme);
  }
  if (HWY_UNLIKELY(!AllFalse(d, unordered))) return -1;
  const auto target = kLargest ? MaxOfLanes(d, best) : MinOfLanes(d, best);
  size_t start = 0;
  if (count != kBlock) {
    const auto winner = ReduceMin(di, IfThenElse(RebindMask(di, Eq(best, target)), blocks, block));
    start = HWY_MIN(static_cast<size_t>(winner) * kBlock, count - kBlock);
  }
  return static_cast<int64_t>(start + LocateInBlock(d, row + start, target));
}

bool LocateExtremeInEachRow(const MatrixView& matrix, bool largest, int64_t* positions) {
  for (size_t row = 0; row < matrix.rows; ++row) {
    const float* line = static_cast<const float*>(matrix.data) + row * matrix.stride;
    positions[row] = largest ? LocateExtreme<true>(line, matrix.columns)
                             : LocateExtreme<false>(line, matrix.columns);
    if (positions[row] < 0) return false;
  }
  return true;
}

template <typename T>
void LocateInEachColumn(const MatrixView& matrix, const void* targets, bool last,
                        int64_t* positions) {
  using Index = hwy::MakeUnsigned<T>;
  const ScalableTag<T> d;
  const RebindToUnsigned<decltype(d)> du;
  const size_t lanes = Lanes(d);
  const auto [data, rows, columns, stride] = matrix;
  constexpr size_t kStripColumns = 512;
  // A band of rows at a time, which the prefetcher can follow.
  constexpr size_t kBand = 16;
  for (size_t first = 0; first < columns; first += kStripColumns) {
    const size_t width = HWY_MIN(kStripColumns, columns - first);
    HWY_ALIGN Index found[kStripColumns];
    for (size_t done = 0; done < rows; done += kBand) {
      for (size_t i = 0; i < width; i += lanes) {
        const size_t count = HWY_MIN(lanes, width - i);
        const auto target =
            LoadPartial(d, Zero(d), static_cast<const T*>(targets) + first + i, count);
        auto position = done == 0 ? Zero(du) : Load(du, found + i);
        // Each match overwrites the one before, so the walk goes backwards to find the first.
        const size_t start = last ? done : rows - 1 - done;
        const T* x = static_cast<const T*>(data) + start * stride + first + i;
        const ptrdiff_t step = last ? 1 : -1;
        auto row = Set(du, static_cast<Index>(start));
        const auto walk = [&](auto load) LANEWISE_INLINE_LAMBDA {
          const auto row_step = Set(du, static_cast<Index>(step));
          for (ptrdiff_t n = 0; n < static_cast<ptrdiff_t>(HWY_MIN(kBand, rows - done)); ++n) {
            const auto value = load(x + n * step * static_cast<ptrdiff_t>(stride));
            position = IfThenElse(RebindMask(du, Matches(value, target)), row, position);
            row = Add(row, row_step);
          }
        };
        if (count == lanes) {
          walk([&](const T* at) LANEWISE_INLINE_LAMBDA { return LoadU(d, at); });
        } else {
          walk([&](const T* at)
                   LANEWISE_INLINE_LAMBDA { return LoadPartial(d, target, at, count); });
        }
        Store(position, du, found + i);
      }
    }
    const ScalableTag<int64_t> wide;
    for (size_t i = 0; i < width; i += Lanes(wide)) {
      StorePartial(Convert(wide, LoadU(Rebind<Index, decltype(wide)>(), found + i)), wide,
                   positions + first + i, width - i);
    }
  }
}

template <typename T>
using RunningTotal = std::conditional_t<hwy::IsFloat<T>(), double, T>;

// What a running total starts from. -0 keeps the sign of a first element that is -0.
template <bool kMultiplies>
HWY_INLINE double EmptyTotal(const LineOptions& options) {
  return kMultiplies ? 1 : options.exclusive ? 0.0 : -0.0;
}

// Each total needs the one before it, so a long row is scalar work.
template <typename T, bool kMultiplies>
void AccumulateAlongEachRow(const MatrixView& matrix, const LineOptions& options, void* output) {
  const auto [data, rows, columns, stride] = matrix;
  const bool reverse = options.reverse;
  const bool exclusive = options.exclusive;
  const LinePiece* piece = options.piece;
  for (size_t row = 0; row < rows; ++row) {
    auto total = static_cast<RunningTotal<T>>(EmptyTotal<kMultiplies>(options));
    if (piece != nullptr && !piece->is_first)
      std::memcpy(&total, piece->running_sums, sizeof(total));
    for (size_t n = 0; n < columns; ++n) {
      const size_t i = row * stride + (reverse ? columns - 1 - n : n);
      const T x = static_cast<const T*>(data)[i];
      const auto before = std::exchange(total, kMultiplies ? total * x : total + x);
      static_cast<T*>(output)[i] = static_cast<T>(exclusive ? before : total);
    }
    if (piece != nullptr) std::memcpy(piece->running_sums, &total, sizeof(total));
  }
}

template <typename T, bool kMultiplies>
void AccumulateDownEachColumn(const MatrixView& matrix, const LineOptions& options, void* output) {
  const ScalableTag<RunningTotal<T>> wide;
  const size_t lanes = Lanes(wide);
  const auto [data, rows, columns, stride] = matrix;
  constexpr size_t kStripColumns = 512;
  for (size_t first = 0; first < columns; first += kStripColumns) {
    const size_t width = HWY_MIN(kStripColumns, columns - first);
    HWY_ALIGN RunningTotal<T> totals[kStripColumns];
    for (size_t i = 0; i < width; i += lanes)
      Store(Splat(wide, EmptyTotal<kMultiplies>(options)), wide, totals + i);
    const LinePiece* piece = options.piece;
    if (piece != nullptr && !piece->is_first)
      std::memcpy(totals, piece->running_sums, width * sizeof(totals[0]));
    const auto step = static_cast<ptrdiff_t>(options.reverse ? 0 - stride : stride);
    // A total stays in a register for a band of rows, as many as the prefetcher can follow.
    constexpr size_t kBand = 4;
    for (size_t n = 0; n < rows; n += kBand) {
      const size_t offset = (options.reverse ? rows - 1 - n : n) * stride + first;
      const auto band = static_cast<ptrdiff_t>(HWY_MIN(kBand, rows - n));
      const T* const x = static_cast<const T*>(data) + offset;
      T* const y = static_cast<T*>(output) + offset;
      // The usual walk is a full band of inclusive totals, which is unrolled and needs no blend.
      const auto walk = [&](auto wide_part, size_t i, bool is_usual) LANEWISE_INLINE_LAMBDA {
        const Rebind<T, decltype(wide_part)> d;
        const auto exclusive = FirstN(wide_part, options.exclusive ? lanes : 0);
        auto total = LoadU(wide_part, totals + i);
        const auto add_row = [&](ptrdiff_t row) LANEWISE_INLINE_LAMBDA {
          const auto before = total;
          const auto next = Convert(wide_part, LoadU(d, x + i + row * step));
          total = kMultiplies ? Mul(before, next) : Add(before, next);
          StoreU(Convert(d, is_usual ? total : IfThenElse(exclusive, before, total)), d,
                 y + i + row * step);
        };
        if (is_usual) {
          HWY_UNROLL(4)
          for (size_t row = 0; row < kBand; ++row) add_row(static_cast<ptrdiff_t>(row));
        } else {
          for (ptrdiff_t row = 0; row < band; ++row) add_row(row);
        }
        StoreU(total, wide_part, totals + i);
      };
      size_t i = 0;
      if (std::is_same_v<T, float> && HWY_NATIVE_FMA && band == kBand && !options.exclusive) {
        constexpr size_t kPerLine = 64 / sizeof(T);
        for (const size_t unit = HWY_MAX(kPerLine, lanes); i + unit <= width; i += unit) {
          HWY_UNROLL(4)
          for (size_t row = kBand; row < 2 * kBand; ++row) {
            const size_t lead = row * static_cast<size_t>(step) * sizeof(T);
            Fetch<3>(reinterpret_cast<uintptr_t>(x + i) + lead);
            Fetch<3>(reinterpret_cast<uintptr_t>(y + i) + lead);
          }
          HWY_UNROLL(4)
          for (size_t part = 0; part < unit; part += lanes) walk(wide, i + part, true);
        }
      }
      for (; i + lanes <= width; i += lanes) walk(wide, i, false);
      for (; i < width; ++i) walk(CappedTag<RunningTotal<T>, 1>(), i, false);
    }
    if (piece != nullptr) std::memcpy(piece->running_sums, totals, width * sizeof(totals[0]));
  }
}

// A running log-sum-exp is held as peak + log(1 + rest). The peak is the largest element so far,
// and `rest` sums e^(x - peak) over the others, so nothing overflows and a small result keeps its
// digits.
using Doubles = ScalableTag<double>;

// e^-|x - peak|, or 0 where both are the same infinity.
HWY_NOINLINE Vec<Doubles> RatioToPeak(Vec<Doubles> x, Vec<Doubles> peak) {
  const auto ratio = ExpOfNonPositive(Doubles(), Or(Sub(x, peak), SignBit(Doubles())));
  return IfThenZeroElse(And(Eq(x, peak), IsInf(x)), ratio);
}

HWY_NOINLINE Vec<Doubles> LogOfTotal(Vec<Doubles> peak, Vec<Doubles> rest) {
  return IfThenElse(IsNaN(rest), rest, Add(peak, Log1p(Doubles(), rest, Zero(Doubles()))));
}

// The peaks and the sums are scalar chains, with the exponentials and logarithms between them.
void LogSumExpAlongEachRow(const MatrixView& matrix, const LineOptions& options, void* output) {
  const Doubles d;
  constexpr size_t kChunk = 256;
  const LinePiece* piece = options.piece;
  for (size_t row = 0; row < matrix.rows; ++row) {
    const double* x = static_cast<const double*>(matrix.data) + row * matrix.stride;
    double* y = static_cast<double*>(output) + row * matrix.stride;
    double peak = -std::numeric_limits<double>::infinity();
    double rest = 0;
    if (piece != nullptr && !piece->is_first) std::memcpy(&peak, piece->running_sums, sizeof(peak));
    for (size_t first = 0; first < matrix.columns; first += kChunk) {
      const size_t count = HWY_MIN(kChunk, matrix.columns - first);
      // peaks[i] is the peak before element i.
      double peaks[kChunk + 1];
      double rests[kChunk];
      const auto load = [&](const double* from, size_t i) LANEWISE_INLINE_LAMBDA {
        return LoadPartial(d, Zero(d), from + i, count - i);
      };
      peaks[0] = peak;
      for (size_t i = 0; i < count; ++i)
        peaks[i + 1] = peak = x[first + i] > peak ? x[first + i] : peak;
      for (size_t i = 0; i < count; i += Lanes(d))
        StoreU(RatioToPeak(load(x + first, i), load(peaks, i)), d, rests + i);
      for (size_t i = 0; i < count; ++i)
        rests[i] = rest = x[first + i] > peaks[i] ? (rest + 1) * rests[i] : rest + rests[i];
      for (size_t i = 0; i < count; i += Lanes(d))
        StorePartial(LogOfTotal(load(peaks + 1, i), load(rests, i)), d, y + first + i, count - i);
    }
    if (piece != nullptr) std::memcpy(piece->running_sums, y + matrix.columns - 1, sizeof(double));
  }
}

void LogSumExpDownEachColumn(const MatrixView& matrix, const LineOptions& options, void* output) {
  const Doubles d;
  constexpr size_t kStripColumns = 256;
  const LinePiece* piece = options.piece;
  for (size_t first = 0; first < matrix.columns; first += kStripColumns) {
    const size_t width = HWY_MIN(kStripColumns, matrix.columns - first);
    HWY_ALIGN double peaks[kStripColumns];
    HWY_ALIGN double rests[kStripColumns];
    for (size_t i = 0; i < width; i += Lanes(d)) {
      Store(Neg(Inf(d)), d, peaks + i);
      Store(Zero(d), d, rests + i);
    }
    if (piece != nullptr && !piece->is_first)
      std::memcpy(peaks, piece->running_sums, width * sizeof(double));
    for (size_t row = 0; row < matrix.rows; ++row) {
      const double* from = static_cast<const double*>(matrix.data) + row * matrix.stride + first;
      double* to = static_cast<double*>(output) + row * matrix.stride + first;
      for (size_t i = 0; i < width; i += Lanes(d)) {
        const auto x = LoadPartial(d, Zero(d), from + i, width - i);
        const auto rises = Gt(x, Load(d, peaks + i));
        const auto ratio = RatioToPeak(x, Load(d, peaks + i));
        const auto before = Load(d, rests + i);
        const auto rest =
            IfThenElse(rises, Mul(Add(before, Splat(d, 1)), ratio), Add(before, ratio));
        const auto peak = IfThenElse(rises, x, Load(d, peaks + i));
        Store(rest, d, rests + i);
        Store(peak, d, peaks + i);
        StorePartial(LogOfTotal(peak, rest), d, to + i, width - i);
      }
      if (piece != nullptr && row + 1 == matrix.rows)
        std::memcpy(piece->running_sums, to, width * sizeof(double));
    }
  }
}

template <typename T>
size_t FindBeyond(const void* data, size_t count, const void* limit, bool largest) {
  const ScalableTag<T> d;
  const auto bound = Set(d, *static_cast<const T*>(limit));
  for (size_t i = 0; i < count; i += Lanes(d)) {
    const T* at = static_cast<const T*>(data) + i;
    const auto x = i + Lanes(d) <= count ? LoadU(d, at) : LoadPartial(d, bound, at, count - i);
    const auto beyond = Not(largest ? Le(x, bound) : Ge(x, bound));
    if (!AllFalse(d, beyond)) return i + FindKnownFirstTrue(d, beyond);
  }
  return count;
}

consteval ScanKernels MakeScanKernels() {
  ScanKernels kernels{};
  ForEachLaneType([&]<typename T>() {
    if constexpr (sizeof(T) >= 4) {
      constexpr size_t kType = TypeIndex(ElementTypeOf<T>());
      kernels.locate[kType] = {LocateInEachRow<Wrapping<T>>, LocateInEachColumn<Wrapping<T>>};
      kernels.running_sum[kType] = {AccumulateAlongEachRow<Wrapping<T>, false>,
                                    AccumulateDownEachColumn<Wrapping<T>, false>};
      kernels.running_product[kType] = {AccumulateAlongEachRow<Wrapping<T>, true>,
                                        AccumulateDownEachColumn<Wrapping<T>, true>};
      kernels.find_beyond[kType] = FindBeyond<T>;
    }
  });
  kernels.locate_extreme[TypeIndex(ElementType::kFloat32)] = LocateExtremeInEachRow;
  kernels.running_log_sum_exp[TypeIndex(ElementType::kFloat64)] = {LogSumExpAlongEachRow,
                                                                   LogSumExpDownEachColumn};
  return kernels;
}

}  // namespace

constinit const ScanKernels kScanKernels = MakeScanKernels();

}  // namespace lanewise::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
