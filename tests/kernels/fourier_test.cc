// DFT against the definition's sums.
#include <complex>
#include <numbers>

#include "tests/support/guarded_buffer.h"
#include "tests/support/testing.h"

namespace lanewise {
namespace {

// `input` is [signals][given length][parts].
Tensor ByDefinition(const Tensor& input, int64_t length, bool inverse, bool one_sided) {
  const Shape& shape = input.shape();
  const std::vector<double> x = Doubles(input);
  const bool gives_real = inverse && one_sided;
  const int64_t bins = one_sided && !inverse ? length / 2 + 1 : length;
  std::vector<std::complex<double>> roots;
  for (int64_t j = 0; j < length; ++j)
    roots.push_back(std::polar(1.0, (inverse ? 2 : -2) * std::numbers::pi * static_cast<double>(j) /
                                        static_cast<double>(length)));
  std::vector<Real> results;
  for (int64_t signal = 0; signal < shape[0]; ++signal) {
    for (int64_t k = 0; k < bins; ++k) {
      std::complex<double> sum;
      for (int64_t j = 0; j < length; ++j) {
        const int64_t from = gives_real ? std::min(j, length - j) : j;
        if (from >= shape[1]) continue;
        const double* parts = &x[static_cast<size_t>((signal * shape[1] + from) * shape[2])];
        sum += std::complex(parts[0], shape[2] == 1 ? 0
                                      : from == j   ? parts[1]
                                                    : -parts[1]) *
               roots[static_cast<size_t>(j * k % length)];
      }
      if (inverse) sum /= static_cast<double>(length);
      results.push_back(sum.real());
      if (!gives_real) results.push_back(sum.imag());
    }
  }
  return Make(input.type(), {shape[0], bins, gives_real ? 1 : 2}, results);
}

class Fourier : public IsaTest {
 protected:
  void Check(ElementType type, const Shape& shape, int64_t length, bool inverse, bool one_sided) {
    const Tensor input = Guarded(Uniform(type, shape, random_, 1));
    const Tensor expected = ByDefinition(input, length, inverse, one_sided);
    Tensor result = Guarded(Uniform(type, expected.shape(), random_));
    Operator(context_, "DFT", {type, kInt64},
             {{"inverse", inverse ? 1 : 0}, {"onesided", one_sided ? 1 : 0}})
        .RunInto(result, input, List({length}));
    const double size = std::pow(static_cast<double>(length), inverse ? -0.5 : 0.5);
    EXPECT_TRUE(Near(result, expected, size * (type == kFloat32 ? 2e-6 : 1e-14)))
        << ToString(input) << " to " << length << ", inverse " << inverse << ", one-sided "
        << one_sided;
  }
};
LANEWISE_ON_EACH_ISA(Fourier);

TEST_P(Fourier, EveryShortLengthAndKind) {
  for (int64_t length = 1; length <= 34; ++length) {
    for (int64_t kind = 0; kind < 8; ++kind) {
      const int64_t given = std::max<int64_t>(length + static_cast<int64_t>(random_() % 5) - 2, 1);
      Check(random_() % 2 == 0 ? kFloat32 : kFloat64,
            {1 + static_cast<int64_t>(random_() % 3), given, 1 + kind % 2}, length, (kind & 2) != 0,
            (kind & 4) != 0);
    }
  }
}

TEST_P(Fourier, EveryNumberOfSignalsInABlock) {
  for (int64_t signals = 1; signals <= 35; ++signals)
    Check(kFloat32, {signals, 12, 1 + signals % 2}, 12, false, false);
}

TEST_P(Fourier, LongerLengths) {
  for (const int64_t length : {211, 400}) Check(kFloat32, {1, length, 1}, length, false, true);
}

TEST_P(Fourier, ANanStaysInItsOwnSignal) {
  Tensor input = Uniform(kFloat32, {3, 14, 1}, random_);
  const std::vector<double> usual = Doubles(Run("DFT", {input}));
  SetElement(input, 20, kNan);
  const std::vector<double> spoilt = Doubles(Run("DFT", {input}));
  for (size_t i = 0; i < usual.size(); ++i)
    EXPECT_TRUE(i / 28 == 1 ? std::isnan(spoilt[i]) : spoilt[i] == usual[i]) << i;
}

}  // namespace
}  // namespace lanewise
