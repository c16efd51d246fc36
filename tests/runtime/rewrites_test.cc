// Each rewrite alone: what it leaves of a graph, and that the results stay.
#include <functional>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "core/view.h"
#include "opset/schema/registry.h"
#include "proto/reader.h"
#include "runtime/graph/flatten.h"
#include "runtime/graph/infer_shapes.h"
#include "runtime/graph/solve_types.h"
#include "runtime/rewrites/rewrites.h"
#include "tests/support/model_builder.h"
#include "tests/support/testing.h"

namespace lanewise {
namespace {

class Rewrites : public testing::Test {
 protected:
  // The operators of the main graph after these rewrites.
  std::string After(std::initializer_list<Rewrite*> rewrites) const {
    Device device({});
    FlatModel flat = Flatten(ReadModel(model_.Bytes(), {}), {});
    for (FlatNode& node : flat.graphs[0].nodes) {
      if (node.Is(stand_in_.declaration.name)) node.definition = &stand_in_;
    }
    SolveTypes(flat);
    InferShapes(flat, device);
    Editor editor(flat, device);
    for (Rewrite* rewrite : rewrites) {
      if (rewrite(editor)) editor.Compact();
    }
    std::string text;
    for (const FlatNode& node : flat.graphs[0].nodes)
      text += (text.empty() ? "" : " ") + node.op_type + node.fused_types +
              (node.once_per_shape ? "*" : "");
    return text;
  }

  // Compares the results with all rewrites to those with none, on random inputs of these shapes. A
  // tolerance of 0 demands the same bits.
  void ExpectSameResults(const std::map<std::string, Shape>& shapes, double tolerance) {
    NamedTensors inputs;
    for (const auto& [name, shape] : shapes) inputs[name] = Uniform(type_, shape, random_, 1);
    const std::vector<Tensor> expected = model_.Load({.optimize = false}).Run(inputs);
    const Session session = model_.Load();
    for (int run = 0; run < 2; ++run) {
      const std::vector<Tensor> actual = session.Run(inputs);
      for (size_t i = 0; i < actual.size(); ++i)
        EXPECT_TRUE(tolerance == 0 ? Same(actual[i], expected[i])
                                   : Near(actual[i], expected[i], tolerance))
            << "output " << i;
    }
  }

  // Op, Constant, Number and Weights add to the model, and return the name of the new value.
  std::string Op(const std::string& op, const Names& inputs, const Attributes& attributes = {}) {
    model_.Node(op, inputs, {NewName()}, attributes);
    return last_;
  }
  std::string Constant(const Tensor& tensor) {
    model_.Initializer(NewName(), tensor);
    return last_;
  }
  std::string Number(double value) { return Constant(Make(type_, {}, {value})); }
  std::string Weights(const Shape& shape) { return Constant(Uniform(type_, shape, random_, 1)); }
  std::string NewName() { return last_ = "v" + std::to_string(count_++); }

  // Starts another model, whose values are of `type`.
  void Restart(ElementType type, const std::map<std::string, Ints>& inputs, int64_t opset = 21) {
    type_ = type;
    model_ = ModelBuilder(opset);
    for (const auto& [name, dims] : inputs) model_.Input(name, type, dims);
  }

  // The operators of each step of the loaded model.
  std::string Plan() const {
    std::string text;
    for (const StepInfo& step : model_.Load().steps())
      text += (text.empty() ? "" : " ") + step.operators;
    return text;
  }

