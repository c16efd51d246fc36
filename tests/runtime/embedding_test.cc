// What a host needs beyond a model's file: prepared operators, its own memory, graphs that it
// builds, shared weights, and the check.
#include <thread>

#include "tests/opset/examples.h"
#include "tests/support/guarded_buffer.h"
#include "tests/support/model_builder.h"

namespace lanewise {
namespace {

// Gives each output memory that ends against an unmapped page, and remembers it.
struct RecordingAllocator {
  Tensor operator()(size_t output, ElementType type, const Shape& shape) {
    const auto [entry, is_first] = given.emplace(output, Guarded(Tensor(type, shape)));
    EXPECT_TRUE(is_first) << "output " << output << " was allocated twice";
    return entry->second;
  }

  std::map<size_t, Tensor> given;
};

GraphBuilder Dense(const Tensor& weights) {
  GraphBuilder graph;
  const std::string x = graph.AddInput({"x", kFloat32});
  graph.AddOutput({graph.Apply("Relu", {graph.Apply("MatMul", {x, graph.AddConstant(weights)})})});
  return graph;
}

class PreparedTest : public IsaTest {};
LANEWISE_ON_EACH_ISA(PreparedTest);

TEST_P(PreparedTest, AProductWithAnEpilogueGivesTheBitsOfItsSteps) {
  const Tensor x = Uniform(kFloat32, {9, 40}, random_);
  const Tensor bias = Uniform(kFloat32, {21}, random_);
  const Tensor residual = Uniform(kFloat32, {9, 21}, random_);
  Tensor weights = Uniform(kFloat32, {40, 21}, random_);
  const Tensor expected =
      Run("Relu", {Run("Add", {Run("Add", {Run("MatMul", {x, weights}), bias}), residual})});
  const Operator dense(context_, {.name = "MatMul",
                                  .inputs = {kFloat32, weights},
                                  .epilogue = {{"Add", {bias}}, {"Add", {kFloat32}}, {"Relu"}}});
  std::ranges::fill(weights.mutable_values<float>(), 0.0f);
  EXPECT_EQ(dense.input_types(), (std::vector{kFloat32, kFloat32}));
  EXPECT_TRUE(Same(dense(x, residual), expected));
  Tensor sum = residual.Clone();
  dense.RunInto(sum, x, sum);
  EXPECT_TRUE(Same(sum, expected));
}

TEST_P(PreparedTest, AConvolutionGivesTheBitsOfItsSession) {
  const Tensor x = Uniform(kFloat32, {2, 16, 12, 12}, random_);
  const Tensor filter = Uniform(kFloat32, {24, 16, 3, 3}, random_);
  const Tensor six = Floats({}, {6});
  const Attributes pads = {{"pads", Ints{1, 1, 1, 1}}};
  const Session session = ModelBuilder()
                              .Input("x")
                              .Initializer("w", filter)
                              .Initializer("six", six)
                              .Node("Conv", {"x", "w"}, {"c"}, pads)
                              .Node("Clip", {"c", "", "six"}, {"y"})
                              .Output("y")
                              .Load(options());
  const Operator conv(context_, {"Conv", {kFloat32, filter}, pads, {{"Clip", {kUndefined, six}}}});
  EXPECT_TRUE(Same(conv(x), session.Run({{"x", x}})[0]));
  EXPECT_EQ(conv.InferOutputs({{5, 16, 7, 9}})[0].dims, (Ints{5, 24, 7, 9}));
}

TEST(Prepared, NamesWhatIsWrongWithASpec) {
  const auto preparing = [](const OperatorSpec& spec) {
    return [=] { Operator(Context(), spec); };
  };
  EXPECT_TRUE(Fails(preparing({"Neg", {kFloat32}, {}, {{"Softmax"}}}), {"Softmax", "elementwise"}));
  EXPECT_TRUE(Fails(preparing({"Neg", {kFloat32}, {}, {{"Add", {kInt32}}}}), {"Add", "int32"}));
  EXPECT_TRUE(
      Fails(preparing({"Split", {kFloat32}, {{"num_outputs", 2}}, {{"Neg"}}}), {"epilogue"}));
  EXPECT_EQ(CodeOf(preparing({"MadeUp", {kFloat32}})), ErrorCode::kUnsupported);
  const Operator dense(Context(), {"MatMul", {kFloat32, Iota(kFloat32, {3, 2})}});
  EXPECT_TRUE(Fails([&] { dense(Iota(kFloat32, {2, 4})); }, {"MatMul", "[2, 4]"}));
  EXPECT_TRUE(Fails([&] { dense.InferOutputs({{2, 4}}); }, {"MatMul", "4"}));
  EXPECT_TRUE(Fails([&] { dense.InferOutputs({}); }, {"MatMul", "1 input"}));
}

TEST(Prepared, InfersShapesThatDependOnValuesOnlyFromValues) {
  const Operator reshape(Context(), "Reshape", {kFloat32, kInt64});
  const Tensor shape = List({-1, 2});
  EXPECT_EQ(reshape.InferOutputs({{3, 4}, {2}})[0].dims, (Ints{kUnknownDim, kUnknownDim}));
  const std::array<const Tensor*, 2> values = {nullptr, &shape};
  EXPECT_EQ(reshape.InferOutputs({{3, 4}, {2}}, values)[0].dims, (Ints{6, 2}));
}

// Each example runs twice: with all inputs but the first constant, and with none constant.
TEST(Prepared, EachOperatorInfersItsOutputsAndWritesThemInTheHostsMemory) {
  const Context context({.threads = 1});
  for (const OperatorDefinition* op_definition : AllOperators()) {
    const OperatorDefinition& definition = *op_definition;
    if (!HasExamples(definition) || !definition.traits.deterministic) continue;
    const TypeSet types = definition.declaration.types.newest();
    const ElementType type = types.contains(kFloat32) ? kFloat32 : types.members().front();
    for (const Example& example : ExamplesOf(definition, type)) {
      for (const size_t most_passed : {size_t{1}, SIZE_MAX}) {
        OperatorSpec spec{.name = std::string(definition.declaration.name),
                          .attributes = example.attributes,
                          .output_count = example.output_count,
                          .domain = std::string(definition.domain)};
        SCOPED_TRACE(spec.name);
        std::vector<const Tensor*> inputs;
        std::vector<Shape> shapes;
        for (const Tensor& input : example.inputs) {
          const bool is_passed = input.defined() && inputs.size() < most_passed;
          is_passed || !input.defined() ? spec.inputs.emplace_back(input.type())
                                        : spec.inputs.emplace_back(input);
          if (!is_passed) continue;
          inputs.push_back(&input);
          shapes.push_back(input.shape());
        }
        const Operator op(context, spec);
        std::vector<Tensor> expected(example.output_count);
        op.Run(inputs, expected);
        RecordingAllocator allocator;
        std::vector<Tensor> outputs(example.output_count);
        op.Run(inputs, outputs, std::ref(allocator));
        const std::vector<ValueInfo> inferred = op.InferOutputs(shapes, inputs);
        for (size_t i = 0; i < outputs.size(); ++i) {
          EXPECT_TRUE(Same(allocator.given[i], expected[i]));
          EXPECT_EQ(outputs[i].data(), allocator.given[i].data());
          EXPECT_EQ(inferred[i].type, expected[i].type());
          Ints dims = inferred[i].dims.value_or(Ints(expected[i].rank(), kUnknownDim));
          ASSERT_EQ(dims.size(), expected[i].rank());
          for (size_t axis = 0; axis < dims.size(); ++axis)
            EXPECT_TRUE(dims[axis] == kUnknownDim || dims[axis] == expected[i].shape()[axis]);
        }
      }
    }
  }
}

TEST(HostMemory, KernelsWriteSeveralOutputsStraightIntoIt) {
  // Neither the outputs, nor a copy of one, fits in lanewise's own memory.
  const Options tight = {.threads = 1, .memory_limit = 100 << 10};
  const Tensor x = Iota(kFloat32, {256, 512});
  const Attributes halves = {{"axis", 1}, {"num_outputs", 2}};
  std::vector<Tensor> expected(2);
  Operator(Context(), "Split", {kFloat32}, halves).Run(std::array{&x}, expected);

  std::vector outputs = {Tensor(kFloat32, {256, 256}), Tensor(kFloat32, {256, 256})};
  Operator(Context(tight), "Split", {kFloat32}, halves).Run(std::array{&x}, outputs);
  EXPECT_TRUE(Same(outputs[1], expected[1]));

  GraphBuilder graph;
  graph.AddNode({"Split", {graph.AddInput({"x", kFloat32})}, {"left", "right"}, halves});
  graph.AddOutput({"left"});
  graph.AddOutput({graph.Apply("Reshape", {"right", graph.AddConstant(List({-1}))})});
  RecordingAllocator allocator;
  outputs = Session(graph, tight).Run({{"x", x}}, {.allocate_output = std::ref(allocator)});
  EXPECT_TRUE(Same(allocator.given[0], expected[0]));
  EXPECT_EQ(Doubles(allocator.given[1]), Doubles(expected[1]));
  EXPECT_EQ(allocator.given[1].shape(), (Shape{256 * 256}));
  EXPECT_EQ(outputs[1].data(), allocator.given[1].data());
}

TEST(HostMemory, TakesOutputsThatAreInputsConstantsOrRepeats) {
  GraphBuilder graph;
  graph.AddOutput({graph.AddInput({"x", kFloat32})});
  graph.AddOutput({graph.AddConstant(List({7}))});
  graph.AddOutput({graph.Apply("Shape", {"x"})});
  const std::string negated = graph.Apply("Neg", {"x"});
  graph.AddOutput({negated});
  graph.AddOutput({graph.Apply("Identity", {negated})});
  graph.AddOutput({graph.Apply("Abs", {negated})});
  const Session session(graph);
  const Tensor x = Floats({2}, {1, -2});
  const std::vector expected = {
      x, List({7}), List({2}), Floats({2}, {-1, 2}), Floats({2}, {-1, 2}), Floats({2}, {1, 2})};
  // The second run skips the steps that depend on shapes alone.
  for (int run = 0; run < 2; ++run) {
    RecordingAllocator allocator;
    session.Run({{"x", x}}, {.allocate_output = std::ref(allocator)});
    for (size_t i = 0; i < expected.size(); ++i)
      EXPECT_TRUE(Same(allocator.given[i], expected[i])) << i;
  }
}

TEST(HostMemory, MustFitAndMayBeLeftToLanewise) {
  const Session session(Dense(Floats({1, 2}, {1, 2})));
  const auto run_into = [&](const Tensor& memory) {
    const auto allocate = [&](size_t, ElementType, const Shape&) { return memory; };
    return session.Run({{"x", Floats({1, 1}, {3})}}, {.allocate_output = allocate})[0];
  };
  EXPECT_TRUE(Fails([&] { run_into(Tensor(kFloat32, {1})); }, {"float32[1]", "[1, 2]"}));
  EXPECT_TRUE(Same(run_into(Tensor()), Floats({1, 2}, {3, 6})));
}

TEST(BuiltGraph, HasSubgraphsThatReadOuterValues) {
  const auto branch = [](const std::string& op) {
    GraphBuilder body;
    body.AddOutput({body.Apply(op, {"x"})});
    return body.AsAttribute();
  };
  GraphBuilder graph;
  graph.AddInput({"x", kFloat32, Ints{kUnknownDim}, {"n"}});
  graph.AddOutput({graph.Apply("If", {graph.AddInput({"flag", kBool})},
                               {{"then_branch", branch("Neg")}, {"else_branch", branch("Relu")}})});
  const Session session(graph);
  EXPECT_EQ(ToString(session.inputs()[0]), "float32[n]");
  const auto run = [&](Real flag) {
    return session.Run({{"x", Floats({2}, {1, -2})}, {"flag", Make(kBool, {}, {flag})}})[0];
  };
  EXPECT_TRUE(Same(run(1), Floats({2}, {-1, 2})));
  EXPECT_TRUE(Same(run(0), Floats({2}, {1, 0})));
}

TEST(BuiltGraph, IsCheckedAsAFileIs) {
  GraphBuilder graph;
  graph.AddOutput({graph.Apply("Neg", {"missing"})});
  EXPECT_TRUE(Fails([&] { Session{graph}; }, {"'missing'"}));
  EXPECT_TRUE(Fails([&] { graph.AddConstant(Tensor(), "w"); }, {"'w'", "undefined"}));
  EXPECT_TRUE(Fails([&] { graph.AddInput({"x", kFloat32, Ints{-2}}); }, {"'x'", "-2"}));
}

TEST(SharedContext, HoldsOneCopyOfEqualWeights) {
  Random random(1);
  const Tensor weights = Uniform(kFloat32, {512, 512}, random);
  Tensor changed = weights.Clone();
  changed.mutable_values<float>()[1000] += 1;
  const NamedTensors feed = {{"x", Uniform(kFloat32, {2, 512}, random)}};
  const Context context({.threads = 2});
  std::vector<Session> sessions;
  sessions.emplace_back(context, Dense(weights));
  const size_t of_one = context.memory_bytes();
  EXPECT_GE(of_one, weights.byte_size());
  for (int i = 0; i < 3; ++i) sessions.emplace_back(context, Dense(weights.Clone()));
  context.trim();
  EXPECT_LT(context.memory_bytes(), of_one + weights.byte_size() / 4);

  const Session other(context, Dense(changed));
  sessions.erase(sessions.begin(), sessions.end() - 1);
  EXPECT_TRUE(Same(sessions[0].Run(feed)[0], Session(Dense(weights)).Run(feed)[0]));
  EXPECT_TRUE(Same(other.Run(feed)[0], Session(Dense(changed)).Run(feed)[0]));
  EXPECT_EQ(other.threads(), 2);

  const size_t of_two = context.memory_bytes();
  sessions.clear();
  context.trim();
  EXPECT_LE(context.memory_bytes(), of_two - weights.byte_size());
}

TEST(SharedContext, ThreadsMayLoadRunAndDropSessionsAtOnce) {
  const Context context({.threads = 2});
  const Tensor x = Iota(kFloat32, {96, 96});
  const Tensor expected = Session(Dense(x)).Run({{"x", x}})[0];
  std::array<std::jthread, 3> threads;
  for (std::jthread& thread : threads) {
    thread = std::jthread([&] {
      for (int i = 0; i < 10; ++i)
        EXPECT_TRUE(Same(Session(context, Dense(x)).Run({{"x", x}})[0], expected));
    });
  }
}

TEST(HostThreads, TheirCountMayChangeBetweenRuns) {
  struct Counting final : Executor {
    size_t concurrency() const override { return threads; }
    void ParallelFor(size_t count, const std::function<void(size_t)>& task) override {
      for (size_t i = 0; i < count; ++i, ++tasks) task(i);
    }

    size_t threads = 1;
    size_t tasks = 0;
  };
  const auto executor = std::make_shared<Counting>();
  const Tensor x = Iota(kFloat32, {256, 256});
  const Session fixed(Dense(x), {.executor = executor});
  const Session varying(Dense(x), {.executor = executor, .concurrency_varies = true});
  executor->threads = 4;
  const Tensor expected = fixed.Run({{"x", x}})[0];
  EXPECT_EQ(executor->tasks, 0);
  EXPECT_TRUE(Same(varying.Run({{"x", x}})[0], expected));
  EXPECT_GE(executor->tasks, 4);
}

TEST(InstallCheck, LooksAtTypesAndAttributes) {
  GraphBuilder graph;
  const std::string x = graph.AddInput({"x", kFloat32});
  graph.AddOutput({graph.Apply("Neg", {x})});
  EXPECT_TRUE(CpuBackend().Check(graph).problems.empty());
  const GraphBuilder::Node lacking[] = {{"Cast", {x}, {"y"}, {{"to", 8}}},
                                        {"MaxPool", {x}, {"y"}, {{"kernel_shape", Ints(5, 1)}}}};
  for (const GraphBuilder::Node& node : lacking) {
    GraphBuilder longer = graph;
    longer.AddNode(node);
    longer.AddOutput({"y"});
    const ModelReport report = CpuBackend().Check(longer);
    EXPECT_FALSE(report.problems.empty());
    ASSERT_EQ(report.operators.size(), 2);
    EXPECT_TRUE(report.operators[0].has_problem) << node.op_type;
    EXPECT_FALSE(report.operators[1].has_problem);
  }
}

TEST(InstallCheck, KnowsCustomOperatorsAndBackendSubgraph) {
  GraphBuilder graph;
  graph.AddOutput({graph.Apply("Same", {graph.AddInput({"x", kFloat32})}, {}, "com.example")});
  const auto kernel = [](std::span<const Tensor> inputs) { return std::vector{inputs[0]}; };
  const CustomOperator same = {"com.example",
                               {"Same", TypeSet{kFloat32}, relations::kUnarySameElement, {1}},
                               [&](const Attributes&) { return kernel; }};
  const CpuBackend backend;
  EXPECT_EQ(backend.Check(graph).operators[0].operator_class, OperatorClass::kUnsupported);
  const ModelReport report = backend.Check(graph, {same});
  EXPECT_TRUE(report.problems.empty());
  EXPECT_EQ(report.operators[0].operator_class, OperatorClass::kExtension);
  EXPECT_EQ(backend.Classify(kFrameworkDomain, kBackendSubgraph), OperatorClass::kExtension);
}

}  // namespace
}  // namespace lanewise
