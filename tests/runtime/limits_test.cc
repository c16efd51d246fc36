// Memory limits, deadlines and cancelling.
#include <string>

#include "lanewise/c_api.h"
#include "tests/support/model_builder.h"
#include "tests/support/testing.h"

namespace lanewise {
namespace {

constexpr size_t kMebibyte = size_t{1} << 20;

ModelBuilder EndlessLoop() {
  const auto body = ModelBuilder()
                        .Input("i", kInt64)
                        .Input("go", kBool)
                        .Input("v")
                        .Output("go")
                        .Output("v")
                        .graph();
  return ModelBuilder()
      .Input("n", kInt64)
      .Initializer("x", Floats({}, {1}))
      .Node(WithGraph(MakeNode("Loop", {"n", "", "x"}, {"y"}), "body", body))
      .Output("y");
}

ModelBuilder Filler() {
  return ModelBuilder()
      .Input("shape", kInt64)
      .Node("ConstantOfShape", {"shape"}, {"zeros"})
      .Node("ReduceSum", {"zeros"}, {"y"})
      .Output("y");
}

TEST(Limits, ADeadlineOrACallerEndsAnEndlessLoop) {
  const Session session = EndlessLoop().Load();
  const NamedTensors endless = {{"n", List({INT64_MAX})}};
  EXPECT_TRUE(Fails([&] { session.Run(endless, {DeadlineAfter(0.01)}); }, {"(Loop)", "deadline"}));
  int checks = 0;
  EXPECT_EQ(
      CodeOf([&] { session.Run(endless, {.is_cancelled = [&] { return ++checks == 100; }}); }),
      ErrorCode::kCancelled);
  EXPECT_TRUE(Same(session.Run({{"n", List({3})}}, {DeadlineAfter(1000)})[0], Floats({}, {1})));
}

TEST(Limits, TheCInterfaceStopsARunToo) {
  const std::string bytes = EndlessLoop().Bytes();
  lw_session* session = nullptr;
  ASSERT_EQ(lw_session_create_from_bytes(bytes.data(), bytes.size(), nullptr, nullptr, &session),
            LW_OK);
  const int64_t trips = INT64_MAX;
  lw_tensor* input = nullptr;
  lw_tensor* output = nullptr;
  ASSERT_EQ(lw_tensor_borrow_const(LW_INT64, nullptr, 0, &trips, sizeof(trips), &input), LW_OK);
  EXPECT_EQ(lw_session_run_until(session, &input, 1, &output, 1, 0.01, nullptr, nullptr),
            LW_CANCELLED);
  EXPECT_EQ(lw_session_run_until(
                session, &input, 1, &output, 1, 0, [](void*) { return 1; }, nullptr),
            LW_CANCELLED);
  EXPECT_EQ(output, nullptr);
  lw_tensor_release(input);
  lw_session_release(session);
}

TEST(Limits, ALongStepIsCheckedWithin) {
  const Session session =
      ModelBuilder().Input("x").Node("MatMul", {"x", "x"}, {"y"}).Output("y").Load({.threads = 1});
  // The first two checks come before any of the work.
  int checks = 0;
  const Tensor unread(kFloat32, {4096, 4096});
  EXPECT_TRUE(
      Fails([&] { session.Run({{"x", unread}}, {.is_cancelled = [&] { return ++checks == 4; }}); },
            {"(MatMul)", "cancelled"}));
}

TEST(Limits, ARunAboveTheMemoryLimitFailsAndTheNextWorks) {
  const Session session = Filler().Load({.memory_limit = 8 * kMebibyte});
  for (const int64_t count : {1 << 20, 3 << 19, 1 << 19}) {
    EXPECT_TRUE(Fails([&] { session.Run({{"shape", List({1 << 22})}}); },
                      {"(ConstantOfShape)", "memory limit"}));
    EXPECT_TRUE(Same(session.Run({{"shape", List({count})}})[0], Floats({1}, {0})));
    EXPECT_LE(session.memory_bytes(), 8 * kMebibyte);
  }
  EXPECT_EQ(CodeOf([] { Filler().Load().Run({{"shape", List({int64_t{1} << 45})}}); }),
            ErrorCode::kOutOfMemory);
}

TEST(Limits, WhetherARunFitsDoesNotDependOnEarlierRuns) {
  // Holds two results of the input's size at once.
  const Session session = ModelBuilder()
                              .Input("x")
                              .Node("Neg", {"x"}, {"a"})
                              .Node("Abs", {"x"}, {"b"})
                              .Output("a")
                              .Output("b")
                              .Load({.memory_limit = size_t{100} << 10});
  const auto run = [&](int64_t kibibytes) {
    session.Run({{"x", Iota(kFloat32, {kibibytes * 256})}});
  };
  run(40);
  EXPECT_EQ(CodeOf([&] { run(78); }), ErrorCode::kOutOfMemory);
  EXPECT_NO_THROW(run(40));
}

TEST(Limits, WeightsCountAndSharedOnesArePackedOnce) {
  ModelBuilder model;
  model.Input("x")
      .Initializer("w", Tensor(kFloat32, {512, 512}))
      .Node("MatMul", {"x", "w"}, {"h"})
      .Node("MatMul", {"h", "w"}, {"y"})
      .Output("y");
  EXPECT_EQ(model.Load().memory_bytes(), kMebibyte);
  for (const bool optimize : {true, false})
    EXPECT_EQ(CodeOf([&] { model.Load({.optimize = optimize, .memory_limit = kMebibyte / 2}); }),
              ErrorCode::kOutOfMemory);
}

TEST(Limits, AWeightThatManyConvolutionsShareIsPackedOnce) {
  Random random(1);
  const auto memory_of = [&](int64_t taps, int count) {
    ModelBuilder model;
    model.Input("v0").Initializer("w", Uniform(kFloat32, {64, 64, taps, taps}, random));
    for (int i = 0; i < count; ++i)
      model.Node("Conv", {"v" + std::to_string(i), "w"}, {"v" + std::to_string(i + 1)});
    return model.Output("v" + std::to_string(count)).Load().memory_bytes();
  };
  for (const int64_t taps : {1, 3, 5}) EXPECT_EQ(memory_of(taps, 40), memory_of(taps, 1)) << taps;
}

TEST(Limits, ALoopScattersRowsInPlace) {
  const auto body = ModelBuilder()
                        .Input("i", kInt64)
                        .Input("go", kBool)
                        .Input("rows")
                        .Initializer("as_index", List({1, 1}))
                        .Node("Reshape", {"i", "as_index"}, {"index"})
                        .Node("ScatterND", {"rows", "index", "row"}, {"more"})
                        .Output("go")
                        .Output("more")
                        .graph();
  // There is room for one copy of the rows, but not for two.
  const Session session =
      ModelBuilder()
          .Input("n", kInt64)
          .Input("x")
          .Initializer("row", Iota(kFloat32, {1, 1024}))
          .Node(WithGraph(MakeNode("Loop", {"n", "", "x"}, {"y"}), "body", body))
          .Output("y")
          .Load({.memory_limit = 3 * kMebibyte / 2});
  const Tensor x = Iota(kFloat32, {256, 1024});
  const Tensor y = session.Run({{"n", List({200})}, {"x", x}})[0];
  EXPECT_EQ(GetElement(y, 199 * 1024 + 5), 5);
  EXPECT_EQ(GetElement(y, 200 * 1024 + 5), 200 * 1024 + 5);
  EXPECT_TRUE(Same(x, Iota(kFloat32, {256, 1024})));
}

TEST(Limits, LoopsOverIndicesAreCheckedWithin) {
  constexpr int64_t kCount = 1 << 20;
  const Context context;
  const Tensor zeros = Call(context, "Zeros", {}, {{"dims", Ints{kCount, 1}}, {"dtype", 7}});
  const Tensor bools = Call(context, "Zeros", {}, {{"dims", Ints{8 * kCount}}, {"dtype", 9}});
  const std::map<std::string, Names> calls = {{"Gather", {"x", "x"}},
                                              {"GatherElements", {"x", "x"}},
                                              {"GatherND", {"x", "x"}},
                                              {"NonZero", {"bools"}},
                                              {"OneHot", {"x", "one", "marks"}},
                                              {"ScatterElements", {"x", "x", "x"}}};
  for (const auto& [op, inputs] : calls) {
    ModelBuilder model;
    // Bools are searched eight at a time, so it takes more of them.
    model.Input("bools", kBool)
        .Input("x", kInt64)
        .Initializer("one", List({1}))
        .Initializer("marks", List({0, 1}));
    const Session session = model.Node(op, inputs, {"y"}).Output("y").Load({.threads = 1});
    int checks = 0;
    EXPECT_TRUE(Fails(
        [&] {
          session.Run({{"x", zeros}, {"bools", bools}},
                      {.is_cancelled = [&] { return ++checks == 4; }});
        },
        {op, "cancelled"}))
        << op;
  }
}

TEST(Limits, ASparseTensorCannotClaimMoreThanTheLimit) {
  ModelBuilder model;
  schema::SparseTensorProto& sparse = *model.Output("s").graph().add_sparse_initializer();
  FillTensorProto(*sparse.mutable_values(), "s", Floats({0}, {}));
  FillTensorProto(*sparse.mutable_indices(), "", List({}));
  sparse.add_dims(1 << 30);
  EXPECT_TRUE(Fails([&] { model.Load({.memory_limit = kMebibyte}); }, {"'s'", "memory limit"}));
}

TEST(Limits, InliningCannotCopyALargeAttributeWithoutEnd) {
  // Each call is given the list, and passes it to nothing that keeps it.
  const std::vector calls(200, MakeNode("local::Pass", {"a"}, {""}, {{"list", "@list"}}));
  ModelBuilder model;
  model.Function("local::Pass", {"a"}, {"a"}, {}).Function("local::Many", {"a"}, {"a"}, calls);
  model.Input("x").Node("local::Many", {"x"}, {"y"}, {{"list", Ints(1 << 20)}}).Output("y");
  EXPECT_TRUE(Fails([&] { model.Load(); }, {"inlined", "limit"}));
}

TEST(Limits, InliningCountsTheValuesOfSubgraphs) {
  ModelBuilder branch;
  for (int i = 0; i < 2000; ++i) branch.Initializer("i" + std::to_string(i), Floats({}, {0}));
  const auto body = branch.Output("i0").graph();
  const auto choice =
      WithGraph(WithGraph(MakeNode("If", {"a"}, {"b"}), "then_branch", body), "else_branch", body);
  ModelBuilder model;
  model.Function("local::Choose", {"a"}, {"b"}, {choice}).Input("x", kBool).Output("y0");
  for (int i = 0; i < 300; ++i) model.Node("local::Choose", {"x"}, {"y" + std::to_string(i)});
  EXPECT_TRUE(Fails([&] { model.Load(); }, {"inlined", "limit"}));
}

TEST(Limits, TheMemoryOfOneLargeRunIsGivenBack) {
  const Session session = Filler().Load();
  session.Run({{"shape", List({1 << 22})}});
  EXPECT_GE(session.memory_bytes(), 16 * kMebibyte);
  for (int run = 0; run < 32; ++run) session.Run({{"shape", List({100})}});
  EXPECT_LT(session.memory_bytes(), kMebibyte);
}

TEST(Limits, FailedRunsDoNotPileUpBuffers) {
  const Session session = ModelBuilder()
                              .Input("x")
                              .Input("shape", kInt64)
                              .Node("Neg", {"x"}, {"negated"})
                              .Node("Reshape", {"negated", "shape"}, {"y"})
                              .Output("y")
                              .Load();
  const NamedTensors inputs = {{"x", Floats({2}, {1, 2})}, {"shape", List({3})}};
  for (int run = 0; run < 1000; ++run)
    ASSERT_EQ(CodeOf([&] { session.Run(inputs); }), ErrorCode::kInvalidArgument);
  EXPECT_LT(session.memory_bytes(), 16 << 10);
}

TEST(Limits, ElementwiseStepsWorkInPlace) {
  ModelBuilder model;
  model.Input("x")
      .Node("Neg", {"x"}, {"a"})
      .Node("Abs", {"a"}, {"b"})
      .Node("Add", {"b", "b"}, {"y"})
      .Output("y");
  const Session session = model.Load({.optimize = false});
  const Tensor x = Iota(kFloat32, {1024});
  EXPECT_EQ(GetElement(session.Run({{"x", x}})[0], 5), 10);
  EXPECT_EQ(GetElement(x, 5), 5);
  EXPECT_EQ(session.memory_bytes(), x.byte_size());
}

TEST(Limits, SoftmaxAndCumSumWorkInPlace) {
  const Context context;
  Random random(1);
  for (const std::string op : {"Softmax", "LogSoftmax", "CumSum"}) {
    const bool sums = op == "CumSum";
    const Attributes attributes = sums ? Attributes{{"exclusive", 1}} : Attributes{{"axis", 1}};
    ModelBuilder model;
    model.Input("x")
        .Initializer("axis", List({1}))
        .Node("Neg", {"x"}, {"a"})
        .Node(op, sums ? Names{"a", "axis"} : Names{"a"}, {"y"}, attributes)
        .Output("y");
    for (const Shape& shape :
         {Shape{256, 256}, Shape{1, 10}, Shape{600, 5}, Shape{3, 50, 40}, Shape{900, 30, 2}}) {
      const Session session = model.Load({.optimize = false});
      const Tensor x = Uniform(kFloat32, shape, random);
      const Tensor a = Call(context, "Neg", {x});
      EXPECT_TRUE(
          Same(session.Run({{"x", x}})[0], sums ? Call(context, op, {a, List({1})}, attributes)
                                                : Call(context, op, {a}, attributes)));
      if (shape[0] == 256) {
        EXPECT_LT(session.memory_bytes(), 2 * x.byte_size());
      }
    }
  }
}

}  // namespace
}  // namespace lanewise
