// A prepared Operator beside the same node in a Session, and strided views beside dense tensors.
#include <algorithm>
#include <chrono>

#include "bench/suites.h"
#include "core/fail.h"
#include "lanewise/operator.h"
#include "lanewise/session.h"

namespace lanewise::bench {
namespace {

using Ints = std::vector<int64_t>;

// An operator with weights and a bias, and then Relu.
struct Layer {
  std::string op;
  Shape input;
  Shape weights;
  Attributes attributes;
};

// The two take turns, since a shared machine changes its speed from second to second. The counter
// is the median of the Operator's time over the Session's.
void RunLayer(benchmark::State& state, const Layer& layer) {
  constexpr ElementType kFloat = ElementType::kFloat32;
  const Tensor x = Sample(kFloat, layer.input);
  const Tensor weights = Sample(kFloat, layer.weights);
  const Tensor bias = Sample(kFloat, {layer.weights[0]});
  const Context context({.threads = 1});
  const Operator op(context, {layer.op, {kFloat, weights, bias}, layer.attributes, {{"Relu"}}});
  GraphBuilder graph;
  const std::vector inputs = {
      graph.AddInput({"x", kFloat, Ints(x.shape().begin(), x.shape().end())}),
      graph.AddConstant(weights), graph.AddConstant(bias)};
  graph.AddOutput({graph.Apply("Relu", {graph.Apply(layer.op, inputs, layer.attributes)})});
  const Session session(graph, {.threads = 1});

  const auto seconds_of = [](const auto& step) {
    constexpr int kCalls = 8;
    step();
    const auto start = std::chrono::steady_clock::now();
    for (int i = 0; i < kCalls; ++i) step();
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count() / kCalls;
  };
  std::vector<double> ratios;
  for ([[maybe_unused]] auto iteration : state) {
    const double seconds = seconds_of([&] { op(x); });
    state.SetIterationTime(seconds);
    ratios.push_back(seconds / seconds_of([&] {
                       Tensor y;
                       session.Run({&x, 1}, {&y, 1});
                     }));
  }
  std::ranges::sort(ratios);
  state.counters["of_session"] = ratios[ratios.size() / 2];
}

// On 1024 rows of `columns`, which lie `stride` apart.
void RunOnBlock(benchmark::State& state, std::string_view name, int64_t columns, int64_t stride) {
  constexpr int64_t kRows = 1024;
  OperatorSpec spec{std::string(name), {ElementType::kFloat32}};
  if (name == "ReduceSum") spec.inputs.emplace_back(Tensor::From<int64_t>({1}, {1}));
  if (name == "MatMul") spec.inputs.emplace_back(Sample(ElementType::kFloat32, {columns, 32}));
  const Operator op(Context({.threads = 1}), spec);
  const Tensor whole = Sample(ElementType::kFloat32, {kRows, stride});
  const std::array input{StridedView(whole.values<float>().data(), {kRows, columns}, {stride, 1})};
  Tensor result;
  op.RunStrided(input, {&result, 1});
  const std::array output{StridedView(result)};
  Measure(state, kRows * columns * sizeof(float), [&] { op.RunStrided(input, output); });
}

}  // namespace

void RegisterEmbedding() {
  const Attributes transposed = {{"transB", 1}};
  const Attributes padded = {{"pads", Ints{1, 1, 1, 1}}};
  const Layer layers[] = {{"Gemm", {1, 768}, {768, 768}, transposed},
                          {"Gemm", {8, 64}, {64, 64}, transposed},
                          {"Gemm", {128, 384}, {1536, 384}, transposed},
                          {"Conv", {1, 3, 112, 112}, {32, 3, 3, 3}, padded},
                          {"Conv", {1, 64, 56, 56}, {64, 64, 3, 3}, padded},
                          {"Conv", {1, 256, 14, 14}, {512, 256, 1, 1}, {}}};
  for (const Layer& layer : layers) {
    Register(Text("Prepared", layer.op, "/float32/operator/", layer.input, "x", layer.weights),
             [=](benchmark::State& state) { RunLayer(state, layer); })
        ->UseManualTime()
        ->Iterations(51);
  }
  for (const std::string_view name : {"Relu", "Exp", "ReduceSum", "MatMul"}) {
    for (const int64_t columns : {16, 100}) {
      for (const int64_t stride : {columns, 4 * columns}) {
        Register(Text("Block", name, "/float32/", stride == columns ? "dense" : "strided", "/1024x",
                      columns),
                 [=](benchmark::State& state) { RunOnBlock(state, name, columns, stride); });
      }
    }
  }
}

}  // namespace lanewise::bench
