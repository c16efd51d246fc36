#include "difference.h"

#include <cmath>

#include "cast.h"
#include "element_bits.h"
#include "text.h"

namespace lanewise::cli {
namespace {

bool Close(double actual, double expected, Tolerance tolerance) {
  if (std::isnan(expected)) return std::isnan(actual);
  if (std::isinf(expected)) return actual == expected;
  return std::abs(actual - expected) <=
         tolerance.absolute + tolerance.relative * std::abs(expected);
}

// Whether element i of two 16-bit float tensors is finite in both and at most 2 ULP apart. ONNX's
// usual tolerance is below 1 ULP of these types, and the expected values carry rounding errors too.
bool WithinTwoUlp(const Tensor& actual, const Tensor& expected, size_t i) {
  if (ElementSize(actual.type()) != 2) return false;
  const int infinity = actual.type() == ElementType::kFloat16 ? 0x7C00 : 0x7F80;
  // Numbers the floats in order, so that neighbours differ by 1 and both zeros are 0.
  const auto ordinal_of = [&](const Tensor& tensor) {
    const int bits = static_cast<const uint16_t*>(tensor.data())[i];
    return bits < 0x8000 ? bits : 0x8000 - bits;
  };
  const int a = ordinal_of(actual);
  const int b = ordinal_of(expected);
  return std::abs(a) < infinity && std::abs(b) < infinity && std::abs(a - b) <= 2;
}

std::string Describe(const AnyValue& value) {
  if (value.is_sequence()) return "a sequence of " + std::to_string(value.sequence().size());
  return value.is_tensor() ? ToString(value.tensor()) : "an absent value";
}

}  // namespace

std::string Difference(const Tensor& actual, const Tensor& expected, Tolerance tolerance) {
  if (actual.type() != expected.type() || actual.shape() != expected.shape()) {
    return "got " + ToString(actual) + ", expected " + ToString(expected);
  }
  const bool is_narrow = kNarrowTypes.contains(actual.type());
  const bool is_float = kFloatTypes.contains(actual.type());
  const ElementType wide = is_float ? ElementType::kFloat64 : ElementType::kInt64;
  const Tensor a = is_narrow ? actual : CastTo(actual, wide);
  const Tensor b = is_narrow ? expected : CastTo(expected, wide);
  const auto same_at = [&](size_t i) {
    if (is_narrow) return NarrowElementBits(a, i) == NarrowElementBits(b, i);
    if (!is_float) return a.values<int64_t>()[i] == b.values<int64_t>()[i];
    return Close(a.values<double>()[i], b.values<double>()[i], tolerance) ||
           WithinTwoUlp(actual, expected, i);
  };
  size_t count = 0;
  size_t first = 0;
  for (size_t i = 0; i < a.size(); ++i) {
    if (!same_at(i) && count++ == 0) first = i;
  }
  if (count == 0) return "";
  return std::to_string(count) + " of " + std::to_string(a.size()) + " elements differ; element " +
         std::to_string(first) + " is " + FormatElement(actual, first) + ", expected " +
         FormatElement(expected, first);
}

std::string ValueDifference(const AnyValue& actual, const AnyValue& expected, Tolerance tolerance) {
  if (actual.is_tensor() && expected.is_tensor())
    return Difference(actual.tensor(), expected.tensor(), tolerance);
  if (Describe(actual) != Describe(expected))
    return "got " + Describe(actual) + ", expected " + Describe(expected);
  for (size_t i = 0; i < actual.sequence().size(); ++i) {
    const std::string found = Difference(actual.sequence()[i], expected.sequence()[i], tolerance);
    if (!found.empty()) return "tensor " + std::to_string(i) + " of the sequence: " + found;
  }
  return "";
}

}  // namespace lanewise::cli
