// The kernels that shift and scale each line x by the results of reductions over it:
//
//   softmax:      e^(x - max) / sum(e^(x - max))
//   log_softmax:  x - max - log(sum(e^(x - max)))
//   standardize:  (x - mean) / sqrt(variance + epsilon) * scale + bias
//
// With a bias there must be a scale. axis_kernels.h has the caller's other obligations.
#include <algorithm>
#include <numeric>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/line/normalize.cc"
#include "kernels/foreach_target_but_sse4.h"

#include "kernels/line/reduce-inl.h"
#include "kernels/math/exp-inl.h"
#include "kernels/math/log-inl.h"
#include "kernels/table_parts-inl.h"

HWY_BEFORE_NAMESPACE();
namespace lanewise::HWY_NAMESPACE {

namespace {

// A maximum that may lose a NaN, which is harmless here since the NaN still reaches the sum.
struct QuickMaxOf : MaxOf {
  template <class V>
  static HWY_INLINE V Combine(V a, V b) {
    return Max(a, b);
  }
};

// 2^64 e^(x - max). The factor keeps the results from being subnormal, which would be slow and need
// a second scaling. It cancels in the division by their sum.
struct LiftedExp {
  // This step is slow enough to hide the reading of the next block of rows.
  static constexpr bool kFetchesNextBlock = true;
  template <class D, class V>
  HWY_INLINE V operator()(D d, V x, V max, V, V) const {
    x = Sub(x, max);
    return IfThenZeroElse(Lt(x, ExpUnderflow(d)), ExpTimesPow2(d, x, 64));
  }
};

// These two reduce a line from which its maximum has been subtracted. The maximum's own term, which
// is 1, is counted apart, as it would swamp the others. Padding is -infinity, whose term is 0.
struct SumOverShiftedLine : SumOf {
  template <typename T>
  static constexpr T kPadding = -std::numeric_limits<T>::infinity();
};

struct SumOfExpBelowMax : SumOverShiftedLine {
  template <class V>
  static HWY_INLINE V Absorb(V total, V x) {
    const DFromV<V> d;
    // A term that would round to 0 is left out, as a product that underflows is slow.
    const V lifted =
        IfThenZeroElse(Or(Eq(x, Zero(d)), Lt(x, ExpUnderflow(d))), ExpTimesPow2(d, x, 64));
    return MulAdd(lifted, Splat(d, 0x1p-64), total);
  }
};

struct CountOfMaxima : SumOverShiftedLine {
  template <class V>
  static HWY_INLINE V Absorb(V total, V x) {
    const DFromV<V> d;
    return Add(total, IfThenElseZero(Eq(x, Zero(d)), Splat(d, 1)));
  }
};

struct Subtract {
  template <class D, class V>
  HWY_INLINE V operator()(D, V x, V amount, V, V) const {
    return Sub(x, amount);
  }
};

template <bool kScales, bool kAdds>
struct Multiply {
  static constexpr bool kUsesScale = kScales;
  static constexpr bool kUsesBias = kAdds;
  template <class D, class V>
  HWY_INLINE V operator()(D, V x, V factor, V scale, V bias) const {
    x = Mul(x, factor);
    if constexpr (kAdds) return MulAdd(x, scale, bias);
    return kScales ? Mul(x, scale) : x;
  }
};

// A block of up to kStrip<T> lines, which are rows if kRows and else columns. Each step covers all
// the lines, so that the latencies of their reductions overlap.
template <bool kRows, typename T>
class Lines {
 public:
  Lines(const MatrixView& in, const LineOptions& options, T* out)
      : in_(in),
        options_(options),
        out_(out),
        count_(kRows ? in.rows : in.columns),
        length_(options.piece != nullptr ? options.piece->line_length
                : kRows                  ? in.columns
                                         : in.rows) {
    FillPadding(totals_);
  }

