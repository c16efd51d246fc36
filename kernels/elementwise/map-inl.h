// The loop around every elementwise functor, and the table entry that a functor and its row make.
#if defined(LANEWISE_KERNELS_ELEMENTWISE_MAP_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef LANEWISE_KERNELS_ELEMENTWISE_MAP_INL_H_
#undef LANEWISE_KERNELS_ELEMENTWISE_MAP_INL_H_
#else
#define LANEWISE_KERNELS_ELEMENTWISE_MAP_INL_H_
#endif

#include <algorithm>
#include <utility>

#include "kernels/elementwise/lockstep-inl.h"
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
  // Set by the commonest functors, which get a kernel that converts float16 as it loads and stores.
  // Their functions then have two callers, and GCC inlines a long one only if it is HWY_INLINE.
  static constexpr bool kConvertsFloat16 = false;

  // Set by functors with a fast and a slow path. operator() is right only for the lanes in the mask
  // IsUsual(d, vectors...). Anything(d, vectors...) is right for all lanes, and must give the usual
  // ones the same bits as operator().
  static constexpr bool kHasRareLanes = false;
  // The tag of that mask.
  template <class D>
  using MaskTag = D;
  // Set where Anything is short, and data that is full of rare lanes is common enough to unroll it.
  static constexpr bool kUnrollsAnything = false;

  // If not 0, operator() gets so many vectors at a time, as a lockstep::Bundle.
  static constexpr size_t kBundle = 0;

  Parameters parameters;
  const void* attachment;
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

struct RareLanesFunctor : Functor {
  static constexpr bool kHasRareLanes = true;
};

// For math functions with few values live at once, so that AVX2's registers hold a bundle of them.
struct LeanFunctor : RareLanesFunctor {
  static constexpr size_t kBundle = HWY_TARGET == HWY_AVX2 ? 4 : 0;
};

// For the longest functors. With fewer registers than AVX-512 has, a bundle of them spills.
struct LongFunctor : Functor {
  static constexpr size_t kBundle = kHasAvx512 ? 8 : 0;
};

// Stands for the functor F with its two inputs exchanged, and shares F's kernels.
template <class F>
struct Mirrored : F {
  using Original = F;
};

// Stands for one functor on floats and another on integers, which share a row.
template <class ForFloats, class ForIntegers>
struct ByKind : ForFloats {
  template <typename T>
  using For = std::conditional_t<hwy::IsFloat<T>(), ForFloats, ForIntegers>;
};

// F on the bits of float16, with the results of a Cast on either side. The conversions then overlap
// the arithmetic, and nothing passes through memory between them.
template <class F>
struct InFloat16 : F {
  template <typename T>
  using Widest = float;
  template <class D>
  using MaskTag = Rebind<float, D>;

  template <class D, class... V>
  HWY_INLINE auto IsUsual(D, V... bits) const {
    return F::IsUsual(Rebind<float, D>(), Widened(bits)...);
  }
  template <class D, class... V>
  HWY_INLINE auto operator()(D, V... bits) {
    return Narrowed(F::operator()(Rebind<float, D>(), Widened(bits)...));
  }
  template <class D, class... V>
  HWY_INLINE auto Anything(D, V... bits) const {
    return Narrowed(F::Anything(Rebind<float, D>(), Widened(bits)...));
  }

 private:
  template <class V>
  static HWY_INLINE auto Widened(V bits) {
    return ForEachVector(bits, [](auto v) LANEWISE_INLINE_LAMBDA {
      using D = DFromV<decltype(v)>;
      return PromoteTo(Rebind<float, D>(), BitCast(Rebind<hwy::float16_t, D>(), v));
    });
  }
  template <class V>
  static HWY_INLINE auto Narrowed(V floats) {
    return ForEachVector(floats, [](auto v) LANEWISE_INLINE_LAMBDA {
      using D = DFromV<decltype(v)>;
      return BitCast(Rebind<uint16_t, D>(), DemoteTo(Rebind<hwy::float16_t, D>(), v));
    });
  }
};

template <class F>
inline constexpr bool kIsInFloat16 = false;
template <class F>
inline constexpr bool kIsInFloat16<InFloat16<F>> = true;

