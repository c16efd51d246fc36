// Every input of the 16-bit floats, and random inputs where there are too many to try them all:
// float64, and float32 functions of two operands.
#include <mpreal.h>

#include <numbers>
#include <random>

#include "dispatch/elementwise/elementwise.h"
#include "tools/accuracy/formulas.h"
#include "tools/accuracy/worst.h"

namespace lanewise::accuracy {
namespace {

using mpfr::mpreal;

std::vector<Real> ExactByMpfr(const ElementwiseRow& row, const Tensor& x, const Tensor& y) {
  mpreal::set_default_prec(96);
  std::vector<Real> exact;
  ForEachFormula([&](std::string_view name, auto formula) {
    const auto [alpha, beta] = row.defaults();
    for (size_t i = 0; name == row.name && i < x.size(); ++i) {
      exact.push_back(formula(Operands<mpreal>{GetElement(x, i), GetElement(y, i), 0, alpha, beta})
                          .toLDouble());
    }
  });
  return exact;
}

void JudgeOnEachIsa(const ElementwiseRow& row, const Tensor& x, const Tensor& y,
                    const std::vector<Real>& exact, WorstErrors& worst) {
  const std::array operands = {&x, &y};
  for (const Isa isa : AvailableIsas()) {
    Device device({.isa = isa, .threads = 1});
    ProgramBuilder builder(device.kernels());
    std::vector<ProgramBuilder::Value> values;
    while (values.size() < InputCount(row.form)) values.push_back(builder.Input(x.type()));
    Tensor actual(x.type(), x.shape());
    RunProgram(device, builder.Finish(builder.Apply(row.name, values, row.defaults())),
               std::span(operands).first(values.size()), std::array{&actual});
    for (size_t i = 0; i < x.size(); ++i) {
      worst.Judge(row, x.type(), isa, GetElement(x, i), GetElement(y, i), GetElement(actual, i),
                  exact[i]);
    }
  }
}

class Sampler {
 public:
  Sampler(ElementType type, size_t seed)
      : range_(FormatOf(type).overflow_exponent), random_(seed) {}

  // Draws mostly moderate magnitudes, and also values near 1, near multiples of pi / 2, and from
  // the type's whole range.
  double Argument() {
    switch (random_() % 8) {
      case 0:
        return Signed(std::exp2(Uniform(-range_ - 10, range_ - 0.01)));
      case 1:
        return Signed(1 + Signed(std::exp2(Uniform(-53, 0))));
      case 2:
        return std::round(std::exp2(Uniform(0, 44))) * std::numbers::pi / 2;
      case 3:
        return Uniform(-0.75, 0.75) * range_;
      case 4:
        return Uniform(-1, 1);
      default:
        return Signed(std::exp2(Uniform(-6, 5.5)));
    }
  }

  // A random exponent for Pow, chosen so that the results cover the type's whole range.
  double ExponentFor(double base) {
    const double exponent =
        Uniform(-range_ - 20, range_) / std::clamp(std::abs(std::log2(std::abs(base))), 1e-16, 1e4);
    return base < 0 ? std::round(exponent) : exponent;
  }

 private:
  double Uniform(double low, double high) {
    return std::uniform_real_distribution(low, high)(random_);
  }
  double Signed(double value) { return random_() % 2 == 0 ? value : -value; }

  double range_;
  std::mt19937_64 random_;
};

Tensor ExponentsFor(const Tensor& x, Sampler& sampler) {
  Tensor y(x.type(), x.shape());
  for (size_t i = 0; i < x.size(); ++i)
    SetElement(y, i, sampler.ExponentFor(static_cast<double>(GetElement(x, i))));
  return y;
}

}  // namespace

void JudgeHalfBlock(const ElementwiseRow& row, ElementType type, size_t block, WorstErrors& worst) {
  Tensor x(type, {kBlock});
  for (size_t i = 0; i < kBlock; ++i)
    static_cast<uint16_t*>(x.mutable_data())[i] = static_cast<uint16_t>(block * kBlock + i);
  Sampler sampler(type, block);
  const Tensor y = ExponentsFor(x, sampler);
  std::vector<Real> exact;
  for (size_t i = 0; i < kBlock; ++i) {
    exact.push_back(
        Evaluate(row, *FindReference(row.name), type, {GetElement(x, i), GetElement(y, i)})
            .value_or(0));
  }
  JudgeOnEachIsa(row, x, y, exact, worst);
}

void JudgeSampledBlock(const ElementwiseRow& row, ElementType type, size_t block,
                       WorstErrors& worst) {
  Sampler sampler(type, block);
  Tensor x(type, {kBlock});
  for (size_t i = 0; i < kBlock; ++i) SetElement(x, i, sampler.Argument());
  const Tensor y = ExponentsFor(x, sampler);
  JudgeOnEachIsa(row, x, y, ExactByMpfr(row, x, y), worst);
}

}  // namespace lanewise::accuracy
