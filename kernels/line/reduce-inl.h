// Reductions along rows and down columns, in an order that is the same at every vector width.
//
// A row is cut into blocks of kChain * kGroup<T> elements. Within a block, element i goes to
// logical lane i % kGroup<T>, and the lanes then combine as a fixed tree. A target with narrow
// vectors makes several passes over the block, which is in L1 by then. A column is cut into blocks
// of kChain elements, each added in order.
//
// The blocks' results combine pairwise, as FirstHalf splits them. dispatch/line/line_blocks.h
// relies on that to cut long lines without changing their bits.
#if defined(LANEWISE_KERNELS_LINE_REDUCE_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef LANEWISE_KERNELS_LINE_REDUCE_INL_H_
#undef LANEWISE_KERNELS_LINE_REDUCE_INL_H_
#else
#define LANEWISE_KERNELS_LINE_REDUCE_INL_H_
#endif

#include <array>
#include <bit>

#include "kernels/elementwise/lockstep-inl.h"
#include "kernels/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace lanewise::HWY_NAMESPACE {

template <typename T>
inline constexpr size_t kPerCacheLine = 64 / sizeof(T);

// Four cache lines: enough independent sums to hide the latency of addition on AVX-512.
template <typename T>
inline constexpr size_t kGroup = 4 * kPerCacheLine<T>;

// The most terms that are added one after another.
inline constexpr size_t kChain = 32;

template <typename T>
using CacheLineTag = CappedTag<T, kPerCacheLine<T>>;

struct SumOf {
  // -0 leaves every sum unchanged, where +0 would turn a sum of -0 positive.
  template <typename T>
  static constexpr T kIdentity = static_cast<T>(-0.0);
  template <class V>
  static HWY_INLINE V Combine(V a, V b) {
    return Add(a, b);
  }
};

struct MaxOf {
  template <typename T>
  static constexpr T kIdentity =
      hwy::IsFloat<T>() ? -std::numeric_limits<T>::infinity() : std::numeric_limits<T>::lowest();
  template <class V>
  static HWY_INLINE V Combine(V a, V b) {
    return Maximum(a, b);
  }
};

struct MinOf {
  template <typename T>
  static constexpr T kIdentity =
      hwy::IsFloat<T>() ? std::numeric_limits<T>::infinity() : std::numeric_limits<T>::max();
  template <class V>
  static HWY_INLINE V Combine(V a, V b) {
    return Minimum(a, b);
  }
};

struct ProductOf {
  template <typename T>
  static constexpr T kIdentity = 1;
  template <class V>
  static HWY_INLINE V Combine(V a, V b) {
    return Mul(a, b);
  }
};

// These two transform each element, in Absorb. Their totals combine by plain addition.
struct SumOfSquares : SumOf {
  template <class V>
  static HWY_INLINE V Absorb(V total, V x) {
    return MulAdd(x, x, total);
  }
};

struct SumOfMagnitudes : SumOf {
  template <class V>
  static HWY_INLINE V Absorb(V total, V x) {
    return Add(total, Abs(x));
  }
};

// The terms of a reduction: here, the elements themselves.
template <class Op, typename T>
struct Elements {
  const T* data;

  template <class V>
  static HWY_INLINE V Take(V total, V x) {
    if constexpr (requires { Op::Absorb(total, x); }) {
      return Op::Absorb(total, x);
    } else {
      return Op::Combine(total, x);
    }
  }
  template <class D>
  HWY_INLINE Vec<D> Absorb(D d, Vec<D> total, size_t at) const {
    return Take(total, LoadU(d, data + at));
  }
  template <class D>
  HWY_INLINE Vec<D> AbsorbPart(D d, Vec<D> total, size_t at, size_t count) const {
    T padding = Op::template kIdentity<T>;
    if constexpr (requires { Op::template kPadding<T>; }) padding = Op::template kPadding<T>;
    return Take(total, LoadPartial(d, Set(d, padding), data + at, count));
  }
};

