#include "tools/accuracy/reference.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numbers>

namespace lanewise::accuracy {
namespace {

using Result = std::optional<Integer>;
using Integers = const Operands<Integer>&;
__extension__ using Unsigned = unsigned __int128;

template <class Formula>
void Float32Loop(const std::array<const float*, 3>& inputs, Parameters parameters, size_t count,
                 float* output) {
  const auto [x, y, z] = inputs;
  for (size_t i = 0; i < count; ++i) {
    output[i] = static_cast<float>(
        Formula()(Operands<float>{x[i], y[i], z[i], parameters[0], parameters[1]}));
  }
}

template <class Formula, typename T, typename Out = T>
Out Call(const Operands<T>& operands) {
  return static_cast<T>(Formula()(operands));
}

template <class Formula>
constexpr Reference Floats(std::string_view name, Formula, Result (*integer)(Integers) = nullptr) {
  return {name, Float32Loop<Formula>, Call<Formula, double>, Call<Formula, Real>, integer};
}

// For a formula that serves integers too.
template <class Formula>
constexpr Reference Numbers(std::string_view name, Formula formula) {
  return Floats(name, formula, Call<Formula, Integer, Result>);
}

constexpr Reference IntegersOnly(std::string_view name, Result (*integer)(Integers)) {
  return {name, nullptr, nullptr, nullptr, integer};
}

// x * gate, where a gate that closes as x falls must leave -0 and not NaN.
template <typename T>
T Gated(T x, T gate) {
  return std::isinf(x) && x < 0 ? T{-0.0} : x * gate;
}

template <typename T>
T Logistic(T x) {
  return 1 / (1 + std::exp(-x));
}

Result IntegerPow(Integers v) {
  if (v.y < 0 && v.x == 0) return std::nullopt;
  if (v.y < 0 && v.x != 1 && v.x != -1) return 0;
  const auto exponent = static_cast<uint64_t>(v.y < 0 ? -v.y : v.y);
  uint64_t power = 1;
  for (int bit = 63; bit >= 0; --bit)
    power *= power * (((exponent >> bit) & 1) != 0 ? static_cast<uint64_t>(v.x) : 1);
  return power;
}

constexpr Reference kReferences[] = {
    Numbers("Add", [](auto v) { return v.x + v.y; }),
    Numbers("Sub", [](auto v) { return v.x - v.y; }),
    Floats(
        "Mul", [](auto v) { return v.x * v.y; },
        [](Integers v) -> Result {
          return static_cast<uint64_t>(static_cast<Unsigned>(v.x) * static_cast<Unsigned>(v.y));
        }),
    Floats(
        "Div", [](auto v) { return v.x / v.y; },
        [](Integers v) { return v.y == 0 ? Result() : v.x / v.y; }),
    Numbers("Neg", [](auto v) { return -v.x; }),
    Floats(
        "Abs", [](auto v) { return std::abs(v.x); },
        [](Integers v) -> Result { return std::max(v.x, -v.x); }),
    Floats("Sqrt", [](auto v) { return std::sqrt(v.x); }),
    Floats(
        "Pow", [](auto v) { return std::pow(v.x, v.y); }, IntegerPow),
    Floats("Exp", [](auto v) { return std::exp(v.x); }),
    Floats("Log", [](auto v) { return std::log(v.x); }),
    Numbers("Equal", [](auto v) { return v.x == v.y; }),
    Numbers("Greater", [](auto v) { return v.x > v.y; }),
    Numbers("Less", [](auto v) { return v.x < v.y; }),
    Numbers("Where", [](auto v) { return v.x != 0 ? v.y : v.z; }),
    Numbers("Relu", [](auto v) { return v.x <= 0 ? 0 : v.x; }),
    Floats("LeakyRelu", [](auto v) { return v.x < 0 ? v.alpha * v.x : v.x; }),
    Floats("Sigmoid", [](auto v) { return Logistic(v.x); }),
    Floats("Tanh", [](auto v) { return std::tanh(v.x); }),
    Floats("Gelu",
           [](auto v) {
             return Gated(v.x, std::erfc(-v.x / std::numbers::sqrt2_v<decltype(v.x)>) / 2);
           }),
    Floats("GeluTanh",
           [](auto v) {
             using T = decltype(v.x);
             const T factor = 2 * std::numbers::sqrt2_v<T> * std::numbers::inv_sqrtpi_v<T>;
             return Gated(v.x,
                          Logistic(factor * v.x * (1 + static_cast<T>(0.044715L) * v.x * v.x)));
           }),
    Numbers("Copy", [](auto v) { return v.x; }),
    IntegersOnly("PowUnsigned", IntegerPow),
    IntegersOnly("CopySignIfOdd",
                 [](Integers v) -> Result { return v.z % 2 == 0 ? v.x : v.x | (v.y >> 63 << 63); }),
};

}  // namespace

const Reference* FindReference(std::string_view name) {
  const auto* found = std::ranges::find(kReferences, name, &Reference::name);
  return found == std::end(kReferences) ? nullptr : found;
}

std::optional<Real> Evaluate(const ElementwiseRow& row, const Reference& reference,
                             ElementType type, const std::array<Real, 3>& inputs) {
  const auto [x, y, z] = inputs;
  const auto [alpha, beta] = row.defaults();
  if (!kFloatTypes.contains(type)) {
    const auto whole = [](Real value) { return static_cast<Integer>(value); };
    const Result result = reference.integer(
        {whole(x), whole(y), whole(z), 0, 0, static_cast<int>(8 * ElementSize(type))});
    if (!result) return std::nullopt;
    return static_cast<Real>(WrapTo(type, *result));
  }
  // For a result that is correctly rounded, long double would round twice.
  if (type == ElementType::kFloat64 && row.max_ulp > 0)
    return reference.extended({x, y, z, alpha, beta});
  const double narrow = reference.float64(
      {static_cast<double>(x), static_cast<double>(y), static_cast<double>(z), alpha, beta});
  return narrow;
}

double Bound::Measure(ElementType type, Real actual, Real exact) const {
  if (limit == 0) return UlpError(type, actual, RoundTo(type, exact));
  const double ulp_error = UlpError(type, actual, exact);
  return scale == 0 || std::isinf(ulp_error)
             ? ulp_error
             : static_cast<double>(std::abs(actual - exact) / scale);
}

Bound BoundAt(const ElementwiseRow& row, ElementType type, Isa isa, Real x, Real exact) {
  if (row.max_ulp == 0 || !kFloatTypes.contains(OutputType(row.form, type))) return {0};
  if (ElementSize(type) == 2) return {1};
  const bool wide = type == ElementType::kFloat64;
  const double factor = HasFma(isa) ? 1 : 2;
  if (row.name.starts_with("Gelu") && x < -1) {
    const double relative = wide ? 1e-12 : 5e-5;
    return {
        factor * relative,
        std::max<Real>(std::abs(exact), std::ldexp(1.0, FormatOf(type).least_exponent) / relative)};
  }
  return {factor * (wide ? std::max(4, row.max_ulp) : row.max_ulp)};
}

}  // namespace lanewise::accuracy
