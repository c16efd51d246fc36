// The worst errors seen, for the sweep.
#ifndef LANEWISE_TOOLS_ACCURACY_WORST_H_
#define LANEWISE_TOOLS_ACCURACY_WORST_H_

#include <array>
#include <vector>

#include "kernels/kernel_table.h"
#include "tools/accuracy/reference.h"

namespace lanewise::accuracy {

struct Worst {
  double error = 0;
  double limit = 0;
  Real x = 0;
  Real y = 0;
  Isa isa{};

  double share() const { return error == 0 ? 0 : error / limit; }
  void Merge(const Worst& other) {
    if (other.share() > share()) *this = other;
  }
};

// The worst errors of one function in one type. They are kept apart for ISAs with and without FMA,
// and for inputs whose bound is in ULP and those whose bound is absolute or relative.
class WorstErrors {
 public:
  Worst& At(bool has_fma, bool in_ulp) { return all_[(has_fma ? 0 : 1) + (in_ulp ? 0 : 2)]; }

  void Judge(const ElementwiseRow& row, ElementType type, Isa isa, Real x, Real y, Real actual,
             Real exact) {
    const Bound bound = BoundAt(row, type, isa, x, exact);
    At(HasFma(isa), bound.scale == 0)
        .Merge({bound.Measure(type, actual, exact), bound.limit, x, y, isa});
  }

  void Merge(const WorstErrors& other) {
    for (size_t i = 0; i < all_.size(); ++i) all_[i].Merge(other.all_[i]);
  }

 private:
  std::array<Worst, 4> all_;
};

inline constexpr size_t kBlock = 4096;

// Each of these judges one block of inputs on every ISA of this CPU.

// One of the 2^31 / kBlock blocks of float32 magnitudes, with both signs. For a unary row.
void JudgeFloat32Block(const ElementwiseRow& row, size_t block, WorstErrors& worst);
// One of the 2^16 / kBlock blocks of a 16-bit float. Pow gets exponents drawn at random.
void JudgeHalfBlock(const ElementwiseRow& row, ElementType type, size_t block, WorstErrors& worst);
// Inputs drawn with `block` as the seed, against MPFR.
void JudgeSampledBlock(const ElementwiseRow& row, ElementType type, size_t block,
                       WorstErrors& worst);

}  // namespace lanewise::accuracy

#endif  // LANEWISE_TOOLS_ACCURACY_WORST_H_
