#include <cmath>

#include "tests/support/guarded_buffer.h"
#include "tests/support/testing.h"

namespace lanewise {
namespace {

class Cast : public IsaTest {
 protected:
  void ExpectExact(const Tensor& input, ElementType to) {
    Tensor expected(to, input.shape());
    const bool wraps = kIntegerTypes.contains(input.type()) && kIntegerTypes.contains(to);
    for (size_t i = 0; i < input.size(); ++i) {
      const Real value = GetElement(input, i);
      SetElement(
          expected, i,
          wraps ? static_cast<Real>(accuracy::WrapTo(to, static_cast<accuracy::Integer>(value)))
                : value);
    }
    Tensor output = Guarded(Tensor(to, input.shape()));
    Operator(context_, "Cast", {input.type()}, {{"to", static_cast<int64_t>(to)}})
        .RunInto(output, Guarded(input));
    ASSERT_TRUE(Same(output, expected)) << "from " << ToString(input.type());
  }
};
LANEWISE_ON_EACH_ISA(Cast);

TEST_P(Cast, EveryPairRoundsOnceWrapsOrSaturates) {
  for (const ElementType from : kAllTypes.members()) {
    std::vector<Real> edges = SpecialValues(from);
    for (const int bits : {7, 8, 15, 16, 31, 32, 63, 64}) {
      for (const Real step : {-1024.0, -128.0, -1.0, -0.5, 0.0, 1.0}) {
        edges.push_back(std::ldexp(Real{1}, bits) + step);
        edges.push_back(-edges.back());
      }
    }
    for (const ElementType to : kAllTypes.members()) {
      ExpectExact(Make(from, {std::ssize(edges)}, edges), to);
      ExpectExact(RandomBits(from, {777}, random_), to);
      for (int64_t length = 0; length < 34; ++length)
        ExpectExact(Uniform(from, {length}, random_, 300), to);
    }
  }
}

// Rounding through an intermediate type turns a value just off a tie into the tie.
TEST_P(Cast, ValuesBesideATieRoundOnce) {
  for (const ElementType to : {kFloat16, kBFloat16, kFloat32, kFloat64}) {
    const Tensor grid = RandomBits(to, {1500}, random_);
    for (const ElementType from : {kFloat64, kFloat32, kInt32, kUint32, kInt64, kUint64}) {
      std::vector<Real> values;
      for (size_t i = 0; i < grid.size(); ++i) {
        const Real point =
            i < 16 ? static_cast<Real>(i) * accuracy::Ulp(to, 0) : GetElement(grid, i);
        const Real tie = point + accuracy::Ulp(to, point) / 2;
        if (!std::isfinite(tie)) continue;
        const Real nudge = kFloatTypes.contains(from) ? accuracy::Ulp(from, tie) : 1;
        values.insert(values.end(), {tie - nudge, tie, tie + nudge});
      }
      ExpectExact(Make(from, {std::ssize(values)}, values), to);
    }
  }
}

TEST_P(Cast, EverySixteenBitFloatSurvivesFloat32) {
  const Tensor patterns = Iota(kUint16, {65536});
  for (const ElementType half : kHalfTypes.members()) {
    const Tensor all =
        Tensor::Borrow(half, patterns.shape(), patterns.data(), patterns.byte_size());
    ExpectExact(all, kFloat32);
    EXPECT_TRUE(Same(
        Run("Cast", {Run("Cast", {all}, {{"to", 1}})}, {{"to", static_cast<int64_t>(half)}}), all));
  }
}

}  // namespace
}  // namespace lanewise
