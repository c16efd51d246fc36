#include "tests/support/model_builder.h"
#include "tests/support/testing.h"

namespace lanewise {
namespace {

float RunOn(ModelBuilder& model, float x) {
  return model.Input("x").Output("y").Load().Run({{"x", Floats({}, {x})}})[0].values<float>()[0];
}

TEST(Functions, OverloadsAreDistinct) {
  ModelBuilder model;
  model.Function("local::F", {"a"}, {"b"}, {MakeNode("Neg", {"a"}, {"b"})})
      .Function("local::F::square", {"a"}, {"b"}, {MakeNode("Mul", {"a", "a"}, {"b"})})
      .Node("local::F::square", {"x"}, {"s"})
      .Node("local::F", {"s"}, {"y"});
  EXPECT_EQ(RunOn(model, 3), -9);
  model.Node("local::F::absent", {"x"}, {"z"}).Output("z");
  EXPECT_EQ(CodeOf([&] { model.Load(); }), ErrorCode::kUnsupported);
}

TEST(Functions, AttributesPassThroughNestedCallsWithDefaults) {
  const auto run = [](const Attributes& call, const Attributes& inner_defaults) {
    ModelBuilder model;
    model
        .Function("local::Inner", {"a"}, {"b"},
                  {MakeNode("LeakyRelu", {"a"}, {"b"}, {{"alpha", "@slope"}})}, inner_defaults)
        .Function("local::Outer", {"a"}, {"b"},
                  {MakeNode("local::Inner", {"a"}, {"b"}, {{"slope", "@leak"}})})
        .Node("local::Outer", {"x"}, {"y"}, call);
    return RunOn(model, -1);
  };
  EXPECT_EQ(run({{"leak", 0.5f}}, {{"slope", 0.25f}}), -0.5f);
  EXPECT_EQ(run({}, {{"slope", 0.25f}}), -0.25f);
  EXPECT_EQ(run({}, {}), -0.01f);
}

TEST(Functions, OptionalInputsAndOutputsMayBeOmitted) {
  for (const Names& inputs : {Names{"x"}, Names{"x", ""}}) {
    ModelBuilder model;
    model
        .Function(
            "local::F", {"a", "axes"}, {"unused", "b", "also_unused"},
            {MakeNode("Neg", {"a"}, {"unused"}), MakeNode("ReduceSum", {"unused", "axes"}, {"b"}),
             MakeNode("Abs", {"b"}, {"also_unused"})})
        .Node("local::F", inputs, {"", "y"});
    EXPECT_EQ(RunOn(model, 4), -4);
  }
}

TEST(Functions, FollowTheirOwnOpsetImports) {
  ModelBuilder model(21);
  model
      .Function("local::F", {"a"}, {"b"},
                {MakeNode("Unsqueeze", {"a"}, {"b"}, {{"axes", Ints{0}}})}, {}, 11)
      .Node("local::F", {"x"}, {"y"});
  EXPECT_EQ(RunOn(model, 4), 4);
}

TEST(Functions, CaptureNoNames) {
  ModelBuilder model;
  model
      .Function("local::F", {"y"}, {"x"},
                {MakeNode("Add", {"y", "y"}, {"t"}), MakeNode("Neg", {"t"}, {"x"})})
      .Node("local::F", {"x"}, {"t"})
      .Node("local::F", {"t"}, {"u"})
      .Node("Add", {"t", "u"}, {"y"});
  EXPECT_EQ(RunOn(model, 1), 2);
  model.Function("local::Peek", {}, {"b"}, {MakeNode("Neg", {"x"}, {"b"})})
      .Node("local::Peek", {}, {"z"});
  EXPECT_TRUE(Fails([&] { model.Load(); }, {"local::Peek", "'x' is undefined"}));
}

TEST(Functions, MayReturnAnInputOrOneValueTwice) {
  ModelBuilder model;
  model.Function("local::F", {"a"}, {"a", "b", "b"}, {MakeNode("Mul", {"a", "a"}, {"b"})})
      .Node("local::F", {"x"}, {"p", "q", "r"})
      .Node("Add", {"q", "r"}, {"s"})
      .Node("Add", {"s", "p"}, {"y"});
  EXPECT_EQ(RunOn(model, 3), 21);
}

TEST(Functions, RecursionAndDuplicatesAreErrors) {
  ModelBuilder recursive;
  recursive.Function("local::A", {"a"}, {"b"}, {MakeNode("local::B", {"a"}, {"b"})})
      .Function("local::B", {"a"}, {"b"}, {MakeNode("local::A", {"a"}, {"b"})});
  EXPECT_TRUE(Fails([&] { recursive.Load(); }, {"recursive", "local::A -> local::B -> local::A"}));
  ModelBuilder duplicate;
  duplicate.Function("ai.onnx::F", {}, {}, {}).Function("::F", {}, {}, {});
  EXPECT_TRUE(Fails([&] { duplicate.Load(); }, {"duplicate", "'::F'"}));
}

TEST(Functions, ExponentialExpansionIsRefused) {
  ModelBuilder model;
  model.Function("local::F0", {}, {}, {});
  for (int level = 1; level < 12; ++level) {
    model.Function("local::F" + std::to_string(level), {}, {},
                   std::vector(100, MakeNode("local::F" + std::to_string(level - 1), {}, {})));
  }
  EXPECT_TRUE(Fails([&] { model.Node("local::F11", {}, {}).Load(); }, {"limit", "nodes"}));
}

}  // namespace
}  // namespace lanewise