// Walks one input. A repeated element is spread over a small buffer that the cursor then stays on,
// so that one loop serves every mix of vectors and scalars.
template <class D, size_t kUnroll>
class Cursor {
  using T = TFromD<D>;

 public:
  HWY_INLINE Cursor(const void* data, bool repeated, void* buffer)
      : at_(static_cast<const T*>(data)), moving_(repeated ? 0 : ~size_t{0}) {
    if (!repeated) return;
    const Vec<D> element = Set(D(), *at_);
    auto* spread = static_cast<T*>(buffer);
    for (size_t i = 0; i < kUnroll; ++i) StoreU(element, D(), spread + i * Lanes(D()));
    at_ = spread;
  }

  HWY_INLINE Vec<D> Whole(size_t vector) const { return LoadU(D(), at_ + vector * Lanes(D())); }
  // The spare lanes repeat a real element, since a made-up one, such as a zero divisor, could fail.
  HWY_INLINE Vec<D> Part(size_t count) const {
    return LoadPartial(D(), Set(D(), *at_), at_, count);
  }
  HWY_INLINE void Advance(size_t count) { at_ += count & moving_; }

 private:
  const T* at_;
  size_t moving_;
};

template <size_t kVector, class F, class D, class... Cursors>
HWY_INLINE auto UsualUpTo(const F& functor, D d, const Cursors&... inputs) {
  const auto usual = functor.IsUsual(d, inputs.Whole(kVector)...);
  if constexpr (kVector == 0) {
    return usual;
  } else {
    return And(UsualUpTo<kVector - 1>(functor, d, inputs...), usual);
  }
}

// One branch for all the vectors of a step, so that their instructions can interleave.
template <size_t kUnroll, class F, class D, class... Cursors>
HWY_INLINE bool AllUsual(const F& functor, D d, const Cursors&... inputs) {
  if constexpr (F::kHasRareLanes) {
    return AllTrue(typename F::template MaskTag<D>(),
                   UsualUpTo<kUnroll - 1>(functor, d, inputs...));
  } else {
    return true;
  }
}

template <class D, class... V>
HWY_INLINE void StoreAll(D d, bool streams, TFromD<D>* out, V... results) {
  // Only x86 gains from streaming stores.
  if constexpr (HWY_ARCH_X86 && HWY_MAX_LANES_D(D) * sizeof(TFromD<D>) >= 16) {
    if (HWY_UNLIKELY(streams)) {
      ((Stream(results, d, out), out += Lanes(d)), ...);
      return;
    }
  }
  ((StoreU(results, d, out), out += Lanes(d)), ...);
}

template <size_t kVector, class F, class D, class... Cursors>
HWY_INLINE auto ApplyAt(F& functor, D d, const Cursors&... inputs) {
  return functor(d, inputs.Whole(kVector)...);
}

// All loads precede all stores, which the compiler cannot arrange since they may alias.
template <size_t... kVector, class F, class D, class DOut, class... Cursors>
HWY_INLINE void MapStep(std::index_sequence<kVector...>, F& functor, D d, DOut d_out, bool streams,
                        TFromD<DOut>* out, const Cursors&... inputs) {
  constexpr size_t kCount = sizeof...(kVector);
  if constexpr (F::kBundle != 0) {
    const auto load = [](const auto& input) LANEWISE_INLINE_LAMBDA {
      return lockstep::Bundle<Vec<D>, kCount>{{input.Whole(kVector)...}};
    };
    const auto results = functor(lockstep::BundleTag<D, kCount>(), load(inputs)...);
    StoreAll(d_out, streams, out, results.members[kVector]...);
  } else {
    StoreAll(d_out, kCount > 1 && streams, out, ApplyAt<kVector>(functor, d, inputs...)...);
  }
}

// The slow path of F, as a functor of its own.
template <class F>
struct AnythingOf {
  static constexpr size_t kBundle = F::kBundle;
  F& functor;

  template <class D, class... V>
  HWY_INLINE auto operator()(D d, V... inputs) const {
    return functor.Anything(d, inputs...);
  }
};