  void Softmax() {
    if constexpr (!kRows && std::is_same_v<T, float>) {
      if (in_.stride == 1 && length_ <= kChain && options_.piece == nullptr)
        return SoftmaxOfShortLine();
    }
    ReduceBy<QuickMaxOf>(totals_);
    Apply(LiftedExp());
    Reduce(Reduction::kSum);
    UpdateTotals([](auto sum, size_t) HWY_ATTR { return Div(Splat(D(), 1), sum); });
    Apply(Multiply<false, false>());
  }

  void LogSoftmax() {
    ReduceBy<QuickMaxOf>(totals_);
    Apply(Subtract());
    HWY_ALIGN T maxima[kStrip<T>];
    FillPadding(maxima);
    ReduceBy<CountOfMaxima>(maxima);
    ReduceBy<SumOfExpBelowMax>(totals_);
    UpdateTotals([&](auto sum, size_t i) HWY_ATTR {
      const D d;
      return Log1p(d, Add(sum, Sub(Load(d, maxima + i), Splat(d, 1))), Zero(d));
    });
    Apply(Subtract());
  }

  void Standardize() {
    options_.subtracts_mean ? CentreAndFindVariances() : Average(Reduction::kSumOfSquares);
    UpdateTotals([&](auto variance, size_t) HWY_ATTR {
      return Div(Splat(D(), 1), Sqrt(Add(variance, Splat(D(), options_.epsilon))));
    });
    if (options_.bias != nullptr) return Apply(Multiply<true, true>());
    options_.scale != nullptr ? Apply(Multiply<true, false>()) : Apply(Multiply<false, false>());
  }

 private:
  using D = ScalableTag<T>;
  friend class Lines<!kRows, T>;

  // The bits of Softmax for a lone dense column, such as a classifier's scores. The general steps
  // would wait on each other's partial stores, which CPUs do not forward to loads.
  void SoftmaxOfShortLine() {
    const CappedTag<T, kChain> d;
    const auto* x = static_cast<const T*>(in_.data);
    const auto max = Set(d, ExtremeOfRow<QuickMaxOf>(x, length_));
    HWY_ALIGN T powers[kChain];
    for (size_t i = 0; i < length_; i += Lanes(d)) {
      const auto scores = LoadPartial(d, max, x + i, HWY_MIN(Lanes(d), length_ - i));
      Store(LiftedExp()(d, scores, max, max, max), d, powers + i);
    }
    const auto factor = Set(d, 1 / std::accumulate(powers, powers + length_, SumOf::kIdentity<T>));
    for (size_t i = 0; i < length_; i += Lanes(d))
      StorePartial(Mul(Load(d, powers + i), factor), d, out_ + i, HWY_MIN(Lanes(d), length_ - i));
  }

  // Lanes past the last line take part in arithmetic, where leftovers could be slow subnormals.
  void FillPadding(T* values) const {
    Store(Splat(D(), 1), D(), values + (count_ - 1) / Lanes(D()) * Lanes(D()));
  }

  // The rounding error of a mean is a few ULP of the mean. Where that is not small beside the
  // line's spread, the mean of the residuals is subtracted too, which leaves a flat line all zeros.
  void CentreAndFindVariances() {
    const D d;
    HWY_ALIGN T corrects[kStrip<T>];
    Average(Reduction::kSum);
    for (size_t i = 0; i < count_; i += Lanes(d)) Store(Load(d, totals_ + i), d, corrects + i);
    Apply(Subtract());
    Average(Reduction::kSumOfSquares);
    bool corrects_any = false;
    for (size_t i = 0; i < count_; i += Lanes(d)) {
      const auto mean = Load(d, corrects + i);
      const auto dwarfs_spread =
          And(Gt(Mul(mean, mean), Mul(Load(d, totals_ + i), Splat(d, 16))), FirstN(d, count_ - i));
      corrects_any |= !AllFalse(d, dwarfs_spread);
      Store(IfThenElseZero(dwarfs_spread, Splat(d, 1)), d, corrects + i);
    }
    if (HWY_LIKELY(!corrects_any)) return;
    // The other lines subtract 0, so that a line's bits do not depend on its neighbours.
    Average(Reduction::kSum);
    UpdateTotals([&](auto residual, size_t i) HWY_ATTR {
      return IfThenZeroElse(Eq(Load(d, corrects + i), Zero(d)), residual);
    });
    Apply(Subtract());
    Average(Reduction::kSumOfSquares);
  }

