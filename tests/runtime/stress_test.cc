// Many runs at once, and a graph of thousands of nodes.
#include <atomic>
#include <span>
#include <string>
#include <thread>
#include <vector>

#include "tests/support/model_builder.h"
#include "tests/support/testing.h"

namespace lanewise {
namespace {

// The mean of each row of relu(x w) + 1, with the count taken from the shape.
ModelBuilder RowMeans() {
  return ModelBuilder()
      .Input("x")
      .Initializer("w", Floats({2, 3}, {1, 2, 3, -1, -2, -3}))
      .Initializer("one", Floats({}, {1}))
      .Initializer("last", List({-1}))
      .Node("MatMul", {"x", "w"}, {"p"})
      .Node("Relu", {"p"}, {"r"})
      .Node("Add", {"r", "one"}, {"a"})
      .Node("ReduceSum", {"a", "last"}, {"s"})
      .Node("Shape", {"a"}, {"shape"})
      .Node("Gather", {"shape", "last"}, {"n"})
      .Node("Cast", {"n"}, {"count"}, {{"to", 1}})
      .Node("Div", {"s", "count"}, {"m"})
      .Node("Abs", {"m"}, {"y"})
      .Output("y");
}

TEST(Stress, ThreadsRunChangingShapesInFlatMemory) {
  constexpr int kThreads = 4;
  constexpr int kRunsEach = 25'000;
  const Session session = RowMeans().Load({.threads = 2});
  std::atomic<int> wrong = 0;
  const auto work = [&](int thread) {
    Random random(static_cast<uint64_t>(thread));
    std::vector<float> pairs(64);
    for (int run = 0; run < kRunsEach; ++run) {
      const size_t rows = 1 + random() % 32;
      const auto value = static_cast<float>(run % 100);
      pairs[2 * rows - 2] = value;
      const Tensor y = session.Run({{"x", Tensor::Borrow({static_cast<int64_t>(rows), 2},
                                                         std::span(pairs).first(2 * rows))}})[0];
      if (y.size() != rows || y.values<float>().back() != 2 * value + 1 ||
          session.memory_bytes() > 65536)
        ++wrong;
    }
  };
  std::vector<std::thread> threads;
  for (int thread = 0; thread < kThreads; ++thread) threads.emplace_back(work, thread);
  for (std::thread& thread : threads) thread.join();
  EXPECT_EQ(wrong, 0);
}

TEST(Stress, DeepAndWideGraphsNeedNoDeepStack) {
  constexpr int kNodes = 5000;
  ModelBuilder model;
  model.Input("v0").Initializer("one", Floats({1}, {1}));
  Names all;
  for (int i = 1; i <= kNodes; ++i) {
    all.push_back("v" + std::to_string(i));
    model.Node("Add", {"v" + std::to_string(i - 1), "one"}, {all.back()});
  }
  const Session session = model.Node("Concat", all, {"y"}, {{"axis", 0}}).Output("y").Load();
  EXPECT_TRUE(Same(session.Run({{"v0", Floats({1}, {-1})}})[0], Iota(kFloat32, {kNodes})));
}

}  // namespace
}  // namespace lanewise
