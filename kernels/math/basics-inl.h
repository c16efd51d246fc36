// Building blocks of the math functions. All of kernels/math takes float32 or float64 lanes, and
// uses only operations that every target with FMA rounds alike.
#if defined(LANEWISE_KERNELS_MATH_BASICS_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef LANEWISE_KERNELS_MATH_BASICS_INL_H_
#undef LANEWISE_KERNELS_MATH_BASICS_INL_H_
#else
#define LANEWISE_KERNELS_MATH_BASICS_INL_H_
#endif

#include <numbers>
#include <utility>

#include "kernels/math/coefficients.h"
#include "kernels/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace lanewise::HWY_NAMESPACE {

template <class D>
inline constexpr bool kIsFloat32 = std::is_same_v<TFromD<D>, float>;

template <class D>
inline constexpr int kMantissaBits = hwy::MantissaBits<TFromD<D>>();

template <class D>
inline constexpr int kExponentBias = kIsFloat32<D> ? 127 : 1023;

// Adding this rounds a number to an integer, and leaves that integer in the sum's low bits.
template <class D>
inline constexpr double kRoundingShift = kIsFloat32<D> ? 0x1.8p23 : 0x1.8p52;

// A constant that depends on the lane type.
template <class D>
HWY_INLINE Vec<D> Splat(D d, float float32, double float64) {
  return Splat(d, kIsFloat32<D> ? float32 : float64);
}

// The polynomial whose coefficients are every kStride-th from kFirst on.
template <size_t kFirst, size_t kStride, class D, size_t kTerms>
HWY_INLINE Vec<D> Horner(D d, Vec<D> x, const std::array<TFromD<D>, kTerms>& coefficients) {
  const Vec<D> term = Set(d, coefficients[kFirst]);
  if constexpr (kFirst + kStride >= kTerms) {
    return term;
  } else {
    return MulAdd(Horner<kFirst + kStride, kStride>(d, x, coefficients), x, term);
  }
}

// A long polynomial is split into its even and odd terms, whose chains of multiply-adds run side by
// side. The leading terms, whose rounding counts most, are still added one by one.
template <class D, size_t kTerms, class V = Vec<D>>
HWY_INLINE V Evaluate(D d, V x, const std::array<TFromD<D>, kTerms>& coefficients) {
  if constexpr (kTerms < 9) {
    return Horner<0, 1>(d, x, coefficients);
  } else {
    const V square = Mul(x, x);
    const V rest =
        MulAdd(Horner<2, 2>(d, square, coefficients), x, Horner<1, 2>(d, square, coefficients));
    return MulAdd(rest, x, Set(d, coefficients[0]));
  }
}

// The coefficients of `p` for the lane type.
template <class D, size_t kFloat32Terms, size_t kFloat64Terms>
constexpr const auto& TermsFor(const Coefficients<kFloat32Terms, kFloat64Terms>& p) {
  if constexpr (kIsFloat32<D>) {
    return p.float32;
  } else {
    return p.float64;
  }
}

template <class D, class P>
HWY_INLINE Vec<D> Polynomial(D d, Vec<D> x, const P& p) {
  return Evaluate(d, x, TermsFor<D>(p));
}

// A polynomial times a power of two.
template <class P>
consteval P Scaled(P p, double factor) {
  for (float& coefficient : p.float32) coefficient *= static_cast<float>(factor);
  for (double& coefficient : p.float64) coefficient *= factor;
  return p;
}

// x + x^3 P(x^2).
template <class D, class P, class V = Vec<D>>
HWY_INLINE V OddSeries(D d, V x, V square, const P& p) {
  return MulAdd(Mul(x, square), Polynomial(d, square, p), x);
}

// Coefficient i of `p`, for the lane type.
template <class D, class P>
HWY_INLINE Vec<D> Term(D d, const P& p, size_t i) {
  return Set(d, TermsFor<D>(p)[i]);
}

// Whether LookUpLowBits is quick enough to replace terms of a polynomial. It is wherever FMA is.
inline constexpr bool kHasQuickLookup = HWY_NATIVE_FMA;

