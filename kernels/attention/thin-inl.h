// Thin products, which wait for memory and not for arithmetic. A tile holds four vectors of sums
// for each of up to three rows of A, which fits in 16 registers. B is read as several streams.
#if defined(LANEWISE_KERNELS_ATTENTION_THIN_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef LANEWISE_KERNELS_ATTENTION_THIN_INL_H_
#undef LANEWISE_KERNELS_ATTENTION_THIN_INL_H_
#else
#define LANEWISE_KERNELS_ATTENTION_THIN_INL_H_
#endif

#include <utility>

#include "core/memory.h"
#include "kernels/attention/attention_kernels.h"
#include "kernels/memory_streams.h"
#include "kernels/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace lanewise::HWY_NAMESPACE {

inline constexpr size_t kThinRows = HWY_NATIVE_FMA ? 3 : 1;
inline constexpr size_t kThinVectors = 4;
inline constexpr size_t kDotChains = 8;

// Every CPU that gains from prefetches has AVX-512, so the other targets are spared the code.
HWY_INLINE bool Prefetches(const ThinProduct& p) {
  return HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX3 && p.prefetches;
}

// Prefetches `count` elements, `lead` bytes past `from`.
template <typename B>
HWY_INLINE void FetchAhead(const B* from, uintptr_t lead, size_t count) {
  HWY_UNROLL(4)
  for (size_t at = 0; at < count * sizeof(B); at += kAlignment)
    Fetch<3>(reinterpret_cast<uintptr_t>(from) + lead + at);
}

// The bytes from `step` of a stream to what is read a few steps later. Near the stream's end, that
// is in the next product.
template <typename B>
HWY_INLINE uintptr_t LeadAt(const ThinProduct& p, size_t step, size_t length) {
  constexpr size_t kSteps = 8;
  const size_t step_bytes = p.b_stride * sizeof(B);
  if (step + kSteps < length || p.next_b == nullptr) return kSteps * step_bytes;
  return reinterpret_cast<uintptr_t>(p.next_b) - reinterpret_cast<uintptr_t>(p.b) +
         (kSteps - length) * step_bytes;
}

template <class D, typename B>
HWY_INLINE Vec<D> LoadAsFloats(D d, const B* from) {
  if constexpr (std::is_same_v<B, float>) {
    return kHasAvx512 ? InRegister(LoadU(d, from)) : LoadU(d, from);
  } else {
    return PromoteTo(d, LoadU(Rebind<B, D>(), from));
  }
}

// The same for fewer elements than a vector holds, with zeros after them.
template <class D, typename B>
HWY_NOINLINE Vec<D> LoadFewAsFloats(D d, const B* from, size_t count) {
  if constexpr (std::is_same_v<B, float>) {
    return LoadPartial(d, Zero(d), from, count);
  } else {
    const Rebind<uint16_t, D> bits;
    return PromoteTo(
        d, BitCast(Rebind<B, D>(),
                   LoadPartial(bits, Zero(bits), reinterpret_cast<const uint16_t*>(from), count)));
  }
}

// The depths from `first` up to `end` within each of the streams, which are `length` long.
struct StreamSteps {
  size_t first;
  size_t end;
  size_t length;
};

// One tile for a B that is stored by rows. Sum i is at row i / kVectors and vector i % kVectors.
template <size_t kVectors, class D, typename B, size_t... kSum>
HWY_INLINE void SumRowsOfB(D d, const ThinProduct& p, StreamSteps steps, size_t row, size_t column,
                           const B* b, std::index_sequence<kSum...>,
                           Repeated<Vec<D>, kSum>... sums) {
  const size_t lanes = Lanes(d);
  const size_t a_stride = p.a_stride;
  const size_t c_stride = p.c_stride;
  const float* a = p.a + row * a_stride;
  float* c = p.c + row * c_stride + column;
  if (steps.first != 0)
    ((sums = LoadU(d, c + kSum / kVectors * c_stride + kSum % kVectors * lanes)), ...);
  for (size_t step = steps.first; step < steps.end; ++step) {
    const uintptr_t lead = LeadAt<B>(p, step, steps.length);
    for (size_t k = step; k < p.depth; k += steps.length) {
      const B* from = b + k * p.b_stride;
      if (Prefetches(p)) FetchAhead(from, lead, kVectors * lanes);
      ((sums = MulAdd(Set(d, a[kSum / kVectors * a_stride + k]),
                      LoadAsFloats(d, from + kSum % kVectors * lanes), sums)),
       ...);
    }
  }
  (StoreU(sums, d, c + kSum / kVectors * c_stride + kSum % kVectors * lanes), ...);
}

