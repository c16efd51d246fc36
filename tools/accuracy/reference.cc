#include "tools/accuracy/reference.h"

#include <algorithm>
#include <cmath>
#include <vector>

#include "tools/accuracy/formulas.h"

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

template <typename T>
bool Precedes(T a, T b) {
  return a < b ||
         (a == b && std::signbit(static_cast<Real>(a)) && !std::signbit(static_cast<Real>(b)));
}

template <typename T>
T Larger(T a, T b) {
  return std::isnan(static_cast<Real>(b)) || Precedes(a, b) ? b : a;
}

template <typename T>
T Smaller(T a, T b) {
  return std::isnan(static_cast<Real>(b)) || Precedes(b, a) ? b : a;
}

// The remainder with the divisor's sign, from the one with the dividend's.
template <typename T>
T Floored(T remainder, T divisor) {
  return remainder != 0 && (remainder < 0) != (divisor < 0) ? remainder + divisor : remainder;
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

// The rows that are exact or correctly rounded.
constexpr Reference kExactReferences[] = {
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
    Floats("Reciprocal", [](auto v) { return 1 / v.x; }),
    Floats("Floor", [](auto v) { return std::floor(v.x); }),
    Floats("Ceil", [](auto v) { return std::ceil(v.x); }),
    Floats("Round", [](auto v) { return std::nearbyint(v.x); }),
    Numbers("Sign", [](auto v) { return v.x > 0    ? 1
                                        : v.x < 0  ? -1
                                        : v.x == 0 ? 0
                                                   : v.x; }),
    Numbers("Max", [](auto v) { return Larger(v.x, v.y); }),
    Numbers("Min", [](auto v) { return Smaller(v.x, v.y); }),
    Floats("Clamp", [](auto v) { return Smaller(Larger(v.x, v.y), v.z); }),
    Floats(
        "Mod", [](auto v) { return std::copysign(Floored(std::fmod(v.x, v.y), v.y), v.y); },
        [](Integers v) { return v.y == 0 ? Result() : Floored(v.x % v.y, v.y); }),
    Floats(
        "Fmod", [](auto v) { return std::fmod(v.x, v.y); },
        [](Integers v) { return v.y == 0 ? Result() : v.x % v.y; }),
    Floats("PowHalf",
           [](auto v) { return std::isinf(v.x) || v.x == 0 ? std::abs(v.x) : std::sqrt(v.x); }),
    Floats("IsNaN", [](auto v) { return std::isnan(v.x); }),
    Floats("IsInf", [](auto v) { return std::isinf(v.x); }),
    Numbers("GreaterOrEqual", [](auto v) { return v.x >= v.y; }),
    Numbers("LessOrEqual", [](auto v) { return v.x <= v.y; }),
    IntegersOnly("And", [](Integers v) -> Result { return v.x != 0 && v.y != 0; }),
    IntegersOnly("Or", [](Integers v) -> Result { return v.x != 0 || v.y != 0; }),
    IntegersOnly("Xor", [](Integers v) -> Result { return v.x != v.y; }),
    IntegersOnly("Not", [](Integers v) -> Result { return v.x == 0; }),
    IntegersOnly("BitwiseAnd", [](Integers v) -> Result { return v.x & v.y; }),
    IntegersOnly("BitwiseOr", [](Integers v) -> Result { return v.x | v.y; }),
    IntegersOnly("BitwiseXor", [](Integers v) -> Result { return v.x ^ v.y; }),
    IntegersOnly("BitwiseNot", [](Integers v) -> Result { return ~v.x; }),
    IntegersOnly("BitShift",
                 [](Integers v) -> Result { return v.y >= 0 && v.y < v.bits ? v.x << v.y : 0; }),
    IntegersOnly(
        "ShiftRight",
        [](Integers v) -> Result { return v.x >> (v.y >= 0 && v.y < v.bits ? v.y : v.bits); }),
    Numbers("Equal", [](auto v) { return v.x == v.y; }),
    Numbers("Greater", [](auto v) { return v.x > v.y; }),
    Numbers("Less", [](auto v) { return v.x < v.y; }),
    Numbers("Where", [](auto v) { return v.x != 0 ? v.y : v.z; }),
    Numbers("Relu", [](auto v) { return v.x <= 0 ? 0 : v.x; }),
    Numbers("PRelu", [](auto v) { return v.x < 0 ? v.x * v.y : v.x; }),
    Floats("ThresholdedRelu", [](auto v) { return v.x > v.alpha ? v.x : 0; }),
    Numbers("Copy", [](auto v) { return v.x; }),
    IntegersOnly("PowUnsigned", IntegerPow),
    IntegersOnly("CopySignIfOdd",
                 [](Integers v) -> Result { return v.z % 2 == 0 ? v.x : v.x | (v.y >> 63 << 63); }),
};

}  // namespace

const Reference* FindReference(std::string_view name) {
  static const std::vector<Reference> kAll = [] {
    std::vector<Reference> all(std::begin(kExactReferences), std::end(kExactReferences));
    ForEachFormula([&](std::string_view row, auto formula) {
      all.push_back(Floats(row, formula, row == "Pow" ? IntegerPow : nullptr));
    });
    return all;
  }();
  const auto found = std::ranges::find(kAll, name, &Reference::name);
  return found == kAll.end() ? nullptr : &*found;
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
  return scale == 0 || std::isinf(ulp_error) || std::isnan(exact)
             ? ulp_error
             : static_cast<double>(std::abs(actual - exact) / scale);
}

Bound BoundAt(const ElementwiseRow& row, ElementType type, Isa isa, Real x, Real exact) {
  if (row.max_ulp == 0 || !kFloatTypes.contains(OutputType(row.form, type))) return {0};
  if (ElementSize(type) == 2) return {1};
  const bool wide = type == ElementType::kFloat64;
  const double factor = HasFma(isa) ? 1 : 2;
  if (row.name == "HardSigmoid") return {factor * static_cast<double>(Ulp(type, 0.5)), 1};
  if (row.name.starts_with("Gelu") && x < -1) {
    const double relative = wide ? 1e-12 : 5e-5;
    return {
        factor * relative,
        std::max<Real>(std::abs(exact), std::ldexp(1.0, FormatOf(type).least_exponent) / relative)};
  }
  return {factor * (wide ? std::max(4, row.max_ulp) : row.max_ulp)};
}

}  // namespace lanewise::accuracy