template <class F, size_t kUnroll, class D, class DOut, class... Cursors>
HWY_INLINE bool MapCursors(const ElementwiseArgs& args, D d, DOut d_out, Cursors... inputs) {
  F functor{};
  functor.parameters = args.parameters;
  functor.attachment = args.attachment;
  auto* out = static_cast<TFromD<DOut>*>(args.output);
  auto* const end = out + args.count;
  const size_t step = kUnroll * Lanes(d);
  const bool streams = args.streams && IsAligned(d_out, out);
  auto* const steps_end = end - args.count % step;
  while (out != end) {
    for (; out != steps_end && HWY_LIKELY(AllUsual<kUnroll>(functor, d, inputs...)); out += step) {
      MapStep(std::make_index_sequence<kUnroll>(), functor, d, d_out, streams, out, inputs...);
      (inputs.Advance(step), ...);
    }
    if constexpr (F::kUnrollsAnything) {
      if (out != steps_end) {
        const AnythingOf<F> anything{functor};
        // Such lanes come in crowds, so the next few steps are not checked either.
        for (int left = 4; left != 0 && out != steps_end; --left, out += step) {
          MapStep(std::make_index_sequence<kUnroll>(), anything, d, d_out, streams, out, inputs...);
          (inputs.Advance(step), ...);
        }
        continue;
      }
    }
    // A step with a rare lane, or what is left at the end, goes vector by vector.
    for (auto* const stop = out + HWY_MIN(static_cast<size_t>(end - out), step); out != stop;) {
      const size_t count = HWY_MIN(static_cast<size_t>(stop - out), Lanes(d));
      if constexpr (F::kHasRareLanes) {
        StorePartial(
            functor.Anything(d, (count == Lanes(d) ? inputs.Whole(0) : inputs.Part(count))...),
            d_out, out, count);
      } else {
        StorePartial(functor(d, inputs.Part(count)...), d_out, out, count);
      }
      (inputs.Advance(count), ...);
      out += count;
    }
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
      Cursor<Rebind<In, D>, kUnroll>(args.inputs[kInput], ((args.repeated >> kInput) & 1) != 0,
                                     spread[kInput])...);
}

// The ElementwiseFn of a functor.
template <class F, size_t kUnroll, typename Out, typename... In>
HWY_FLATTEN bool Map(const ElementwiseArgs& args) {
  return MapIndexed<F, kUnroll, Out, In...>(args, std::index_sequence_for<In...>());
}

// The StridedRowsFn of a functor. Its rows are short, so the inner loop goes down a band of them,
// in a strip that is one vector wide.
template <class F, typename T, size_t... kInput>
HWY_FLATTEN void MapRows(const ElementwiseArgs& args, const StridedRows& rows) {
  const ScalableTag<T> d;
  F functor{};
  functor.parameters = args.parameters;
  const int64_t strides[] = {rows.input_strides[kInput]...};
  const auto row_count = static_cast<int64_t>(rows.count);
  const int64_t output_stride = rows.output_stride;
  // A sole input that repeats is left to the other kernel.
  const bool repeats[] = {(sizeof...(kInput) > 1 && (args.repeated >> kInput & 1) != 0)...};
  const auto map_strip = [&](int64_t top, int64_t height, size_t column, const auto& load,
                             const auto& store) LANEWISE_INLINE_LAMBDA {
    const T* inputs[] = {static_cast<const T*>(args.inputs[kInput]) +
                         (repeats[kInput] ? 0 : column)...};
    T* out = static_cast<T*>(args.output) + column;
    for (int64_t row = top; row != top + height; ++row) {
      const auto read = [&](size_t input) LANEWISE_INLINE_LAMBDA {
        const T* at = inputs[input] + row * strides[input];
        return repeats[input] ? Set(d, *at) : load(at);
      };
      store(functor(d, read(kInput)...), out + row * output_stride);
    }
  };
  const size_t tail = args.count % Lanes(d);
  const size_t whole = args.count - tail;
  const int64_t band = args.count <= Lanes(d) ? row_count : 8;
  for (int64_t top = 0; top < row_count; top += band) {
    const int64_t height = HWY_MIN(band, row_count - top);
    for (size_t column = 0; column != whole; column += Lanes(d)) {
      map_strip(
          top, height, column, [&](const T* at) LANEWISE_INLINE_LAMBDA { return LoadU(d, at); },
          [&](auto v, T* at) LANEWISE_INLINE_LAMBDA { StoreU(v, d, at); });
    }
    if (tail == 0) continue;
    map_strip(
        top, height, whole,
        [&](const T* at) LANEWISE_INLINE_LAMBDA { return LoadPartial(d, Zero(d), at, tail); },
        [&](auto v, T* at) LANEWISE_INLINE_LAMBDA { StorePartial(v, d, at, tail); });
  }
}