  ElementType type_ = kFloat32;
  // After() gives this definition to the nodes whose operator has the same name.
  OperatorDefinition stand_in_{};
  ModelBuilder model_ = ModelBuilder(21).Input("x");
  Random random_{1};
  std::string last_;
  int count_ = 0;
};

TEST_F(Rewrites, ConstantsAreFoldedUnlessTheyGrowOrFail) {
  const std::string folded = Op("Transpose", {Op("Exp", {Weights({2, 3})})});
  model_.Output(Op("Add", {"x", folded}));
  EXPECT_EQ(After({FoldConstants}), "Add");
  ExpectSameResults({{"x", {3, 2}}}, 0);
  model_.Output(Op("ConstantOfShape", {Constant(List({1 << 20}))}))
      .Output(Op("ConstantOfShape", {Constant(List({int64_t{1} << 40}))}));
  model_.Output(Op("Div", {Constant(List({1})), Constant(List({0}))}));
  EXPECT_EQ(After({FoldConstants}), "Add ConstantOfShape ConstantOfShape Div");
}

TEST_F(Rewrites, DuplicatesIdentitiesAndDeadNodesGo) {
  Op("Sin", {"x"});
  const std::string first = Op("Mul", {Op("Identity", {"x"}), Number(2)});
  const std::string second = Op("Mul", {Op("Dropout", {"x"}), Number(2)});
  model_.Output(first)
      .Output(second)
      .Output(Op("Mul", {"x", Number(0)}))
      .Output(Op("Mul", {"x", Number(-0.0)}));
  model_.Output(Op("Elu", {"x"}, {{"alpha", 1.0f}})).Output(Op("Elu", {"x"}, {{"alpha", 2.0f}}));
  EXPECT_EQ(After({RemoveNoOps, MergeDuplicates}), "Mul Mul Mul Elu Elu");
  ExpectSameResults({{"x", {5}}}, 0);
}

TEST_F(Rewrites, ARandomOperatorIsNeverFoldedMergedOrKept) {
  const std::string weights = Weights({3});
  model_.Output(Op("Sub", {Op("Sin", {weights}), Op("Sin", {weights})}));
  model_.Output(Op("Sin", {Op("Cast", {Op("Size", {"x"})}, {{"to", 1}})}));
  const auto rewrites = {MergeDuplicates, FoldConstants, MarkShapeArithmetic};
  EXPECT_EQ(After(rewrites), "Size* Cast* Sin*");
  stand_in_ = *FindOperator("", "Sin");
  stand_in_.traits.deterministic = false;
  EXPECT_EQ(After(rewrites), "Sin Sin Sub Size* Cast* Sin");
}

TEST_F(Rewrites, AnIfOnAConstantBecomesItsBranch) {
  const auto branch = [](const std::string& op) {
    return ModelBuilder().Node(op, {"x"}, {op + "_x"}).Output(op + "_x").graph();
  };
  const std::string is_matrix = Op("Equal", {Op("Size", {Weights({2})}), Constant(List({2}))});
  model_.Node(WithGraph(WithGraph(MakeNode("If", {is_matrix}, {"y"}), "then_branch", branch("Neg")),
                        "else_branch", branch("Abs")));
  model_.Output(Op("Exp", {"y"}));
  EXPECT_EQ(Plan(), "Neg+Exp");
  ExpectSameResults({{"x", {5}}}, 0);
}

TEST_F(Rewrites, TwoDomainsMayEachHaveAGelu) {
  schema::OperatorSetIdProto& microsoft = *model_.proto().add_opset_import();
  microsoft.set_domain("com.microsoft");
  microsoft.set_version(1);
  model_.Output(Op("com.microsoft::Gelu", {"x"})).Output(Op("Gelu", {"x"}));
  const std::vector<Tensor> results = model_.Load().Run({{"x", Floats({2}, {1, -1})}});
  EXPECT_TRUE(Near(results[0], Floats({2}, {0.841345, -0.158655}), 1e-6));
  EXPECT_TRUE(Same(results[0], results[1]));
  // Only ONNX's has this attribute.
  model_.Output(Op("com.microsoft::Gelu", {"x"}, {{"approximate", "tanh"}}));
  EXPECT_TRUE(Fails([&] { model_.Load(); }, {"Gelu", "approximate"}));
}

TEST_F(Rewrites, ACastIsAlwaysHonoured) {
  model_.Output(Op("Cast", {Op("Cast", {"x"}, {{"to", 10}})}, {{"to", 1}}));
  ExpectSameResults({{"x", {50}}}, 0);
}

TEST_F(Rewrites, GeluAndSwishAreRecognisedInAnyOrder) {
  const auto gate = [&](const char* curve, const std::string& argument) {
    return Op("Add", {Number(1), Op(curve, {argument})});
  };
  model_.Output(
      Op("Mul", {Op("Mul", {"x", gate("Erf", Op("Div", {"x", Number(1.4142135)}))}), Number(0.5)}));
  model_.Output(Op(
      "Mul", {"x", Op("Mul", {Number(0.5), gate("Erf", Op("Mul", {"x", Number(0.70710678)}))})}));
  const std::string cubic =
      Op("Add", {"x", Op("Mul", {Op("Pow", {"x", Number(3)}), Number(0.044715)})});
  model_.Output(Op("Mul", {Op("Mul", {"x", Number(0.5)}),
                           gate("Tanh", Op("Mul", {cubic, Number(0.79788456)}))}));
  model_.Output(Op("Mul", {Op("Sigmoid", {"x"}), "x"}));
  EXPECT_EQ(After({RecogniseActivations}), "Gelu Gelu Gelu Swish");
  model_.Output(
      Op("Mul", {Op("Mul", {"x", gate("Erf", Op("Div", {"x", Number(1.41)}))}), Number(0.5)}));
  EXPECT_EQ(After({RecogniseActivations}), "Gelu Gelu Gelu Swish Div Erf Add Mul Mul");
  ExpectSameResults({{"x", {99}}}, 3e-7);
}

TEST_F(Rewrites, NormalizationsAreRecognised) {
  const std::string last = Constant(List({-1}));
  const auto deviation = [&](const std::string& x) {
    return Op("Sqrt",
              {Op("Add", {Op("ReduceMean", {Op("Pow", {x, Number(2)}), last}), Number(0.01)})});
  };
  const std::string centred = Op("Sub", {"x", Op("ReduceMean", {"x", last})});
  model_.Output(Op(
      "Add", {Op("Mul", {Op("Div", {centred, deviation(centred)}), Weights({7})}), Weights({7})}));
  model_.Output(Op("Mul", {"x", Op("Reciprocal", {deviation("x")})}));
  EXPECT_EQ(After({RecogniseNormalizations}), "LayerNormalization RMSNormalization");
  for (const Shape& shape : {Shape{3, 7}, Shape{3, 1}, Shape{0, 7}})
    ExpectSameResults({{"x", shape}}, 1e-6);
}

TEST_F(Rewrites, BatchNormalizationAndScalesGoIntoTheWeights) {
  const std::string variance = Constant(Floats({3}, {1, 2, 3}));
  const std::string normal = Op(
      "BatchNormalization",
      {Op("Conv", {"x", Weights({3, 2, 2})}), Weights({3}), Weights({3}), Weights({3}), variance});
  model_.Output(Op("Add", {Op("Mul", {normal, Weights({3, 1})}), Weights({3})}));
  EXPECT_EQ(After({FoldIntoWeights}), "Conv+BatchNormalization+Mul Add");
  ExpectSameResults({{"x", {2, 2, 4}}}, 1e-6);
}

TEST_F(Rewrites, SubnormalWeightsBecomeZerosOnlyBesideOrdinaryOnes) {
  // Input 0 meets only subnormals, and so does output 0. The input picks input 0.
  constexpr Real kTiny = 0x1p-130;
  const auto run = [&](const std::string& op, int64_t size, const Options& options, Real other) {
    std::vector<Real> weights(size * size, other), picked(size);
    for (int64_t i = 0; i < size; ++i) weights[i] = weights[i * size] = kTiny;
    picked[0] = 0x1p100;
    const auto shape = [&](int64_t rows) {
      return op == "Conv" ? Shape{rows, size, 1} : Shape{rows, size};
    };
    Restart(kFloat32, {});
    model_.Input("x").Output(Op(op, {"x", Constant(Floats(shape(size), weights))}));
    return Doubles(model_.Load(options).Run({{"x", Floats(shape(1), picked)}})[0]);
  };
  for (const std::string op : {"MatMul", "Gemm", "Conv"}) {
    std::vector<double> expected(64);
    expected[0] = 0x1p-30;
    EXPECT_EQ(run(op, 64, {}, 1), expected) << op;
    EXPECT_EQ(run(op, 64, {.optimize = false}, 1), std::vector(64, 0x1p-30)) << op;
    EXPECT_EQ(run(op, 64, {}, 0x1p-100), std::vector(64, 0x1p-30)) << op;
    EXPECT_EQ(run(op, 63, {}, 1), std::vector(63, 0x1p-30)) << op;
  }
}

TEST_F(Rewrites, AnOutputChannelOfSubnormalsIsKeptInEitherLayout) {
  constexpr int64_t kInputs = 128, kOutputs = 32;
  for (const bool transposed : {false, true}) {
    // Output 1 has subnormal weights. Output 2 has none but zeros, and a subnormal bias.
    std::vector<Real> weights(kInputs * kOutputs, 1), bias(kOutputs, 1);
    for (int64_t i = 0; i < kInputs; ++i) {
      weights[transposed ? kInputs + i : i * kOutputs + 1] = 0x1p-130;
      weights[transposed ? 2 * kInputs + i : i * kOutputs + 2] = 0;
    }
    bias[1] = 0;
    bias[2] = 0x1p-130;
    Restart(kFloat32, {{"x", {1, kInputs}}});
    const Shape shape = transposed ? Shape{kOutputs, kInputs} : Shape{kInputs, kOutputs};
    model_.Output(Op("Gemm",
                     {"x", Constant(Floats(shape, weights)), Constant(Floats({kOutputs}, bias))},
                     {{"transB", int64_t{transposed}}}));
    std::vector<double> expected(kOutputs, kInputs + 1);
    expected[1] = 0x1p-123;
    expected[2] = 0;
    const Tensor ones = Floats({1, kInputs}, std::vector<Real>(kInputs, 1));
    EXPECT_EQ(Doubles(model_.Load().Run({{"x", ones}})[0]), expected);
  }
}

TEST_F(Rewrites, AChainOfConvolutionsConvertsOnlyAtItsEnds) {
  const std::string first =
      Op("PRelu", {Op("Conv", {"x", Weights({4, 2, 1, 1})}), Weights({4, 1, 1})});
  const std::string padded = Op("Pad", {Op("MaxPool", {first}, {{"kernel_shape", Ints{2, 2}}}),
                                        Constant(List({0, 0, 1, 0, 0, 0, 0, 1}))});
  const std::string resized = Op("Resize", {Op("Concat", {first, padded}, {{"axis", 1}}), "",
                                            Constant(Floats({4}, {1, 1, 2, 1}))});
  model_.Output(Op("Conv", {resized, Weights({3, 8, 2, 2})}));
  EXPECT_EQ(After({MoveChannelsLast}),
            "Transpose Conv PRelu MaxPool Pad Concat Resize Conv Transpose");
  ExpectSameResults({{"x", {2, 2, 3, 5}}}, 0);
}

TEST_F(Rewrites, TransposesCancelAndGoIntoProducts) {
  const std::string turned = Op("Transpose", {"x"}, {{"perm", Ints{1, 2, 0}}});
  model_.Output(Op("MatMul", {Op("Transpose", {turned}, {{"perm", Ints{2, 0, 1}}}),
                              Op("Transpose", {turned}, {{"perm", Ints{2, 1, 0}}})}));
  EXPECT_EQ(After({MergeTransposes}), "Transpose MatMul");
  EXPECT_EQ(After({MergeTransposes, FoldTransposesIntoProducts}), "MatMul");
  ExpectSameResults({{"x", {2, 9, 5}}}, 0);
}

TEST_F(Rewrites, HeadsAreCutOutBeforeTheirTranspose) {
  Restart(kFloat32, {{"x", {-1, -1, 3, 4, 8}}});
  const std::string heads = Op("Transpose", {"x"}, {{"perm", Ints{2, 0, 3, 1, 4}}});
  const auto part = [&](int64_t i) {
    const std::string zero = Constant(List({0}));
    return Op("Squeeze",
              {Op("Slice", {heads, Constant(List({i})), Constant(List({i + 1})), zero}), zero});
  };
  const std::string keys = part(2);
  const auto dims = [&](int64_t start, int64_t end) {
    return Op("Slice", {Op("Shape", {keys}), Constant(List({start})), Constant(List({end}))});
  };
  const auto reshaped = [&](const std::string& x, const Names& parts) {
    return Op("Reshape", {x, Op("Concat", parts, {{"axis", 0}})});
  };
  const std::string turned = Op("Transpose", {reshaped(keys, {Constant(List({-1})), dims(-2, 99)})},
                                {{"perm", Ints{0, 2, 1}}});
  model_.Output(
      Op("MatMul", {part(1), reshaped(turned, {dims(0, -2), dims(-1, 99), dims(-2, -1)})}));
  EXPECT_EQ(Plan(), "Gather Gather MatMul");
  ExpectSameResults({{"x", {2, 5, 3, 4, 8}}}, 0);
}

TEST_F(Rewrites, ReshapesThatRegroupMatricesStayAroundTheirTranspose) {
  Restart(kFloat32, {{"x", {2, 3, 4, 6}}});
  const std::string turned = Op("Transpose", {Op("Reshape", {"x", Constant(List({-1, 2, 12}))})},
                                {{"perm", Ints{0, 2, 1}}});
  model_.Output(Op("Reshape", {turned, Constant(List({2, 3, 6, 4}))}));
  EXPECT_EQ(Plan(), "Reshape Transpose Reshape");
  ExpectSameResults({{"x", {2, 3, 4, 6}}}, 0);
}

TEST_F(Rewrites, ANegativeSizeIsNotTakenForAnOpenDimension) {
  Restart(kFloat32, {{"x", {-1, 3, 4, 6}}});
  const std::string turned = Op("Transpose", {Op("Reshape", {"x", Constant(List({-1, 4, 6}))})},
                                {{"perm", Ints{0, 2, 1}}});
  const std::string heads =
      Op("Slice", {Op("Shape", {"x"}), Constant(List({1})), Constant(List({2}))});
  model_.Output(
      Op("Reshape", {turned, Op("Concat", {Constant(List({-2})), heads, Constant(List({6, 4}))},
                                {{"axis", 0}})}));
  EXPECT_TRUE(
      Fails([&] { model_.Load().Run({{"x", Iota(kFloat32, {2, 3, 4, 6})}}); }, {"Reshape", "-2"}));
}

TEST_F(Rewrites, EpiloguesGiveTheUnfusedBits) {
  model_.Input("r");
  const std::string biased = Op("Add", {Weights({70}), Op("MatMul", {"x", Weights({9, 70})})});
  model_.Output(
      Op("Mul",
         {Op("Tanh", {Op("Clip", {Op("Add", {biased, "r"}), Number(0), Number(1)})}), Number(3)}));
  EXPECT_EQ(After({FuseEpilogues}), "MatMul+Add+Add+Clip+Tanh+Mul");
  for (const Shape& residual : {Shape{13, 70}, Shape{70}, Shape{2, 13, 1}})
    ExpectSameResults({{"x", {13, 9}}, {"r", residual}}, 0);
  model_.Output(biased);
  EXPECT_EQ(After({FuseEpilogues}), "MatMul+Add Add Clip Tanh Mul");
}

TEST_F(Rewrites, APadWithZerosJoinsTheConvAfterIt) {
  const auto plan_for = [&](int64_t opset, const std::function<std::string()>& pad,
                            const Attributes& window = {}) {
    Restart(kFloat32, {{"x", {2, 3, 6, 7}}}, opset);
    model_.Output(Op("Conv", {pad(), Weights({4, 3, 3, 2})}, window));
    ExpectSameResults({{"x", {2, 3, 6, 7}}}, 1e-6);
    return After({FoldPadsIntoConvolutions});
  };
  const auto pad_by = [&](const Ints& pads, double value = 0, const Attributes& attributes = {}) {
    return [=, this] { return Op("Pad", {"x", Constant(List(pads)), Number(value)}, attributes); };
  };
  const Ints uneven{0, 0, 1, 0, 0, 0, 2, 3};
  EXPECT_EQ(plan_for(21, pad_by(uneven)), "Conv");
  EXPECT_EQ(plan_for(21, pad_by(uneven), {{"pads", Ints{0, 1, 2, 0}}, {"strides", Ints{2, 2}}}),
            "Conv");
  EXPECT_EQ(plan_for(21, pad_by(uneven), {{"auto_pad", "VALID"}, {"pads", Ints{1, 1, 1, 1}}}),
            "Conv");
  EXPECT_EQ(plan_for(10, [&] { return Op("Pad", {"x"}, {{"pads", uneven}}); }), "Conv");
  EXPECT_EQ(plan_for(21,
                     [&] {
                       return Op("Pad",
                                 {"x", Constant(List({1, 0, 2, 3})), "", Constant(List({-1, 2}))});
                     }),
            "Conv");

  EXPECT_EQ(plan_for(21, pad_by(uneven, 0.5)), "Pad Conv");
  EXPECT_EQ(plan_for(21, pad_by(uneven, 0, {{"mode", "edge"}})), "Pad Conv");
  EXPECT_EQ(plan_for(21, pad_by(uneven), {{"auto_pad", "SAME_UPPER"}}), "Pad Conv");
  EXPECT_EQ(plan_for(21, pad_by({0, 0, -1, 0, 0, 0, 2, 3})), "Pad Conv");
  EXPECT_EQ(plan_for(21, pad_by({1, 0, 1, 0, 0, 0, 2, 3})), "Pad Conv");
  EXPECT_EQ(plan_for(10, [&] { return Op("Pad", {"x"}, {{"pads", uneven}, {"value", 1.0f}}); }),
            "Pad Conv");
}

TEST_F(Rewrites, AttentionPicksAndScalesItsOperands) {
  for (const int64_t axis : {0, 2, 4}) {
    Restart(kFloat32, {});
    model_.Input("x");
    const auto part = [&](int64_t index, const Ints& order) {
      const std::string picked =
          Op("Gather", {"x", Constant(Make(kInt64, {}, {static_cast<double>(index)}))},
             {{"axis", axis}});
      return Op("Transpose", {picked}, {{"perm", order}});
    };
    const std::string q = Op("Mul", {part(2, {0, 2, 1, 3}), Number(0.5)});
    const std::string k = Op("Mul", {Number(1.5), part(0, {0, 2, 3, 1})});
    model_.Output(Op("MatMul", {Op("Softmax", {Op("MatMul", {q, k})}), part(1, {0, 2, 1, 3})}));
    EXPECT_EQ(Plan(), "Gather+Gather+Gather+Mul+Mul+MatMul+Softmax+MatMul");
    // A Gather along the last axis leaves no dense matrices, so the fused nodes then run one by
    // one.
    for (const int64_t tokens : {1, 3, 20}) {
      const Shape heads{2, tokens, 4, 9};
      ExpectSameResults({{"x", WithNewAxis(heads, static_cast<size_t>(axis), 3)}}, 1e-6);
    }
    EXPECT_THROW(model_.Load().Run({{"x", Uniform(type_, {2, 2, 2, 2, 2}, random_, 1)}}), Error);
  }
}

TEST_F(Rewrites, AttentionRunsHeadByHeadOrFallsBack) {
  model_.Input("k").Input("v").Input("mask");
  const std::string hidden =
      Op("Where", {Op("Less", {"mask", Number(0.5)}), Number(-HUGE_VAL), "mask"});
  const std::string weights =
      Op("Softmax", {Op("Add", {Op("Div", {Op("MatMul", {"x", "k"}), Number(3)}), hidden})});
  model_.Output(Op("MatMul", {Op("Where", {Op("IsNaN", {weights}), Number(0), weights}), "v"}));
  EXPECT_EQ(After({FuseAttention}), "Less Where MatMul+Div+Add+Softmax+IsNaN+Where+MatMul");
  for (const Shape& mask : {Shape{2, 1, 1, 5}, Shape{7, 5}, Shape{7, 1}, Shape{4, 1, 1, 1, 5}}) {
    ExpectSameResults(
        {{"x", {2, 3, 7, 4}}, {"k", {2, 1, 4, 5}}, {"v", {2, 3, 5, 6}}, {"mask", mask}}, 1e-6);
  }
  ExpectSameResults({{"x", {230, 4}}, {"k", {4, 2000}}, {"v", {2000, 3}}, {"mask", {230, 2000}}},
                    1e-6);
  ExpectSameResults({{"x", {3, 4}}, {"k", {4, 0}}, {"v", {0, 3}}, {"mask", {}}}, 0);
}

TEST_F(Rewrites, OnlyWhatFollowsFromShapesIsKeptBetweenRuns) {
  const std::string size = Op("Cast", {Op("Size", {Op("Relu", {"x"})})}, {{"to", 1}});
  const std::string found = Op("Size", {Op("NonZero", {Op("Relu", {"x"})})});
  model_.Output(Op("Div", {"x", size})).Output(found).Output(size);
  EXPECT_EQ(After({MarkShapeArithmetic}), "Relu Size* Cast* Relu NonZero Size Div");
  const Session session = model_.Load();
  for (int64_t run = 0; run < 60; ++run) {
    const int64_t length = 1 + run * run % 23;
    const auto results = session.Run(
        {{"x", Floats({length}, std::vector<Real>(static_cast<size_t>(length), run % 2))}});
    EXPECT_EQ(GetElement(results[1], 0), run % 2 * length);
    EXPECT_EQ(GetElement(results[2], 0), length);
  }
}

TEST_F(Rewrites, RegionsGiveTheUnfusedBitsForAnyBroadcast) {
  model_.Input("y");
  const std::string small = Op("Exp", {"y"});
  const std::string shared = Op("Mul", {"x", small});
  const std::string half = Op("Cast", {Op("Sin", {shared})}, {{"to", 10}});
  const std::string picked =
      Op("Where", {Op("Greater", {shared, Number(0)}), Op("Cast", {half}, {{"to", 1}}), "x"});
  model_.Output(picked).Output(small).Output(half);
  EXPECT_EQ(After({FuseElementwiseRegions}), "Exp+Mul+Sin+Cast+Greater+Cast+Where");
  for (const auto& [x, y] : std::vector<std::pair<Shape, Shape>>{{{70, 99}, {70, 99}},
                                                                 {{70, 99}, {99}},
                                                                 {{9, 1}, {1, 300}},
                                                                 {{}, {5}},
                                                                 {{250}, {}},
                                                                 {{250}, {1}},
                                                                 {{2, 100}, {2, 100}},
                                                                 {{5}, {1, 5}},
                                                                 {{0, 3}, {3}},
                                                                 {{3}, {0, 1}}}) {
    ExpectSameResults({{"x", x}, {"y", y}}, 0);
  }
  EXPECT_TRUE(
      Fails([&] { model_.Load().Run({{"x", Iota(kFloat32, {2})}, {"y", Iota(kFloat32, {3})}}); },
            {"'" + shared + "' (Mul): the shapes [2] and [3]"}));
}

TEST_F(Rewrites, PReluInARegionStillBroadcastsOneWay) {
  model_.Input("y").Output(Op("Sin", {Op("PRelu", {"x", "y"})}));
  EXPECT_EQ(After({FuseElementwiseRegions}), "PRelu+Sin");
  ExpectSameResults({{"x", {5}}, {"y", {}}}, 0);
  EXPECT_TRUE(
      Fails([&] { model_.Load().Run({{"x", Iota(kFloat32, {})}, {"y", Iota(kFloat32, {5})}}); },
            {"PRelu", "does not broadcast"}));
}

TEST_F(Rewrites, ARegionEndsWhereAnotherNodeNeedsItsValue) {
  const std::string early = Op("Abs", {Op("Neg", {"x"})});
  model_.Output(Op("Relu", {Op("Sub", {early, Op("ReduceMax", {early})})}));
  EXPECT_EQ(After({FuseElementwiseRegions}), "Neg+Abs ReduceMax Sub+Relu");
  ExpectSameResults({{"x", {40}}}, 0);
}

TEST_F(Rewrites, LongAndWideRegionsAreCutAndGiveTheUnfusedBits) {
  std::string value = "x";
  for (int i = 0; i < 100; ++i) {
    value = Op(i % 2 == 0 ? "Add" : "Mul", {value, i < 50 ? Weights({3}) : Number(1 + 0.01 * i)});
    if (i > 60) model_.Output(value);
  }
  const auto cuts = std::ranges::count(After({FuseElementwiseRegions}), ' ');
  EXPECT_GT(cuts, 0);
  EXPECT_LT(cuts, 50);
  ExpectSameResults({{"x", {5, 3}}}, 0);
}

TEST_F(Rewrites, OnlyAConcatOfChannelsThatNothingElseReadsJoinsItsConv) {
  const auto fuses = [&](int64_t axis, bool is_shared) {
    Restart(kFloat32, {{"x", {1, 3, 30, 30}}});
    const std::string part = Op("Conv", {"x", Weights({8, 3, 1, 1})});
    const std::string joined = Op("Concat", {part, Op("Abs", {part}), part}, {{"axis", axis}});
    const std::string result = Op("Conv", {joined, Weights({16, axis == 3 ? 8 : 24, 2, 2})});
    model_.Output(Op("GlobalMaxPool", {result}));
    if (is_shared) model_.Output(Op("GlobalMaxPool", {joined}));
    ExpectSameResults({{"x", {1, 3, 30, 30}}}, 0);
    return Plan().find("Concat+Conv") != std::string::npos;
  };
  EXPECT_TRUE(fuses(1, false));
  EXPECT_TRUE(fuses(-3, false));
  EXPECT_FALSE(fuses(3, false));
  EXPECT_FALSE(fuses(1, true));
}

// Other spellings of the usual patterns, in each type of float.
class Spellings : public Rewrites, public testing::WithParamInterface<ElementType> {
 protected:
  // For results near 1. Fused nodes round less often than separate ones, so the bits may differ.
  static double tolerance() {
    return GetParam() == kFloat32 ? 2e-6 : GetParam() == kFloat16 ? 1e-2 : 8e-2;
  }
  std::string ListOfOne(double value) { return Constant(Make(type_, {1}, {value})); }
};
INSTANTIATE_TEST_SUITE_P(Floats, Spellings, testing::Values(kFloat32, kFloat16, kBFloat16));

TEST_P(Spellings, LayerNormalizationWithAPositiveAxisAndBroadcastConstants) {
  Restart(GetParam(), {{"x", {-1, 5, 64}}}, 17);
  const Attributes last = {{"axes", Ints{2}}};
  const std::string centred = Op("Sub", {"x", Op("ReduceMean", {"x"}, last)});
  const std::string variance = Op("ReduceMean", {Op("Pow", {centred, ListOfOne(2)})}, last);
  const std::string normal =
      Op("Div", {centred, Op("Sqrt", {Op("Add", {variance, ListOfOne(0.25)})})});
  model_.Output(Op("Add", {Op("Mul", {normal, Weights({1, 1, 64})}), Weights({1, 64})}));
  EXPECT_EQ(Plan(), "LayerNormalization");
  ExpectSameResults({{"x", {2, 5, 64}}}, tolerance());
}

TEST_P(Spellings, GeluWithListsOfOneAfterABroadcastBias) {
  Restart(GetParam(), {{"x", {-1, 5, 4}}});
  const std::string y = Op("Add", {Op("MatMul", {"x", Weights({4, 64})}), Weights({1, 1, 64})});
  const std::string gate =
      Op("Add", {Op("Erf", {Op("Div", {y, ListOfOne(1.41421356)})}), ListOfOne(1)});
  model_.Output(Op("Mul", {Op("Mul", {y, gate}), ListOfOne(0.5)}));
  EXPECT_EQ(Plan(), "MatMul+Add+Gelu");
  ExpectSameResults({{"x", {2, 5, 4}}}, tolerance());
}

TEST_P(Spellings, AttentionWithReshapesAroundTheMask) {
  Restart(GetParam(),
          {{"q", {6, -1, 4}}, {"k", {6, 4, -1}}, {"v", {6, -1, 4}}, {"mask", {2, 1, -1, -1}}});
  const std::string by_head =
      Op("Reshape", {Op("MatMul", {"q", "k"}), Constant(List({2, 3, -1, 1024}))});
  const std::string masked =
      Op("Reshape", {Op("Add", {by_head, "mask"}), Constant(List({6, -1, 1024}))});
  model_.Output(Op("MatMul", {Op("Softmax", {masked}), "v"}));
  EXPECT_EQ(Plan(), "MatMul+Reshape+Add+Reshape+Softmax+MatMul");
  const std::map<std::string, Shape> shapes = {
      {"q", {6, 300, 4}}, {"k", {6, 4, 1024}}, {"v", {6, 1024, 4}}, {"mask", {2, 1, 300, 1024}}};
  ExpectSameResults(shapes, tolerance());

  // The scores alone would take 3.5 MiB in 16 bits.
  NamedTensors inputs;
  for (const auto& [name, shape] : shapes) inputs[name] = Uniform(type_, shape, random_, 1);
  EXPECT_NO_THROW(model_.Load({.threads = 1, .memory_limit = 3 << 20}).Run(inputs));
}

TEST_F(Rewrites, ErrorsShowTheModelsOrderOfAxes) {
  model_.Input("other");
  const auto convolve = [&](const std::string& x, int64_t channels) {
    return Op("Conv", {x, Weights({5, channels, 1, 1})});
  };
  const std::string first = convolve("x", 2);
  const std::string second = convolve("other", 2);
  const ModelBuilder start = model_;
  const std::vector<std::function<std::string()>> misuses = {
      [&] { return convolve(first, 4); },
      [&] { return convolve(Op("Add", {first, second}), 5); },
      [&] { return convolve(Op("Relu", {Op("Mul", {first, second})}), 5); },
      [&] { return convolve(Op("Concat", {first, second}, {{"axis", 1}}), 10); },
  };
  for (const auto& misuse : misuses) {
    model_ = start;
    model_.Output(misuse());
    const NamedTensors inputs = {{"x", Iota(kFloat32, {1, 2, 7, 9})},
                                 {"other", Iota(kFloat32, {1, 2, 6, 8})}};
    EXPECT_TRUE(Fails([&] { model_.Load().Run(inputs); }, {"[1, 5, 7, 9]"}));
  }
}

}  // namespace
}  // namespace lanewise