// Combines the upper half of a vector with the lower, and so on down to one lane.
template <class Op, class D>
HWY_INLINE TFromD<D> CombineHalves(D, Vec<D> v) {
  if constexpr (HWY_MAX_LANES_D(D) == 1) {
    return GetLane(v);
  } else {
    const Half<D> half;
    return CombineHalves<Op>(half, Op::Combine(LowerHalf(half, v), UpperHalf(half, v)));
  }
}

// CombineHalves for lanes in memory. The first step combines lanes[i] with lanes[i + kHalf].
template <class Op, size_t kHalf, typename T>
HWY_INLINE T CombineLanes(T* lanes) {
  if constexpr (kHalf == 0) {
    return lanes[0];
  } else if constexpr (!HWY_HAVE_SCALABLE && 2 * kHalf <= HWY_LANES(T)) {
    const CappedTag<T, 2 * kHalf> d;
    return CombineHalves<Op>(d, LoadU(d, lanes));
  } else {
    const CappedTag<T, kHalf> d;
    for (size_t i = 0; i < kHalf; i += Lanes(d)) {
      StoreU(Op::Combine(LoadU(d, lanes + i), LoadU(d, lanes + kHalf + i)), d, lanes + i);
    }
    return CombineLanes<Op, kHalf / 2>(lanes);
  }
}

template <class D, class Terms>
HWY_INLINE Vec<D> AbsorbUpTo(D d, const Terms& terms, Vec<D> total, size_t at, size_t end) {
  if (at + Lanes(d) <= end) return terms.Absorb(d, total, at);
  return at < end ? terms.AbsorbPart(d, total, at, end - at) : total;
}

// One pass over a block, for the logical lanes of kWide vectors in each of a group's four cache
// lines.
template <class Op, size_t kWide, class D, class Terms, size_t... kTotal, typename T = TFromD<D>>
HWY_INLINE void ReduceLanes(D d, const Terms& terms, size_t at, size_t groups_end, size_t end,
                            T* results, std::index_sequence<kTotal...>,
                            Repeated<Vec<D>, kTotal>... totals) {
  const size_t lanes = Lanes(d);
  for (; at < groups_end; at += kGroup<T>) {
    if constexpr (requires { terms.FetchAhead(at); })
      ((kTotal % kWide == 0 ? terms.FetchAhead(at + kTotal / kWide * kPerCacheLine<T>) : void()),
       ...);
    ((totals =
          terms.Absorb(d, totals, at + kTotal / kWide * kPerCacheLine<T> + kTotal % kWide * lanes)),
     ...);
  }
  // The cache lines after the last whole group, which may be partial, all go to the fourth set of
  // totals, so that the code for a partial one exists only once.
  for (; at < end; at += kPerCacheLine<T>) {
    if constexpr (requires { terms.FetchAhead(at); }) terms.FetchAhead(at);
    ((totals = kTotal / kWide == 3 ? AbsorbUpTo(d, terms, totals, at + kTotal % kWide * lanes, end)
                                   : totals),
     ...);
  }
  HWY_ALIGN T spilled[4 * kWide][HWY_MAX_LANES_D(D)];
  (Store(totals, d, spilled[kTotal]), ...);
  for (size_t i = 0; i < kWide; ++i) {
    Store(
        Op::Combine(Op::Combine(Load(d, spilled[i]), Load(d, spilled[kWide + i])),
                    Op::Combine(Load(d, spilled[2 * kWide + i]), Load(d, spilled[3 * kWide + i]))),
        d, results + i * lanes);
  }
}

