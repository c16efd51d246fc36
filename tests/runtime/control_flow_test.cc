#include <string>

#include "tests/support/model_builder.h"
#include "tests/support/testing.h"

namespace lanewise {
namespace {

Tensor Bool(bool value) { return Make(kBool, {}, {value ? 1.0L : 0.0L}); }
Tensor Count(int64_t value) { return List({value}).Reshaped({}); }

schema::NodeProto If(const std::string& condition, const std::string& output,
                     ModelBuilder& then_branch, ModelBuilder& else_branch) {
  return WithGraph(
      WithGraph(MakeNode("If", {condition}, {output}), "then_branch", then_branch.graph()),
      "else_branch", else_branch.graph());
}

ModelBuilder LoopBody() {
  ModelBuilder body;
  body.Input("i", kInt64).Input("go", kBool);
  return body;
}

class ControlFlow : public testing::TestWithParam<bool> {
 protected:
  static Options options() { return {.optimize = GetParam()}; }
};
INSTANTIATE_TEST_SUITE_P(Rewrites, ControlFlow, testing::Bool());

TEST_P(ControlFlow, CarriesEveryType) {
  for (const ElementType type : kAllTypes.members()) {
    const Session session =
        ModelBuilder()
            .Input("c", kBool)
            .Input("a", type)
            .Input("b", type)
            .Input("n", kInt64)
            .Node(If("c", "picked", ModelBuilder().Output("a"), ModelBuilder().Output("b")))
            .Node(WithGraph(MakeNode("Loop", {"n", "", "picked"}, {"y"}), "body",
                            LoopBody()
                                .Input("v", type)
                                .Node("Concat", {"v", "a"}, {"w"}, {{"axis", 0}})
                                .Output("go")
                                .Output("w")
                                .graph()))
            .Output("y")
            .Load(options());
    for (const bool first : {true, false}) {
      const auto y = session.Run({{"c", Bool(first)},
                                  {"a", Make(type, {1}, {1})},
                                  {"b", Make(type, {1}, {0})},
                                  {"n", Count(2)}});
      EXPECT_TRUE(Same(y[0], Make(type, {3}, {first ? 1.0L : 0.0L, 1, 1})));
    }
  }
}

TEST_P(ControlFlow, CarriesASequence) {
  ModelBuilder model;
  schema::ValueInfoProto& list = *model.Input("c", kBool).graph().add_input();
  list.set_name("list");
  list.mutable_type()
      ->mutable_sequence_type()
      ->mutable_elem_type()
      ->mutable_tensor_type()
      ->set_elem_type(1);
  model.Node(If("c", "y", ModelBuilder().Output("list"), ModelBuilder().Output("list")));
  model.graph().add_output()->set_name("y");
  const Session session = model.Load(options());
  EXPECT_EQ(session.outputs()[0].kind, ValueKind::kSequence);
  const Tensor item = Iota(kFloat32, {3});
  std::vector<AnyValue> outputs(1);
  session.RunValues(std::vector<AnyValue>{Bool(true), AnyValue({item, item})}, outputs);
  ASSERT_EQ(outputs[0].sequence().size(), 2);
  EXPECT_TRUE(Same(outputs[0].sequence()[1], item));
  EXPECT_TRUE(Fails([&] { session.Run({{"c", Bool(true)}}); }, {"'list'", "RunValues"}));
}

TEST_P(ControlFlow, ResultsAndTheirShapesFollowTheInputsOfEachRun) {
  // Only a loop's count and a branch's condition change, and never a shape.
  const Session session =
      ModelBuilder()
          .Input("c", kBool)
          .Input("n", kInt64)
          .Initializer("one", List({1}))
          .Initializer("two", List({1, 2}))
          .Node(If("c", "picked", ModelBuilder().Output("one"), ModelBuilder().Output("two")))
          .Node(WithGraph(MakeNode("Loop", {"n", ""}, {"counts"}), "body",
                          LoopBody().Output("go").Output("i").graph()))
          .Node("Size", {"picked"}, {"picked_size"})
          .Node("Size", {"counts"}, {"count"})
          .Output("picked_size")
          .Output("count")
          .Load(options());
  for (int64_t run = 0; run < 4; ++run) {
    const auto sizes = session.Run({{"c", Bool(run % 2 == 0)}, {"n", Count(run)}});
    EXPECT_TRUE(Same(sizes[0], Count(1 + run % 2)));
    EXPECT_TRUE(Same(sizes[1], Count(run)));
  }
}

TEST_P(ControlFlow, ABranchThatIsNotTakenCannotFail) {
  const Session session =
      ModelBuilder()
          .Input("c", kBool)
          .Initializer("two", List({1, 2}))
          .Initializer("three", List({0, 0, 0}))
          .Node(If("c", "y", ModelBuilder().Output("two"),
                   ModelBuilder().Node("Div", {"two", "three"}, {"q"}).Output("q")))
          .Output("y")
          .Load(options());
  EXPECT_TRUE(Same(session.Run({{"c", Bool(true)}})[0], List({1, 2})));
  EXPECT_TRUE(
      Fails([&] { session.Run({{"c", Bool(false)}}); }, {"(If)", "(Div)", "do not broadcast"}));
  EXPECT_TRUE(Fails([&] { session.Run({{"c", Iota(kBool, {2})}}); }, {"'cond'", "one element"}));
}

TEST_P(ControlFlow, ALoopEndsOnItsConditionAndStacksItsScans) {
  ModelBuilder body = LoopBody();
  body.Input("sum", kInt64)
      .Node("Add", {"sum", "i"}, {"more"})
      .Node("Less", {"more", "doubled"}, {"again"})
      .Node(If("again", "scan", ModelBuilder().Node("Mul", {"more", "doubled"}, {"m"}).Output("m"),
               ModelBuilder().Output("i")))
      .Output("again")
      .Output("more")
      .Output("scan");
  const Session session =
      ModelBuilder()
          .Input("limit", kInt64)
          .Input("start", kBool)
          .Initializer("zero", Count(0))
          .Node("Add", {"limit", "limit"}, {"doubled"})
          .Node(WithGraph(MakeNode("Loop", {"", "start", "zero"}, {"total", "scans"}), "body",
                          body.graph()))
          .Output("total")
          .Output("scans")
          .Load(options());
  const auto results = session.Run({{"limit", Count(5)}, {"start", Bool(true)}});
  EXPECT_TRUE(Same(results[0], Count(10)));
  EXPECT_TRUE(Same(results[1], List({0, 10, 30, 60, 4})));
  const auto none = session.Run({{"limit", Count(5)}, {"start", Bool(false)}});
  EXPECT_TRUE(Same(none[0], Count(0)));
  EXPECT_TRUE(Same(none[1], List({})));
}

TEST_P(ControlFlow, ABodyNeverOverwritesWhatItReadsAgain) {
  ModelBuilder body = LoopBody();
  body.Input("a")
      .Input("b")
      .Node("Neg", {"outer"}, {"n"})
      .Node("Add", {"a", "n"}, {"sum"})
      .Output("go")
      .Output("b")
      .Output("sum")
      .Output("a");
  const Session session =
      ModelBuilder()
          .Input("x")
          .Initializer("n3", Count(3))
          .Node("Abs", {"x"}, {"outer"})
          .Node(WithGraph(MakeNode("Loop", {"n3", "", "outer", "outer"}, {"p", "q", "seen"}),
                          "body", body.graph()))
          .Output("q")
          .Output("seen")
          .Load(options());
  const auto results = session.Run({{"x", Floats({}, {2})}});
  EXPECT_TRUE(Same(results[0], Floats({}, {-2})));
  EXPECT_TRUE(Same(results[1], Floats({3}, {2, 2, 0})));
}

TEST_P(ControlFlow, MismatchedGraphsAreErrors) {
  const auto load = [](const schema::NodeProto& node) {
    return [node] {
      ModelBuilder().Input("c", kBool).Input("x").Node(node).Output("y").Load(options());
    };
  };
  EXPECT_TRUE(Fails(load(MakeNode("If", {"c"}, {"y"})), {"'then_branch'", "missing"}));
  EXPECT_TRUE(Fails(load(If("c", "y", ModelBuilder().Output("x"), ModelBuilder().Output("c"))),
                    {"type conflict"}));
  EXPECT_TRUE(Fails(load(WithGraph(MakeNode("Loop", {"", "c", "x"}, {"y"}), "body",
                                   LoopBody().Output("go").graph())),
                    {"'body' has 2 inputs"}));
}

TEST_P(ControlFlow, ALoopWithoutAConditionInputStillBreaks) {
  ModelBuilder body = LoopBody();
  body.Initializer("two", Count(2))
      .Node("Less", {"i", "two"}, {"again"})
      .Output("again")
      .Output("i");
  const Session session =
      ModelBuilder()
          .Input("n", kInt64)
          .Node(WithGraph(MakeNode("Loop", {"n", ""}, {"y"}), "body", body.graph()))
          .Output("y")
          .Load(options());
  EXPECT_TRUE(Same(session.Run({{"n", Count(6)}})[0], List({0, 1, 2})));
}

TEST_P(ControlFlow, ABodyGetsItsCounterAndConditionInTheRankItDeclares) {
  ModelBuilder body;
  body.Input("i", kInt64, Ints{1})
      .Input("go", kBool, Ints{1})
      .Output("go")
      .Output("i")
      .Output("go");
  const Session session =
      ModelBuilder()
          .Input("n", kInt64)
          .Node(WithGraph(MakeNode("Loop", {"n", ""}, {"counts", "flags"}), "body", body.graph()))
          .Output("counts")
          .Output("flags")
          .Load(options());
  const auto results = session.Run({{"n", Count(2)}});
  EXPECT_TRUE(Same(results[0], Iota(kInt64, {2, 1})));
  EXPECT_TRUE(Same(results[1], Make(kBool, {2, 1}, {1, 1})));
}

TEST_P(ControlFlow, AnEmptyScanHasTheShapeThatItsBodyWouldGive) {
  const Session session =
      ModelBuilder()
          .Input("n", kInt64)
          .Input("x", kFloat32, Ints{3})
          .Node(WithGraph(
              MakeNode("Loop", {"n", ""}, {"y"}), "body",
              LoopBody().Node("Neg", {"x"}, {"item"}).Output("go").Output("item").graph()))
          .Output("y")
          .Load(options());
  EXPECT_EQ(session.Run({{"n", Count(0)}, {"x", Iota(kFloat32, {3})}})[0].shape(), Shape({0, 3}));
}

}  // namespace
}  // namespace lanewise
