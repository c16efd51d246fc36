#include <sys/wait.h>
#include <unistd.h>
#include <algorithm>
#include <atomic>
#include <bit>
#include <chrono>
#include <cstring>
#include <ctime>
#include <mutex>
#include <set>
#include <thread>

#include "dispatch/device.h"
#include "dispatch/even_parts.h"
#include "dispatch/thread_pool.h"
#include "dispatch/window/conv.h"
#include "tests/support/testing.h"

namespace lanewise {
namespace {

using namespace std::chrono_literals;

// Whether two of the pool's threads were in tasks at one time. Gives up after a few seconds.
bool RunsTwoAtOnce(ThreadPool& pool) {
  std::atomic<int> present = 0;
  std::atomic<bool> met = false;
  pool.ParallelFor(2, [&](size_t) {
    if (++present == 2) met = true;
    for (int i = 0; i < 2000 && !met; ++i) std::this_thread::sleep_for(1ms);
    --present;
  });
  return met;
}

TEST(ThreadPool, RunsEachTaskOnceForConcurrentCallers) {
  ThreadPool pool(3);
  std::atomic<int> wrong = 0;
  std::vector<std::jthread> callers;
  for (int caller = 0; caller < 4; ++caller) {
    callers.emplace_back([&] {
      for (size_t count = 0; count < 300; ++count) {
        std::vector<int> calls(count);
        pool.ParallelFor(count, [&](size_t i) { ++calls[i]; });
        if (calls != std::vector<int>(count, 1)) ++wrong;
      }
    });
  }
  callers.clear();
  EXPECT_EQ(wrong, 0);
}

TEST(ThreadPool, IdleWorkersSleepAndWakeAgain) {
  ThreadPool pool(2);
  ASSERT_TRUE(RunsTwoAtOnce(pool));
  std::this_thread::sleep_for(100ms);
  const std::clock_t before = std::clock();
  std::this_thread::sleep_for(200ms);
  EXPECT_LT(std::clock() - before, CLOCKS_PER_SEC / 50);
  EXPECT_TRUE(RunsTwoAtOnce(pool));
}

TEST(ThreadPool, SleepingWorkersAreLeftAloneByABriefJobButNotByASeries) {
  ThreadPool pool(2);
  EXPECT_FALSE(pool.DeclinesBriefJob());
  ASSERT_TRUE(RunsTwoAtOnce(pool));
  const auto eventually = [&](bool declines, std::chrono::milliseconds pause) {
    for (int i = 0; i < 1000; ++i, std::this_thread::sleep_for(pause)) {
      if (pool.DeclinesBriefJob() == declines) return true;
    }
    return false;
  };
  EXPECT_TRUE(eventually(true, 5ms));
  EXPECT_TRUE(eventually(false, 0ms));
  EXPECT_TRUE(eventually(true, 5ms));
}

TEST(Fork, AChildComputesAndStartsItsOwnWorkers) {
  auto pool = std::make_unique<ThreadPool>(2);
  ASSERT_TRUE(RunsTwoAtOnce(*pool));
  const pid_t child = fork();
  if (child == 0) {
    std::atomic<size_t> sum = 0;
    pool->ParallelFor(5, [&](size_t i) { sum += i; });
    const bool works = sum == 10 && RunsTwoAtOnce(*pool);
    pool.reset();
    _exit(works ? 0 : 1);
  }
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
}

// Runs tasks backwards on the caller.
class CountingExecutor : public Executor {
 public:
  explicit CountingExecutor(size_t count = 5) : threads(count) {}

  size_t concurrency() const override { return threads; }
  void ParallelFor(size_t count, const std::function<void(size_t)>& task) override {
    ++jobs;
    last_tasks = count;
    while (count-- > 0) task(count);
  }

