// What every kernel builds on: Highway's operations, and a few that mean the same on all targets
// where Highway's leave NaN or zero's sign open.
#if defined(LANEWISE_KERNELS_VECTOR_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef LANEWISE_KERNELS_VECTOR_INL_H_
#undef LANEWISE_KERNELS_VECTOR_INL_H_
#else
#define LANEWISE_KERNELS_VECTOR_INL_H_
#endif

#include <hwy/highway.h>
#include <cstring>
#include <limits>
#include <type_traits>

#include "kernels/table_parts-inl.h"

HWY_BEFORE_NAMESPACE();
namespace lanewise::HWY_NAMESPACE {

using namespace hwy::HWY_NAMESPACE;  // NOLINT(google-build-using-namespace)

inline constexpr bool kHasAvx512 = HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX3;

template <class V>
concept FloatVector = hwy::IsFloat<TFromV<V>>();

template <class D>
HWY_INLINE Vec<D> Splat(D d, double value) {
  return Set(d, static_cast<TFromD<D>>(value));
}

// The first `count` elements, and `padding` in the other lanes. Without masked loads a copy through
// the stack is as quick as Highway's LoadN, and a fraction of its code.
template <class D>
HWY_INLINE Vec<D> LoadPartial(D d, Vec<D> padding, const TFromD<D>* from, size_t count) {
#if HWY_MEM_OPS_MIGHT_FAULT && HWY_TARGET != HWY_AVX2
  constexpr bool kMasked = false;
#else
  constexpr bool kMasked = HWY_TARGET != HWY_AVX2 || sizeof(TFromD<D>) >= 4;
#endif
  if constexpr (kMasked) {
    return LoadNOr(padding, d, from, count);
  } else {
    HWY_ALIGN TFromD<D> lanes[HWY_MAX_LANES_D(D)];
    Store(padding, d, lanes);
    std::memcpy(lanes, from, HWY_MIN(count, Lanes(d)) * sizeof(TFromD<D>));
    return Load(d, lanes);
  }
}

template <class D>
HWY_INLINE void StorePartial(Vec<D> v, D d, TFromD<D>* to, size_t count) {
  if constexpr (HWY_MEM_OPS_MIGHT_FAULT) {
    if (count >= Lanes(d)) return StoreU(v, d, to);
    HWY_ALIGN TFromD<D> lanes[HWY_MAX_LANES_D(D)];
    Store(v, d, lanes);
    std::memcpy(to, lanes, HWY_MIN(count, Lanes(d)) * sizeof(TFromD<D>));
  } else {
    StoreN(v, d, to, count);
  }
}

// Keeps a loaded vector in a register. On x86, GCC would otherwise load it again for each of a few
// uses, as an operand in memory.
template <class V>
HWY_INLINE V InRegister(V v) {
#if HWY_ARCH_X86
  asm("" : "+v"(v.raw));
#endif
  return v;
}

// Makes a parameter pack of vectors from one of indices, as SVE allows no array of them.
template <class V, size_t>
using Repeated = V;

// The member of such a pack at that index.
template <size_t kIndex, class V, class... Rest>
HWY_INLINE V Nth(V first, Rest... rest) {
  if constexpr (kIndex == 0) {
    return first;
  } else {
    return Nth<kIndex - 1>(rest...);
  }
}

// f(v). lockstep-inl.h has the same for a bundle, so that f need take only single vectors.
template <class V, class F>
HWY_INLINE auto ForEachVector(V v, F f) {
  return f(v);
}

// A lambda gets its target's instructions only by an attribute.
#undef LANEWISE_INLINE_LAMBDA
#define LANEWISE_INLINE_LAMBDA HWY_ATTR __attribute__((always_inline))

// Prefetches into L1 at a locality of 3, and into L2 at 2. The address is an integer, because it
// may lie past the end of a buffer.
template <int kLocality>
HWY_INLINE void Fetch(uintptr_t address) {
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  __builtin_prefetch(reinterpret_cast<const void*>(address), 0, kLocality);
}

// AtLeast and AtMost keep a NaN in `x`; `limit` must not be one. x86 returns its second operand
// when unordered.
template <class V>
HWY_INLINE V AtMost(V x, V limit) {
  if constexpr (HWY_ARCH_X86) return Min(limit, x);
  return IfThenElse(Gt(x, limit), limit, x);
}

template <class V>
HWY_INLINE V AtLeast(V x, V limit) {
  if constexpr (HWY_ARCH_X86) return Max(limit, x);
  return IfThenElse(Lt(x, limit), limit, x);
}

// IEEE 754's minimum and maximum: NaN propagates, and -0 is less than +0.
template <class V>
HWY_INLINE V Minimum(V a, V b) {
  if constexpr (!FloatVector<V>) {
    return Min(a, b);
  } else if constexpr (HWY_ARCH_X86) {
    a = InRegister(a);
    b = InRegister(b);
    // One of the two orders yields the NaN or the -0, and OR keeps either.
    return Or(Min(a, b), Min(b, a));
  } else {
    return IfThenElse(IsEitherNaN(a, b), Add(a, b), Min(a, b));
  }
}

template <class V>
HWY_INLINE V Maximum(V a, V b) {
  if constexpr (!FloatVector<V>) {
    return Max(a, b);
  } else if constexpr (HWY_ARCH_X86) {
    a = InRegister(a);
    b = InRegister(b);
    // As above, and the subtraction turns the -0 of two different zeros into +0.
    const V one = Max(a, b);
    const V other = Max(b, a);
    return Sub(Or(one, other), Xor(one, other));
  } else {
    return IfThenElse(IsEitherNaN(a, b), Add(a, b), Max(a, b));
  }
}

// Bytes of 0 and 1, one for each lane.
template <class D>
HWY_INLINE Vec<Rebind<uint8_t, D>> BoolsFromMask(D d, Mask<D> mask) {
  const Rebind<uint8_t, D> d8;
  if constexpr (sizeof(TFromD<D>) == 1) {
    return IfThenElseZero(RebindMask(d8, mask), Set(d8, 1));
  } else {
    return IfThenElseZero(DemoteMaskTo(d8, d, mask), Set(d8, 1));
  }
}

// Calls `visit.template operator()<T>()` for each type that kernels compute in.
template <class Visitor>
constexpr void ForEachLaneType(Visitor visit) {
  [&]<typename... T>(std::type_identity<T>...) { (visit.template operator()<T>(), ...); }(
      std::type_identity<float>(), std::type_identity<double>(), std::type_identity<int8_t>(),
      std::type_identity<int16_t>(), std::type_identity<int32_t>(), std::type_identity<int64_t>(),
      std::type_identity<uint8_t>(), std::type_identity<uint16_t>(), std::type_identity<uint32_t>(),
      std::type_identity<uint64_t>());
}

// A table with make.template operator()<T>() for float32 and float64, and nothing for other types.
template <class Make>
consteval auto ForFloatTypes(Make make) {
  ByType<decltype(make.template operator()<float>())> table {};
  table[TypeIndex(ElementType::kFloat32)] = make.template operator()<float>();
  table[TypeIndex(ElementType::kFloat64)] = make.template operator()<double>();
  return table;
}

// Signed and unsigned integers share their wrapping arithmetic.
template <typename T>
using Wrapping = std::conditional_t<hwy::IsFloat<T>(), T, hwy::MakeUnsigned<T>>;

}  // namespace lanewise::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif  // LANEWISE_KERNELS_VECTOR_INL_H_