template <class Op, typename T, class Terms>
HWY_INLINE T ReduceBlock(const Terms& terms, size_t begin, size_t end) {
  const CacheLineTag<T> d;
  const size_t groups_end = end - (end - begin) % kGroup<T>;
  const auto zero = Set(d, Op::template kIdentity<T>);
  alignas(64) T lanes[kPerCacheLine<T>];
  if constexpr (HWY_TARGET == HWY_AVX2) {
    ReduceLanes<Op, 2>(d, terms, begin, groups_end, end, lanes, std::make_index_sequence<8>(), zero,
                       zero, zero, zero, zero, zero, zero, zero);
  } else {
    for (size_t lane = 0; lane < kPerCacheLine<T>; lane += Lanes(d)) {
      ReduceLanes<Op, 1>(d, terms, begin + lane, groups_end, end, lanes + lane,
                         std::make_index_sequence<4>(), zero, zero, zero, zero);
    }
  }
  return CombineLanes<Op, kPerCacheLine<T> / 2>(lanes);
}

// The largest `unit` times a power of two that is less than `count`.
constexpr size_t FirstHalf(size_t count, size_t unit) {
  return unit * std::bit_floor((count - 1) / unit);
}

template <class Op, typename T, class Terms>
HWY_NOINLINE T ReduceRange(Terms terms, size_t begin, size_t end) {
  constexpr size_t kBlock = kChain * kGroup<T>;
  if (end - begin <= kBlock) return ReduceBlock<Op, T>(terms, begin, end);
  const size_t middle = begin + FirstHalf(end - begin, kBlock);
  T halves[2] = {ReduceRange<Op, T>(terms, begin, middle), ReduceRange<Op, T>(terms, middle, end)};
  return CombineLanes<Op, 1>(halves);
}

// The sum of nothing is +0.
template <class Op, typename T>
inline constexpr T kEmptyResult = std::is_base_of_v<SumOf, Op> ? T{0} : Op::template kIdentity<T>;

// Order does not matter to a maximum or minimum, so vectors may overlap. Highway's Max and Min are
// unreliable for NaN and the sign of zero, so those are tracked separately, which is cheaper.
template <class Op, typename T>
HWY_INLINE T ExtremeOfRow(const T* row, size_t count) {
  constexpr bool kMax = std::is_base_of_v<MaxOf, Op>;
  constexpr bool kExact = hwy::IsFloat<T>() && (std::is_same_v<Op, MaxOf> || !kMax);
  const ScalableTag<T> d;
  const size_t lanes = Lanes(d);
  const auto pick = [](auto a, auto b)
                        LANEWISE_INLINE_LAMBDA { return kMax ? Max(a, b) : Min(a, b); };
  const auto join = [](auto a, auto b)
                        LANEWISE_INLINE_LAMBDA { return kMax ? And(a, b) : Or(a, b); };
  auto extreme =
      count < lanes ? LoadPartial(d, Set(d, row[0]), row, count) : LoadU(d, row + count - lanes);
  auto signs = extreme;
  auto unordered = Not(Eq(extreme, extreme));
  const auto take = [&](auto a, auto b) LANEWISE_INLINE_LAMBDA {
    if constexpr (kExact) {
      signs = join(signs, join(a, b));
      unordered = Or(unordered, IsEitherNaN(a, b));
    }
    return pick(a, b);
  };
  size_t i = 0;
  for (; i + 4 * lanes <= count; i += 4 * lanes) {
    const auto first = take(LoadU(d, row + i), LoadU(d, row + i + lanes));
    extreme = pick(extreme,
                   pick(first, take(LoadU(d, row + i + 2 * lanes), LoadU(d, row + i + 3 * lanes))));
  }
  for (; i + lanes < count; i += lanes) extreme = take(extreme, LoadU(d, row + i));
  const T result = kMax ? ReduceMax(d, extreme) : ReduceMin(d, extreme);
  if constexpr (kExact) {
    if (HWY_UNLIKELY(!AllFalse(d, unordered))) return std::numeric_limits<T>::quiet_NaN();
    if (result == 0)
      return (kMax ? AllTrue(d, IsNegative(signs)) : !AllFalse(d, IsNegative(signs)))
                 ? static_cast<T>(-0.0)
                 : T{0};
  }
  return result;
}

