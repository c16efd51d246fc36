#include "tests/support/model_builder.h"
#include "tests/support/testing.h"

namespace lanewise {
namespace {

ModelBuilder Body() {
  return ModelBuilder()
      .Input("a")
      .Input("b")
      .Node("Sub", {"a", "b"}, {"difference"})
      .Node("Div", {"a", "b"}, {"ratio"})
      .Output("difference")
      .Output("ratio");
}

schema::NodeProto Carrier(const Names& inputs, const Names& outputs, ModelBuilder body) {
  return WithGraph(MakeNode("ai.bytesandbrains.framework::BackendSubgraph", inputs, outputs),
                   "body", body.graph());
}

// The first input is 6, and the second 2.
std::vector<float> RunCarrier(const Names& inputs, const Names& outputs,
                              const ModelBuilder& body = Body(), int64_t opset = 21) {
  ModelBuilder model(opset);
  NamedTensors tensors;
  for (const std::string& name : inputs) {
    model.Input(name);
    tensors[name] = Floats({}, {tensors.empty() ? 6.0 : 2.0});
  }
  for (const std::string& name : outputs) model.Output(name);
  std::vector<float> results;
  for (const Tensor& result : model.Node(Carrier(inputs, outputs, body)).Load().Run(tensors))
    results.push_back(result.values<float>()[0]);
  return results;
}

TEST(BackendSubgraph, BindsByNameWhereNamesMatchElseByPosition) {
  EXPECT_EQ(RunCarrier({"p", "q"}, {"r", "s"}), (std::vector<float>{4, 3}));
  EXPECT_EQ(RunCarrier({"a", "b"}, {"ratio", "difference"}), (std::vector<float>{3, 4}));
  EXPECT_EQ(RunCarrier({"b", "a"}, {"difference"}), (std::vector<float>{-4}));
  EXPECT_EQ(RunCarrier({"p", "a"}, {"r"}), (std::vector<float>{-4}));
}

TEST(BackendSubgraph, AnInitializerIsADefault) {
  const ModelBuilder body = Body().Initializer("b", Floats({}, {1}));
  EXPECT_EQ(RunCarrier({"a"}, {"r"}, body), std::vector<float>{5});
  EXPECT_EQ(RunCarrier({"a", "b"}, {"r"}, body), std::vector<float>{4});
}

TEST(BackendSubgraph, FollowsTheModelsOpset) {
  const ModelBuilder body =
      ModelBuilder().Input("a").Node("Unsqueeze", {"a"}, {"b"}, {{"axes", Ints{0}}}).Output("b");
  EXPECT_EQ(RunCarrier({"x"}, {"y"}, body, 11), std::vector<float>{6});
  EXPECT_TRUE(Fails([&] { RunCarrier({"x"}, {"y"}, body, 13); },
                    {"(Unsqueeze)", "BackendSubgraph", "'axes'"}));
}

TEST(BackendSubgraph, NestsAndSeesOuterValuesOnEveryRun) {
  const ModelBuilder inner =
      ModelBuilder().Input("i").Node("Add", {"i", "late"}, {"o"}).Output("o");
  const ModelBuilder outer =
      ModelBuilder().Input("m").Node(Carrier({"m"}, {"n"}, inner)).Output("n");
  const Session session = ModelBuilder()
                              .Input("x")
                              .Node(Carrier({"x"}, {"y"}, outer))
                              .Node("Mul", {"x", "x"}, {"late"})
                              .Output("y")
                              .Load();
  for (const Real x : {3, 4})
    EXPECT_TRUE(Same(session.Run({{"x", Floats({}, {x})}})[0], Floats({}, {x + x * x})));
}

TEST(BackendSubgraph, FaultsShowAtLoad) {
  EXPECT_TRUE(Fails([] { RunCarrier({"a"}, {"r"}); }, {"BackendSubgraph", "'b'", "missing"}));
  EXPECT_TRUE(Fails([] { RunCarrier({"a", "b", "c"}, {"r"}); }, {"3 inputs", "2"}));
  EXPECT_TRUE(Fails(
      [] {
        ModelBuilder()
            .Input("a", kInt32)
            .Node(Carrier({"a", "a"}, {"r"}, Body()))
            .Output("r")
            .Load();
      },
      {"int32", "float32"}));
  EXPECT_TRUE(Fails(
      [] {
        ModelBuilder()
            .Node("ai.bytesandbrains.framework::BackendSubgraph", {}, {"r"})
            .Output("r")
            .Load();
      },
      {"'body'"}));
}

TEST(BackendSubgraph, AHostInvokesItDirectly) {
  const CpuBackend backend;
  const std::string graph = Body().Output("a").graph().SerializeAsString();
  const NamedTensors inputs = {{"a", Floats({}, {6})}, {"b", Floats({2}, {2, 3})}};
  const NamedTensors outputs = backend.invoke_backend_subgraph(graph, 17, inputs);
  EXPECT_TRUE(Same(outputs.at("difference"), Floats({2}, {4, 3})));
  EXPECT_TRUE(Same(outputs.at("ratio"), Floats({2}, {3, 2})));
  EXPECT_TRUE(Same(outputs.at("a"), Floats({}, {6})));
  EXPECT_TRUE(Fails([&] { backend.invoke_backend_subgraph(graph, 17, {{"a", Floats({}, {6})}}); },
                    {"'b'", "missing"}));
  EXPECT_TRUE(Fails([&] { backend.invoke_backend_subgraph(graph, 17, {{"c", Floats({}, {6})}}); },
                    {"no input 'c'"}));
  EXPECT_TRUE(Fails([&] { backend.invoke_backend_subgraph(graph, 6, inputs); }, {"opset 6"}));
  EXPECT_TRUE(Fails([&] { backend.invoke_backend_subgraph("\xff\xff", 17, inputs); },
                    {"not an ONNX graph"}));
}

}  // namespace
}  // namespace lanewise
