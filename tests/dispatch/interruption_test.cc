// Long work can be stopped from within. Nothing here is timed: each test cancels at a given check.
#include "dispatch/interruption.h"

#include <array>
#include <atomic>
#include <cstring>
#include <thread>

#include "dispatch/product/matmul.h"
#include "dispatch/quantized/integer_product.h"
#include "dispatch/window/conv.h"
#include "dispatch/window/pool.h"
#include "tests/support/testing.h"

namespace lanewise {
namespace {

// Whether `work` is checked often enough to be cancelled at the fourth check, and only ever on the
// calling thread. ParallelFor accounts for up to two checks before any work is done.
testing::AssertionResult StopsWithin(const std::function<void()>& work) {
  const std::thread::id caller = std::this_thread::get_id();
  std::atomic<int> checks = 0;
  std::atomic<bool> on_other_thread = false;
  const RunOptions options{.is_cancelled = [&] {
    if (std::this_thread::get_id() != caller) on_other_thread = true;
    return ++checks >= 4;
  }};
  const Interruption interruption(options);
  const testing::AssertionResult stopped = Fails(work, {"cancelled"});
  return on_other_thread ? testing::AssertionFailure() << "another thread asked" : stopped;
}

Tensor ZeroFilled(ElementType type, const Shape& shape) {
  Tensor tensor(type, shape);
  std::memset(tensor.mutable_data(), 0, tensor.byte_size());
  return tensor;
}

// One row of `outputs` pixels, with no padding.
Window RowWindow(int64_t outputs, int64_t taps) {
  return {1, {WindowAxis(), WindowAxis(), {outputs + taps - 1, outputs, taps}}};
}

// The parameter is the number of threads.
class LongWork : public testing::TestWithParam<size_t> {
 protected:
  Device device_{{.isa = AvailableIsas().front(), .threads = GetParam()}};
};
INSTANTIATE_TEST_SUITE_P(Threads, LongWork, testing::Values(1, 2));

TEST_P(LongWork, ProductsOfFewRows) {
  // Overlapping rows make huge operands of little memory.
  const Tensor zeros = ZeroFilled(kFloat64, {1 << 21});
  Tensor c(kFloat64, {1 << 16});
  for (const ElementType type : {kFloat32, kFloat64, kFloat16, kInt64}) {
    for (const auto [rows, depth, columns] :
         {std::array<size_t, 3>{200, 1 << 20, 8}, {1, 1 << 16, 1 << 16}, {2000, 1 << 20, 1}}) {
      const Product product{
          type,   rows, depth, columns, {zeros.data(), 1}, {zeros.data(), 1}, c.mutable_data(),
          columns};
      EXPECT_TRUE(StopsWithin([&] { Multiply(device_, product); })) << rows;
      EXPECT_TRUE(StopsWithin([&] { Multiplier(device_, type).Run(product); })) << rows;
    }
  }
}

TEST_P(LongWork, ScaledProducts) {
  // Zero bytes are a packed B of zeros, and overlapping rows make a huge A of little memory.
  const Tensor zeros = ZeroFilled(kFloat32, {1 << 21});
  Tensor c(kFloat32, {1 << 21});
  const Product product{
      {kFloat32, kScaledType, kFloat32},      1 << 15,          1 << 15, 64, {zeros.data(), 1},
      {.data = zeros.data(), .packed = true}, c.mutable_data(), 64};
  EXPECT_TRUE(StopsWithin([&] { Multiplier(device_, product.types).Run(product); }));
}

TEST_P(LongWork, ProductsOfBytes) {
  const Tensor zeros = ZeroFilled(kUint8, {1 << 24});
  Tensor sums(kInt32, {1 << 22});
  const IntegerWeights b(device_, {zeros.data(), kInt8, 1, 1024, 1, 4096, 1, 0},
                         IntegerWeights::Use::kOnce);
  const ProductTerms terms(device_, b.sums(), {kUint8, kInt32});
  const IntegerProduct product{4096, zeros.data(), kUint8,  nullptr,
                               b,    terms,        nullptr, sums.mutable_data()};
  EXPECT_TRUE(StopsWithin([&] { Multiply(device_, product); }));
}

TEST_P(LongWork, OneWindowOfOneChannel) {
  constexpr int64_t kTaps = 1 << 24;
  const Window window = RowWindow(1, kTaps);
  Tensor image = ZeroFilled(kUint8, {kTaps});
  Tensor maximum(kUint8, {1});
  EXPECT_TRUE(StopsWithin([&] { Pool(device_, Pooling::kMax, window, image, maximum); }));
  image.mutable_values<uint8_t>().back() = maximum.mutable_values<uint8_t>()[0] = 1;
  Tensor index(kInt64, {1});
  EXPECT_TRUE(StopsWithin([&] { FindPoolIndices(device_, window, false, image, maximum, index); }));
}

TEST_P(LongWork, ConvolutionsAlongOneRow) {
  constexpr int64_t kLength = 1 << 16;
  const Window window = RowWindow(kLength, kLength);
  for (const int64_t channels : {1, 2}) {
    const auto groups = static_cast<size_t>(channels);
    const Tensor weights = ZeroFilled(kFloat32, {channels, 1, kLength});
    Tensor longer = ZeroFilled(kFloat32, {2 * kLength - 1, channels});
    Tensor shorter = ZeroFilled(kFloat32, {kLength, channels});
    const ConvFilter conv(device_, weights, groups);
    const TransposedConvFilter transposed(device_, weights, groups);
    EXPECT_TRUE(StopsWithin([&] { conv.Convolve(device_, window, longer, {}, shorter); }));
    EXPECT_TRUE(
        StopsWithin([&] { transposed.Convolve(device_, window, shorter, nullptr, longer); }));
  }
}

TEST_P(LongWork, PackingWeights) {
  const Tensor weights = ZeroFilled(kFloat16, {2, 1, 1 << 20});
  EXPECT_TRUE(StopsWithin([&] { const ConvFilter filter(device_, weights, 1); }));
  // With fewer outputs, the weights would only be transposed, which takes no time to speak of.
  const Tensor wider = ZeroFilled(kFloat16, {2, 16, 1 << 18});
  EXPECT_TRUE(StopsWithin([&] { const TransposedConvFilter filter(device_, wider, 1); }));
}

TEST_P(LongWork, NestedLoopsStopOnEveryThread) {
  std::atomic<size_t> finished = 0;
  EXPECT_TRUE(StopsWithin([&] {
    device_.ParallelFor(2, Device::kSliceWork, [&](size_t, size_t) {
      device_.ParallelFor(size_t{1} << 32, Device::kSliceWork, [](size_t, size_t) {});
      ++finished;
    });
  }));
  EXPECT_EQ(finished, 0);
}

TEST_P(LongWork, EachItemIsDoneOnceIfNothingCancels) {
  const RunOptions never{.is_cancelled = [] { return false; }};
  const Interruption interruption(never);
  for (const size_t work :
       {Device::kSliceWork / 300, Device::kSliceWork, 99 * Device::kSliceWork}) {
    std::vector<int> calls(1001);
    device_.ParallelFor(calls.size(), work, [&](size_t begin, size_t end) {
      for (size_t i = begin; i < end; ++i) ++calls[i];
    });
    EXPECT_EQ(calls, std::vector<int>(1001, 1));
  }
}

TEST(LongWorkOnAWorker, StopsAfterTheCallerHasRunOutOfTasks) {
  Device device({.threads = 2});
  const std::thread::id caller = std::this_thread::get_id();
  std::atomic<int> started = 0;
  const auto body = [&](size_t, size_t) {
    // Waiting for both items to start ensures that each thread takes exactly one.
    for (++started; started < 2;) std::this_thread::yield();
    for (WorkMeter meter; std::this_thread::get_id() != caller;) meter.Add(Device::kSliceWork);
  };
  // The caller's item returns at once, so the last checks can come only while it waits.
  const RunOptions options{.is_cancelled = [&] { return started == 2; }};
  const Interruption interruption(options);
  EXPECT_TRUE(Fails([&] { device.ParallelFor(2, Device::kSliceWork, body); }, {"cancelled"}));
}

}  // namespace
}  // namespace lanewise