  size_t threads;
  int jobs = 0;
  size_t last_tasks = 0;
};

TEST(Threads, AHostsExecutorGetsOnlyLargeWork) {
  const auto executor = std::make_shared<CountingExecutor>();
  const Context context({.executor = executor});
  EXPECT_EQ(context.threads(), 5);
  Call(context, "Relu", {Iota(kFloat32, {1000})});
  EXPECT_EQ(executor->jobs, 0);
  const Tensor large = Iota(kFloat32, {1'000'000});
  EXPECT_TRUE(Same(Call(context, "Relu", {large}), large));
  EXPECT_EQ(executor->jobs, 1);
}

TEST(Threads, MiddlingWorkIsSharedOnlySoonAfterLargeWork) {
  const auto executor = std::make_shared<CountingExecutor>();
  Device device({.executor = executor});
  const auto shares = [&](size_t work) {
    const int before = executor->jobs;
    size_t covered = 0;
    device.ParallelFor(work, 1, [&](size_t begin, size_t end) { covered += end - begin; });
    EXPECT_EQ(covered, work);
    return executor->jobs != before;
  };
  EXPECT_TRUE(shares(Device::kLeastParallelWork));
  EXPECT_FALSE(shares(Device::kLeastFollowingWork - 1));
  for (const bool expected : {true, true, true, true, true, true, false})
    EXPECT_EQ(shares(Device::kLeastFollowingWork), expected);
}

TEST(Threads, OneLongLineIsShared) {
  const auto executor = std::make_shared<CountingExecutor>();
  const Context context({.executor = executor});
  const Tensor line = Iota(kFloat32, {1'000'000});
  EXPECT_TRUE(Same(Call(context, "ReduceMax", {line}), Floats({1}, {999'999})));
  EXPECT_EQ(executor->jobs, 1);
}

TEST(Threads, ASmallImageIsReducedByTheThreadsOfTheStepBefore) {
  const auto executor = std::make_shared<CountingExecutor>();
  const Context context({.executor = executor});
  Call(context, "Relu", {Iota(kFloat32, {1'000'000})});
  const Tensor largest = Call(context, "ReduceMax", {Iota(kFloat32, {784, 120}), List({0})});
  EXPECT_EQ(largest.values<float>().front(), 783 * 120);
  EXPECT_EQ(executor->jobs, 2);
}

TEST(Threads, AProductOfFewRowsIsSharedByAnyNumber) {
  Random random(3);
  const Tensor b = Uniform(kFloat32, {1536, 384}, random);
  for (const int64_t rows : {1, 16, 49}) {
    const Tensor a = Uniform(kFloat32, {rows, 1536}, random);
    const Tensor expected = Call(Context({.threads = 1}), "MatMul", {a, b});
    for (const size_t threads : {2, 3, 4, 7, 16}) {
      const auto executor = std::make_shared<CountingExecutor>(threads);
      EXPECT_TRUE(Same(Call(Context({.executor = executor}), "MatMul", {a, b}), expected));
      // The widest panels cut this B into six.
      EXPECT_GE(executor->last_tasks, std::min<size_t>(threads, 6)) << rows << " on " << threads;
    }
  }
}

TEST(Threads, EachTakesWholeBlocksOfASmallWinogradConvolution) {
  Random random(4);
  const Tensor weights = Uniform(kFloat32, {24, 24, 3, 3}, random);
  const Tensor image = Uniform(kFloat32, {1, 62, 62, 24}, random);
  const WindowAxis axis{.input = 62, .output = 60, .taps = 3};
  const auto convolve = [&](const Options& options) {
    Device device(options);
    const ConvFilter filter(device, weights, 1, ConvFilter::Use::kConstantWithUnitStride);
    EXPECT_EQ(filter.algorithm(), "Winograd");
    Tensor result(kFloat32, {1, 60, 60, 24});
    filter.Convolve(device, {1, {WindowAxis(), axis, axis}}, image, {}, result);
    return result;
  };
  const Tensor expected = convolve({.threads = 1});
  for (const size_t threads : {2, 3, 8, 16}) {
    const auto executor = std::make_shared<CountingExecutor>(threads);
    EXPECT_TRUE(Same(convolve({.executor = executor}), expected));
    EXPECT_GE(executor->last_tasks, threads);
  }
}

TEST(Threads, BriefWorkBetweenTwoReorderingsStaysOnTheCaller) {
  const auto executor = std::make_shared<CountingExecutor>();
  Device device({.executor = executor});
  constexpr size_t kBrief = 2 * Device::kLeastParallelWork;
  const auto shares = [&](size_t bytes, size_t work) {
    const ScopedReordering reordering(bytes, work);
    return device.WorthThreads(work, 1);
  };
  EXPECT_FALSE(shares(100'000, kBrief));
  EXPECT_TRUE(device.WorthThreads(kBrief, 1));
  EXPECT_TRUE(shares(10'000'000, kBrief));
  EXPECT_TRUE(shares(100'000, 10 * kBrief));
}

TEST(EvenParts, CoverTheLengthWithNoPartEmpty) {
  for (const size_t unit : {1, 2, 5, 6, 64}) {
    for (size_t length = 1; length < 400; ++length) {
      for (size_t most = 0; most < 40; ++most) {
        const EvenParts parts(length, unit, most);
        ASSERT_LE(parts.count(), std::max<size_t>(most, 1));
        ASSERT_GE(parts.count(), std::min(most, length / unit));
        size_t end = 0;
        size_t longest = 0;
        for (size_t part = 0; part < parts.count(); end = parts.End(part++)) {
          ASSERT_TRUE(parts.Start(part) == end && end % unit == 0 && parts.End(part) > end);
          longest = std::max(longest, parts.End(part) - end);
        }
        ASSERT_EQ(end, length);
        ASSERT_EQ(parts.Longest(), longest) << length << " by " << unit << " in " << most;
        ASSERT_LE(longest, length / parts.count() + unit);
      }
    }
  }
}

TEST(Threads, TheCountDoesNotChangeTheBits) {
  Random random(1);
  const Tensor square = Uniform(kFloat32, {700, 700}, random);
  const Tensor narrow = Uniform(kFloat32, {700, 9}, random);
  const Tensor filters = Uniform(kFloat32, {700, 12, 5}, random);
  const Tensor images = Uniform(kFloat32, {2, 64, 20, 20}, random);
  const Tensor small_image = Uniform(kFloat32, {196, 672}, random);
  const Tensor grids = Uniform(kFloat32, {2, 30, 30, 2}, random);
  const Tensor narrow_filters = Uniform(kFloat32, {64, 1, 4, 4}, random);
  // Equal extremes, and then NaNs, that lie in different pieces of a line.
  const Tensor ties = Call(Context(), "Round", {square});
  Tensor nans = Uniform(kFloat32, {70000, 7}, random);
  for (const size_t at : {140'002, 420'002}) SetElement(nans, at, NAN);
  const auto compute = [&](const Options& options) {
    const Context context(options);
    return std::vector{
        Call(context, "Tanh", {square}),
        Call(context, "Mul", {square.Reshaped({700, 700, 1}), Floats({3}, {1, 2, 3})}),
        Call(context, "MatMul", {square, narrow}),
        Call(context, "MatMul", {narrow.Reshaped({9, 700}), square}),
        Call(context, "ReduceSum", {square}),
        Call(context, "ReduceSum", {square, List({0})}),
        Call(context, "ReduceSum", {square.Reshaped({70000, 7}), List({0})}),
        Call(context, "ReduceSum", {square.Reshaped({70000, 7}), List({1})}),
        Call(context, "ReduceMean", {square.Reshaped({4900, 100}), List({0})}),
        Call(context, "ReduceSum", {square.Reshaped({2, 245, 1000}), List({1})}),
        Call(context, "ReduceSum", {small_image, List({0})}),
        Call(context, "ReduceMax", {nans, List({0})}),
        Call(context, "GridSample", {images, grids}),
        Call(context, "ArgMax", {nans}),
        Call(context, "ArgMin", {nans.Reshaped({490'000})}),
        Call(context, "ArgMax", {ties.Reshaped({490'000})}),
        Call(context, "ArgMin", {ties.Reshaped({4900, 100})}, {{"select_last_index", 1}}),
        Call(context, "ConvTranspose", {square.Reshaped({1, 700, 700}), filters}),
        Call(context, "ConvTranspose", {images, narrow_filters},
             {{"strides", std::vector<int64_t>{2, 2}}}),
        Call(context, "Softmax", {square}),
        Call(context, "Softmax", {square}, {{"axis", 0}}),
        Call(context, "Transpose", {square}),
        Call(context, "Concat", {square, narrow}, {{"axis", 1}})};
  };
  const std::vector<Tensor> expected = compute({.threads = 1});
  for (const Options& options :
       {Options{.threads = 2}, Options{.executor = std::make_shared<CountingExecutor>()}}) {
    const std::vector<Tensor> actual = compute(options);
    for (size_t i = 0; i < expected.size(); ++i) EXPECT_TRUE(Same(actual[i], expected[i])) << i;
  }
}

TEST(Threads, TheCountDoesNotChangeWhichNanAReductionGives) {
  Random random(2);
  for (const Isa isa : AvailableIsas()) {
    for (int64_t trial = 0; trial < 12; ++trial) {
      const int64_t lines = trial % 2 == 0 ? 1 : 7;
      Tensor x = Uniform(kFloat64, {420'000 / lines, lines}, random);
      for (int i = 0; i < 20; ++i) {
        x.mutable_values<double>()[random() % x.size()] =
            std::bit_cast<double>(uint64_t{0xFFF} << 51 | random());
      }
      for (const char* op : {"ReduceMax", "ReduceSum"}) {
        const auto reduce = [&](size_t threads) {
          return Call(Context({.isa = isa, .threads = threads}), op, {x, List({0})});
        };
        ASSERT_EQ(std::memcmp(reduce(1).data(), reduce(2).data(), lines * sizeof(double)), 0) << op;
      }
    }
  }
}

TEST(Threads, TheShortPiecesOfASmallImageDoNotChangeWhichNanItGives) {
  Random random(5);
  Tensor x = Uniform(kFloat32, {784, 120}, random);
  for (int i = 0; i < 1000; ++i) {
    x.mutable_values<float>()[random() % x.size()] =
        std::bit_cast<float>(0x7FC00000 | static_cast<uint32_t>(random()));
  }
  for (const Isa isa : AvailableIsas()) {
    for (const char* op : {"ReduceMax", "ReduceSum"}) {
      const auto reduce = [&](const Options& options) {
        const Context context(options);
        Call(context, "Relu", {Iota(kFloat32, {1'000'000})});
        return Call(context, op, {x, List({0})});
      };
      const Tensor shared = reduce({.isa = isa, .executor = std::make_shared<CountingExecutor>()});
      EXPECT_EQ(
          std::memcmp(reduce({.isa = isa, .threads = 1}).data(), shared.data(), shared.byte_size()),
          0)
          << op;
    }
  }
}

TEST(Threads, AnErrorInAnyTaskReachesTheCaller) {
  const Tensor numbers = Iota(kInt32, {1'000'000});
  EXPECT_TRUE(Fails([&] { Call(Context({.threads = 3}), "Div", {numbers, numbers}); },
                    {"division by zero"}));
}

TEST(Threads, WorkersTakeTheRunsFloatMode) {
  Tensor tiny(kFloat32, {2'000'000});
  std::ranges::fill(tiny.mutable_values<float>(), 0x1p-140f);
  const Tensor sum = Call(Context({.threads = 2, .flush_to_zero = true}), "Add", {tiny, tiny});
  EXPECT_EQ(std::ranges::count(sum.values<float>(), 0.0f), sum.size());
}

TEST(Threads, TooManyIsAnError) {
  EXPECT_TRUE(Fails([] { const Context context({.threads = 5000}); }, {"5000 threads", "limit"}));
}

}  // namespace
}  // namespace lanewise
