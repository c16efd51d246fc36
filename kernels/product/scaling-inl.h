// Converts the operands of a scaled product to int16. scaled_kernels.h has the method.
#if defined(LANEWISE_KERNELS_PRODUCT_SCALING_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef LANEWISE_KERNELS_PRODUCT_SCALING_INL_H_
#undef LANEWISE_KERNELS_PRODUCT_SCALING_INL_H_
#else
#define LANEWISE_KERNELS_PRODUCT_SCALING_INL_H_
#endif

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>

#include "kernels/product/integer_tile-inl.h"
#include "kernels/product/scaled_kernels.h"

// SVE uses NEON's kernels; see scaled.cc.
#if !HWY_HAVE_SCALABLE

HWY_BEFORE_NAMESPACE();
namespace lanewise::HWY_NAMESPACE {

using FloatTag = ScalableTag<float>;
using FloatVec = Vec<FloatTag>;
inline constexpr size_t kLanes = HWY_LANES(float);
inline constexpr size_t kPanelVectors = kHas32Registers ? 4 : 2;

// A row's scale is stored multiplied by this, and a column's divided by it. The scale of any row,
// from subnormal to the largest finite, then fits in float32 with 10 bits or more.
inline constexpr float kScaleShift = 0x1p10f;

// x * factor rounded to nearest, in the low half of each lane.
HWY_INLINE Vec<Repartition<uint16_t, FloatTag>> RoundedProduct(FloatVec x, FloatVec factor) {
  return BitCast(Repartition<uint16_t, FloatTag>(), MulAdd(x, factor, Set(FloatTag(), 0x1.8p23f)));
}

// The vector at `at` in a row of `count` elements, with zeros past its end.
HWY_INLINE FloatVec LoadOrZero(const float* row, size_t at, size_t count) {
  const FloatTag d;
  if (at + kLanes <= count) return LoadU(d, row + at);
  return at < count ? LoadPartial(d, Zero(d), row + at, count - at) : Zero(d);
}

HWY_INLINE void RoundRow(const float* row, size_t count, float factor, int16_t* rounded) {
  const FloatTag d;
  const Repartition<uint16_t, FloatTag> d16;
  const auto store = [&](size_t at, FloatVec low, FloatVec high) LANEWISE_INLINE_LAMBDA {
    StoreU(
        ConcatEven(d16, RoundedProduct(high, Set(d, factor)), RoundedProduct(low, Set(d, factor))),
        d16, reinterpret_cast<uint16_t*>(rounded + at));
  };
  size_t at = 0;
  HWY_UNROLL(2)
  for (; at + 2 * kLanes <= count; at += 2 * kLanes)
    store(at, LoadU(d, row + at), LoadU(d, row + at + kLanes));
  if (at < count) store(at, LoadOrZero(row, at, count), LoadOrZero(row, at + kLanes, count));
}

// Norms are found for four rows at a time, which hides the latency of the additions.
using QuadTag = FixedTag<float, 4>;

template <class D>
HWY_INLINE Vec<QuadTag> FoldedToQuad(D, Vec<D> v) {
  if constexpr (HWY_MAX_LANES_D(D) == 4) {
    return v;
  } else {
    const Half<D> half;
    return FoldedToQuad(half, Add(LowerHalf(half, v), UpperHalf(half, v)));
  }
}

// The sum of squares of each row. Element i goes to logical lane i % 16, and the lanes then combine
// as a fixed tree, so the order of additions is the same at every vector width.
HWY_INLINE Vec<QuadTag> SumsOfSquares(const std::array<const float*, 4>& rows, size_t count) {
  constexpr size_t kVectors = 16 / kLanes;
  const FloatTag d;
  FloatVec sums[4][kVectors];
  const auto for_each_sum = [&](const auto& visit) LANEWISE_INLINE_LAMBDA {
    HWY_UNROLL(16)
    for (size_t i = 0; i < 4 * kVectors; ++i)
      visit(sums[i / kVectors][i % kVectors], rows[i / kVectors], i % kVectors * kLanes);
  };
  for_each_sum([&](FloatVec& sum, const float*, size_t) LANEWISE_INLINE_LAMBDA { sum = Zero(d); });
  size_t at = 0;
  for (; at + 16 <= count; at += 16) {
    for_each_sum([&](FloatVec& sum, const float* row, size_t lane) LANEWISE_INLINE_LAMBDA {
      const FloatVec x = LoadU(d, row + at + lane);
      sum = MulAdd(x, x, sum);
    });
  }
  if (at < count) {
    for_each_sum([&](FloatVec& sum, const float* row, size_t lane) LANEWISE_INLINE_LAMBDA {
      const FloatVec x = LoadOrZero(row, at + lane, count);
      sum = MulAdd(x, x, sum);
    });
  }
  const auto folded = [&](const FloatVec* v) LANEWISE_INLINE_LAMBDA {
    if constexpr (kVectors == 4) return FoldedToQuad(d, Add(Add(v[0], v[2]), Add(v[1], v[3])));
    return FoldedToQuad(d, kVectors == 2 ? Add(v[0], v[kVectors - 1]) : v[0]);
  };
  const QuadTag quad;
  const auto pair = [&](size_t row) LANEWISE_INLINE_LAMBDA {
    const auto first = folded(sums[row]);
    const auto second = folded(sums[row + 1]);
    return Add(InterleaveLower(quad, first, second), InterleaveUpper(quad, first, second));
  };
  const auto low = pair(0);
  const auto high = pair(2);
  return Add(ConcatLowerLower(quad, high, low), ConcatUpperUpper(quad, high, low));
}

// Converts a row whose squares overflow or underflow in float32, and returns its scale.
HWY_NOINLINE inline float ConvertExtremeRow(const float* row, size_t count, bool is_tiny,
                                            int16_t* rounded) {
  const FloatTag d;
  const float lift = is_tiny ? 0x1p100f : 0x1p-80f;
  HWY_ALIGN float lifted[kMostScaledDepth];
  for (size_t at = 0; at < count; at += kLanes)
    Store(Mul(LoadOrZero(row, at, count), Set(d, lift)), d, lifted + at);
  const double norm = std::sqrt(GetLane(SumsOfSquares({lifted, lifted, lifted, lifted}, count)));
  if (norm == 0 || !std::isfinite(norm)) {
    std::fill_n(rounded, hwy::RoundUpTo(count, kScaledDepthUnit), int16_t{0});
    return norm == 0 ? 0 : std::numeric_limits<float>::quiet_NaN();
  }
  // A subnormal scale is coarse, so it is rounded up, and the factor is then derived from it. At
  // the least scale, the elements are whole numbers already.
  const auto nearest = static_cast<float>(norm / lift * kScaleShift / kScaledRowNorm);
  const float scale = std::bit_cast<float>(
      std::max(std::bit_cast<uint32_t>(nearest) + 1, static_cast<uint32_t>(kScaleShift)));
  RoundRow(lifted, count, static_cast<float>(kScaleShift / (double{scale} * lift)), rounded);
  return scale;
}

HWY_NOINLINE inline void ConvertRows(const MatrixView& a, const ScaledRows& out) {
  // All norms of a band come first, so that the square roots and divisions overlap. The band is
  // still in L1 when it is rounded.
  constexpr size_t kMostBand = 16;
  // Below this, squares that underflow could matter to their sum.
  constexpr float kLeastSum = 0x1p-100f;
  const size_t count = a.columns;
  const size_t band = count <= 128 ? kMostBand : 4;
  const QuadTag quad;
  const auto row_at = [&](size_t row) {
    return static_cast<const float*>(a.data) + HWY_MIN(row, a.rows - 1) * a.stride;
  };
  for (size_t top = 0; top < a.rows; top += band) {
    const size_t rows = HWY_MIN(band, a.rows - top);
    HWY_ALIGN float sums[kMostBand];
    HWY_ALIGN float scales[kMostBand];
    HWY_ALIGN float factors[kMostBand];
    for (size_t i = 0; i < rows; i += 4) {
      const size_t row = top + i;
      const auto sum =
          SumsOfSquares({row_at(row), row_at(row + 1), row_at(row + 2), row_at(row + 3)}, count);
      const auto norm = Sqrt(sum);
      Store(sum, quad, sums + i);
      Store(Mul(norm, Set(quad, kScaleShift / kScaledRowNorm)), quad, scales + i);
      Store(Div(Set(quad, kScaledRowNorm), norm), quad, factors + i);
    }
    for (size_t i = 0; i < rows; ++i) {
      const size_t row = top + i;
      int16_t* rounded = out.values + row * out.stride;
      if (HWY_LIKELY(sums[i] >= kLeastSum && sums[i] <= std::numeric_limits<float>::max())) {
        RoundRow(row_at(row), count, factors[i], rounded);
        out.scale_of(row) = scales[i];
      } else {
        out.scale_of(row) = ConvertExtremeRow(row_at(row), count, sums[i] < kLeastSum, rounded);
      }
    }
  }
}

// Converts one vector of columns, whose row k is load(k), into a panel that is `width` wide. A lane
// holds two depths of one column, and the scales follow the last depth.
template <class LoadRow>
HWY_INLINE bool PackVector(const LoadRow& load, size_t depth, float* panel, size_t width) {
  const FloatTag d;
  const auto for_each_four = [&](const auto& visit) LANEWISE_INLINE_LAMBDA {
    size_t k = 0;
    for (; k + 4 <= depth; k += 4) visit(k, load(k), load(k + 1), load(k + 2), load(k + 3));
    if (k == depth) return;
    visit(k, load(k), k + 1 < depth ? load(k + 1) : Zero(d), k + 2 < depth ? load(k + 2) : Zero(d),
          Zero(d));
  };
  using V = FloatVec;
  V largest = Zero(d);
  const auto sum_squares = [&](const auto& adjusted) LANEWISE_INLINE_LAMBDA {
    V sum = Zero(d);
    for_each_four([&](size_t, V x0, V x1, V x2, V x3) LANEWISE_INLINE_LAMBDA {
      largest = Max(largest, Max(Max(Abs(x0), Abs(x1)), Max(Abs(x2), Abs(x3))));
      const auto plus_square = [&](V x, V total) LANEWISE_INLINE_LAMBDA {
        return MulAdd(adjusted(x), adjusted(x), total);
      };
      sum = Add(sum, plus_square(x3, plus_square(x2, plus_square(x1, plus_square(x0, Zero(d))))));
    });
    return sum;
  };
  V norm = Sqrt(sum_squares([](V x) LANEWISE_INLINE_LAMBDA { return x; }));
  const auto is_zero = Eq(largest, Zero(d));
  const auto is_within = [&](float low, float high) LANEWISE_INLINE_LAMBDA {
    return Or(is_zero, And(Ge(largest, Set(d, low)), Le(largest, Set(d, high))));
  };
  if (const auto ordinary = is_within(0x1p-50f, 0x1p50f); HWY_UNLIKELY(!AllTrue(d, ordinary))) {
    if (!AllTrue(d, is_within(0x1p-100f, 0x1p110f))) return false;
    // Dividing these columns by their largest magnitude brings their squares within range.
    const V divisor = IfThenElse(ordinary, Set(d, 1), largest);
    const V inverse = Div(Set(d, 1), divisor);
    norm = Mul(Sqrt(sum_squares([&](V x) LANEWISE_INLINE_LAMBDA { return Mul(x, inverse); })),
               divisor);
  }
  if (!AllTrue(d, IsFinite(norm))) return false;

  const V step =
      Max(Mul(norm, Set(d, 1 / kScaledColumnNorm)), Mul(largest, Set(d, 1 / kScaledRowNorm)));
  const V factor = IfThenZeroElse(is_zero, Div(Set(d, 1), step));
  for_each_four([&](size_t k, V x0, V x1, V x2, V x3) LANEWISE_INLINE_LAMBDA {
    const auto paired = [&](V low, V high) LANEWISE_INLINE_LAMBDA {
      return BitCast(d, InterleaveEven(RoundedProduct(low, factor), RoundedProduct(high, factor)));
    };
    Store(paired(x0, x1), d, panel + k / 2 * width);
    Store(paired(x2, x3), d, panel + (k / 2 + 1) * width);
  });
  const size_t pairs = hwy::RoundUpTo(depth, kScaledDepthUnit) / 2;
  for (size_t pair = hwy::RoundUpTo(depth, 4) / 2; pair < pairs; ++pair)
    Store(Zero(d), d, panel + pair * width);
  Store(Mul(step, Set(d, 1 / kScaleShift)), d, panel + pairs * width);
  return true;
}

inline bool PackPanels(const MatrixView& b, void* panels) {
  const FloatTag d;
  const size_t stride = b.stride;
  auto* panel = static_cast<float*>(panels);
  // Columns are read a vector at a time, which the CPU's prefetcher would follow badly.
  for (size_t k = 0; k < b.rows; ++k) {
    for (size_t column = 0; column < b.columns; column += 16)
      Fetch<2>(
          reinterpret_cast<uintptr_t>(static_cast<const float*>(b.data) + k * stride + column));
  }
  for (size_t first = 0; first < b.columns;) {
    const size_t width = std::bit_floor(hwy::DivCeil(b.columns - first, kLanes)) * kLanes;
    for (size_t lane = 0; lane < width; lane += kLanes) {
      const float* top = static_cast<const float*>(b.data) + first + lane;
      const size_t count = b.columns - first - lane;
      const auto whole = [=](size_t k)
                             LANEWISE_INLINE_LAMBDA { return LoadU(d, top + k * stride); };
      const auto partial = [=](size_t k) LANEWISE_INLINE_LAMBDA {
        return LoadPartial(d, Zero(d), top + k * stride, count);
      };
      if (!(count >= kLanes ? PackVector(whole, b.rows, panel + lane, width)
                            : PackVector(partial, b.rows, panel + lane, width)))
        return false;
    }
    first += width;
    // Each column has a lane for each pair of depths, and one for its scale.
    panel += width * (hwy::RoundUpTo(b.rows, kScaledDepthUnit) / 2 + 1);
  }
  return true;
}

}  // namespace lanewise::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif  // !HWY_HAVE_SCALABLE

#endif  // LANEWISE_KERNELS_PRODUCT_SCALING_INL_H_
