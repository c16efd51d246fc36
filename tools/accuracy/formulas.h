// The functions that kernels only approximate, written once for float, double, long double and
// MPFR's numbers.
#ifndef LANEWISE_TOOLS_ACCURACY_FORMULAS_H_
#define LANEWISE_TOOLS_ACCURACY_FORMULAS_H_

#include <cmath>

namespace lanewise::accuracy {

using std::acos, std::acosh, std::asin, std::asinh, std::atan, std::atanh, std::cos, std::cosh,
    std::erf, std::erfc, std::exp, std::expm1, std::fabs, std::isinf, std::log, std::log1p,
    std::pow, std::sin, std::sinh, std::sqrt, std::tan, std::tanh;

// x * gate, for a gate that tends to 0 as x falls. At x = -inf the result is the limit -0, not NaN.
template <typename T>
T Gated(const T& x, const T& gate) {
  return isinf(x) && x < 0 ? T(-0.0) : T(x * gate);
}

template <typename T>
T Logistic(const T& x) {
  return 1 / (1 + exp(-x));
}

template <typename T>
T Softplus(const T& x) {
  return x > 0 ? T(x + log1p(exp(-x))) : T(log1p(exp(x)));
}

template <typename T>
T Between(const T& x, int low, int high) {
  return x < low ? T(low) : x > high ? T(high) : x;
}

template <typename T>
T GeluTanh(const T& x) {
  return Gated<T>(x, Logistic<T>(sqrt(8 / acos(T(-1))) * x * (1 + T(44715) / 1000000 * x * x)));
}

// Calls visit(name, formula), where formula(operands) has the operands' type.
template <class Visit>
void ForEachFormula(const Visit& visit) {
  visit("Pow", [](const auto& v) { return pow(v.x, v.y); });
  visit("PowThree", [](const auto& v) { return v.x * v.x * v.x; });
  visit("Exp", [](const auto& v) { return exp(v.x); });
  visit("Log", [](const auto& v) { return log(v.x); });
  visit("Expm1", [](const auto& v) { return expm1(v.x); });
  visit("Log1p", [](const auto& v) { return log1p(v.x); });
  visit("Sin", [](const auto& v) { return sin(v.x); });
  visit("Cos", [](const auto& v) { return cos(v.x); });
  visit("Tan", [](const auto& v) { return tan(v.x); });
  visit("Asin", [](const auto& v) { return asin(v.x); });
  visit("Acos", [](const auto& v) { return acos(v.x); });
  visit("Atan", [](const auto& v) { return atan(v.x); });
  visit("Sinh", [](const auto& v) { return sinh(v.x); });
  visit("Cosh", [](const auto& v) { return cosh(v.x); });
  visit("Tanh", [](const auto& v) { return tanh(v.x); });
  visit("Asinh", [](const auto& v) { return asinh(v.x); });
  visit("Acosh", [](const auto& v) { return acosh(v.x); });
  visit("Atanh", [](const auto& v) { return atanh(v.x); });
  visit("Erf", [](const auto& v) { return erf(v.x); });
  visit("Sigmoid", [](const auto& v) { return Logistic(v.x); });
  visit("Gelu", [](const auto& v) { return Gated(v.x, erfc(-v.x / sqrt(decltype(v.x)(2))) / 2); });
  visit("GeluTanh", [](const auto& v) { return GeluTanh(v.x); });
  visit("LeakyRelu", [](const auto& v) { return v.x < 0 ? v.alpha * v.x : v.x; });
  visit("Elu", [](const auto& v) { return v.x < 0 ? v.alpha * expm1(v.x) : v.x; });
  visit("Selu", [](const auto& v) { return v.beta * (v.x < 0 ? v.alpha * expm1(v.x) : v.x); });
  visit("Celu", [](const auto& v) { return v.x < 0 ? v.alpha * expm1(v.x / v.alpha) : v.x; });
  visit("Softplus", [](const auto& v) { return Softplus(v.x); });
  visit("Softsign",
        [](const auto& v) { return isinf(v.x) ? Between(v.x, -1, 1) : v.x / (1 + fabs(v.x)); });
  visit("Mish", [](const auto& v) { return Gated(v.x, tanh(Softplus(v.x))); });
  visit("Swish", [](const auto& v) { return Gated(v.x, Logistic(v.alpha * v.x)); });
  visit("HardSigmoid", [](const auto& v) { return Between(v.alpha * v.x + v.beta, 0, 1); });
  visit("HardSwish", [](const auto& v) { return Gated(v.x, Between(v.x + 3, 0, 6) / 6); });
  visit("ShrinkFloat", [](const auto& v) {
    return v.x < -v.beta ? v.x + v.alpha : v.x > v.beta ? v.x - v.alpha : decltype(v.x)(0);
  });
}

}  // namespace lanewise::accuracy

#endif  // LANEWISE_TOOLS_ACCURACY_FORMULAS_H_