template <class Op, typename T>
void ReduceEachRow(const MatrixView& matrix, void* results) {
  const auto [data, rows, columns, stride] = matrix;
  const Elements<Op, T> terms{static_cast<const T*>(data)};
  auto* out = static_cast<T*>(results);
  for (size_t row = 0, begin = 0; row < rows; ++row, begin += stride) {
    if (columns == 0) {
      out[row] = kEmptyResult<Op, T>;
    } else if constexpr (std::is_base_of_v<MaxOf, Op> || std::is_same_v<MinOf, Op>) {
      out[row] = ExtremeOfRow<Op>(terms.data + begin, columns);
    } else if (hwy::IsFloat<T>() && columns <= kChain * kGroup<T>) {
      out[row] = ReduceBlock<Op, T>(terms, begin, begin + columns);
    } else {
      out[row] = ReduceRange<Op, T>(terms, begin, begin + columns);
    }
  }
}

// How many columns are reduced together: long enough runs for the prefetcher, and little stack.
template <typename T>
inline constexpr size_t kStrip = 2048 / sizeof(T);

// The extremes of four vectors of columns, at these offsets. A bare Max or Min is right unless
// there is a NaN or the result is a zero. Returns false then, and stores nothing.
template <bool kMax, typename T>
HWY_INLINE bool QuickExtremes(const T* data, size_t end, size_t stride,
                              const std::array<size_t, 4>& offsets, T* results) {
  const ScalableTag<T> d;
  const auto pick = [](auto a, auto b)
                        LANEWISE_INLINE_LAMBDA { return kMax ? Max(a, b) : Min(a, b); };
  const auto load = [&](size_t at, size_t i) LANEWISE_INLINE_LAMBDA {
    return InRegister(LoadU(d, data + at + offsets[i]));
  };
  auto total0 = load(0, 0);
  auto total1 = load(0, 1);
  auto total2 = load(0, 2);
  auto total3 = load(0, 3);
  auto doubtful = Or(IsEitherNaN(total0, total1), IsEitherNaN(total2, total3));
  for (size_t at = stride; at < end; at += stride) {
    doubtful = Or(doubtful,
                  Or(IsEitherNaN(load(at, 0), load(at, 1)), IsEitherNaN(load(at, 2), load(at, 3))));
    total0 = pick(total0, load(at, 0));
    total1 = pick(total1, load(at, 1));
    total2 = pick(total2, load(at, 2));
    total3 = pick(total3, load(at, 3));
  }
  const auto least = Min(Min(Abs(total0), Abs(total1)), Min(Abs(total2), Abs(total3)));
  if (!AllFalse(d, Or(doubtful, Eq(least, Zero(d))))) return false;
  StoreU(total0, d, results + offsets[0]);
  StoreU(total1, d, results + offsets[1]);
  StoreU(total2, d, results + offsets[2]);
  StoreU(total3, d, results + offsets[3]);
  return true;
}

