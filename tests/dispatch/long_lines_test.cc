// Line and movement drivers can be stopped within one long line. Checks are counted, never timed.
#include "dispatch/interruption.h"

#include <vector>

#include "dispatch/elementwise/elementwise.h"
#include "dispatch/line/top_k.h"
#include "dispatch/movement/copy.h"
#include "dispatch/movement/scatter.h"
#include "dispatch/window/resampling.h"
#include "tests/support/testing.h"

namespace lanewise {
namespace {

// The parameter is the number of threads.
class LongLines : public testing::TestWithParam<size_t> {
 protected:
  // Whether `work` stops at a check after those that come before any work, one for each thread.
  static bool StopsMidway(const std::function<void()>& work) {
    size_t checks = 0;
    const RunOptions options{.is_cancelled = [&] { return ++checks > GetParam(); }};
    const Interruption interruption(options);
    return CodeOf(work) == ErrorCode::kCancelled && checks == GetParam() + 1;
  }

  Tensor Zeros(ElementType type, const Shape& shape) {
    Tensor zeros(type, shape);
    Fill(device_, nullptr, zeros);
    return zeros;
  }

  Device device_{{.threads = GetParam()}};
};
INSTANTIATE_TEST_SUITE_P(Threads, LongLines, testing::Values(1, 2));

TEST_P(LongLines, OneHugeLine) {
  constexpr size_t kLength = size_t{64} << 20;
  const Tensor bytes = Zeros(kUint8, {kLength});
  Tensor output(kUint8, {kLength});
  Tensor total(kFloat32, {});
  int64_t position = 0;
  const AxisSplit split{1, kLength, 1};
  EXPECT_TRUE(StopsMidway([&] { Reduce(device_, Reduction::kSum, bytes, 1, total); }));
  EXPECT_TRUE(StopsMidway(
      [&] { LocateExtremes(device_, Reduction::kMax, false, bytes, split, &position); }));
  Tensor largest(kUint8, {1});
  Tensor index(kInt64, {1});
  EXPECT_TRUE(StopsMidway([&] { TopK(device_, bytes, split, 1, true, largest, index); }));
  EXPECT_TRUE(StopsMidway([&] {
    MapLines(device_, device_.kernels().normalize.softmax, kFloat32, {}, bytes, split, output);
  }));
}

TEST_P(LongLines, AHugeK) {
  constexpr size_t kLength = 1 << 20;
  Tensor values(kFloat32, {2, kLength});
  Tensor positions(kInt64, {2, kLength});
  const Tensor rows = Zeros(kFloat32, {2, kLength});
  EXPECT_TRUE(
      StopsMidway([&] { TopK(device_, rows, {2, kLength, 1}, kLength, true, values, positions); }));
}

TEST_P(LongLines, ScattersAndGathers) {
  constexpr int64_t kCount = 12 << 20;
  const Tensor targets = Zeros(kInt64, {kCount});
  Tensor many = Zeros(kFloat16, {kCount});
  Tensor one = Zeros(kFloat16, {1});
  for (const ScatterReduction reduction :
       {ScatterReduction::kNone, ScatterReduction::kAdd, ScatterReduction::kMean}) {
    EXPECT_TRUE(
        StopsMidway([&] { Scatter(device_, reduction, targets.values<int64_t>(), many, one); }));
  }
  EXPECT_TRUE(StopsMidway([&] { GatherSlices(device_, one, {1, 1, 1}, targets, many); }));
}

TEST_P(LongLines, ALargeTransposition) {
  const Tensor source = Zeros(kUint8, {8192, 8200});
  Tensor output(kUint8, {8200, 8192});
  EXPECT_TRUE(StopsMidway([&] { TransposeMatrices(device_, source, 8192, 8200, output); }));
}

TEST_P(LongLines, AHugeFilter) {
  constexpr int64_t kLength = 4 << 20;
  const Tensor input = Zeros(kUint8, {kLength});
  Tensor output(kUint8, {2});
  const ResizedAxis axis{kLength, 2, 2, kLength};
  EXPECT_TRUE(StopsMidway([&] {
    Resample(device_, {.mode = Resampling::Mode::kCubic, .antialiases = true}, {&axis, 1}, input,
             output);
  }));
}

TEST_P(LongLines, AFunctionWithASlowPath) {
  Tensor values = Zeros(kFloat64, {1 << 17});
  ProgramBuilder builder(device_.kernels());
  const ElementwiseProgram remainder = builder.Finish(
      builder.Apply("Fmod", {builder.Input(kFloat64), builder.Constant(3, kFloat64)}));
  EXPECT_TRUE(StopsMidway([&] { RunProgram(device_, remainder, {&values}, values); }));
}

}  // namespace
}  // namespace lanewise
