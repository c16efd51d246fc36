// The last steps of a product or a convolution, while its sums are still in registers.
#if defined(LANEWISE_KERNELS_PRODUCT_FINISHING_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef LANEWISE_KERNELS_PRODUCT_FINISHING_INL_H_
#undef LANEWISE_KERNELS_PRODUCT_FINISHING_INL_H_
#else
#define LANEWISE_KERNELS_PRODUCT_FINISHING_INL_H_
#endif

#include "kernels/product/product_kernels.h"
#include "kernels/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace lanewise::HWY_NAMESPACE {

// A lower bound of +0 turns -0 into +0, as Relu and Clip do. Adding a zero of the bound's sign does
// that without occupying the CPU's multipliers.
template <class V>
HWY_INLINE V Clamped(V x, V low, V high) {
  return AtMost(Add(AtLeast(x, low), And(low, SignBit(DFromV<V>()))), high);
}

// Gives the addresses of a tile's vectors, which must be asked for in order. The empty `asm` keeps
// the compiler from working them all out in advance, into more registers than there are.
template <size_t kVectors, typename T>
struct TileCursor {
  T* row;
  size_t stride;

  template <size_t kSum>
  HWY_INLINE T* At(size_t lanes) {
    if constexpr (kSum != 0 && kSum % kVectors == 0) {
      row += stride;
      asm("" : "+r"(row));
    }
    return row + kSum % kVectors * lanes;
  }
};

// Whether loads and stores under a mask are as quick as whole ones.
inline constexpr bool kHasCheapMasks = !HWY_MEM_OPS_MIGHT_FAULT;

// Loads and stores the vectors of a tile. If kRagged, its rows may end within their last vector.
template <class D, size_t kVectors, bool kRagged = false>
struct TileAccess {
  // How many columns the result has, from the tile's first on.
  size_t columns = 0;

  template <size_t kSum>
  HWY_INLINE Vec<D> Load(const TFromD<D>* from) const {
    if constexpr (IsPartial(kSum)) return MaskedLoad(LastLanes(), D(), from);
    return LoadU(D(), from);
  }
  template <size_t kSum>
  HWY_INLINE void Store(Vec<D> v, TFromD<D>* to) const {
    if constexpr (IsPartial(kSum)) return BlendedStore(v, LastLanes(), D(), to);
    StoreU(v, D(), to);
  }

 private:
  static constexpr bool IsPartial(size_t sum) { return kRagged && sum % kVectors == kVectors - 1; }
  HWY_INLINE Mask<D> LastLanes() const {
    return FirstN(D(), HWY_MIN(columns - (kVectors - 1) * Lanes(D()), Lanes(D())));
  }
};

// Finishes and stores sums that form rows of kVectors vectors, with the rows `stride` apart. The
// first sum is at `column` in the bias, and at `offset` in the residual and the output.
template <class D, size_t kVectors, bool kRagged, size_t... kSum, typename T = TFromD<D>>
HWY_INLINE void FinishVectors(TileAccess<D, kVectors, kRagged> tile, const Finishing& finishing,
                              size_t column, size_t offset, size_t stride, T* out,
                              std::index_sequence<kSum...>, Repeated<Vec<D>, kSum>... sums) {
  const D d;
  const size_t lanes = Lanes(d);
  if (const auto* bias = static_cast<const T*>(finishing.bias))
    ((sums = Add(sums, tile.template Load<kSum>(bias + column + kSum % kVectors * lanes))), ...);
  if (const auto* residual = static_cast<const T*>(finishing.residual)) {
    TileCursor<kVectors, const T> addends{residual + offset, stride};
    ((sums = Add(sums, tile.template Load<kSum>(addends.template At<kSum>(lanes)))), ...);
  }
  if constexpr (hwy::IsFloat<T>()) {
    if (finishing.clamps) {
      const auto low = Splat(d, finishing.low);
      const auto high = Splat(d, finishing.high);
      ((sums = Clamped(sums, low, high)), ...);
    }
  }
  TileCursor<kVectors, T> results{out + offset, stride};
  (tile.template Store<kSum>(sums, results.template At<kSum>(lanes)), ...);
}

// Finishes and stores the first `count` lanes of one vector.
template <class D, typename T = TFromD<D>>
HWY_INLINE void FinishPart(D d, Vec<D> sum, const Finishing& finishing, size_t column,
                           size_t offset, size_t count, T* out) {
  const auto* bias = static_cast<const T*>(finishing.bias);
  const auto* residual = static_cast<const T*>(finishing.residual);
  const bool whole = count >= Lanes(d);
  if (bias != nullptr)
    sum = Add(sum, whole ? LoadU(d, bias + column) : LoadPartial(d, Zero(d), bias + column, count));
  if (residual != nullptr)
    sum = Add(sum, whole ? LoadU(d, residual + offset)
                         : LoadPartial(d, Zero(d), residual + offset, count));
  if constexpr (hwy::IsFloat<T>()) {
    if (finishing.clamps) sum = Clamped(sum, Splat(d, finishing.low), Splat(d, finishing.high));
  }
  StorePartial(sum, d, out + offset, count);
}

}  // namespace lanewise::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif  // LANEWISE_KERNELS_PRODUCT_FINISHING_INL_H_
