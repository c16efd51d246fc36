// Which nodes the fast precision changes, and by how much. The reference is the node in float64.
#include <algorithm>
#include <cmath>
#include <cstdlib>

#include "tests/support/model_builder.h"
#include "tests/support/testing.h"

namespace lanewise {
namespace {

class FastPrecision : public testing::Test {
 protected:
  static Options With(Precision precision, size_t threads = 1) {
    return {.threads = threads, .precision = precision};
  }
  Tensor Draw(const Shape& shape, ElementType type = kFloat32) {
    return Uniform(type, shape, random_, 1);
  }
  Tensor Apply(std::string_view op, const std::vector<Tensor>& inputs,
               const Attributes& attributes = {}) const {
    return Call(context_, op, inputs, attributes);
  }
  Tensor Wide(const Tensor& tensor) const {
    return Apply("Cast", {tensor}, {{"to", static_cast<int64_t>(kFloat64)}});
  }

  static ModelBuilder OneNode(const std::string& op, const Tensor& weights,
                              const Attributes& attributes = {}) {
    ModelBuilder model(22);
    model.Input("x", weights.type())
        .Initializer("w", weights)
        .Node(op, {"x", "w"}, {"y"}, attributes)
        .Output("y");
    return model;
  }
  static std::string Methods(const Session& session) {
    std::string methods;
    for (const StepInfo& step : session.steps()) methods += step.method;
    return methods;
  }

  // Checks the method, and each output against the error bound, which follows from the norms of the
  // inputs and weights that the output reads. The operator itself gives each squared norm, when
  // applied to the squares of one operand and to ones in place of the other.
  void Check(const std::string& op, const Tensor& x, const Tensor& w, const Attributes& attributes,
             double depth, const std::string& method) {
    const ModelBuilder model = OneNode(op, w, attributes);
    const Session session = model.Load(With(Precision::kFast));
    EXPECT_EQ(Methods(session), method);
    const Tensor y = session.Run({{"x", x}})[0];
    EXPECT_TRUE(Same(model.Load(With(Precision::kFast, 3)).Run({{"x", x}})[0], y));
    const auto power = [&](const Tensor& tensor, Real exponent) {
      return Apply("Pow", {Wide(tensor), Make(kFloat64, {}, {exponent})});
    };
    const std::vector<double> x_squares =
        Doubles(Apply(op, {power(x, 2), power(w, 0)}, attributes));
    const std::vector<double> w_squares =
        Doubles(Apply(op, {power(x, 0), power(w, 2)}, attributes));
    const std::vector<double> expected = Doubles(Apply(op, {Wide(x), Wide(w)}, attributes));
    const std::vector<double> actual = Doubles(y);
    ASSERT_EQ(actual.size(), expected.size());
    for (size_t i = 0; i < actual.size(); ++i) {
      if (std::isfinite(expected[i])) {
        ASSERT_NEAR(actual[i], expected[i], std::sqrt(depth * x_squares[i] * w_squares[i]) / 32000)
            << op << " " << i;
      } else {
        ASSERT_FALSE(std::isfinite(actual[i])) << op << " " << i;
      }
    }
  }

