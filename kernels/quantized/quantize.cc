// Quantising, dequantising, and arithmetic that takes and gives bytes.

#include <array>
#include <cstring>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/quantized/quantize.cc"
#include <hwy/foreach_target.h>

#include "kernels/elementwise/convert-inl.h"
#include "kernels/elementwise/map-inl.h"
#include "kernels/quantized/bytes-inl.h"
#include "kernels/table_parts-inl.h"

HWY_BEFORE_NAMESPACE();
namespace lanewise::HWY_NAMESPACE {

namespace {

template <typename T>
struct QuantizeOp : Functor {
  template <class D, class V>
  auto operator()(D, V x, V scale, V zero_point) const {
    const RebindToSigned<D> di;
    const auto rounded = RoundAtMost(Div(x, scale), Set(D(), 65536.0f));
    return DemoteTo(Rebind<T, D>(),
                    Add(Max(rounded, Set(di, -65536)), ConvertInRangeTo(di, zero_point)));
  }
};

struct DequantizeOp : Functor {
  template <class D, class Codes, class V>
  V operator()(D d, Codes codes, V scale, V zero_point) const {
    return Mul(Sub(Convert(d, codes), zero_point), scale);
  }
};

// One whole vector of results.
template <bool kMultiplies, typename T>
HWY_INLINE Vec<ScalableTag<uint8_t>> CombineBytes(const ByteArithmetic& how, const T* a,
                                                  const T* b) {
  const ScalableTag<int32_t> di;
  const RebindToFloat<decltype(di)> df;
  const Rebind<T, decltype(di)> d8;
  const auto quarter = [&](size_t i) LANEWISE_INLINE_LAMBDA {
    const auto x = PromoteTo(di, LoadU(d8, a + i * Lanes(di)));
    const auto y = PromoteTo(di, LoadU(d8, b + i * Lanes(di)));
    if constexpr (kMultiplies) {
      const auto product = Mul(ConvertTo(df, Sub(x, Set(di, how.a_zero_point))),
                               ConvertTo(df, Sub(y, Set(di, how.b_zero_point))));
      return RoundAtMost(Mul(product, Set(df, how.a_factor)), MostOf(df, how.coding));
    } else {
      const auto rest = MulAdd(ConvertTo(df, y), Set(df, how.b_factor), Set(df, how.shift));
      return RoundAtMost(MulAdd(ConvertTo(df, x), Set(df, how.a_factor), rest),
                         MostOf(df, how.coding));
    }
  };
  return CodeBytes(how.coding, quarter(0), quarter(1), quarter(2), quarter(3));
}

template <bool kMultiplies, typename T>
bool Combine(const ElementwiseArgs& args) {
  const ScalableTag<uint8_t> d;
  const ByteArithmetic how = *static_cast<const ByteArithmetic*>(args.attachment);
  // A repeated input is spread over its buffer, and the end of any other is copied there.
  HWY_ALIGN T buffers[2][HWY_MAX_BYTES] = {};
  std::array<const T*, 2> inputs;
  std::array<size_t, 2> steps;
  for (size_t i = 0; i < 2; ++i) {
    inputs[i] = static_cast<const T*>(args.inputs[i]);
    steps[i] = ((args.repeated >> i) & 1) != 0 ? 0 : Lanes(d);
    if (steps[i] == 0) inputs[i] = static_cast<T*>(std::memset(buffers[i], *inputs[i], Lanes(d)));
  }
  auto* out = static_cast<uint8_t*>(args.output);
  size_t left = args.count;
  for (; left >= Lanes(d); left -= Lanes(d), out += Lanes(d)) {
    StoreU(CombineBytes<kMultiplies>(how, inputs[0], inputs[1]), d, out);
    inputs[0] += steps[0];
    inputs[1] += steps[1];
  }
  if (left == 0) return true;
  for (size_t i = 0; i < 2; ++i) {
    if (steps[i] != 0) std::memcpy(buffers[i], inputs[i], left);
  }
  StorePartial(CombineBytes<kMultiplies>(how, buffers[0], buffers[1]), d, out, left);
  return true;
}

// A shuffle reads 16 entries, by the low bits of an index. The higher bits choose among shuffles.
struct LookUpOp : Functor {
  template <class D, class V>
  V operator()(D d, V index) const {
    return Among<0, 256>(d, index, And(index, Set(d, 15)));
  }

  template <size_t kFirst, size_t kCount, class D, class V>
  V Among(D d, V index, V low_bits) const {
    if constexpr (kCount == 16) {
      return TableLookupBytes(LoadDup128(d, static_cast<const uint8_t*>(attachment) + kFirst),
                              low_bits);
    } else {
      constexpr size_t kHalf = kCount / 2;
      return IfThenElse(TestBit(index, Set(d, kHalf)),
                        Among<kFirst + kHalf, kHalf>(d, index, low_bits),
                        Among<kFirst, kHalf>(d, index, low_bits));
    }
  }
};

// As signed integers, positive floats are in order. As unsigned ones, negative floats are in
// reverse order and above all others. Either way NaN lies beyond infinity.
Extremes FindExtremes(const float* values, size_t count) {
  const ScalableTag<float> df;
  const RebindToSigned<decltype(df)> di;
  const RebindToUnsigned<decltype(df)> du;
  auto greatest = Zero(di);
  auto least = SignBit(du);
  size_t i = 0;
  for (; i + 2 * Lanes(df) <= count; i += 2 * Lanes(df)) {
    const auto a = LoadU(df, values + i);
    const auto b = LoadU(df, values + i + Lanes(df));
    greatest = Max(greatest, Max(BitCast(di, a), BitCast(di, b)));
    least = Max(least, Max(BitCast(du, a), BitCast(du, b)));
  }
  for (; i < count; i += Lanes(df)) {
    const auto rest = LoadPartial(df, Zero(df), values + i, count - i);
    greatest = Max(greatest, BitCast(di, rest));
    least = Max(least, BitCast(du, rest));
  }
  return {hwy::BitCastScalar<float>(ReduceMax(du, least)),
          hwy::BitCastScalar<float>(ReduceMax(di, greatest))};
}

consteval QuantizeKernels MakeQuantizeKernels() {
  QuantizeKernels kernels{.look_up = Map<LookUpOp, 1, uint8_t, uint8_t>,
                          .find_extremes = FindExtremes};
  ForEachLaneType([&]<typename T>() {
    constexpr size_t kType = TypeIndex(ElementTypeOf<T>());
    if constexpr (sizeof(T) <= 2) {
      kernels.quantize[kType] = Map<QuantizeOp<T>, 2, T, float, float, float>;
      kernels.dequantize[kType] = Map<DequantizeOp, 2, float, T, float, float>;
    }
    if constexpr (sizeof(T) == 1) {
      kernels.add[kType] = Combine<false, T>;
      kernels.multiply[kType] = Combine<true, T>;
    }
  });
  return kernels;
}

}  // namespace

constinit const QuantizeKernels kQuantizeKernels = MakeQuantizeKernels();

}  // namespace lanewise::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
