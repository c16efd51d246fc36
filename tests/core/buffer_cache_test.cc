#include "core/buffer_cache.h"

#include <array>
#include <cstdlib>
#include <random>
#include <thread>

#include "core/tensor_internals.h"
#include "core/weight_arena.h"
#include "tests/support/testing.h"

namespace lanewise {
namespace {

TEST(BufferCache, ReusesTheBufferReleasedLast) {
  BufferCache cache(1 << 20);
  const void* first = cache.Allocate(kFloat32, {1000}).data();
  const Tensor second = cache.Allocate(kUint8, {3900});
  EXPECT_EQ(second.data(), first);
  EXPECT_NE(cache.Allocate(kFloat32, {1000}).data(), first);
}

TEST(BufferCache, StaysWithinItsLimitAndTrims) {
  BufferCache cache(10000);
  std::vector<Tensor> tensors(10);
  for (Tensor& tensor : tensors) cache.Allocate(tensor, kUint8, {4096});
  tensors.clear();
  EXPECT_EQ(cache.idle_bytes(), 8192);
  cache.Trim();
  EXPECT_EQ(cache.idle_bytes(), 0);
}

TEST(BufferCache, ShrinksAfterSmallerRuns) {
  BufferCache cache(1 << 30);
  cache.Allocate(kUint8, {1 << 20});
  for (size_t run = 0; run < 2 * BufferCache::kIdleRuns; ++run) {
    cache.Allocate(kUint8, {1024});
    cache.EndRun();
  }
  EXPECT_EQ(cache.idle_bytes(), 1024);
}

TEST(BufferCache, TensorsOutliveIt) {
  Tensor tensor = BufferCache(1 << 20).Allocate(kInt32, {1});
  tensor.mutable_values<int32_t>()[0] = 9;
  EXPECT_TRUE(Same(tensor, Make(kInt32, {1}, {9})));
}

TEST(BufferCache, ASpareServesItsOwnSizeClassAndGoesBackInTheEnd) {
  BufferCache cache(1 << 20);
  {
    BufferCache::Spares spares(cache);
    Tensor tensor;
    spares.Allocate(tensor, kUint8, {500});
    const void* memory = tensor.data();
    spares.Salvage(tensor);
    tensor = {};
    EXPECT_EQ(cache.idle_bytes(), 0);
    Tensor larger;
    spares.Allocate(larger, kUint8, {513});
    EXPECT_NE(larger.data(), memory);
    spares.Allocate(tensor, kFloat32, {128});
    EXPECT_EQ(tensor.data(), memory);
    spares.Salvage(tensor);
  }
  EXPECT_EQ(cache.idle_bytes(), cache.total_bytes());
}

TEST(BufferCache, OnlyASmallUnsharedBufferOfARoomyCacheBecomesASpare) {
  const auto is_taken = [](BufferCache& cache, Tensor tensor) {
    BufferCache::Spares spares(cache);
    Tensor in_use;
    spares.Allocate(in_use, kUint8, tensor.shape());
    spares.Salvage(tensor);
    return TensorInternals::StorageOf(tensor).get() == nullptr;
  };
  BufferCache cache(1 << 20);
  EXPECT_TRUE(is_taken(cache, cache.Allocate(kUint8, {1024})));
  EXPECT_FALSE(is_taken(cache, cache.Allocate(kUint8, {1025})));
  const Tensor shared = cache.Allocate(kUint8, {8});
  EXPECT_FALSE(is_taken(cache, shared));
  EXPECT_FALSE(is_taken(cache, Tensor(kUint8, {8})));
  BufferCache tight(1 << 20, 1 << 20);
  EXPECT_FALSE(is_taken(cache, tight.Allocate(kUint8, {8})));
  EXPECT_FALSE(is_taken(tight, tight.Allocate(kUint8, {8})));
}

TEST(BufferCache, RefusesJustWhatACacheThatKeepsNothingRefuses) {
  constexpr size_t kLimit = 4 << 20;
  BufferCache keeping(SIZE_MAX, kLimit);
  BufferCache forgetting(0, kLimit);
  const auto try_allocate = [](BufferCache& cache, int64_t bytes) {
    try {
      return cache.Allocate(kUint8, {bytes});
    } catch (const Error&) {
      return Tensor();
    }
  };
  std::mt19937 random(1);
  std::array<std::array<Tensor, 2>, 8> live;
  size_t refusals = 0;
  for (int request = 0; request < 2000; ++request) {
    auto& [kept, fresh] = live[random() % live.size()];
    if (kept.defined()) {
      // Discarding a block's spare pages must not touch its elements.
      ASSERT_EQ(kept.values<uint8_t>().back(), 7);
    }
    kept = fresh = {};
    const auto bytes = static_cast<int64_t>(1 + (random() % (2 << 20) >> random() % 4));
    kept = try_allocate(keeping, bytes);
    fresh = try_allocate(forgetting, bytes);
    ASSERT_EQ(kept.defined(), fresh.defined()) << "request " << request;
    ASSERT_LE(keeping.total_bytes(), kLimit);
    if (kept.defined()) kept.mutable_values<uint8_t>().back() = 7;
    refusals += kept.defined() ? 0 : 1;
  }
  EXPECT_GT(refusals, 20);
  live = {};
  keeping.Trim();
  EXPECT_EQ(keeping.total_bytes(), 0);
}

Tensor ScratchOf(BufferCache& cache, size_t bytes) {
  Tensor scratch;
  cache.AllocateScratch(scratch, bytes);
  return scratch;
}

TEST(BufferCache, ScratchStaysWithItsThread) {
  BufferCache cache(1 << 20, SIZE_MAX, true);
  // Two new threads, which are dealt different shelves.
  std::thread([&] {
    const void* own = ScratchOf(cache, 4096).data();
    std::thread([&] { EXPECT_NE(ScratchOf(cache, 4096).data(), own); }).join();
    EXPECT_NE(cache.Allocate(kUint8, {4096}).data(), own);
    EXPECT_EQ(ScratchOf(cache, 3000).data(), own);
  }).join();
  EXPECT_EQ(cache.idle_bytes(), 3 * 4096);
  for (size_t run = 0; run < 2 * BufferCache::kIdleRuns; ++run) cache.EndRun();
  EXPECT_EQ(cache.total_bytes(), 0);
}

TEST(BufferCache, TheScratchOfThreadsCountsAgainstBothLimits) {
  constexpr size_t kIdleLimit = 64 << 10;
  constexpr int64_t kTotalLimit = 1 << 20;
  BufferCache cache(kIdleLimit, kTotalLimit, true);
  std::mt19937 random(2);
  const auto churn = [&] {
    std::array<Tensor, 12> live;
    for (Tensor& tensor : live) {
      const auto bytes = static_cast<int64_t>(random() % 12000);
      tensor = random() % 2 == 0 ? ScratchOf(cache, bytes) : cache.Allocate(kUint8, {bytes});
    }
  };
  for (int round = 0; round < 100; ++round) {
    std::thread(churn).join();
    ASSERT_LE(cache.idle_bytes(), kIdleLimit);
    ASSERT_EQ(cache.idle_bytes(), cache.total_bytes());
    if (round % 10 == 9) {
      ASSERT_NO_THROW(cache.Allocate(kUint8, {kTotalLimit}));
    }
  }
}

TEST(BufferCache, ThreadsThatFitTogetherAreNeverRefused) {
  constexpr size_t kThreads = 4;
  constexpr int64_t kShare = 1 << 16;
  BufferCache cache(SIZE_MAX, kThreads * kShare, true);
  std::vector<std::jthread> threads;
  for (size_t thread = 0; thread < kThreads; ++thread) {
    threads.emplace_back([&, thread] {
      std::mt19937 random(thread);
      for (int request = 0; request < 5000; ++request) {
        ASSERT_NO_THROW(cache.Allocate(kUint8, {static_cast<int64_t>(random() % kShare)}));
        ASSERT_NO_THROW(ScratchOf(cache, random() % kShare));
        if (request % 50 == 0) {
          ASSERT_THROW(cache.Reserve(2 * kThreads * kShare), Error);
        }
      }
    });
  }
}

TEST(WeightArena, AFailedLoadLeavesNothingBehind) {
  BufferCache cache(0, 4096);
  WeightArena arena(cache);
  {
    const Tensor first = arena.Allocate(kUint8, {3000});
    EXPECT_EQ(CodeOf([&] { arena.Allocate(kUint8, {3000}); }), ErrorCode::kOutOfMemory);
  }
  EXPECT_EQ(cache.total_bytes(), 0);
  const Tensor next = arena.Allocate(kUint8, {256});
  EXPECT_EQ(cache.total_bytes(), 256);
}

}  // namespace
}  // namespace lanewise
