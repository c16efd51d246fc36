#include "tools/accuracy/scalars.h"

#include <algorithm>
#include <cmath>
#include <cstring>

namespace lanewise::accuracy {
namespace {

using enum ElementType;

int Bits(ElementType type) { return static_cast<int>(8 * ElementSize(type)); }

Real DecodeHalf(FloatFormat format, uint16_t bits) {
  const int fraction_bits = format.digits - 1;
  const int fraction = bits & ((1 << fraction_bits) - 1);
  const int field = (bits & 0x7FFF) >> fraction_bits;
  Real magnitude =
      std::ldexp(static_cast<double>(field == 0 ? fraction : fraction + (1 << fraction_bits)),
                 std::max(field, 1) - 1 + format.least_exponent - fraction_bits);
  if (field == 0x7FFF >> fraction_bits) magnitude = fraction == 0 ? INFINITY : NAN;
  return (bits & 0x8000) != 0 ? -magnitude : magnitude;
}

// `value` is representable.
uint16_t EncodeHalf(FloatFormat format, double value) {
  const int fraction_bits = format.digits - 1;
  const int sign = std::signbit(value) ? 0x8000 : 0;
  if (std::isnan(value)) return 0x7FFF;
  if (std::isinf(value))
    return static_cast<uint16_t>(sign | (0x7FFF >> fraction_bits << fraction_bits));
  const int exponent =
      value == 0 ? format.least_exponent : std::max(std::ilogb(value), format.least_exponent);
  const auto significand = static_cast<int>(std::ldexp(std::abs(value), fraction_bits - exponent));
  return static_cast<uint16_t>(
      sign | (((exponent - format.least_exponent) << fraction_bits) + significand));
}

}  // namespace

FloatFormat FormatOf(ElementType type) {
  if (type == kFloat64) return {53, -1022, 1024};
  if (type == kFloat16) return {11, -14, 16};
  return {type == kBFloat16 ? 8 : 24, -126, 128};
}

Real Ulp(ElementType type, Real value) {
  const FloatFormat format = FormatOf(type);
  const int exponent = value == 0 ? format.least_exponent
                                  : std::clamp(std::ilogb(value), format.least_exponent,
                                               format.overflow_exponent - 1);
  return std::ldexp(1.0, exponent + 1 - format.digits);
}

Real RoundTo(ElementType type, Real value) {
  if (type == kBool) return value != 0 ? 1 : 0;
  if (type == kFloat32) return static_cast<float>(value);
  if (type == kFloat64) return static_cast<double>(value);
  if (kIntegerTypes.contains(type)) {
    const Real limit = std::ldexp(1.0, kSignedTypes.contains(type) ? Bits(type) - 1 : Bits(type));
    return std::isnan(value) ? 0
                             : std::clamp(std::trunc(value),
                                          kSignedTypes.contains(type) ? -limit : 0, limit - 1) +
                                   0;
  }
  if (!std::isfinite(value)) return value;
  const Real rounded = std::nearbyint(value / Ulp(type, value)) * Ulp(type, value);
  return std::abs(rounded) >= std::ldexp(Real{1}, FormatOf(type).overflow_exponent)
             ? rounded * INFINITY
             : rounded;
}

Integer WrapTo(ElementType type, Integer value) {
  const Integer modulus = Integer{1} << Bits(type);
  value &= modulus - 1;
  return kSignedTypes.contains(type) && value >= modulus / 2 ? value - modulus : value;
}

Real GetElement(const Tensor& tensor, size_t index) {
  const ElementType type = tensor.type();
  if (type == kFloat32) return tensor.values<float>()[index];
  if (type == kFloat64) return tensor.values<double>()[index];
  uint64_t bits = 0;
  std::memcpy(&bits, static_cast<const char*>(tensor.data()) + index * ElementSize(type),
              ElementSize(type));
  if (kFloatTypes.contains(type)) return DecodeHalf(FormatOf(type), static_cast<uint16_t>(bits));
  return static_cast<Real>(WrapTo(type, bits));
}

void SetElement(Tensor& tensor, size_t index, Real value) {
  const ElementType type = tensor.type();
  if (type == kFloat32) {
    tensor.mutable_values<float>()[index] = static_cast<float>(value);
  } else if (type == kFloat64) {
    tensor.mutable_values<double>()[index] = static_cast<double>(value);
  } else {
    value = RoundTo(type, value);
    const uint64_t bits = kFloatTypes.contains(type)
                              ? EncodeHalf(FormatOf(type), static_cast<double>(value))
                              : static_cast<uint64_t>(static_cast<Integer>(value));
    std::memcpy(static_cast<char*>(tensor.mutable_data()) + index * ElementSize(type), &bits,
                ElementSize(type));
  }
}

double UlpError(ElementType type, Real actual, Real exact) {
  if (std::isnan(exact) || std::isnan(actual))
    return std::isnan(exact) == std::isnan(actual) ? 0 : INFINITY;
  if (std::signbit(actual) != std::signbit(exact)) return INFINITY;
  if (std::isinf(exact) || exact == 0) return actual == exact ? 0 : INFINITY;
  if (std::isinf(actual)) {
    // Infinity counts as the first value that overflows.
    const Real overflow = std::ldexp(Real{1}, FormatOf(type).overflow_exponent);
    if (std::abs(exact) >= overflow) return 0;
    actual = std::copysign(overflow, actual);
  }
  return static_cast<double>(std::abs(actual - exact) / Ulp(type, exact));
}

}  // namespace lanewise::accuracy
