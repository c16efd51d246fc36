// Butterflies and row mixing for the Fourier transform. fourier_kernels.h defines them.
//
// A row's vectors are taken from the last to the first, and rows in ascending order. A vector that
// overhangs its row then only touches places that are written later.
#include <cstddef>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/signal/fourier.cc"
#include "kernels/foreach_target_but_sse4.h"

#include "kernels/signal/fourier_kernels.h"
#include "kernels/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace lanewise::HWY_NAMESPACE {
namespace {

// The butterflies read their inputs with load(j, real, imaginary), and hand each output in turn to
// emit(k, real, imaginary).
template <class D, class Load, class Emit>
HWY_INLINE void Butterfly(std::integral_constant<size_t, 2>, D d, const Load& load,
                          const Emit& emit) {
  auto ar = Zero(d), ai = ar, br = ar, bi = ar;
  load(0, ar, ai);
  load(1, br, bi);
  emit(0, Add(ar, br), Add(ai, bi));
  emit(1, Sub(ar, br), Sub(ai, bi));
}

// The sum and the difference of two inputs.
template <class Load, class V>
HWY_INLINE void LoadPair(const Load& load, size_t j, size_t other, V& sum_r, V& sum_i, V& gap_r,
                         V& gap_i) {
  load(j, sum_r, sum_i);
  load(other, gap_r, gap_i);
  const V r = sum_r, i = sum_i;
  sum_r = Add(r, gap_r);
  sum_i = Add(i, gap_i);
  gap_r = Sub(r, gap_r);
  gap_i = Sub(i, gap_i);
}

template <class D, class Load, class Emit>
HWY_INLINE void Butterfly(std::integral_constant<size_t, 3>, D d, const Load& load,
                          const Emit& emit) {
  const auto half = Splat(d, 0.5);
  const auto sine = Splat(d, 0.86602540378443864676);
  auto ar = Zero(d), ai = ar, sr = ar, si = ar, gr = ar, gi = ar;
  load(0, ar, ai);
  LoadPair(load, 1, 2, sr, si, gr, gi);
  const auto mr = NegMulAdd(half, sr, ar), mi = NegMulAdd(half, si, ai);
  emit(0, Add(ar, sr), Add(ai, si));
  emit(1, MulAdd(sine, gi, mr), NegMulAdd(sine, gr, mi));
  emit(2, NegMulAdd(sine, gi, mr), MulAdd(sine, gr, mi));
}

template <class D, class Load, class Emit>
HWY_INLINE void Butterfly(std::integral_constant<size_t, 4>, D d, const Load& load,
                          const Emit& emit) {
  auto ar = Zero(d), ai = ar, br = ar, bi = ar, cr = ar, ci = ar, er = ar, ei = ar;
  LoadPair(load, 0, 2, ar, ai, br, bi);
  LoadPair(load, 1, 3, cr, ci, er, ei);
  emit(0, Add(ar, cr), Add(ai, ci));
  emit(1, Add(br, ei), Sub(bi, er));
  emit(2, Sub(ar, cr), Sub(ai, ci));
  emit(3, Sub(br, ei), Add(bi, er));
}

template <class D, class Load, class Emit>
HWY_INLINE void Butterfly(std::integral_constant<size_t, 5>, D d, const Load& load,
                          const Emit& emit) {
  // The cosines and sines of one and two fifths of a turn.
  const auto c1 = Splat(d, 0.30901699437494742410), c2 = Splat(d, -0.80901699437494742410);
  const auto s1 = Splat(d, 0.95105651629515357212), s2 = Splat(d, 0.58778525229247312917);
  auto ar = Zero(d), ai = ar, pr = ar, pi = ar, gr = ar, gi = ar, qr = ar, qi = ar, hr = ar,
       hi = ar;
  load(0, ar, ai);
  LoadPair(load, 1, 4, pr, pi, gr, gi);
  LoadPair(load, 2, 3, qr, qi, hr, hi);
  const auto near_r = MulAdd(c2, qr, MulAdd(c1, pr, ar)),
             near_i = MulAdd(c2, qi, MulAdd(c1, pi, ai));
  const auto far_r = MulAdd(c1, qr, MulAdd(c2, pr, ar)), far_i = MulAdd(c1, qi, MulAdd(c2, pi, ai));
  const auto ur = MulAdd(s2, hr, Mul(s1, gr)), ui = MulAdd(s2, hi, Mul(s1, gi));
  const auto vr = NegMulAdd(s1, hr, Mul(s2, gr)), vi = NegMulAdd(s1, hi, Mul(s2, gi));
  emit(0, Add(ar, Add(pr, qr)), Add(ai, Add(pi, qi)));
  emit(1, Add(near_r, ui), Sub(near_i, ur));
  emit(2, Add(far_r, vi), Sub(far_i, vr));
  emit(3, Sub(far_r, vi), Add(far_i, vr));
  emit(4, Sub(near_r, ui), Add(near_i, ur));
}

template <size_t kRadix, typename T>
HWY_NOINLINE void PassOfRadix(const FourierPass pass) {
  const ScalableTag<T> d;
  using V = Vec<decltype(d)>;
  const size_t width = pass.input.stride;
  const size_t imaginary = pass.input.imaginary;
  const size_t part = pass.groups * width;
  const size_t end = hwy::RoundUpTo(width, Lanes(d));
  for (size_t p = 0; p < pass.groups; ++p) {
    const T* from = static_cast<const T*>(pass.input.data) + p * width;
    T* to = static_cast<T*>(pass.output) + p * kRadix * width;
    const T* twiddles = static_cast<const T*>(pass.twiddles);
    for (size_t q = end; q != 0;) {
      q -= Lanes(d);
      const auto load = [&](size_t j, V& r, V& i) LANEWISE_INLINE_LAMBDA {
        r = LoadU(d, from + j * part + q);
        i = LoadU(d, from + j * part + q + imaginary);
      };
      const auto emit = [&](size_t k, V r, V i) LANEWISE_INLINE_LAMBDA {
        if (k != 0 && twiddles != nullptr) {
          const T* twiddle = twiddles + 2 * (p * (kRadix - 1) + k - 1);
          const V cosine = Set(d, twiddle[0]), sine = Set(d, twiddle[1]);
          const V turned = NegMulAdd(i, sine, Mul(r, cosine));
          i = MulAdd(r, sine, Mul(i, cosine));
          r = turned;
        }
        StoreU(r, d, to + k * width + q);
        StoreU(i, d, to + k * width + q + imaginary);
      };
      Butterfly(std::integral_constant<size_t, kRadix>(), d, load, emit);
    }
  }
}

template <typename T>
void Pass(const FourierPass& pass) {
  if (pass.radix == 2) return PassOfRadix<2, T>(pass);
  if (pass.radix == 3) return PassOfRadix<3, T>(pass);
  pass.radix == 4 ? PassOfRadix<4, T>(pass) : PassOfRadix<5, T>(pass);
}

template <typename T>
void Mix(const FourierMix& given) {
  const ScalableTag<T> d;
  const FourierMix mix = given;
  const size_t end = hwy::RoundUpTo(mix.width, Lanes(d));
  for (size_t row = 0; row < mix.rows; ++row) {
    const auto* terms = static_cast<const FourierTerm<T>*>(mix.terms) + row * mix.terms_each;
    T* to = static_cast<T*>(mix.output.data) + row * mix.output.stride;
    for (size_t q = end; q != 0;) {
      q -= Lanes(d);
      auto real = Zero(d), imaginary = real;
      for (const FourierTerm<T>* term = terms; term != terms + mix.terms_each; ++term) {
        const T* from = static_cast<const T*>(mix.input.data) + term->row * mix.input.stride + q;
        const auto r = LoadU(d, from), i = LoadU(d, from + mix.input.imaginary);
        real = MulAdd(Set(d, term->matrix[1]), i, MulAdd(Set(d, term->matrix[0]), r, real));
        imaginary =
            MulAdd(Set(d, term->matrix[3]), i, MulAdd(Set(d, term->matrix[2]), r, imaginary));
      }
      StoreU(real, d, to + q);
      StoreU(imaginary, d, to + q + mix.output.imaginary);
    }
  }
}

}  // namespace

constinit const FourierKernels kFourierKernels = {
    ForFloatTypes([]<typename T>() { return &Pass<T>; }),
    ForFloatTypes([]<typename T>() { return &Mix<T>; })};

}  // namespace lanewise::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
