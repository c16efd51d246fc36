#include "compare.h"

#include <cmath>

#include "cast.h"
#include "text.h"

namespace lanewise::cli {
namespace {

bool Close(double actual, double expected, Tolerance tolerance) {
  if (std::isnan(expected)) return std::isnan(actual);
  if (std::isinf(expected)) return actual == expected;
  return std::abs(actual - expected) <=
         tolerance.absolute + tolerance.relative * std::abs(expected);
}

}  // namespace

std::string Difference(const Tensor& actual, const Tensor& expected, Tolerance tolerance) {
  if (actual.type() != expected.type() || actual.shape() != expected.shape()) {
    return "got " + ToString(actual) + ", expected " + ToString(expected);
  }
  const bool is_float = kFloatTypes.contains(actual.type());
  const ElementType wide = is_float ? ElementType::kFloat64 : ElementType::kInt64;
  const Tensor a = CastTo(actual, wide);
  const Tensor b = CastTo(expected, wide);
  size_t count = 0;
  size_t first = 0;
  for (size_t i = 0; i < a.size(); ++i) {
    const bool same = is_float ? Close(a.values<double>()[i], b.values<double>()[i], tolerance)
                               : a.values<int64_t>()[i] == b.values<int64_t>()[i];
    if (!same && count++ == 0) first = i;
  }
  if (count == 0) return "";
  return std::to_string(count) + " of " + std::to_string(a.size()) + " elements differ; element " +
         std::to_string(first) + " is " + FormatElement(actual, first) + ", expected " +
         FormatElement(expected, first);
}

}  // namespace lanewise::cli
