// The kernels of Dot, and the table of all reductions.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/line/reduce.cc"
#include <hwy/foreach_target.h>

#include <hwy/cache_control.h>
#include "kernels/line/reduce-inl.h"

HWY_BEFORE_NAMESPACE();
namespace lanewise::HWY_NAMESPACE {
namespace {

template <typename T>
struct Products {
  const T* a;
  const T* b;

  template <class D>
  HWY_INLINE Vec<D> Absorb(D d, Vec<D> total, size_t at) const {
    hwy::Prefetch(a + at + 4 * kGroup<T>);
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
    static_cast<T*>(results)[row] =
        a.columns == 0 ? T{0} : ReduceRange<SumOf, T>(terms, 0, a.columns);
  }
}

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
  return kernels;
}

}  // namespace

constinit const ReduceKernels kReduceKernels = MakeReduceKernels();

}  // namespace lanewise::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