  void Average(Reduction reduction) {
    FillPadding(totals_);
    Reduce(reduction);
    UpdateTotals([&](auto sum, size_t)
                     HWY_ATTR { return Div(sum, Splat(D(), static_cast<double>(length_))); });
  }

  template <class Op>
  void ReduceBy(T* results) {
    results =
        DestinationOf(std::is_base_of_v<MaxOf, Op> ? Reduction::kMax : Reduction::kSum, results);
    if (results == nullptr) return;
    kRows ? ReduceEachRow<Op, T>(in_, results) : ReduceEachColumn<Op, T>(in_, results);
  }

  void Reduce(Reduction reduction) {
    if (T* results = DestinationOf(reduction, totals_))
      kReduceKernels.For(reduction, ElementTypeOf<T>()).For(kRows)(in_, results);
  }

  // Where to write the next reduction, whose totals belong in `results`. Null to skip it.
  HWY_INLINE T* DestinationOf(Reduction reduction, T* results) {
    return HWY_LIKELY(options_.piece == nullptr) ? results : DestinationInPiece(reduction, results);
  }

  HWY_NOINLINE T* DestinationInPiece(Reduction reduction, T* results) {
    static_assert(LinePiece::kMostColumns <= kStrip<T>);
    LinePiece& piece = *options_.piece;
    if (reductions_ < piece.known_reductions) {
      std::copy_n(static_cast<const T*>(piece.totals) + reductions_++ * count_, count_, results);
      return nullptr;
    }
    // The rest of this call has no effect, but still computes with these totals.
    std::fill_n(results, count_, T{1});
    if (piece.needs_reduction) return nullptr;
    piece.needs_reduction = true;
    piece.reduction = reduction;
    return static_cast<T*>(piece.partials);
  }

  // Replaces the totals with update(totals, index of the first of their lines).
  template <class Update>
  HWY_INLINE void UpdateTotals(const Update& update) {
    for (size_t i = 0; i < count_; i += Lanes(D()))
      Store(update(Load(D(), totals_ + i), i), D(), totals_ + i);
  }

