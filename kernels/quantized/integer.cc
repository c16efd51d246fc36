// The integer methods of each target, and the kernels that arrange their operands.

#include <algorithm>
#include <array>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/quantized/integer.cc"
#include <hwy/foreach_target.h>

#include "kernels/elementwise/convert-inl.h"
#include "kernels/quantized/depthwise-inl.h"
#include "kernels/quantized/product-inl.h"
#include "kernels/table_parts-inl.h"

HWY_BEFORE_NAMESPACE();
namespace lanewise::HWY_NAMESPACE {

namespace {

template <class D>
HWY_INLINE Vec<D> LoadFlipped(D d, const uint8_t* from, uint8_t flip) {
  const Rebind<uint8_t, D> d8;
  return Convert(d, Xor(LoadU(d8, from), Set(d8, flip)));
}

// Writes whole vectors of `d` from each row. The last vector overlaps the one before it.
template <size_t kRows, class D, typename T = TFromD<D>>
HWY_INLINE void InterleaveVectors(D d, const uint8_t* const* row_list, size_t count, uint8_t flip,
                                  T* out) {
  std::array<const uint8_t*, kRows> rows;
  std::copy_n(row_list, kRows, rows.begin());
  for (size_t next = 0; next < count; next += Lanes(d)) {
    const size_t i = HWY_MIN(next, count - Lanes(d));
    const auto load = [&](size_t row)
                          LANEWISE_INLINE_LAMBDA { return LoadFlipped(d, rows[row] + i, flip); };
    if constexpr (kRows == 1) {
      StoreU(load(0), d, out + i);
    } else if constexpr (kRows == 2) {
      StoreInterleaved2(load(0), load(1), d, out + 2 * i);
    } else if constexpr (HWY_ARCH_X86 && HWY_MAX_LANES_D(D) == HWY_MAX_BYTES) {
      // x86 interleaves within blocks of 16 bytes. Ordering the inputs for that takes half as many
      // permutations as StoreInterleaved4 spends on the results.
      const Repartition<uint16_t, D> d16;
      const auto spread = [&](size_t row)
                              LANEWISE_INLINE_LAMBDA { return TransposeLanes<4>(load(row)); };
      const auto store = [&](auto first, auto second, uint8_t* to) LANEWISE_INLINE_LAMBDA {
        StoreU(BitCast(d, InterleaveLower(d16, BitCast(d16, first), BitCast(d16, second))), d, to);
        StoreU(BitCast(d, InterleaveUpper(d16, BitCast(d16, first), BitCast(d16, second))), d,
               to + Lanes(d));
      };
      const auto r0 = spread(0);
      const auto r1 = spread(1);
      const auto r2 = spread(2);
      const auto r3 = spread(3);
      store(InterleaveLower(d, r0, r1), InterleaveLower(d, r2, r3), out + 4 * i);
      store(InterleaveUpper(d, r0, r1), InterleaveUpper(d, r2, r3), out + 4 * i + 2 * Lanes(d));
    } else {
      StoreInterleaved4(load(0), load(1), load(2), load(3), d, out + 4 * i);
    }
  }
}

// An InterleaveFn that writes elements of type T.
template <size_t kRows, typename T>
void Interleave(const uint8_t* const* rows, size_t count, uint8_t flip, void* lanes) {
  const ScalableTag<T> whole;
  const CappedTag<T, 16 / sizeof(T)> narrow;
  auto* out = static_cast<T*>(lanes);
  // Saying that there is nothing to flip spares a fifth of the instructions.
  if (count >= Lanes(whole) && flip == 0)
    return InterleaveVectors<kRows>(whole, rows, count, 0, out);
  if (count >= Lanes(whole)) return InterleaveVectors<kRows>(whole, rows, count, flip, out);
  if (count >= Lanes(narrow)) return InterleaveVectors<kRows>(narrow, rows, count, flip, out);
  for (size_t i = 0; i < count * kRows; ++i)
    out[i] = static_cast<T>(rows[i % kRows][i / kRows] ^ flip);
}

template <typename T>
void ConvertBytes(const uint8_t* bytes, size_t count, uint8_t flip, void* converted) {
  Interleave<1, T>(&bytes, count, flip, converted);
}

template <size_t kStepDepth>
void SumColumns(const int8_t* panel, size_t steps, size_t width, int32_t* sums) {
  const LaneTag d;
  const ScalableTag<int8_t, kStepDepth == 4 ? 0 : -1> d8;
  for (size_t column = 0; column < width; column += Lanes(d)) {
    auto sum = Zero(d);
    for (size_t step = 0; step < steps; ++step) {
      const auto bytes = LoadU(d8, panel + (step * width + column) * kStepDepth);
      if constexpr (kStepDepth == 4) {
        sum = Add(sum, SumsOf4(bytes));
      } else {
        sum = Add(sum, SumsOf2(PromoteTo(Repartition<int16_t, LaneTag>(), bytes)));
      }
    }
    StoreU(sum, d, sums + column);
  }
}

size_t CountLanes() { return Lanes(LaneTag()); }

template <class Method>
consteval IntegerMethod Describe() {
  using Element = hwy::UnsignedFromSize<4 / Method::kStepDepth>;
  IntegerMethod method{.name = Method::kName,
                       .step_depth = Method::kStepDepth,
                       .depth_unit = Method::kStepDepth * Method::kSteps,
                       .has_signed_a = Method::kHasSignedA,
                       .tile_rows = Method::kTileRows,
                       .tile_vectors = Method::kTileVectors,
                       .lanes = CountLanes,
                       .multiply = MultiplyBlock<Method>,
                       .convert = ConvertBytes<Element>,
                       .pack = Interleave<Method::kStepDepth, uint8_t>,
                       .sum_columns = SumColumns<Method::kStepDepth>};
  if constexpr (!Method::kMaySaturate) {
    method.depthwise = FoldBlock<Method>;
    method.interleave = Interleave<Method::kStepDepth, Element>;
  }
  return method;
}

template <class Method>
constexpr IntegerMethod kDescription = Describe<Method>();

template <class Method>
consteval const IntegerMethod* IfPresent() {
  if constexpr (std::is_void_v<Method>) {
    return nullptr;
  } else {
    return &kDescription<Method>;
  }
}

}  // namespace

constinit const IntegerKernels kIntegerKernels = {
    IfPresent<WideMethod>(), IfPresent<SingleMethod>(), IfPresent<PairedMethod>(),
    IfPresent<DotMethod>()};

}  // namespace lanewise::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
