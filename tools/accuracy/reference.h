// What each elementwise row should compute, in plain scalar code, and how close it must come.
#ifndef LANEWISE_TOOLS_ACCURACY_REFERENCE_H_
#define LANEWISE_TOOLS_ACCURACY_REFERENCE_H_

#include <array>
#include <optional>
#include <string_view>

#include "kernels/elementwise/rows.h"
#include "lanewise/isa.h"
#include "tools/accuracy/scalars.h"

namespace lanewise::accuracy {

// A function's operands, and its attributes.
template <typename T>
struct Operands {
  T x;
  T y;
  T z;
  T alpha;
  T beta;
  // The width of an integer type.
  int bits = 0;
};

struct Reference {
  std::string_view name;
  // One formula in three precisions. The float32 loop is the baseline of the benchmarks.
  void (*float32_loop)(const std::array<const float*, 3>& inputs, Parameters parameters,
                       size_t count, float* output);
  double (*float64)(const Operands<double>&);
  Real (*extended)(const Operands<Real>&);
  // Gives nothing where the operator must fail. The result is wrapped afterwards.
  std::optional<Integer> (*integer)(const Operands<Integer>&);
};

// Null if there is none.
const Reference* FindReference(std::string_view name);

// The result in more precision than `type` has, or nothing where the operator must fail.
std::optional<Real> Evaluate(const ElementwiseRow& row, const Reference& reference,
                             ElementType type, const std::array<Real, 3>& inputs);

constexpr bool HasFma(Isa isa) { return isa != Isa::kBaseline && isa != Isa::kSse4; }

// The largest error allowed at one input. `limit` is in ULP, or in units of `scale` if that is set.
struct Bound {
  double limit;
  Real scale = 0;

  double Measure(ElementType type, Real actual, Real exact) const;
};

Bound BoundAt(const ElementwiseRow& row, ElementType type, Isa isa, Real x, Real exact);

}  // namespace lanewise::accuracy

#endif  // LANEWISE_TOOLS_ACCURACY_REFERENCE_H_