template <size_t kVectors, typename B, size_t... kSum>
HWY_INLINE size_t SumRowsAcross(const ThinProduct& p, StreamSteps steps, size_t row, size_t column,
                                std::index_sequence<kSum...> indices) {
  const ScalableTag<float> d;
  for (; column + kVectors * Lanes(d) <= p.columns; column += kVectors * Lanes(d))
    SumRowsOfB<kVectors>(d, p, steps, row, column, static_cast<const B*>(p.b) + column, indices,
                         (static_cast<void>(kSum), Zero(d))...);
  return column;
}

// The whole vectors of columns, from `row` on.
template <typename B, size_t kRows>
HWY_INLINE void SumRowsDown(const ThinProduct& p, StreamSteps steps, size_t row) {
  for (; row + kRows <= p.rows; row += kRows) {
    const size_t column = SumRowsAcross<kThinVectors, B>(
        p, steps, row, 0, std::make_index_sequence<kRows * kThinVectors>());
    SumRowsAcross<1, B>(p, steps, row, column, std::make_index_sequence<kRows>());
  }
  if constexpr (kRows > 1) SumRowsDown<B, kRows - 1>(p, steps, row);
}

template <typename B>
void MultiplyThinByRows(const ThinProduct& product) {
  const ThinProduct p = product;
  const size_t length = DivideUp(p.depth, kMemoryStreams);
  // All tiles take turns on a few rows, so that memory is never left idle for long.
  constexpr size_t kSteps = 2;
  for (size_t step = 0; step == 0 || step < length; step += kSteps)
    SumRowsDown<B, kThinRows>(p, {step, HWY_MIN(step + kSteps, length), length}, 0);
  const ScalableTag<float> d;
  const size_t rest = p.columns % Lanes(d);
  const size_t column = p.columns - rest;
  for (size_t row = 0; row < p.rows && rest != 0; ++row) {
    auto sum = Zero(d);
    for (size_t step = 0; step < length; ++step) {
      for (size_t k = step; k < p.depth; k += length)
        sum = MulAdd(Set(d, p.a[row * p.a_stride + k]),
                     LoadFewAsFloats(d, static_cast<const B*>(p.b) + k * p.b_stride + column, rest),
                     sum);
    }
    StoreU(sum, d, p.c + row * p.c_stride + column);
  }
}

// A vector holds all the chains of a dot product, or half of them.
using ChainTag = CappedTag<float, HWY_ARCH_X86 ? kDotChains : kDotChains / 2>;
using FourFloats = FixedTag<float, 4>;

// Lane i of the result is the sum of the lanes of argument i: of neighbours first, and then of
// neighbouring sums.
template <class D, class V>
HWY_INLINE Vec<FourFloats> AddChains(D d, V first, V second, V third, V fourth) {
  const Repartition<uint64_t, D> wide;
  const auto low =
      BitCast(wide, Add(InterleaveEven(d, first, second), InterleaveOdd(d, first, second)));
  const auto high =
      BitCast(wide, Add(InterleaveEven(d, third, fourth), InterleaveOdd(d, third, fourth)));
  const V sums = Add(BitCast(d, InterleaveLower(wide, low, high)),
                     BitCast(d, InterleaveUpper(wide, low, high)));
  if constexpr (HWY_MAX_LANES_D(D) == kDotChains) {
    return Add(LowerHalf(Half<D>(), sums), UpperHalf(Half<D>(), sums));
  } else {
    return sums;
  }
}

