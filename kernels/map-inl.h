// The loop around every elementwise functor, and the table entry that a functor and its row make.
#if defined(LANEWISE_KERNELS_MAP_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef LANEWISE_KERNELS_MAP_INL_H_
#undef LANEWISE_KERNELS_MAP_INL_H_
#else
#define LANEWISE_KERNELS_MAP_INL_H_
#endif

#include <algorithm>
#include <utility>

#include "kernels/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace lanewise::HWY_NAMESPACE {

// A functor derives from this, has the `kName` of its row, and is called as f(d, vectors...), where
// `d` is the tag of its last input. Each lane's result must depend on that lane alone.
struct Functor {
  // The lane type that serves for elements of type T.
  template <typename T>
  using Lane = T;
  // The widest lane that the functor works in, which sets how many elements it gets at a time.
  template <typename T>
  using Widest = T;
  // Set by functors that only move bits, so that 16-bit floats need no conversion.
  static constexpr bool kTakesHalves = false;

  Parameters parameters;
  // Cleared if an element has no result.
  bool ok = true;
};

struct WrappingFunctor : Functor {
  template <typename T>
  using Lane = Wrapping<T>;
};

struct BitsFunctor : Functor {
  template <typename T>
  using Lane = hwy::MakeUnsigned<T>;
  static constexpr bool kTakesHalves = true;
};

// Walks one input. A repeated element is spread over a small buffer that the cursor then stays on,
// so that one loop serves every mix of vectors and scalars.
template <class D, size_t kUnroll>
class Cursor {
  using T = TFromD<D>;

 public:
  using Spread = T[kUnroll * HWY_MAX_LANES_D(D)];

  HWY_INLINE Cursor(const void* data, bool repeated, Spread& spread)
      : at_(static_cast<const T*>(data)), moving_(repeated ? 0 : ~size_t{0}) {
    if (!repeated) return;
    const Vec<D> element = Set(D(), *at_);
    for (size_t i = 0; i < kUnroll; ++i) StoreU(element, D(), spread + i * Lanes(D()));
    at_ = spread;
  }

  HWY_INLINE Vec<D> Whole(size_t vector) const { return LoadU(D(), at_ + vector * Lanes(D())); }
  // Padded with a real element, which cannot raise a fault that the data does not.
  HWY_INLINE Vec<D> Part(size_t count) const {
    return LoadPartial(D(), Set(D(), *at_), at_, count);
  }
  HWY_INLINE void Advance(size_t count) { at_ += count & moving_; }

 private:
  const T* at_;
  size_t moving_;
};

template <class F, size_t kUnroll, class D, class DOut, class... Cursors>
HWY_INLINE bool MapCursors(const ElementwiseArgs& args, D d, DOut d_out, Cursors... inputs) {
  F functor{};
  functor.parameters = args.parameters;
  auto* out = static_cast<TFromD<DOut>*>(args.output);
  const size_t lanes = Lanes(d);
  const size_t step = kUnroll * lanes;
  size_t left = args.count;
  for (auto* const end = out + left / step * step; out != end; out += step) {
    // All loads precede all stores, which the compiler cannot arrange since they may alias.
    const auto first = functor(d, inputs.Whole(0)...);
    if constexpr (kUnroll >= 2) {
      const auto second = functor(d, inputs.Whole(1)...);
      if constexpr (kUnroll == 4) {
        const auto third = functor(d, inputs.Whole(2)...);
        const auto fourth = functor(d, inputs.Whole(3)...);
        StoreU(first, d_out, out);
        StoreU(second, d_out, out + lanes);
        StoreU(third, d_out, out + 2 * lanes);
        StoreU(fourth, d_out, out + 3 * lanes);
      } else {
        StoreU(first, d_out, out);
        StoreU(second, d_out, out + lanes);
      }
    } else {
      StoreU(first, d_out, out);
    }
    (inputs.Advance(step), ...);
  }
  for (left %= step; left != 0;) {
    const size_t count = HWY_MIN(left, lanes);
    StorePartial(functor(d, inputs.Part(count)...), d_out, out, count);
    (inputs.Advance(count), ...);
    out += count;
    left -= count;
  }
  return functor.ok;
}

template <class F, size_t kUnroll, typename Out, typename... In, size_t... kInput>
HWY_INLINE bool MapIndexed(const ElementwiseArgs& args, std::index_sequence<kInput...>) {
  using Last = typename decltype((std::type_identity<In>(), ...))::type;
  constexpr size_t kLaneBytes = std::max({sizeof(Out), sizeof(typename F::template Widest<Last>)});
  using D = ScalableTag<hwy::UnsignedFromSize<kLaneBytes>>;
  alignas(64) Last spread[sizeof...(In)][kUnroll * HWY_MAX_LANES_D(D)];
  return MapCursors<F, kUnroll>(
      args, Rebind<Last, D>(), Rebind<Out, D>(),
      Cursor<Rebind<In, D>, kUnroll>(
          args.inputs[kInput], ((args.repeated >> kInput) & 1) != 0,
          reinterpret_cast<typename Cursor<Rebind<In, D>, kUnroll>::Spread&>(spread[kInput]))...);
}

// The ElementwiseFn of a functor. kUnroll is 1, 2 or 4.
template <class F, size_t kUnroll, typename Out, typename... In>
HWY_FLATTEN bool Map(const ElementwiseArgs& args) {
  return MapIndexed<F, kUnroll, Out, In...>(args, std::index_sequence_for<In...>());
}

template <class F, typename T>
consteval ElementwiseFn KernelFor() {
  constexpr ElementwiseRow kRow = *FindRow(F::kName);
  // Unrolling pays only while the loop's own instructions are a good share of the work.
  constexpr size_t kUnroll = kRow.cost == 1 ? 4 : 1;
  if constexpr (kRow.form == Form::kUnary) return Map<F, kUnroll, T, T>;
  if constexpr (kRow.form == Form::kBinary) return Map<F, kUnroll, T, T, T>;
  if constexpr (kRow.form == Form::kTernary) return Map<F, kUnroll, T, T, T, T>;
  if constexpr (kRow.form == Form::kComparison) return Map<F, kUnroll, uint8_t, T, T>;
  if constexpr (kRow.form == Form::kSelect) return Map<F, kUnroll, T, uint8_t, T, T>;
}

template <class F>
consteval ElementwiseEntry EntryFor() {
  ElementwiseEntry entry{F::kName, {}};
  constexpr TypeSet kTypes = FindRow(F::kName)->types.newest();
  ForEachLaneType([&]<typename T>() {
    if constexpr (kTypes.contains(ElementTypeOf<T>())) {
      entry.by_type[TypeIndex(ElementTypeOf<T>())] = KernelFor<F, typename F::template Lane<T>>();
    }
  });
  if constexpr (kTypes.contains(ElementType::kBool)) {
    entry.by_type[TypeIndex(ElementType::kBool)] = KernelFor<F, uint8_t>();
  }
  if constexpr (F::kTakesHalves) {
    entry.by_type[TypeIndex(ElementType::kFloat16)] = KernelFor<F, uint16_t>();
    entry.by_type[TypeIndex(ElementType::kBFloat16)] = KernelFor<F, uint16_t>();
  }
  return entry;
}

template <class... Functors>
constexpr ElementwiseEntry kEntries[sizeof...(Functors)] = {EntryFor<Functors>()...};

}  // namespace lanewise::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif  // LANEWISE_KERNELS_MAP_INL_H_
