// Matrix products in register tiles: elements of A, broadcast, against vectors of packed B.
#include <utility>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/matmul.cc"
#include <hwy/foreach_target.h>

#include "kernels/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace lanewise::HWY_NAMESPACE {
namespace {

// With 32 registers, 6 x 4 sums leave room for 4 vectors of B and one of A; with 16, 6 x 2 do.
// Either has more sums in flight than two FMA units with a latency of 4 need. Integer products are
// rare and their code is long, so they get a small tile.
template <typename T>
constexpr size_t kTileRows = hwy::IsFloat<T>() ? 6 : 2;
template <typename T>
constexpr size_t kTileVectors = hwy::IsFloat<T>() && (kHasAvx512 || HWY_ARCH_ARM_A64) ? 4 : 2;

template <typename T>
size_t LaneCount() {
  return Lanes(ScalableTag<T>());
}

template <typename T>
size_t PanelWidth() {
  return kTileVectors<T> * LaneCount<T>();
}

template <class V, size_t>
using Repeated = V;

// Adds what C holds and the bias, as asked, and stores `count` lanes.
template <bool kWhole, class D, typename T = TFromD<D>>
HWY_INLINE void FinishSum(D d, Vec<D> sum, bool accumulate, const T* bias, T* c, size_t count) {
  if constexpr (kWhole) {
    if (accumulate) sum = Add(LoadU(d, c), sum);
    if (bias != nullptr) sum = Add(sum, LoadU(d, bias));
    StoreU(sum, d, c);
  } else {
    if (accumulate) sum = Add(LoadPartial(d, Zero(d), c, count), sum);
    if (bias != nullptr) sum = Add(sum, LoadPartial(d, Zero(d), bias, count));
    StorePartial(sum, d, c, count);
  }
}

template <class D, typename T = TFromD<D>>
HWY_NOINLINE void FinishPartialSums(D d, const T* sums, size_t rows, const PanelProduct& p, T* c) {
  const size_t column = p.columns / Lanes(d) * Lanes(d);
  const T* bias = p.bias == nullptr ? nullptr : static_cast<const T*>(p.bias) + column;
  for (size_t row = 0; row < rows; ++row) {
    FinishSum<false>(d, Load(d, sums + row * Lanes(d)), p.accumulate, bias,
                     c + row * p.c_stride + column, p.columns - column);
  }
}

// The sums are a parameter pack since SVE allows no array of vectors. Sum i is at row i / kVectors
// and vector i % kVectors; the compiler shares the loads that this repeats.
template <size_t kVectors, class D, size_t... kSum, typename T = TFromD<D>>
HWY_INLINE void MultiplyTile(D d, const PanelProduct& p, const T* a, T* c,
                             std::index_sequence<kSum...>, Repeated<Vec<D>, kSum>... sums) {
  constexpr size_t kRows = sizeof...(kSum) / kVectors;
  const size_t lanes = Lanes(d);
  const size_t a_row_stride = p.a_row_stride;
  const size_t a_depth_stride = p.a_depth_stride;
  const size_t b_stride = p.b_stride;
  const auto* b = static_cast<const T*>(p.b);
  for (size_t left = p.depth; left != 0; --left, a += a_depth_stride, b += b_stride) {
    ((sums = MulAdd(Set(d, a[kSum / kVectors * a_row_stride]),
                    LoadU(d, b + kSum % kVectors * lanes), sums)),
     ...);
  }

  const bool accumulate = p.accumulate;
  const size_t c_stride = p.c_stride;
  const auto* bias = static_cast<const T*>(p.bias);
  const bool ragged = p.columns != kVectors * lanes;
  HWY_ALIGN T partial[kRows * HWY_MAX_LANES_D(D)];
  ((kSum % kVectors == kVectors - 1 && ragged
        ? Store(sums, d, partial + kSum / kVectors * lanes)
        : FinishSum<true>(d, sums, accumulate,
                          bias == nullptr ? nullptr : bias + kSum % kVectors * lanes,
                          c + kSum / kVectors * c_stride + kSum % kVectors * lanes, lanes)),
   ...);
  if (ragged) FinishPartialSums(d, partial, kRows, p, c);
}

template <size_t kVectors, typename T, size_t... kSum>
HWY_INLINE void MultiplyFromZero(const PanelProduct& p, const T* a, T* c,
                                 std::index_sequence<kSum...> sums) {
  const ScalableTag<T> d;
  MultiplyTile<kVectors>(d, p, a, c, sums, (static_cast<void>(kSum), Zero(d))...);
}

// As many tiles of kRows rows as fit from `row` on, then the rest with smaller ones.
template <typename T, size_t kRows, size_t kVectors>
HWY_NOINLINE void MultiplyRows(const PanelProduct& p, size_t row) {
  for (; row + kRows <= p.rows; row += kRows) {
    MultiplyFromZero<kVectors>(p, static_cast<const T*>(p.a) + row * p.a_row_stride,
                               static_cast<T*>(p.c) + row * p.c_stride,
                               std::make_index_sequence<kRows * kVectors>());
  }
  if constexpr (kRows > 1) {
    if (row != p.rows) MultiplyRows<T, kRows - 1, kVectors>(p, row);
  }
}

template <typename T, size_t kVectors = kTileVectors<T>>
void MultiplyPanel(const PanelProduct& p) {
  if constexpr (kVectors > 1) {
    if (p.columns <= (kVectors - 1) * LaneCount<T>()) return MultiplyPanel<T, kVectors - 1>(p);
  }
  MultiplyRows<T, kTileRows<T>, kVectors>(p, 0);
}

template <typename T>
void PackPanel(const void* b, size_t depth_stride, size_t column_stride, size_t depth,
               size_t columns, void* packed) {
  const ScalableTag<T> d;
  const size_t width = hwy::RoundUpTo(columns, Lanes(d));
  const auto* from = static_cast<const T*>(b);
  auto* to = static_cast<T*>(packed);
  for (size_t k = 0; k < depth; ++k, from += depth_stride, to += width) {
    if (column_stride == 1) {
      size_t i = 0;
      for (; i + Lanes(d) <= columns; i += Lanes(d)) StoreU(LoadU(d, from + i), d, to + i);
      if (i != columns) StoreU(LoadPartial(d, Zero(d), from + i, columns - i), d, to + i);
    } else {
      StoreU(Zero(d), d, to + width - Lanes(d));
      for (size_t i = 0; i < columns; ++i) to[i] = from[i * column_stride];
    }
  }
}

consteval ByType<MatMulKernel> MakeMatMulKernels() {
  ByType<MatMulKernel> kernels{};
  ForEachLaneType([&]<typename Element>() {
    if constexpr (sizeof(Element) >= 4) {
      using T = Wrapping<Element>;
      kernels[TypeIndex(ElementTypeOf<Element>())] = {LaneCount<T>, PanelWidth<T>, kTileRows<T>,
                                                      PackPanel<T>, MultiplyPanel<T>};
    }
  });
  return kernels;
}

}  // namespace

constinit const ByType<MatMulKernel> kMatMulKernels = MakeMatMulKernels();

}  // namespace lanewise::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