// Stores the four sums of each row together. The upper half of the chains is added to the lower.
template <class D, class V, class... Rest>
HWY_INLINE void StoreDots(D d, float* dots, bool is_upper, V first, V second, V third, V fourth,
                          Rest... rest) {
  const auto sums = AddChains(d, first, second, third, fourth);
  StoreU(is_upper ? Add(LoadU(FourFloats(), dots), sums) : sums, FourFloats(), dots);
  if constexpr (sizeof...(rest) != 0) StoreDots(d, dots + 4, is_upper, rest...);
}

// A column from each stream.
using FourColumns = std::array<size_t, 4>;
static_assert(kMemoryStreams == 4);

// One tile for a B that is stored by columns, from `chain` on. Sum i is at row i / 4 and column
// i % 4.
template <typename B, class D, size_t... kSum>
HWY_INLINE void DotColumnsOfB(D d, const ThinProduct& p, size_t row, const FourColumns& columns,
                              size_t chain, float* dots, std::index_sequence<kSum...>,
                              Repeated<Vec<D>, kSum>... sums) {
  const float* a = p.a + row * p.a_stride;
  const auto* b = static_cast<const B*>(p.b);
  for (size_t k = chain; k < p.depth; k += kDotChains)
    ((sums = MulAdd(LoadU(d, a + kSum / 4 * p.a_stride + k),
                    LoadAsFloats(d, b + columns[kSum % 4] * p.b_stride + k), sums)),
     ...);
  StoreDots(d, dots, chain != 0, sums...);
}

template <typename B, size_t kRows, size_t... kSum>
HWY_INLINE void DotColumnsDown(const ThinProduct& p, size_t row, const FourColumns& columns,
                               std::index_sequence<kSum...> indices) {
  const ChainTag d;
  for (; row + kRows <= p.rows; row += kRows) {
    float dots[4 * kRows];
    for (size_t chain = 0; chain < kDotChains; chain += Lanes(d))
      DotColumnsOfB<B>(d, p, row, columns, chain, dots, indices,
                       (static_cast<void>(kSum), Zero(d))...);
    ((p.c[(row + kSum / 4) * p.c_stride + columns[kSum % 4]] = dots[kSum]), ...);
  }
  if constexpr (kRows > 1)
    DotColumnsDown<B, kRows - 1>(p, row, columns, std::make_index_sequence<4 * (kRows - 1)>());
}

// Adds the products of the depths from `first` on, one at a time.
template <typename B>
HWY_NOINLINE void AddLastDepths(const ThinProduct& p, size_t first) {
  const CappedTag<float, 1> d;
  for (size_t row = 0; row < p.rows; ++row) {
    for (size_t column = 0; column < p.columns; ++column) {
      const B* b = static_cast<const B*>(p.b) + column * p.b_stride;
      float* c = p.c + row * p.c_stride + column;
      auto sum = LoadU(d, c);
      for (size_t k = first; k < p.depth; ++k)
        sum = MulAdd(Set(d, p.a[row * p.a_stride + k]), LoadAsFloats(d, b + k), sum);
      StoreU(sum, d, c);
    }
  }
}

template <typename B>
void MultiplyThinByColumns(const ThinProduct& product) {
  ThinProduct p = product;
  p.depth -= p.depth % kDotChains;
  const size_t length = DivideUp(p.columns, kMemoryStreams);
  for (size_t step = 0; step < length; ++step) {
    // Past the last column, a tile repeats that one.
    FourColumns columns;
    HWY_UNROLL(4)
    for (size_t i = 0; i < columns.size(); ++i) {
      columns[i] = HWY_MIN(i * length + step, p.columns - 1);
      if (Prefetches(p))
        FetchAhead(static_cast<const B*>(p.b) + columns[i] * p.b_stride, LeadAt<B>(p, step, length),
                   p.depth);
    }
    DotColumnsDown<B, kThinRows>(p, 0, columns, std::make_index_sequence<4 * kThinRows>());
  }
  if (p.depth != product.depth) AddLastDepths<B>(product, p.depth);
}

}  // namespace lanewise::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif  // LANEWISE_KERNELS_ATTENTION_THIN_INL_H_
