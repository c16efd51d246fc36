// Floats of 8 bits or fewer, and codes that are packed several to a byte.

#include "core/bit_stream.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/quantized/narrow.cc"
#include <hwy/foreach_target.h>

#include "kernels/elementwise/map-inl.h"
#include "kernels/quantized/quantize_kernels.h"
#include "kernels/table_parts-inl.h"

HWY_BEFORE_NAMESPACE();
namespace lanewise::HWY_NAMESPACE {

namespace {

constexpr int kFloatMantissaBits = 23;
constexpr int kFloatBias = 127;
constexpr int32_t kFloatInfinity = 0x7F800000;
constexpr int32_t kFloatNan = 0x7FC00000;

// The bits of the float32 2^exponent.
constexpr int32_t PowerOfTwo(int exponent) { return (exponent + kFloatBias) << kFloatMantissaBits; }

struct DecodeMinifloatOp : Functor {
  template <class D8, class V>
  auto operator()(D8, V codes) const {
    const Minifloat& format = *static_cast<const Minifloat*>(attachment);
    const Rebind<int32_t, D8> d;
    const Rebind<float, D8> df;
    const auto code = PromoteTo(d, codes);
    const auto magnitude = And(code, Set(d, format.sign_bit - 1));
    const auto normal = Add(ShiftLeftSame(magnitude, kFloatMantissaBits - format.mantissa_bits),
                            Set(d, PowerOfTwo(-format.exponent_bias)));
    const auto least =
        BitCast(df, Set(d, PowerOfTwo(1 - format.exponent_bias - format.mantissa_bits)));
    auto bits = IfThenElse(Lt(magnitude, Set(d, 1 << format.mantissa_bits)),
                           BitCast(d, Mul(ConvertTo(df, magnitude), least)), normal);
    bits = IfThenElse(Gt(magnitude, Set(d, format.largest)), Set(d, kFloatNan), bits);
    if (format.has_infinity)
      bits = IfThenElse(Eq(magnitude, Set(d, format.largest + 1)), Set(d, kFloatInfinity), bits);
    if (format.has_nan) bits = IfThenElse(Eq(code, Set(d, format.nan)), Set(d, kFloatNan), bits);
    return BitCast(df,
                   Or(bits, IfThenElseZero(TestBit(code, Set(d, format.sign_bit)), SignBit(d))));
  }
};

struct EncodeMinifloatOp : Functor {
  template <class DF, class V>
  auto operator()(DF df, V x) const {
    const Minifloat& format = *static_cast<const Minifloat*>(attachment);
    const RebindToSigned<DF> d;
    const int dropped = kFloatMantissaBits - format.mantissa_bits;
    const auto bits = Min(BitCast(d, Abs(x)), Set(d, kFloatInfinity));
    const auto tie_to_even = And(ShiftRightSame(bits, dropped), Set(d, 1));
    const auto half_and_bias = Set(d, (1 << (dropped - 1)) - 1 - PowerOfTwo(-format.exponent_bias));
    const auto normal = ShiftRightSame(Add(Add(bits, half_and_bias), tie_to_even), dropped);
    // The floats from `spaced` up lie as far apart as the subnormals, so the addition rounds.
    const auto spaced = Set(d, PowerOfTwo(1 - format.exponent_bias + dropped));
    const auto subnormal = Sub(BitCast(d, Add(BitCast(df, bits), BitCast(df, spaced))), spaced);
    auto code =
        IfThenElse(Lt(bits, Set(d, PowerOfTwo(1 - format.exponent_bias))), subnormal, normal);
    // The code after the largest is infinity or NaN, in each format that has either.
    const bool saturates = parameters[0] != 0 || !format.has_nan;
    code = Min(code, Set(d, format.largest + (saturates ? 0 : 1)));
    code = IfThenElse(RebindMask(d, IsNaN(x)), Set(d, format.nan), code);
    auto sign = And(BroadcastSignBit(BitCast(d, x)), Set(d, format.sign_bit));
    if (format.has_nan && format.nan == format.sign_bit)
      sign = IfThenZeroElse(Eq(code, Zero(d)), sign);
    return DemoteTo(Rebind<uint8_t, DF>(), Or(code, sign));
  }
};

// The least float8e8m0 is a subnormal float32.
constexpr int32_t kLeastExponentBits = 1 << (kFloatMantissaBits - 1);

struct DecodeExponentOp : Functor {
  template <class D8, class V>
  auto operator()(D8, V codes) const {
    const Rebind<int32_t, D8> d;
    const auto bits =
        Max(ShiftLeft<kFloatMantissaBits>(PromoteTo(d, codes)), Set(d, kLeastExponentBits));
    return BitCast(Rebind<float, D8>(),
                   IfThenElse(Eq(bits, Set(d, kFloatInfinity)), Set(d, kFloatNan), bits));
  }
};

// The sign is ignored.
struct EncodeExponentOp : Functor {
  template <class DF, class V>
  auto operator()(DF, V x) const {
    const RebindToSigned<DF> d;
    const auto rounding = static_cast<ExponentRounding>(parameters[1]);
    const int32_t carry = rounding == ExponentRounding::kUp        ? 2 * kLeastExponentBits - 1
                          : rounding == ExponentRounding::kNearest ? kLeastExponentBits
                                                                   : 0;
    const auto bits = Min(BitCast(d, Abs(x)), Set(d, kFloatInfinity));
    // A subnormal's leading bit is not part of its fraction.
    const auto above_least = Sub(bits, Set(d, kLeastExponentBits));
    const auto regular = IfThenElse(Lt(above_least, Set(d, kLeastExponentBits)),
                                    ShiftLeft<1>(Max(above_least, Zero(d))), bits);
    const auto nan = Set(d, 255);
    auto code = ShiftRight<kFloatMantissaBits>(Add(regular, Set(d, carry)));
    code = parameters[0] != 0 ? Min(code, Set(d, 254))
                              : IfThenElse(IsNegative(above_least), nan, code);
    return DemoteTo(Rebind<uint8_t, DF>(), IfThenElse(RebindMask(d, IsNaN(x)), nan, code));
  }
};

// These two take a whole vector of groups at a time, and return how many codes they have done. A
// group is the fewest bytes that hold whole codes.
size_t UnpackVectors(const uint8_t* stream, size_t bits, size_t count, uint8_t* codes) {
  const ScalableTag<uint8_t> d;
  const size_t step = (bits == 4 ? 2 : 4) * Lanes(d);
  const auto mask = Set(d, static_cast<uint8_t>((1 << bits) - 1));
  for (const uint8_t* end = codes + count / step * step; codes != end;
       codes += step, stream += step * bits / 8) {
    auto a = LoadU(d, stream);
    if (bits == 4) {
      StoreInterleaved2(And(a, mask), ShiftRight<4>(a), d, codes);
    } else if (bits == 2) {
      StoreInterleaved4(And(a, mask), And(ShiftRight<2>(a), mask), And(ShiftRight<4>(a), mask),
                        ShiftRight<6>(a), d, codes);
    } else {
      auto b = a;
      auto c = a;
      LoadInterleaved3(d, stream, a, b, c);
      StoreInterleaved4(And(a, mask), And(Or(ShiftRight<6>(a), ShiftLeft<2>(b)), mask),
                        And(Or(ShiftRight<4>(b), ShiftLeft<4>(c)), mask), ShiftRight<2>(c), d,
                        codes);
    }
  }
  return count / step * step;
}

size_t PackVectors(const uint8_t* codes, size_t bits, size_t count, uint8_t* stream) {
  const ScalableTag<uint8_t> d;
  const size_t step = (bits == 4 ? 2 : 4) * Lanes(d);
  const auto mask = Set(d, static_cast<uint8_t>((1 << bits) - 1));
  for (const uint8_t* end = codes + count / step * step; codes != end;
       codes += step, stream += step * bits / 8) {
    auto a = Zero(d);
    auto b = a;
    auto c = a;
    auto e = a;
    bits == 4 ? LoadInterleaved2(d, codes, a, b) : LoadInterleaved4(d, codes, a, b, c, e);
    a = And(a, mask);
    b = And(b, mask);
    c = And(c, mask);
    if (bits == 4) {
      StoreU(Or(a, ShiftLeft<4>(b)), d, stream);
    } else if (bits == 2) {
      StoreU(Or(Or(a, ShiftLeft<2>(b)), Or(ShiftLeft<4>(c), ShiftLeft<6>(e))), d, stream);
    } else {
      StoreInterleaved3(Or(a, ShiftLeft<6>(b)), Or(ShiftRight<2>(b), ShiftLeft<4>(c)),
                        Or(ShiftRight<4>(c), ShiftLeft<2>(e)), d, stream);
    }
  }
  return count / step * step;
}

void UnpackCodes(const uint8_t* stream, size_t bits, size_t count, uint8_t* codes) {
  const size_t done = UnpackVectors(stream, bits, count, codes);
  BitReader reader(stream + done * bits / 8);
  for (size_t i = done; i < count; ++i) codes[i] = static_cast<uint8_t>(reader.Read(bits));
}

void PackCodes(const uint8_t* codes, size_t bits, size_t count, uint8_t* stream) {
  const size_t done = PackVectors(codes, bits, count, stream);
  BitWriter writer(stream + done * bits / 8);
  for (size_t i = done; i < count; ++i) writer.Write(codes[i], bits);
  writer.Finish();
}

}  // namespace

constinit const NarrowKernels kNarrowKernels = {Map<DecodeMinifloatOp, 1, float, uint8_t>,
                                                Map<EncodeMinifloatOp, 1, uint8_t, float>,
                                                Map<DecodeExponentOp, 1, float, uint8_t>,
                                                Map<EncodeExponentOp, 1, uint8_t, float>,
                                                UnpackCodes,
                                                PackCodes};

}  // namespace lanewise::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