  Context context_{With(Precision::kExact)};
  Random random_{1};
};

TEST_F(FastPrecision, TheOptionOverridesTheEnvironment) {
  EXPECT_EQ(Context().precision(), Precision::kExact);
  setenv("LANEWISE_PRECISION", "fast", 1);
  EXPECT_EQ(Context().precision(), Precision::kFast);
  EXPECT_EQ(OneNode("MatMul", Draw({2, 2})).Load().precision(), Precision::kFast);
  EXPECT_EQ(Context(With(Precision::kExact)).precision(), Precision::kExact);
  setenv("LANEWISE_PRECISION", "quick", 1);
  EXPECT_TRUE(
      Fails([] { const Context context; }, {"LANEWISE_PRECISION", "quick", "exact or fast"}));
  EXPECT_EQ(Context(With(Precision::kFast)).precision(), Precision::kFast);
  unsetenv("LANEWISE_PRECISION");
}

TEST_F(FastPrecision, ProductsWithConstantWeights) {
  Check("MatMul", Draw({2, 5, 70}), Draw({70, 50}), {}, 70, "int16");
  Check("MatMul", Draw({600}), Draw({600, 30}), {}, 304, "int16");
  Check("MatMul", Draw({0, 70}), Draw({70, 50}), {}, 70, "int16");
  Check("Gemm", Draw({70, 9}), Draw({50, 70}), {{"transA", 1}, {"transB", 1}}, 70, "int16");
}

TEST_F(FastPrecision, ConvolutionsWithConstantWeights) {
  Check("Conv", Draw({2, 64, 3, 3}), Draw({48, 64, 1, 1}), {}, 64, "matrix product, int16");
  Check("Conv", Draw({1, 30, 7, 6}), Draw({50, 15, 3, 3}),
        {{"group", 2}, {"strides", Ints{2, 1}}, {"pads", Ints{1, 0, 1, 1}}}, 135,
        "matrix product, int16");
  Check("ConvTranspose", Draw({1, 140, 3, 2}), Draw({140, 45, 3, 2}),
        {{"group", 2}, {"strides", Ints{2, 2}}}, 70, "int16");
}

TEST_F(FastPrecision, WinogradKeepsTheBoundBesideUnevenPixels) {
  const Attributes padded = {{"pads", Ints{1, 1, 1, 1}}};
  const Tensor weights = Draw({48, 64, 3, 3});
  // Pixels that are huge, not finite, all zeros and tiny. The last squares stay ordinary.
  Tensor gains = Apply("Expand", {Floats({}, {1}), List({1, 1, 13, 10})});
  SetElement(gains, 12, 300);
  SetElement(gains, 19, kInf);
  for (const size_t corner : {40u, 47u}) {
    for (size_t i = 0; i < 9; ++i)
      SetElement(gains, corner + i / 3 * 10 + i % 3, corner == 40 ? 0 : 1e-3);
  }
  const Tensor image = Apply("Mul", {Draw({1, 64, 13, 10}), gains});
  Check("Conv", image, weights, padded, 288, "Winograd, int16");

  const Session session = OneNode("Conv", weights, padded).Load(With(Precision::kFast));
  const Tensor plain = Draw({1, 64, 13, 10});
  const Tensor batch = session.Run({{"x", Apply("Concat", {image, plain}, {{"axis", 0}})}})[0];
  const Tensor alone = session.Run({{"x", plain}})[0];
  EXPECT_TRUE(Same(Apply("Gather", {batch, List({1})}), alone));
  Options direct = With(Precision::kFast);
  direct.winograd = false;
  EXPECT_FALSE(Same(OneNode("Conv", weights, padded).Load(direct).Run({{"x", plain}})[0], alone));
}

TEST_F(FastPrecision, WhatCannotGainOrIsOutOfRangeStaysExact) {
  Tensor infinite = Draw({64, 64});
  SetElement(infinite, 5, -kInf);
  for (const Tensor& weights :
       {Draw({8, 500}), Draw({500, 8}), Draw({32, 32}), Draw({64, 64}, kFloat64), infinite}) {
    const Tensor x = Draw({3, weights.shape()[0]}, weights.type());
    const Session session = OneNode("MatMul", weights).Load(With(Precision::kFast));
    EXPECT_EQ(Methods(session), "");
    EXPECT_TRUE(Same(session.Run({{"x", x}})[0], Apply("MatMul", {x, weights})));
  }
}

TEST_F(FastPrecision, ProductsThatShareAnOperandConvertItOnce) {
  const std::vector<Tensor> weights = {Draw({530, 24}), Draw({30, 530})};
  const Tensor bias = Draw({24});
  const Session session = ModelBuilder()
                              .Input("x")
                              .Initializer("v", weights[0])
                              .Initializer("w", weights[1])
                              .Initializer("b", bias)
                              .Node("MatMul", {"x", "v"}, {"p"})
                              .Node("Add", {"p", "b"}, {"y"})
                              .Node("Gemm", {"x", "w"}, {"z"}, {{"transB", 1}})
                              .Output("y")
                              .Output("z")
                              .Load(With(Precision::kFast));
  ASSERT_EQ(session.steps().size(), 3);
  EXPECT_EQ(session.steps()[0].operators, "ScaleRows");
  for (const int64_t rows : {0, 1, 19}) {
    const NamedTensors fed = {{"x", Draw({rows, 530})}};
    const std::vector<Tensor> results = session.Run(fed);
    EXPECT_TRUE(Same(
        results[0],
        Apply("Add",
              {OneNode("MatMul", weights[0]).Load(With(Precision::kFast)).Run(fed)[0], bias})));
    EXPECT_TRUE(Same(
        results[1],
        OneNode("Gemm", weights[1], {{"transB", 1}}).Load(With(Precision::kFast)).Run(fed)[0]));
  }
  for (const Shape& wrong : {Shape{}, Shape{2, 0}, Shape{2, 529}})
    EXPECT_TRUE(Fails([&] { session.Run({{"x", Draw(wrong)}}); }, {"MatMul"}));
}

TEST_F(FastPrecision, BothProductsOfAttention) {
  ModelBuilder model;
  model.Input("q")
      .Input("k")
      .Input("v")
      .Node("Transpose", {"k"}, {"t"}, {{"perm", Ints{0, 2, 1}}})
      .Node("MatMul", {"q", "t"}, {"s"})
      .Node("Softmax", {"s"}, {"p"})
      .Node("MatMul", {"p", "v"}, {"y"})
      .Output("y");
  const Session fast = model.Load(With(Precision::kFast));
  const Session exact = model.Load(With(Precision::kExact));
  // A depth or a width of 8 keeps that product in float32, so each is seen alone.
  for (const auto& [depth, width] : {std::pair<int64_t, int64_t>{40, 8}, {8, 40}}) {
    NamedTensors fed = {
        {"q", Draw({2, 7, depth})}, {"k", Draw({2, 90, depth})}, {"v", Draw({2, 90, width})}};
    const Tensor y = fast.Run(fed)[0];
    EXPECT_TRUE(Near(y, exact.Run(fed)[0], 3e-4));
    EXPECT_FALSE(Same(y, exact.Run(fed)[0]));
    NamedTensors one_query = fed;
    one_query["q"] = Apply("Gather", {fed["q"], List({4})}, {{"axis", 1}});
    // So few queries would not repay the conversion of K and V.
    EXPECT_TRUE(Same(fast.Run(one_query)[0], exact.Run(one_query)[0]));
    NamedTensors five_queries = fed;
    const Tensor five = List({4, 0, 6, 1, 2});
    five_queries["q"] = Apply("Gather", {fed["q"], five}, {{"axis", 1}});
    EXPECT_TRUE(Same(fast.Run(five_queries)[0], Apply("Gather", {y, five}, {{"axis", 1}})));
    // A head whose K or V is not finite is computed in float32, and leaves the others as they were.
    SetElement(fed[depth > width ? "k" : "v"], 3, -kInf);
    const Tensor mixed = fast.Run(fed)[0];
    EXPECT_TRUE(
        Same(Apply("Gather", {mixed, List({0})}), Apply("Gather", {exact.Run(fed)[0], List({0})})));
    EXPECT_TRUE(Same(Apply("Gather", {mixed, List({1})}), Apply("Gather", {y, List({1})})));
  }
}

TEST_F(FastPrecision, WeightsAreHeldIn16Bits) {
  for (const auto& [op, shape] : {std::pair<std::string, Shape>{"MatMul", {256, 256}},
                                  {"Conv", {64, 64, 3, 3}},
                                  {"ConvTranspose", {128, 128, 2, 2}}}) {
    const auto bytes = [&](ElementType type, Precision precision) {
      return static_cast<double>(
          OneNode(op, Draw(shape, type)).Load(With(precision)).memory_bytes());
    };
    const double exact = bytes(kFloat32, Precision::kExact);
    EXPECT_LE(bytes(kFloat32, Precision::kFast), 0.6 * exact) << op;
    // Winograd's transformed weights would lose bits as 16-bit floats.
    if (op == "Conv") continue;
    EXPECT_LE(bytes(kFloat16, Precision::kExact), 0.6 * exact) << op;
    EXPECT_LE(bytes(kBFloat16, Precision::kExact), 0.6 * exact) << op;
  }
}

}  // namespace
}  // namespace lanewise