template <ElementwiseFn kKernel>
bool MapMirrored(const ElementwiseArgs& args) {
  ElementwiseArgs mirrored = args;
  std::swap(mirrored.inputs[0], mirrored.inputs[1]);
  mirrored.repeated = (args.repeated >> 1) | ((args.repeated & 1) << 1);
  return kKernel(mirrored);
}

// A cheap kernel is unrolled to spread the cost of its loop. A costly one is a long chain of
// dependent instructions, and interleaves as many as the registers hold.
template <typename T>
consteval size_t UnrollFor(const ElementwiseRow& row) {
  if (row.cost == 1) return std::is_same_v<T, float> ? 4 : 2;
  if (!hwy::IsFloat<T>() || !HWY_NATIVE_FMA) return 1;
  if (!HWY_ARCH_X86) return 2;
  return !kHasAvx512 && std::is_same_v<T, float> && row.cost >= 4 ? 6 : 4;
}

template <class F, typename T>
consteval ElementwiseFn KernelFor() {
  constexpr Form kForm = FindRow(F::kName)->form;
  if constexpr (requires { typename F::Original; }) {
    return MapMirrored<KernelFor<typename F::Original, T>()>;
  } else if constexpr (requires { typename F::template For<T>; }) {
    return KernelFor<typename F::template For<T>, T>();
  } else {
    // The type that F computes in.
    using Wide = std::conditional_t<kIsInFloat16<F>, float, T>;
    constexpr size_t kUnroll = F::kBundle != 0 ? F::kBundle : UnrollFor<Wide>(*FindRow(F::kName));
    if constexpr (kForm == Form::kUnary) return Map<F, kUnroll, T, T>;
    if constexpr (kForm == Form::kBinary) return Map<F, kUnroll, T, T, T>;
    if constexpr (kForm == Form::kTernary) return Map<F, kUnroll, T, T, T, T>;
    if constexpr (kForm == Form::kPredicate) return Map<F, kUnroll, uint8_t, T>;
    if constexpr (kForm == Form::kComparison) return Map<F, kUnroll, uint8_t, T, T>;
    if constexpr (kForm == Form::kSelect) return Map<F, kUnroll, T, uint8_t, T, T>;
  }
}

// Null on the targets without FMA, to keep the library small.
template <class F>
consteval StridedRowsFn RowsKernelFor() {
  constexpr ElementwiseRow kRow = *FindRow(F::kName);
  if constexpr (!HWY_NATIVE_FMA || kRow.cost != 1 || !kRow.types.contains(ElementType::kFloat32) ||
                F::kHasRareLanes || F::kBundle != 0) {
    return nullptr;
  } else if constexpr (requires { typename F::template For<float>; }) {
    return RowsKernelFor<typename F::template For<float>>();
  } else {
    using T = typename F::template Lane<float>;
    if constexpr (kRow.form == Form::kUnary) return MapRows<F, T, 0>;
    if constexpr (kRow.form == Form::kBinary) return MapRows<F, T, 0, 1>;
    if constexpr (kRow.form == Form::kTernary) return MapRows<F, T, 0, 1, 2>;
    return nullptr;
  }
}

template <class F>
consteval ElementwiseEntry EntryFor() {
  ElementwiseEntry entry{F::kName, {}, RowsKernelFor<F>()};
  constexpr TypeSet kTypes = FindRow(F::kName)->types;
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
  if constexpr (F::kConvertsFloat16 && HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX2)
    entry.by_type[TypeIndex(ElementType::kFloat16)] = KernelFor<InFloat16<F>, uint16_t>();
  return entry;
}

template <class... Functors>
constexpr ElementwiseEntry kEntries[sizeof...(Functors)] = {EntryFor<Functors>()...};

}  // namespace lanewise::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif  // LANEWISE_KERNELS_ELEMENTWISE_MAP_INL_H_
