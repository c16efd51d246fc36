// What the elementwise operators do beyond their rows' kernels.
#include <cmath>

#include "tests/support/model_builder.h"
#include "tests/support/testing.h"

namespace lanewise {
namespace {

class ElementwiseOps : public IsaTest {};
LANEWISE_ON_EACH_ISA(ElementwiseOps);

TEST_P(ElementwiseOps, ClipKeepsNanAndAnInfinityThatItHasNoBoundFor) {
  const Tensor x = Floats({5}, {-kInf, -0.0, 3, kInf, kNan});
  const Tensor zero = Floats({}, {0});
  const Tensor two = Floats({}, {2});
  EXPECT_TRUE(Same(Run("Clip", {x}), x));
  EXPECT_TRUE(Same(Run("Clip", {x, zero}), Floats({5}, {0, 0, 3, kInf, kNan})));
  EXPECT_TRUE(Same(Run("Clip", {x, Tensor(), two}), Floats({5}, {-kInf, -0.0, 2, 2, kNan})));
  EXPECT_TRUE(Same(Run("Clip", {x, two, zero}), Floats({5}, {0, 0, 0, 0, kNan})));
  EXPECT_TRUE(Same(Run("Clip", {x}, {{"max", 2.0f}}, 10), Floats({5}, {-kInf, -0.0, 2, 2, kNan})));
  EXPECT_TRUE(Same(
      Run("Clip", {Make(kFloat16, {}, {5}), Make(kFloat16, {1}, {1}), Make(kFloat16, {1}, {2})}),
      Make(kFloat16, {}, {2})));
  EXPECT_TRUE(Same(Run("Clip", {List({INT64_MIN, INT64_MAX}), Make(kInt64, {}, {-1})}),
                   List({-1, INT64_MAX})));
}

TEST_P(ElementwiseOps, PReluBroadcastsOneWayOnly) {
  EXPECT_TRUE(Same(Run("PRelu", {Floats({2, 2}, {-1, -1, 1, -2}), Floats({2}, {2, 3})}),
                   Floats({2, 2}, {-2, -3, 1, -6})));
  EXPECT_TRUE(Fails([&] { Run("PRelu", {Iota(kFloat32, {2}), Iota(kFloat32, {3, 2})}); },
                    {"PRelu", "[3, 2]", "[2]"}));
}

TEST_P(ElementwiseOps, VariadicOperatorsTakeAnyNumberOfInputs) {
  for (const int count : {1, 3, 16, 17, 70}) {
    std::vector<Tensor> inputs;
    for (int i = 0; i < count; ++i)
      inputs.push_back(i == count - 1 ? Floats({2}, {1, -1}) : Floats({}, {1}));
    EXPECT_TRUE(Same(Run("Sum", inputs), Floats({2}, {count + 0.0, count - 2.0})));
    EXPECT_TRUE(Same(Run("Mean", inputs), Floats({2}, {1, (count - 2.0) / count})));
    EXPECT_TRUE(Same(Run("Min", inputs), Floats({2}, {1, -1})));
    EXPECT_TRUE(Same(Run("Max", inputs), Floats({2}, {1, count == 1 ? -1.0 : 1.0})));
  }
  const Tensor large = Make(kFloat16, {1}, {60000});
  EXPECT_TRUE(Same(Run("Mean", {large, large}), large));
}

TEST_P(ElementwiseOps, RemaindersFollowTheirMode) {
  const Tensor a = List({-7, 7, INT64_MIN, INT64_MAX});
  const Tensor b = List({2, -2, -1, 10});
  EXPECT_TRUE(Same(Run("Mod", {a, b}), List({1, -1, 0, 7})));
  EXPECT_TRUE(Same(Run("Mod", {a, b}, {{"fmod", 1}}), List({-1, 1, 0, 7})));
  EXPECT_TRUE(Fails([&] { Run("Mod", {a, List({0})}); }, {"Mod", "division by zero"}));
}

TEST_P(ElementwiseOps, AttributesReachTheKernels) {
  const Tensor x = Floats({3}, {-kInf, 1, kInf});
  EXPECT_TRUE(Same(Run("IsInf", {x}, {{"detect_negative", 0}}), Make(kBool, {3}, {0, 0, 1})));
  EXPECT_TRUE(Same(Run("IsInf", {x}, {{"detect_positive", 0}}), Make(kBool, {3}, {1, 0, 0})));
  EXPECT_TRUE(Same(Run("Celu", {x}, {{"alpha", -1.0f}}), x));
  EXPECT_TRUE(Same(Run("Swish", {Floats({1}, {1e30})}, {{"alpha", 0.0f}}), Floats({1}, {5e29})));
  const Tensor bytes = Make(kUint8, {3}, {129, 129, 129});
  const Tensor counts = Make(kUint8, {3}, {1, 7, 8});
  EXPECT_TRUE(Same(Run("BitShift", {bytes, counts}, {{"direction", "RIGHT"}}),
                   Make(kUint8, {3}, {64, 1, 0})));
  EXPECT_TRUE(Fails([&] { Run("BitShift", {bytes, counts}); }, {"'direction'"}));
}

TEST_P(ElementwiseOps, IntegersPassThroughFloatFunctions) {
  EXPECT_TRUE(Same(Run("Shrink", {List({INT64_MAX, -5, 1})}, {{"bias", 2.0f}, {"lambd", 1.5f}}),
                   List({INT64_MAX - 2, -3, 0})));
  EXPECT_TRUE(Same(Run("Shrink", {List({-2, 5})}, {{"bias", 1.5f}}), List({0, 3})));
  EXPECT_TRUE(Same(Run("Erf", {List({-9, 1, 9})}, {}, 9), List({-1, 0, 1})));
}

TEST_P(ElementwiseOps, PowShortCutsKeepTheSpecialCases) {
  for (const ElementType type : kFloatTypes.members()) {
    const std::vector<Real> special = SpecialValues(type);
    const Tensor x = Make(type, {std::ssize(special)}, special);
    for (const Real power : {2.0, 3.0, 0.5, -1.0}) {
      const Session session = ModelBuilder()
                                  .Input("x", type)
                                  .Initializer("p", Floats({1, 1}, {power}))
                                  .Node("Pow", {"x", "p"}, {"y"})
                                  .Output("y")
                                  .Load(options());
      const Tensor y = session.Run({{"x", x}})[0];
      ASSERT_EQ(y.shape(), (Shape{1, x.shape()[0]}));
      for (size_t i = 0; i < x.size(); ++i) {
        EXPECT_LE(accuracy::UlpError(type, GetElement(y, i), std::pow(GetElement(x, i), power)), 2)
            << GetElement(x, i) << " to the " << power;
      }
    }
  }
}

TEST_P(ElementwiseOps, ValuesThatUsersExpectExactlyAreExact) {
  for (const ElementType type : {kFloat32, kFloat64}) {
    const auto at = [&](std::string_view op, Real x) {
      return GetElement(Run(op, {Make(type, {}, {x})}), 0);
    };
    for (const std::string_view op : {"Exp", "Cos", "Cosh"}) EXPECT_EQ(at(op, 0), 1) << op;
    for (const std::string_view op : {"Tanh", "Erf", "Sigmoid", "Softsign", "HardSigmoid"})
      EXPECT_EQ(at(op, kInf), 1) << op;
    for (const std::string_view op : {"Gelu", "Mish", "Swish", "Softplus", "HardSwish"})
      EXPECT_EQ(at(op, 50), 50) << op;
    EXPECT_EQ(at("Sigmoid", 0), 0.5);
    EXPECT_EQ(at("Elu", -kInf), -1);
  }
}

TEST_P(ElementwiseOps, ErfStaysWithinOneAndReachesIt) {
  std::vector<Real> inputs;
  for (int step = 3 << 12; step <= 5 << 12; ++step)
    inputs.push_back(std::ldexp(Real{1}, -12) * step);
  const Tensor results =
      Run("Erf", {Make(kFloat32, {static_cast<int64_t>(inputs.size())}, inputs)});
  for (size_t i = 0; i < inputs.size(); ++i) {
    ASSERT_LE(GetElement(results, i), 1) << inputs[i];
    ASSERT_TRUE(inputs[i] < 4 || GetElement(results, i) == 1) << inputs[i];
  }
}

TEST(StreamedOutput, EqualsTheOrdinaryOneAtAnyAlignment) {
  constexpr int64_t kCount = (26 << 20) + 5;
  const Context context({.threads = 2});
  const Tensor row = Iota(kUint8, {1, 251});
  Tensor column(kUint8, {kCount / 251, 1});
  for (size_t i = 0; i < column.size(); ++i)
    column.mutable_values<uint8_t>()[i] = static_cast<uint8_t>(i);
  std::vector<uint8_t> memory(column.size() * 251 + 4, 7);
  Tensor sum = Tensor::Borrow({kCount / 251, 251}, std::span(memory).subspan(3, memory.size() - 4));
  Operator(context, "Add", {kUint8, kUint8}).RunInto(sum, column, row);
  const uint8_t* next = memory.data() + 3;
  size_t wrong = 0;
  for (size_t i = 0, rows = column.size(); i < rows; ++i) {
    for (size_t j = 0; j < 251; ++j) wrong += *next++ != static_cast<uint8_t>(i + j) ? 1 : 0;
  }
  EXPECT_EQ(wrong, 0);
  EXPECT_EQ(memory[2] + memory.back(), 14);
}

}  // namespace
}  // namespace lanewise
