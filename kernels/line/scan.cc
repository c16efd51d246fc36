// Kernels that walk along a line in order: searches and running sums.
#include <cstring>
#include <type_traits>
#include <utility>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/line/scan.cc"
#include <hwy/foreach_target.h>

#include "kernels/elementwise/convert-inl.h"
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

// Each sum needs the one before it, so a long row is scalar work.
template <typename T>
void SumAlongEachRow(const MatrixView& matrix, const LineOptions& options, void* output) {
  const auto [data, rows, columns, stride] = matrix;
  const bool reverse = options.reverse;
  const bool exclusive = options.exclusive;
  const LinePiece* piece = options.piece;
  for (size_t row = 0; row < rows; ++row) {
    auto total = static_cast<RunningTotal<T>>(exclusive ? 0.0 : -0.0);
    if (piece != nullptr && !piece->is_first)
      std::memcpy(&total, piece->running_sums, sizeof(total));
    for (size_t n = 0; n < columns; ++n) {
      const size_t i = row * stride + (reverse ? columns - 1 - n : n);
      const auto before = std::exchange(total, total + static_cast<const T*>(data)[i]);
      static_cast<T*>(output)[i] = static_cast<T>(exclusive ? before : total);
    }
    if (piece != nullptr) std::memcpy(piece->running_sums, &total, sizeof(total));
  }
}

template <typename T>
void SumDownEachColumn(const MatrixView& matrix, const LineOptions& options, void* output) {
  const ScalableTag<RunningTotal<T>> wide;
  const Rebind<T, decltype(wide)> d;
  const size_t lanes = Lanes(d);
  const auto [data, rows, columns, stride] = matrix;
  constexpr size_t kStripColumns = 512;
  for (size_t first = 0; first < columns; first += kStripColumns) {
    const size_t width = HWY_MIN(kStripColumns, columns - first);
    HWY_ALIGN RunningTotal<T> totals[kStripColumns];
    for (size_t i = 0; i < width; i += lanes)
      Store(Splat(wide, options.exclusive ? 0.0 : -0.0), wide, totals + i);
    const LinePiece* piece = options.piece;
    if (piece != nullptr && !piece->is_first)
      std::memcpy(totals, piece->running_sums, width * sizeof(totals[0]));
    for (size_t n = 0; n < rows; ++n) {
      const size_t offset = (options.reverse ? rows - 1 - n : n) * stride + first;
      for (size_t i = 0; i < width; i += lanes) {
        const T* x = static_cast<const T*>(data) + offset + i;
        const auto before = Load(wide, totals + i);
        const auto total =
            Add(before, Convert(wide, i + lanes <= width ? LoadU(d, x)
                                                         : LoadPartial(d, Zero(d), x, width - i)));
        Store(total, wide, totals + i);
        StorePartial(Convert(d, options.exclusive ? before : total), d,
                     static_cast<T*>(output) + offset + i, width - i);
      }
    }
    if (piece != nullptr) std::memcpy(piece->running_sums, totals, width * sizeof(totals[0]));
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
      kernels.running_sum[kType] = {SumAlongEachRow<Wrapping<T>>, SumDownEachColumn<Wrapping<T>>};
      kernels.find_beyond[kType] = FindBeyond<T>;
    }
  });
  return kernels;
}

}  // namespace

constinit const ScanKernels kScanKernels = MakeScanKernels();

}  // namespace lanewise::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
