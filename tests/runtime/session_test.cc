#include <algorithm>
#include <atomic>
#include <thread>

#include "tests/support/model_builder.h"
#include "tests/support/testing.h"

namespace lanewise {
namespace {

ModelBuilder Affine() {
  return ModelBuilder()
      .Input("x", kFloat32, Ints{-1, 2})
      .Initializer("w", Floats({2, 1}, {1, 10}))
      .Node("MatMul", {"x", "w"}, {"y"})
      .Output("y");
}

TEST(Sessions, DescribeTheModelAndServeAnyBatch) {
  const Session session = Affine().Load();
  EXPECT_EQ(ToString(session.inputs()[0]), "float32[n, 2]");
  EXPECT_EQ(session.outputs()[0].type, kFloat32);
  EXPECT_TRUE(Same(session.Run({{"x", Iota(kFloat32, {2, 2})}})[0], Floats({2, 1}, {10, 32})));
  EXPECT_TRUE(Same(session.Run({{"x", Iota(kFloat32, {0, 2})}})[0], Floats({0, 1}, {})));
}

TEST(Sessions, BadInputsAreNamedAndLeaveItUsable) {
  const Session session = Affine().Load();
  EXPECT_TRUE(Fails([&] { session.Run({}); }, {"'x' is missing"}));
  EXPECT_TRUE(
      Fails([&] { session.Run({{"z", Iota(kFloat32, {1, 2})}}); }, {"no input 'z'", "'x'"}));
  EXPECT_TRUE(Fails([&] { session.Run({{"x", Iota(kInt32, {1, 2})}}); },
                    {"'x'", "wrong type", "float32", "int32"}));
  EXPECT_TRUE(Fails([&] { session.Run({{"x", Iota(kFloat32, {1, 3})}}); },
                    {"'x'", "wrong shape", "[n, 2]", "[1, 3]"}));
  EXPECT_TRUE(Same(session.Run({{"x", Iota(kFloat32, {1, 2})}})[0], Floats({1, 1}, {10})));
}

TEST(Sessions, AnErrorInARunNamesTheNodeAndLeavesItUsable) {
  ModelBuilder model = ModelBuilder()
                           .Input("x", kInt64)
                           .Node("Neg", {"x"}, {"n"})
                           .Node("Div", {"x", "n"}, {"y"})
                           .Output("y");
  model.graph().mutable_node(1)->set_name("ratio");
  const Session session = model.Load();
  EXPECT_TRUE(
      Fails([&] { session.Run({{"x", List({0})}}); }, {"node 'ratio' (Div)", "division by zero"}));
  EXPECT_TRUE(Same(session.Run({{"x", List({3, 4})}})[0], List({-1, -1})));
}

TEST(Sessions, AnInitializerListedAsAnInputIsADefault) {
  ModelBuilder model = Affine().Input("w", kFloat32, Ints{2, 1});
  const Session session = model.Load();
  const Tensor x = Floats({1, 2}, {1, 1});
  ASSERT_EQ(session.inputs().size(), 1);
  EXPECT_EQ(session.optional_inputs()[0].name, "w");
  EXPECT_TRUE(Same(session.Run({{"x", x}, {"w", Floats({2, 1}, {2, 3})}})[0], Floats({1, 1}, {5})));
  EXPECT_TRUE(Same(session.Run({{"x", x}})[0], Floats({1, 1}, {11})));
  model.proto().set_ir_version(3);
  EXPECT_TRUE(Same(model.Load().Run({{"x", x}})[0], Floats({1, 1}, {11})));
}

TEST(Sessions, OutputsAliasNothing) {
  const Session session = ModelBuilder()
                              .Input("x")
                              .Initializer("w", Floats({1}, {7}))
                              .Node("Identity", {"x"}, {"same"})
                              .Node("Neg", {"x"}, {"n"})
                              .Node("Squeeze", {"n"}, {"view"})
                              .Node("Constant", {}, {"c"}, {{"value_float", 2.0f}})
                              .Output("x")
                              .Output("same")
                              .Output("w")
                              .Output("c")
                              .Output("n")
                              .Output("n")
                              .Output("view")
                              .Load();
  const Tensor x = Floats({1}, {1});
  std::vector<Tensor> kept;
  for (int run = 0; run < 2; ++run) {
    std::vector<Tensor> outputs = session.Run({{"x", x}});
    for (size_t i = 0; i < outputs.size(); ++i) {
      EXPECT_EQ(outputs[i].values<float>()[0], (std::array{1, 1, 7, 2, -1, -1, -1}[i]));
      outputs[i].mutable_values<float>()[0] = 99;
      kept.push_back(outputs[i]);
    }
  }
  for (const Tensor& output : kept) EXPECT_EQ(output.values<float>()[0], 99);
}

TEST(Sessions, WriteIntoTheCallersOutputs) {
  const Session session = ModelBuilder()
                              .Input("x")
                              .Node("Neg", {"x"}, {"a"})
                              .Node("Identity", {"x"}, {"b"})
                              .Output("a")
                              .Output("b")
                              .Load();
  const Tensor x = Floats({2}, {1, 2});
  std::array<float, 4> memory{};
  std::array outputs = {Tensor::Borrow({2}, std::span(memory).first<2>()),
                        Tensor::Borrow({2}, std::span(memory).last<2>())};
  session.Run(std::array{x}, outputs);
  EXPECT_EQ(memory, (std::array<float, 4>{-1, -2, 1, 2}));

  session.Run(std::array{outputs[0]}, outputs);
  EXPECT_EQ(memory, (std::array<float, 4>{1, 2, -1, -2})) << "an output that is also the input";

  const auto run_into = [&](const Tensor& first) {
    std::array pair = {first, outputs[1]};
    session.Run(std::array{x}, pair);
  };
  EXPECT_TRUE(Fails([&] { run_into(Tensor(kFloat32, {3})); }, {"preallocated", "[3]", "[2]"}));
  EXPECT_TRUE(Fails([&] { run_into(Tensor(kInt32, {2})); }, {"'a'", "int32"}));
  EXPECT_TRUE(Fails([&] { run_into(outputs[1]); }, {"overlaps"}));
  EXPECT_TRUE(Fails([&] { run_into(Tensor::Borrow({2}, x.values<float>())); }, {"read-only"}));
}

TEST(Sessions, AWeightServesPackedAndPlainReadersAlike) {
  const Session session = Affine().Node("ReduceSum", {"w"}, {"total"}).Output("total").Load();
  EXPECT_TRUE(Same(session.Run({{"x", Iota(kFloat32, {1, 2})}})[1], Floats({1, 1}, {11})));
}

TEST(Sessions, TakeConcurrentRunsAndDifferentIsasSideBySide) {
  const ModelBuilder model = ModelBuilder()
                                 .Input("x")
                                 .Node("Add", {"x", "x"}, {"d"})
                                 .Node("Sub", {"d", "x"}, {"y"})
                                 .Output("y");
  const std::array sessions = {model.Load({.isa = AvailableIsas().front(), .threads = 2}),
                               model.Load({.isa = AvailableIsas().back(), .threads = 3})};
  std::atomic<int> wrong = 0;
  std::vector<std::jthread> callers;
  for (int64_t caller = 0; caller < 4; ++caller) {
    callers.emplace_back([&, caller] {
      for (int64_t run = 0; run < 60; ++run) {
        Tensor x(kFloat32, {run % 20 == 0 ? 400'000 : run + caller});
        std::ranges::fill(x.mutable_values<float>(), static_cast<float>(run * 4 + caller));
        const Session& session = sessions[static_cast<size_t>(run / 10 % 2)];
        if (!Same(session.Run({{"x", x}})[0], x)) ++wrong;
        if (run == 30) session.trim();
      }
    });
  }
  callers.clear();
  EXPECT_EQ(wrong, 0);
  EXPECT_EQ(sessions[0].isa(), AvailableIsas().front());
}

TEST(Loading, NodesNeedNotBeInOrder) {
  const Session session = ModelBuilder()
                              .Input("x")
                              .Node("Neg", {"a"}, {"y"})
                              .Node("Abs", {"x"}, {"a"})
                              .Output("y")
                              .Load();
  EXPECT_TRUE(Same(session.Run({{"x", Floats({}, {3})}})[0], Floats({}, {-3})));
}

TEST(Loading, BadStructureIsNamed) {
  const auto base = [] { return ModelBuilder().Input("x").Output("y"); };
  EXPECT_TRUE(Fails([&] { base().Node("Add", {"x", "z"}, {"y"}).Node("Neg", {"y"}, {"z"}).Load(); },
                    {"cycle", "(Neg)"}));
  EXPECT_TRUE(Fails([&] { base().Node("Neg", {"y"}, {"y"}).Load(); }, {"cycle"}));
  EXPECT_TRUE(Fails([&] { base().Node("Neg", {"ghost"}, {"y"}).Load(); },
                    {"(Neg)", "'ghost'", "undefined"}));
  EXPECT_TRUE(Fails([&] { base().Node("Neg", {"x"}, {"y"}).Node("Abs", {"x"}, {"y"}).Load(); },
                    {"'y'", "twice"}));
  EXPECT_TRUE(Fails([&] { base().Load(); }, {"no node produces", "'y'"}));
  EXPECT_TRUE(Fails([&] { base().Node("Frobnicate", {"x"}, {"y"}).Load(); },
                    {"unknown", "operator 'Frobnicate'"}));
}

TEST(Loading, TypeAndShapeErrorsShowBeforeAnyRun) {
  EXPECT_TRUE(Fails(
      [] {
        ModelBuilder()
            .Input("a")
            .Input("b", kInt64)
            .Node("Add", {"a", "b"}, {"y"})
            .Output("y")
            .Load();
      },
      {"(Add)", "float32", "int64"}));
  EXPECT_TRUE(
      Fails([] { ModelBuilder().Input("a").Node("Neg", {"a"}, {"y"}).Output("y", kInt32).Load(); },
            {"(Neg)", "float32", "int32"}));
  EXPECT_TRUE(Fails(
      [] {
        Affine().Node("Add", {"x", "x3"}, {"z"}).Output("z").Input("x3", kFloat32, Ints{3}).Load();
      },
      {"(Add)", "[?, 2]", "[3]"}));
}

TEST(Loading, AnUndeclaredInputTypeIsSolvedBackwards) {
  const auto model = [](ElementType output) {
    return ModelBuilder().Input("a", kUndefined).Node("Neg", {"a"}, {"y"}).Output("y", output);
  };
  EXPECT_EQ(model(kInt8).Load().inputs()[0].type, kInt8);
  EXPECT_TRUE(Fails([&] { model(kUndefined).Load(); }, {"'a'", "not declared"}));
}

TEST(Checking, ReportsEverythingAtOnce) {
  const std::string bytes = ModelBuilder(19)
                                .Input("x")
                                .Input("text", ElementType{8})
                                .Node("Relu", {"x"}, {"a"})
                                .Node("Gelu", {"a"}, {"b"})
                                .Node("StringSplit", {"b", "text"}, {"c"})
                                .Node("StringSplit", {"c"}, {"d"})
                                .Node("Cast", {"d"}, {"y"}, {{"to", 14}})
                                .Output("y")
                                .Bytes();
  const ModelReport report = CpuBackend().Check(ModelBytes{bytes});
  std::string summary;
  for (const ModelReport::Use& use : report.operators)
    summary +=
        use.name + " " + ToString(use.operator_class) + " " + std::to_string(use.node_count) + ";";
  EXPECT_EQ(summary,
            "Cast primitive 1;Gelu extension 1;Relu extension 1;StringSplit unsupported 2;");
  ASSERT_EQ(report.problems.size(), 4);
  for (size_t i = 0; i < 4; ++i) {
    EXPECT_NE(report.problems[i].find(std::array{"'StringSplit'", "opset 19 for Gelu", "complex64",
                                                 "string of input 'text'"}[i]),
              std::string::npos);
  }
  EXPECT_TRUE(CpuBackend().Check(ModelBytes{Affine().Bytes()}).problems.empty());
}

}  // namespace
}  // namespace lanewise