  // Writes f(x, the line's total, scale, bias) for each element. Later steps read what it wrote.
  template <class F>
  HWY_NOINLINE void Apply(F f) {
    if (options_.needs_another_pass()) return;
    constexpr bool kScales = requires { requires F::kUsesScale; };
    constexpr bool kAdds = requires { requires F::kUsesBias; };
    const D d;
    const size_t lanes = Lanes(d);
    const auto [data, rows, columns, stride] = in_;
    if constexpr (!kRows) {
      // A lone dense column fills the lanes only as a row.
      if (stride == 1) {
        Lines<true, T> row({data, 1, rows, rows}, options_, out_);
        row.totals_[0] = totals_[0];
        in_.data = out_;
        return row.Apply(f);
      }
    }
    const auto* scale = static_cast<const T*>(options_.scale);
    const auto* bias = static_cast<const T*>(options_.bias);
    const T* totals = totals_;
    for (size_t row = 0; row < rows; ++row) {
      const T* x = static_cast<const T*>(data) + row * stride;
      T* y = out_ + row * stride;
      const auto of_row = Set(d, totals[kRows ? row : 0]);
      const auto row_scale = kScales && !kRows ? Set(d, scale[row]) : of_row;
      const auto row_bias = kAdds && !kRows ? Set(d, bias[row]) : of_row;
      if (columns < lanes) {
        const auto total = kRows ? of_row : Load(d, totals);
        StorePartial(f(d, LoadPartial(d, total, x, columns), total,
                       kScales && kRows ? LoadPartial(d, total, scale, columns) : row_scale,
                       kAdds && kRows ? LoadPartial(d, total, bias, columns) : row_bias),
                     d, y, columns);
        continue;
      }
      const auto at = [&](size_t i) LANEWISE_INLINE_LAMBDA {
        return f(d, LoadU(d, x + i), kRows ? of_row : LoadU(d, totals + i),
                 kScales && kRows ? LoadU(d, scale + i) : row_scale,
                 kAdds && kRows ? LoadU(d, bias + i) : row_bias);
      };
      // The last vector may overlap the others, so it is read before they are overwritten.
      const size_t last = columns - lanes;
      const auto end = at(last);
      size_t i = 0;
      for (; i + 3 * lanes < last; i += 4 * lanes) {
        if constexpr (kRows && requires { requires F::kFetchesNextBlock; }) {
          for (size_t line = 0; line < 4 * lanes * sizeof(T); line += 64)
            Fetch<2>(reinterpret_cast<uintptr_t>(x + i) + rows * stride * sizeof(T) + line);
        }
        const auto first = at(i);
        const auto second = at(i + lanes);
        const auto third = at(i + 2 * lanes);
        const auto fourth = at(i + 3 * lanes);
        StoreU(first, d, y + i);
        StoreU(second, d, y + i + lanes);
        StoreU(third, d, y + i + 2 * lanes);
        StoreU(fourth, d, y + i + 3 * lanes);
      }
      for (; i < last; i += lanes) StoreU(at(i), d, y + i);
      StoreU(end, d, y + last);
    }
    in_.data = out_;
  }

  HWY_ALIGN T totals_[kStrip<T>];
  MatrixView in_;
  const LineOptions& options_;
  T* out_;
  size_t count_;
  size_t length_;
  // The reductions that have been taken from options_.piece.
  size_t reductions_ = 0;
};

template <bool kRows, typename T, void (Lines<kRows, T>::*kMethod)()>
void InBlocks(const MatrixView& matrix, const LineOptions& options, void* output) {
  if (matrix.rows == 0 || matrix.columns == 0) return;
  // A block stays in L1 from step to step, or in L2 where columns are too long for that.
  const size_t step =
      kRows ? std::clamp<size_t>(8192 / sizeof(T) / matrix.columns, 1, kStrip<T>) : kStrip<T>;
  const size_t count = kRows ? matrix.rows : matrix.columns;
  for (size_t first = 0; first < count; first += step) {
    const size_t offset = kRows ? first * matrix.stride : first;
    MatrixView block = matrix;
    block.data = static_cast<const T*>(matrix.data) + offset;
    (kRows ? block.rows : block.columns) = HWY_MIN(step, count - first);
    (Lines<kRows, T>(block, options, static_cast<T*>(output) + offset).*kMethod)();
  }
}

template <typename T>
consteval void AddKernels(NormalizeKernels& kernels) {
  using Rows = Lines<true, T>;
  using Columns = Lines<false, T>;
  constexpr size_t kType = TypeIndex(ElementTypeOf<T>());
  kernels.softmax[kType] = {InBlocks<true, T, &Rows::Softmax>,
                            InBlocks<false, T, &Columns::Softmax>};
  kernels.log_softmax[kType] = {InBlocks<true, T, &Rows::LogSoftmax>,
                                InBlocks<false, T, &Columns::LogSoftmax>};
  kernels.standardize[kType] = {InBlocks<true, T, &Rows::Standardize>,
                                InBlocks<false, T, &Columns::Standardize>};
}

consteval NormalizeKernels MakeNormalizeKernels() {
  NormalizeKernels kernels{};
  AddKernels<float>(kernels);
  AddKernels<double>(kernels);
  return kernels;
}

}  // namespace

constinit const NormalizeKernels kNormalizeKernels = MakeNormalizeKernels();

}  // namespace lanewise::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
