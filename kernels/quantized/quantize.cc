// Quantising, dequantising, and arithmetic that takes and gives bytes.

#include <array>
#include <cstring>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/quantized/quantize.cc"
#include <hwy/foreach_target.h>

#include "kernels/elementwise/convert-inl.h"
#include "kernels/elementwise/map-inl.h"
#include "kernels/quantized/bytes-inl.h"
#include "kernels/quantized/quantize_kernels.h"
#include "kernels/table_parts-inl.h"

HWY_BEFORE_NAMESPACE();
namespace lanewise::HWY_NAMESPACE {

namespace {

template <typename T>
struct QuantizeOp : Functor {
  template <class D, class V>
  auto operator()(D, V x, V scale, V zero_point) const {
    const RebindToSigned<D> di;
    const auto rounded = RoundToCode(Limited(Div(x, scale)));
    return DemoteTo(Rebind<T, D>(), Add(Max(rounded, Set(di, -static_cast<int32_t>(kBeyondCodes))),
                                        ConvertInRangeTo(di, zero_point)));
  }
};

// Bytes with one scale, which is most of all quantising. Multiplying by the reciprocal and
// correcting with two fused multiply-adds gives exactly the quotient of a division, barring
// overflow and underflow (Brisebarre, Muller and Raina, 2004). The limit and the range of scales
// bar those.
template <typename T>
bool QuantizeBytes(const ElementwiseArgs& args) {
  const ScalableTag<float> d;
  const size_t step = 4 * Lanes(d);
  ElementwiseArgs rest = args;
  const float scale = args.repeated == 0b110 ? *static_cast<const float*>(args.inputs[1]) : 0;
  if (HWY_NATIVE_FMA && scale >= 0x1p-60f && scale <= 0x1p60f) {
    constexpr int kFlip = hwy::IsSigned<T>() ? 0x80 : 0;
    const auto zero_point = static_cast<int>(*static_cast<const float*>(args.inputs[2]));
    const ByteCoding coding{.zero_point = static_cast<uint8_t>(zero_point + kFlip), .flip = kFlip};
    const auto divisor = Set(d, scale);
    const auto reciprocal = Set(d, 1 / scale);
    const auto limit = Set(d, kBeyondCodes * scale);
    const auto* x = static_cast<const float*>(args.inputs[0]);
    auto* out = static_cast<uint8_t*>(args.output);
    const auto quarter = [&](size_t i) LANEWISE_INLINE_LAMBDA {
      // A huge negative value may become NaN, which has the same code.
      const auto dividend = AtMost(LoadU(d, x + i * Lanes(d)), limit);
      const auto estimate = Mul(dividend, reciprocal);
      return RoundToCode(MulAdd(NegMulAdd(estimate, divisor, dividend), reciprocal, estimate));
    };
    size_t left = args.count;
    for (; left >= step; left -= step, x += step, out += step)
      StoreU(CodeBytes(coding, quarter(0), quarter(1), quarter(2), quarter(3)),
             ScalableTag<uint8_t>(), out);
    rest.inputs[0] = x;
    rest.output = out;
    rest.count = left;
  }
  return Map<QuantizeOp<T>, 2, T, float, float, float>(rest);
}

struct DequantizeOp : Functor {
  template <class D, class Codes, class V>
  V operator()(D d, Codes codes, V scale, V zero_point) const {
    return Mul(Sub(Convert(d, codes), zero_point), scale);
  }
};

// A quarter of a vector of bytes, as floats: the one that NarrowToCodes puts back in its place. For
// int8 on x86 they are 2^24 times too large, which spares extending the sign.
template <typename T>
constexpr float kQuarterUnit =
    HWY_ARCH_X86 && HWY_TARGET != HWY_SSE2 && hwy::IsSigned<T>() ? 0x1p24f : 1;

template <int kQuarter, typename T>
HWY_INLINE Vec<ScalableTag<float>> LoadQuarter(const T* bytes) {
  const ScalableTag<int32_t> d;
  const RebindToFloat<decltype(d)> df;
#if HWY_ARCH_X86 && HWY_TARGET != HWY_SSE2
  const auto sources = Add(And(Iota(d, 0), Set(d, 3)), Set(d, 4 * kQuarter));
  const auto indices = hwy::IsSigned<T>() ? Or(ShiftLeft<24>(sources), Set(d, 0x808080))
                                          : Or(sources, ShiftLeft<8>(Set(d, 0x808080)));
  return ConvertTo(df, TableLookupBytesOr0(LoadU(ScalableTag<T>(), bytes), indices));
#else
  return ConvertTo(df, PromoteTo(d, LoadU(Rebind<T, decltype(d)>(), bytes + kQuarter * Lanes(d))));
#endif
}

// One whole vector of results.
template <bool kMultiplies, typename T>
HWY_INLINE Vec<ScalableTag<uint8_t>> CombineBytes(const ByteArithmetic& how, const T* a,
                                                  const T* b) {
  const ScalableTag<float> d;
  const auto combine = [&](auto x, auto y) LANEWISE_INLINE_LAMBDA {
    if constexpr (kMultiplies) {
      const auto product = Mul(Sub(x, Set(d, how.a_zero_point)), Sub(y, Set(d, how.b_zero_point)));
      return RoundToCode(Mul(product, Set(d, how.a_factor)));
    } else {
      return RoundToCode(
          MulAdd(x, Set(d, how.a_factor), MulAdd(y, Set(d, how.b_factor), Set(d, how.shift))));
    }
  };
  return NarrowToCodes(how.coding, combine(LoadQuarter<0>(a), LoadQuarter<0>(b)),
                       combine(LoadQuarter<1>(a), LoadQuarter<1>(b)),
                       combine(LoadQuarter<2>(a), LoadQuarter<2>(b)),
                       combine(LoadQuarter<3>(a), LoadQuarter<3>(b)));
}

template <bool kMultiplies, typename T>
bool Combine(const ElementwiseArgs& args) {
  const ScalableTag<uint8_t> d;
  ByteArithmetic how = *static_cast<const ByteArithmetic*>(args.attachment);
  how.a_factor /= kMultiplies ? kQuarterUnit<T> * kQuarterUnit<T> : kQuarterUnit<T>;
  how.b_factor /= kQuarterUnit<T>;
  how.a_zero_point *= kQuarterUnit<T>;
  how.b_zero_point *= kQuarterUnit<T>;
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
    if constexpr (HWY_TARGET == HWY_SSE2) {
      // SSE2 has no shuffle of bytes.
      HWY_ALIGN uint8_t bytes[HWY_MAX_LANES_D(D)];
      Store(index, d, bytes);
      for (uint8_t& byte : bytes) byte = static_cast<const uint8_t*>(attachment)[byte];
      return Load(d, bytes);
    } else {
      return Among<0, 256>(d, index, And(index, Set(d, 15)));
    }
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
      kernels.dequantize[kType] = Map<DequantizeOp, 2, float, T, float, float>;
    }
    if constexpr (sizeof(T) == 2)
      kernels.quantize[kType] = Map<QuantizeOp<T>, 2, T, float, float, float>;
    if constexpr (sizeof(T) == 1) {
      kernels.quantize[kType] = QuantizeBytes<T>;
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