// Reduces the columns of at most kChain rows, taking the rows in order.
template <class Op, typename T>
HWY_INLINE void ReduceColumnBlock(const T* data, size_t rows, size_t columns, size_t stride,
                                  T* results) {
  const ScalableTag<T> d;
  const size_t lanes = Lanes(d);
  const Elements<Op, T> terms{data};
  const auto identity = Set(d, Op::template kIdentity<T>);
  const size_t end = rows * stride;
  if (columns < lanes) {
    auto total = identity;
    // Lanes past the last column read the next row, and are dropped. Only the last row must
    // not be read past its end.
    const size_t readable = end - stride + columns;
    for (size_t at = 0; at < end; at += stride) total = AbsorbUpTo(d, terms, total, at, readable);
    return StoreU(total, d, results);
  }
  size_t column = 0;
  if constexpr (HWY_TARGET == HWY_AVX2 && std::is_same_v<T, float> && std::is_same_v<Op, SumOf>) {
    // Four sums would wait for each other's additions, and leave half of a short row for later.
    for (; column + 4 * lanes < columns; column += 8 * lanes) {
      const auto offset = [&](size_t i) { return HWY_MIN(column + i * lanes, columns - lanes); };
      auto totals =
          lockstep::MakeBundle<8>([&](size_t) LANEWISE_INLINE_LAMBDA { return identity; });
      for (size_t at = 0; at < end; at += stride) {
        HWY_UNROLL(8)
        for (size_t i = 0; i < 8; ++i)
          totals.members[i] = terms.Absorb(d, totals.members[i], at + offset(i));
      }
      HWY_UNROLL(8)
      for (size_t i = 0; i < 8; ++i) StoreU(totals.members[i], d, results + offset(i));
    }
  }
  for (; column < columns; column += 4 * lanes) {
    // The last vectors may overlap.
    const auto offset = [&](size_t i) { return HWY_MIN(column + i * lanes, columns - lanes); };
    const std::array<size_t, 4> offsets{offset(0), offset(1), offset(2), offset(3)};
    if constexpr (std::is_same_v<T, float> &&
                  (std::is_same_v<Op, MaxOf> || std::is_same_v<Op, MinOf>)) {
      if (QuickExtremes<std::is_same_v<Op, MaxOf>>(data, end, stride, offsets, results)) continue;
    }
    auto total0 = identity;
    auto total1 = identity;
    auto total2 = identity;
    auto total3 = identity;
    for (size_t at = 0; at < end; at += stride) {
      total0 = terms.Absorb(d, total0, at + offsets[0]);
      total1 = terms.Absorb(d, total1, at + offsets[1]);
      total2 = terms.Absorb(d, total2, at + offsets[2]);
      total3 = terms.Absorb(d, total3, at + offsets[3]);
    }
    StoreU(total0, d, results + offsets[0]);
    StoreU(total1, d, results + offsets[1]);
    StoreU(total2, d, results + offsets[2]);
    StoreU(total3, d, results + offsets[3]);
  }
}

// `results` has room for a whole number of vectors.
template <class Op, typename T>
HWY_NOINLINE void ReduceStrip(const T* data, size_t rows, size_t columns, size_t stride,
                              T* results) {
  if (rows <= kChain) return ReduceColumnBlock<Op>(data, rows, columns, stride, results);
  const size_t first = FirstHalf(rows, kChain);
  HWY_ALIGN T second[kStrip<T>];
  ReduceStrip<Op>(data, first, columns, stride, results);
  ReduceStrip<Op>(data + first * stride, rows - first, columns, stride, second);
  const ScalableTag<T> d;
  for (size_t i = 0; i < columns; i += Lanes(d)) {
    StoreU(Op::Combine(LoadU(d, results + i), Load(d, second + i)), d, results + i);
  }
}

template <class Op, typename T>
void ReduceEachColumn(const MatrixView& matrix, void* results) {
  auto* out = static_cast<T*>(results);
  if (matrix.rows == 0) {
    for (size_t i = 0; i < matrix.columns; ++i) out[i] = kEmptyResult<Op, T>;
    return;
  }
  HWY_ALIGN T strip[kStrip<T>];
  for (size_t first = 0; first < matrix.columns; first += kStrip<T>) {
    const size_t width = HWY_MIN(kStrip<T>, matrix.columns - first);
    const bool fills_vectors = width % Lanes(ScalableTag<T>()) == 0;
    ReduceStrip<Op>(static_cast<const T*>(matrix.data) + first, matrix.rows, width, matrix.stride,
                    fills_vectors ? out + first : strip);
    if (!fills_vectors) std::memcpy(out + first, strip, width * sizeof(T));
  }
}

}  // namespace lanewise::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif  // LANEWISE_KERNELS_LINE_REDUCE_INL_H_