// table[n], where n is the low three bits of `shifted`, as kRoundingShift leaves them.
template <class V>
HWY_INLINE V LookUpLowBits(const std::array<float, 8>& table, V shifted) {
  const DFromV<V> d;
  const RebindToSigned<decltype(d)> di;
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX2
  // The instruction ignores the high bits, which Highway would want cleared.
  const decltype(IndicesFromVec(d, Zero(di))) index{BitCast(di, shifted).raw};
  const auto entries = LoadU(FixedTag<float, 8>(), table.data());
  if constexpr (HWY_MAX_LANES_V(V) == 8) {
    return TableLookupLanes(entries, index);
  } else {
    return TableLookupLanes(Combine(d, entries, entries), index);
  }
#else
  return Lookup8(d, table.data(), And(BitCast(di, shifted), Set(di, 7)));
#endif
}

template <class V>
HWY_INLINE V LookUpLowBits(const std::array<double, 8>& table, V shifted) {
  const DFromV<V> d;
  const RebindToSigned<decltype(d)> di;
#if HWY_ARCH_X86 && HWY_TARGET < HWY_AVX2
  using Indices = decltype(IndicesFromVec(d, Zero(di)));
  return TableLookupLanes(LoadU(d, table.data()), Indices{BitCast(di, shifted).raw});
#elif HWY_TARGET == HWY_AVX2
  // AVX2 permutes only lanes of 32 bits by index, so the halves of an entry are looked up apart.
  const Repartition<float, decltype(d)> words;
  const auto first = BitCast(words, LoadU(d, table.data()));
  const auto second = BitCast(words, LoadU(d, table.data() + 4));
  using Indices = decltype(IndicesFromVec(words, Zero(RebindToSigned<decltype(words)>())));
  const Indices index{BitCast(di, DupEven(BitCast(words, shifted))).raw};
  return BitCast(d, OddEven(TableLookupLanes(ConcatOdd(words, second, first), index),
                            TableLookupLanes(ConcatEven(words, second, first), index)));
#else
  return GatherIndex(d, table.data(), And(BitCast(di, shifted), Set(di, 7)));
#endif
}

// LookUpLowBits for a vector or a bundle of them.
template <typename T, class V>
HWY_INLINE V LookUpEach(const std::array<T, 8>& table, V shifted) {
  return ForEachVector(
      shifted, [&](auto vector) LANEWISE_INLINE_LAMBDA { return LookUpLowBits(table, vector); });
}

// The polynomial of each lane's own piece, from term kFirst on. `piece` is an index as for
// LookUpLowBits. Pieces need few terms, and their lookups run beside the multiply-adds.
template <size_t kFirst = 0, class V, size_t kTerms>
HWY_INLINE V PiecewisePolynomial(V x, V piece, const PiecewiseCoefficients<kTerms>& p) {
  if constexpr (kFirst + 1 == kTerms) {
    return LookUpEach(p[kFirst], piece);
  } else {
    const V rest = PiecewisePolynomial<kFirst + 1>(x, piece, p);
    return MulAdd(rest, x, LookUpEach(p[kFirst], piece));
  }
}

// a * b - product, where `product` is a * b rounded. Exact, barring overflow and underflow.
template <class D, class V = Vec<D>>
HWY_INLINE V ProductError([[maybe_unused]] D d, V a, V b, V product) {
#if HWY_NATIVE_FMA
  return MulSub(a, b, product);
#else
  // Dekker's method: halves of the operands multiply without rounding.
  const V splitter = Splat(d, 0x1p12f + 1, 0x1p27 + 1);
  const V a_high = Sub(Mul(a, splitter), MulSub(a, splitter, a));
  const V b_high = Sub(Mul(b, splitter), MulSub(b, splitter, b));
  const V a_low = Sub(a, a_high);
  const V b_low = Sub(b, b_high);
  const V partial = MulAdd(a_low, b_high, MulAdd(a_high, b_low, MulSub(a_high, b_high, product)));
  return MulAdd(a_low, b_low, partial);
#endif
}

// large + small - sum, where `sum` is their rounded sum. Exact if |large| >= |small| or large is 0.
template <class V>
HWY_INLINE V SumError(V large, V small, V sum) {
  return Sub(small, Sub(sum, large));
}

template <class D>
HWY_INLINE Mask<D> IsPositiveAndNormal(D d, Vec<D> x) {
  using Limits = std::numeric_limits<TFromD<D>>;
  return And(Ge(x, Set(d, Limits::min())), Le(x, Set(d, Limits::max())));
}

}  // namespace lanewise::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif  // LANEWISE_KERNELS_MATH_BASICS_INL_H_
