// Every float32 input, against the C library's float64.
#include <algorithm>
#include <bit>
#include <cmath>

#include "dispatch/tables.h"
#include "tools/accuracy/worst.h"

namespace lanewise::accuracy {
namespace {

using Inputs = std::array<float, kBlock>;
using Exact = std::array<double, kBlock>;

// 1 for an even function and -1 for an odd one, whose reference need only run on one sign; else 0.
int Parity(std::string_view name) {
  constexpr std::string_view kOdd[] = {"Sin",  "Tan",   "Asin",  "Atan", "Sinh",
                                       "Tanh", "Asinh", "Atanh", "Erf"};
  if (std::ranges::find(kOdd, name) != std::end(kOdd)) return -1;
  return name == "Cos" || name == "Cosh" ? 1 : 0;
}

// A quick test that `actual` is within `ulps` of `exact`. It spares most inputs the call of
// WorstErrors::Judge, which takes fifty times as long.
bool IsHarmless(float actual, double exact, double ulps) {
  if (std::isnan(exact)) return std::isnan(actual);
  const auto rounded = static_cast<float>(exact);
  if (std::bit_cast<uint32_t>(actual) == std::bit_cast<uint32_t>(rounded) &&
      (ulps >= 0.5 || std::isinf(rounded)))
    return true;
  const auto power_of_two =
      std::bit_cast<double>(std::bit_cast<uint64_t>(exact) & 0x7FF0'0000'0000'0000);
  const double ulp = std::clamp(power_of_two * 0x1p-23, 0x1p-149, 0x1p104);
  return std::abs(actual - exact) <= (exact == 0 ? 0 : ulps * ulp) &&
         std::signbit(actual) == std::signbit(exact);
}

void JudgeOnEachIsa(const ElementwiseRow& row, const Inputs& x, const Exact& exact,
                    WorstErrors& worst) {
  static const std::vector<Isa> kIsas = AvailableIsas();
  std::array<std::array<uint32_t, kBlock>, 2> results;
  for (size_t n = 0; n < kIsas.size(); ++n) {
    const Isa isa = kIsas[n];
    auto& actual = results[n % 2];
    TableFor(isa).FindElementwise(
        row.name, ElementType::kFloat32)({{x.data()}, actual.data(), kBlock, 0, row.defaults()});
    // The same bits as the previous ISA's, under the same bound, need no second judgement.
    if (n > 0 && HasFma(isa) == HasFma(kIsas[n - 1]) && results[0] == results[1]) continue;
    const Worst& so_far = worst.At(HasFma(isa), true);
    // HardSigmoid's bound is absolute for every input.
    const Worst& absolute = worst.At(HasFma(isa), false);
    const bool is_absolute = row.name == "HardSigmoid";
    for (size_t i = 0; i < kBlock; ++i) {
      const auto value = std::bit_cast<float>(actual[i]);
      if (IsHarmless(value, exact[i], is_absolute ? 0 : so_far.error)) continue;
      if (is_absolute && std::abs(value - exact[i]) <= absolute.error) continue;
      worst.Judge(row, ElementType::kFloat32, isa, x[i], 0, value, exact[i]);
    }
  }
}

}  // namespace

void JudgeFloat32Block(const ElementwiseRow& row, size_t block, WorstErrors& worst) {
  const auto reference = FindReference(row.name)->float64;
  const auto [alpha, beta] = row.defaults();
  Inputs x;
  Exact exact;
  for (size_t i = 0; i < kBlock; ++i) {
    x[i] = std::bit_cast<float>(static_cast<uint32_t>(block * kBlock + i));
    exact[i] = reference({x[i], 0, 0, alpha, beta});
  }
  JudgeOnEachIsa(row, x, exact, worst);
  const int parity = Parity(row.name);
  for (size_t i = 0; i < kBlock; ++i) {
    x[i] = -x[i];
    exact[i] = parity != 0 ? parity * exact[i] : reference({x[i], 0, 0, alpha, beta});
  }
  JudgeOnEachIsa(row, x, exact, worst);
}

}  // namespace lanewise::accuracy
