// The kernels of Dot, and the table of all reductions.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/line/reduce.cc"
#include "kernels/foreach_target_but_sse4.h"

#include "kernels/line/reduce-inl.h"

HWY_BEFORE_NAMESPACE();
namespace lanewise::HWY_NAMESPACE {
namespace {

template <typename T>
struct Products {
  const T* a;
  const T* b;

  HWY_INLINE void FetchAhead(size_t at) const {
    Fetch<3>(reinterpret_cast<uintptr_t>(a + at) + 2048);
  }
  template <class D>
  HWY_INLINE Vec<D> Absorb(D d, Vec<D> total, size_t at) const {
    return MulAdd(LoadU(d, a + at), LoadU(d, b + at), total);
  }
  template <class D>
  HWY_INLINE Vec<D> AbsorbPart(D d, Vec<D> total, size_t at, size_t count) const {
    return MulAdd(LoadPartial(d, Set(d, SumOf::kIdentity<T>), a + at, count),
                  LoadPartial(d, Zero(d), b + at, count), total);
  }
};

template <typename T>
void Dot(const MatrixView& a, const void* b, size_t b_stride, void* results) {
  for (size_t row = 0; row < a.rows; ++row) {
    const Products<T> terms{static_cast<const T*>(a.data) + row * a.stride,
                            static_cast<const T*>(b) + row * b_stride};
    T& result = static_cast<T*>(results)[row];
    if (std::is_same_v<T, float> && a.columns - 1 < kChain * kGroup<T>) {
      result = ReduceBlock<SumOf, T>(terms, 0, a.columns);
    } else {
      result = a.columns == 0 ? T{0} : ReduceRange<SumOf, T>(terms, 0, a.columns);
    }
  }
}

#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX3
// A vector is a cache line here, so each dot product has the four totals that ReduceBlock gives it.
void DotWithFew(const MatrixView& a, const MatrixView& b, float* results, size_t results_stride) {
  const ScalableTag<float> d;
  const size_t groups_end = a.columns - a.columns % kGroup<float>;
  for (size_t row = 0; row < a.rows; ++row) {
    const auto terms = [&](size_t i) LANEWISE_INLINE_LAMBDA {
      return Products<float>{static_cast<const float*>(a.data) + row * a.stride,
                             static_cast<const float*>(b.data) + HWY_MIN(i, b.rows - 1) * b.stride};
    };
    Vec<decltype(d)> totals[kFewDots * 4];
    HWY_UNROLL(16)
    for (auto& total : totals) total = Set(d, SumOf::kIdentity<float>);
    for (size_t group = 0; group < groups_end; group += kGroup<float>) {
      HWY_UNROLL(16)
      for (size_t i = 0; i < kFewDots * 4; ++i) {
        const size_t at = group + i % 4 * Lanes(d);
        if (i < 4) terms(0).FetchAhead(at);
        totals[i] = terms(i / 4).Absorb(d, totals[i], at);
      }
    }
    HWY_UNROLL(4)
    for (size_t i = 0; i < kFewDots; ++i) {
      auto* own = totals + 4 * i;
      for (size_t at = groups_end; at < a.columns; at += Lanes(d))
        own[3] = AbsorbUpTo(d, terms(i), own[3], at, a.columns);
      results[HWY_MIN(i, b.rows - 1) * results_stride + row] =
          CombineHalves<SumOf>(d, Add(Add(own[0], own[1]), Add(own[2], own[3])));
    }
  }
}
#elif HWY_TARGET == HWY_AVX2
// The registers hold only one of ReduceBlock's four cache lines of totals for each dot product, so
// a row of A is read in four passes.
void DotWithFew(const MatrixView& a, const MatrixView& b, float* results, size_t results_stride) {
  const ScalableTag<float> d;
  constexpr size_t kLanes = HWY_LANES(float);
  const size_t columns = a.columns;
  const size_t groups_end = columns - columns % kGroup<float>;
  const float* others[kFewDots];
  for (size_t i = 0; i < kFewDots; ++i)
    others[i] = static_cast<const float*>(b.data) + HWY_MIN(i, b.rows - 1) * b.stride;
  for (size_t row = 0; row < a.rows; ++row) {
    const float* own = static_cast<const float*>(a.data) + row * a.stride;
    Vec<decltype(d)> lines[4][2 * kFewDots];
    HWY_UNROLL(1)
    for (size_t line = 0; line < 4; ++line) {
      auto totals = lockstep::MakeBundle<2 * kFewDots>(
          [&](size_t) LANEWISE_INLINE_LAMBDA { return Set(d, SumOf::kIdentity<float>); });
      for (size_t at = line * kPerCacheLine<float>; at < groups_end; at += kGroup<float>) {
        Products<float>{own}.FetchAhead(at);
        HWY_UNROLL(8)
        for (size_t i = 0; i < 2 * kFewDots; ++i) {
          totals.members[i] =
              Products<float>{own, others[i / 2]}.Absorb(d, totals.members[i], at + i % 2 * kLanes);
        }
      }
      HWY_UNROLL(8)
      for (size_t i = 0; i < 2 * kFewDots; ++i) lines[line][i] = totals.members[i];
    }
    for (size_t i = 0; i < b.rows; ++i) {
      for (size_t at = groups_end; at < columns; at += kLanes) {
        auto& total = lines[3][2 * i + at / kLanes % 2];
        total = AbsorbUpTo(d, Products<float>{own, others[i]}, total, at, columns);
      }
      const auto half = [&](size_t j) LANEWISE_INLINE_LAMBDA {
        return Add(Add(lines[0][j], lines[1][j]), Add(lines[2][j], lines[3][j]));
      };
      results[i * results_stride + row] =
          CombineHalves<SumOf>(d, Add(half(2 * i), half(2 * i + 1)));
    }
  }
}
#endif

template <class Op, typename T>
constexpr ReduceKernel kKernel = {ReduceEachRow<Op, T>, ReduceEachColumn<Op, T>};

consteval ReduceKernels MakeReduceKernels() {
  ReduceKernels kernels{};
  ForEachLaneType([&]<typename T>() {
    constexpr size_t kType = TypeIndex(ElementTypeOf<T>());
    auto slot = [&](Reduction reduction) -> ReduceKernel& {
      return kernels.by_reduction[static_cast<size_t>(reduction)][kType];
    };
    if constexpr (sizeof(T) >= 4) {
      slot(Reduction::kSum) = kKernel<SumOf, Wrapping<T>>;
      slot(Reduction::kProduct) = kKernel<ProductOf, Wrapping<T>>;
      slot(Reduction::kSumOfSquares) = kKernel<SumOfSquares, Wrapping<T>>;
      slot(Reduction::kSumOfMagnitudes) =
          kKernel<std::conditional_t<hwy::IsSigned<T>(), SumOfMagnitudes, SumOf>, T>;
      kernels.dot[kType] = Dot<Wrapping<T>>;
    }
    if constexpr (sizeof(T) != 2) {
      slot(Reduction::kMax) = kKernel<MaxOf, T>;
      slot(Reduction::kMin) = kKernel<MinOf, T>;
    }
  });
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX2
  static_assert(kLongestOfFewDots == kChain * kGroup<float>);
  kernels.dot_with_few = DotWithFew;
#endif
  return kernels;
}

}  // namespace

constinit const ReduceKernels kReduceKernels = MakeReduceKernels();

}  // namespace lanewise::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
