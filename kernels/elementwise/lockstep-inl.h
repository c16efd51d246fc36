// Several vectors that go through a function together, one operation at a time.
//
// A math function is one long chain of dependent instructions, longer than an x86 CPU looks ahead.
// A Bundle stands in for a vector, so the same source computes several with their chains
// interleaved.
#if defined(LANEWISE_KERNELS_ELEMENTWISE_LOCKSTEP_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef LANEWISE_KERNELS_ELEMENTWISE_LOCKSTEP_INL_H_
#undef LANEWISE_KERNELS_ELEMENTWISE_LOCKSTEP_INL_H_
#else
#define LANEWISE_KERNELS_ELEMENTWISE_LOCKSTEP_INL_H_
#endif

#include <utility>

#include "kernels/vector-inl.h"

HWY_BEFORE_NAMESPACE();
// Only argument-dependent lookup finds these operations, so they hide none of Highway's.
namespace lanewise::HWY_NAMESPACE::lockstep {

// Several vectors, or several masks.
template <class V, size_t kCount>
struct Bundle {
  V members[kCount];
};

template <class D, size_t kCount>
struct BundleTag {
  using T = TFromD<D>;
  template <typename Other>
  using Rebind = BundleTag<typename D::template Rebind<Other>, kCount>;
};

// The bundle whose member i is make(i).
template <size_t kCount, class Make>
HWY_INLINE auto MakeBundle(Make make) {
  return [&]<size_t... kMember>(std::index_sequence<kMember...>) LANEWISE_INLINE_LAMBDA {
    // With 16 registers, GCC's scheduler would pull the chains apart again to save some. It moves
    // no instruction across a volatile `asm`.
    if constexpr (!kHasAvx512) asm volatile("");
    return Bundle<decltype(make(0)), kCount>{{make(kMember)...}};
  }(std::make_index_sequence<kCount>());
}

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are names and lists of parameters
#define LANEWISE_EACH(result) \
  MakeBundle<kCount>([&]([[maybe_unused]] size_t i) LANEWISE_INLINE_LAMBDA { return result; })

// These define an operation on bundles. `A` is the kind of its first operand: V for vectors, or M
// for masks. Each signature is narrower than Highway's generic one, and so is preferred to it.
#define LANEWISE_UNARY(Op)                  \
  template <class V, size_t kCount>         \
  HWY_INLINE auto Op(Bundle<V, kCount> a) { \
    return LANEWISE_EACH(Op(a.members[i])); \
  }
#define LANEWISE_BINARY(Op, A)                                   \
  template <class V, size_t kCount, class M = V>                 \
  HWY_INLINE auto Op(Bundle<A, kCount> a, Bundle<V, kCount> b) { \
    return LANEWISE_EACH(Op(a.members[i], b.members[i]));        \
  }
#define LANEWISE_TERNARY(Op, A)                                                       \
  template <class V, size_t kCount, class M = V>                                      \
  HWY_INLINE auto Op(Bundle<A, kCount> a, Bundle<V, kCount> b, Bundle<V, kCount> c) { \
    return LANEWISE_EACH(Op(a.members[i], b.members[i], c.members[i]));               \
  }
#define LANEWISE_CONVERSION(Op)                                   \
  template <class D, class V, size_t kCount>                      \
  HWY_INLINE auto Op(BundleTag<D, kCount>, Bundle<V, kCount> a) { \
    return LANEWISE_EACH(Op(D(), a.members[i]));                  \
  }
#define LANEWISE_SHIFT(Op)                         \
  template <int kBits, class V, size_t kCount>     \
  HWY_INLINE auto Op(Bundle<V, kCount> a) {        \
    return LANEWISE_EACH(Op<kBits>(a.members[i])); \
  }
// NOLINTEND(bugprone-macro-parentheses)

LANEWISE_UNARY(Abs)
LANEWISE_UNARY(Neg)
LANEWISE_UNARY(MaskFromVec)
LANEWISE_BINARY(Add, V)
LANEWISE_BINARY(Sub, V)
LANEWISE_BINARY(Mul, V)
LANEWISE_BINARY(Div, V)
LANEWISE_BINARY(Min, V)
LANEWISE_BINARY(Max, V)
LANEWISE_BINARY(And, V)
LANEWISE_BINARY(AndNot, V)
LANEWISE_BINARY(Or, V)
LANEWISE_BINARY(Xor, V)
LANEWISE_BINARY(TestBit, V)
LANEWISE_BINARY(CopySign, V)
LANEWISE_BINARY(CopySignToAbs, V)
LANEWISE_BINARY(MulByFloorPow2, V)
LANEWISE_BINARY(Eq, V)
LANEWISE_BINARY(Lt, V)
LANEWISE_BINARY(Le, V)
LANEWISE_BINARY(Gt, V)
LANEWISE_BINARY(IfThenElseZero, M)
LANEWISE_BINARY(IfThenZeroElse, M)
LANEWISE_TERNARY(MulAdd, V)
LANEWISE_TERNARY(MulSub, V)
LANEWISE_TERNARY(NegMulAdd, V)
LANEWISE_TERNARY(IfThenElse, M)
LANEWISE_CONVERSION(BitCast)
LANEWISE_CONVERSION(ConvertTo)
LANEWISE_CONVERSION(RebindMask)
LANEWISE_SHIFT(ShiftLeft)
LANEWISE_SHIFT(ShiftRight)

template <class D, size_t kCount, typename T>
HWY_INLINE auto Set(BundleTag<D, kCount>, T value) {
  return LANEWISE_EACH(Set(D(), value));
}

template <class D, size_t kCount>
HWY_INLINE auto Zero(BundleTag<D, kCount>) {
  return LANEWISE_EACH(Zero(D()));
}

template <class D, size_t kCount>
HWY_INLINE auto SignBit(BundleTag<D, kCount>) {
  return LANEWISE_EACH(SignBit(D()));
}

template <class V, size_t kCount, class F>
HWY_INLINE auto ForEachVector(Bundle<V, kCount> a, F f) {
  return LANEWISE_EACH(f(a.members[i]));
}

#undef LANEWISE_SHIFT
#undef LANEWISE_CONVERSION
#undef LANEWISE_TERNARY
#undef LANEWISE_BINARY
#undef LANEWISE_UNARY
#undef LANEWISE_EACH

}  // namespace lanewise::HWY_NAMESPACE::lockstep
HWY_AFTER_NAMESPACE();

#endif  // LANEWISE_KERNELS_ELEMENTWISE_LOCKSTEP_INL_H_
