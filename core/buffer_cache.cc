#include "core/buffer_cache.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <bit>
#include <cstdlib>
#include <new>
#include <thread>
#include <utility>

#include "core/memory.h"
#include "core/tensor_internals.h"

#if __has_include(<sanitizer/asan_interface.h>)
#include <sanitizer/asan_interface.h>
#else
#define ASAN_POISON_MEMORY_REGION(address, size)
#define ASAN_UNPOISON_MEMORY_REGION(address, size)
#endif

namespace lanewise {
namespace {

// Capacities come in four steps for each power of two, from 256 bytes up.
constexpr size_t kStepsPerDoubling = 4;
constexpr size_t kSmallestCapacity = 256;

constexpr size_t CapacityOf(size_t size_class) {
  const size_t step = kSmallestCapacity / kStepsPerDoubling << (size_class / kStepsPerDoubling);
  return step * (kStepsPerDoubling + size_class % kStepsPerDoubling);
}

constexpr size_t SizeClassOf(size_t bytes) {
  if (bytes <= kSmallestCapacity) return 0;
  const size_t doublings = std::bit_width((bytes - 1) / kSmallestCapacity) - 1;
  const size_t steps = (bytes - 1) / (kSmallestCapacity / kStepsPerDoubling) >> doublings;
  return doublings * kStepsPerDoubling + steps - kStepsPerDoubling + 1;
}

static_assert(CapacityOf(SizeClassOf(257)) == 320 && CapacityOf(SizeClassOf(512)) == 512);

// A lock that gives up. Its holder is never more than a few instructions from releasing it, unless
// it was descheduled or left behind by a fork; then the system's allocator serves instead.
class BriefLock {
 public:
  explicit BriefLock(std::atomic_flag& flag) : flag_(flag) {
    constexpr int kSpins = 64;
    for (int attempt = 0; attempt < kSpins + 4 && !held_; ++attempt) {
      if (attempt >= kSpins) std::this_thread::yield();
      held_ = !flag_.test_and_set(std::memory_order_acquire);
    }
  }
  BriefLock(const BriefLock&) = delete;
  BriefLock& operator=(const BriefLock&) = delete;
  ~BriefLock() {
    if (held_) flag_.clear(std::memory_order_release);
  }

  bool held() const { return held_; }

 private:
  std::atomic_flag& flag_;
  bool held_ = false;
};

}  // namespace

// The idle buffers: one stack for each size class.
class BufferCache::Shelves {
 public:
  // Precedes the elements, in the same allocation.
  struct Block : detail::Storage {
    std::shared_ptr<Shelves> home;
    Block* next = nullptr;
    size_t size_class = 0;
    size_t last_run = 0;
  };
  static_assert(sizeof(Block) <= kAlignment);

  Shelves(size_t limit, size_t total_limit) : limit_(limit), total_limit_(total_limit) {}

  // Idle blocks make way before a request is refused.
  void Charge(size_t bytes) {
    for (const bool is_last_try : {false, true}) {
      if (total_bytes_.fetch_add(bytes) + bytes <= total_limit_) return;
      Refund(bytes);
      if (!is_last_try) FreeUnusedSince(SIZE_MAX);
    }
    Fail(ErrorCode::kOutOfMemory, "out of memory: ", bytes, " bytes beside the ", total_bytes(),
         " in use are above the memory limit of ", total_limit_);
  }
  void Refund(size_t bytes) { total_bytes_.fetch_sub(bytes); }
  size_t total_bytes() const { return total_bytes_.load(); }

  // A block of that class or up to twice the size, or null.
  Block* Take(size_t size_class) {
    const BriefLock lock(busy_);
    if (!lock.held()) return nullptr;
    for (size_t shelf = size_class; shelf <= size_class + kStepsPerDoubling; ++shelf) {
      if (Block* block = tops_[shelf]) {
        tops_[shelf] = block->next;
        SetIdleBytes(idle_bytes() - CapacityOf(shelf));
        block->references.store(1, std::memory_order_relaxed);
        return block;
      }
    }
    return nullptr;
  }

  static void Release(detail::Storage* storage) noexcept {
    auto* block = static_cast<Block*>(storage);
    if (!block->home->Keep(block)) Free(block);
  }

  void EndRun() {
    // Concurrent runs may lose a count, which only delays the sweep.
    const size_t runs = runs_.load(std::memory_order_relaxed) + 1;
    runs_.store(runs, std::memory_order_relaxed);
    if (runs % kIdleRuns == 0 && idle_bytes() != 0) FreeUnusedSince(runs - kIdleRuns);
  }

  void FreeUnusedSince(size_t run) {
    Block* unused = nullptr;
    if (const BriefLock lock(busy_); lock.held()) {
      for (size_t shelf = 0; shelf < shelves_in_use_; ++shelf) {
        Block** link = &tops_[shelf];
        while (*link != nullptr && (*link)->last_run >= run) link = &(*link)->next;
        while (Block* block = *link) {
          *link = std::exchange(block->next, unused);
          unused = block;
          SetIdleBytes(idle_bytes() - CapacityOf(shelf));
        }
      }
    }
    while (unused != nullptr) Free(std::exchange(unused, unused->next));
  }

  // From now on, released blocks are freed.
  void Close() { limit_.store(0); }

  size_t idle_bytes() const { return idle_bytes_.load(std::memory_order_relaxed); }

 private:
  bool Keep(Block* block) {
    const BriefLock lock(busy_);
    const size_t total = idle_bytes() + CapacityOf(block->size_class);
    if (!lock.held() || total > limit_.load()) return false;
    SetIdleBytes(total);
    block->last_run = runs_.load(std::memory_order_relaxed);
    block->next = std::exchange(tops_[block->size_class], block);
    shelves_in_use_ = std::max(shelves_in_use_, block->size_class + 1);
    return true;
  }

  static void Free(Block* block) {
    const size_t capacity = CapacityOf(block->size_class);
    ASAN_UNPOISON_MEMORY_REGION(block, kAlignment + capacity);
    block->home->Refund(capacity);
    block->~Block();
    FreeReturnable(block, kAlignment + capacity);
  }

  void SetIdleBytes(size_t bytes) { idle_bytes_.store(bytes, std::memory_order_relaxed); }

  std::atomic_flag busy_;
  std::atomic<size_t> limit_;
  size_t total_limit_;
  std::atomic<size_t> total_bytes_{0};
  std::atomic<size_t> runs_{0};
  std::atomic<size_t> idle_bytes_{0};
  size_t shelves_in_use_ = 0;
  std::array<Block*, SizeClassOf(2 * kMaxTensorBytes) + 1> tops_{};
};

BufferCache::BufferCache(size_t idle_limit, size_t total_limit)
    : shelves_(std::make_shared<Shelves>(idle_limit, total_limit)) {}

BufferCache::~BufferCache() {
  shelves_->Close();
  Trim();
}

void BufferCache::Allocate(Tensor& tensor, ElementType type, const Shape& shape) {
  const size_t bytes = ByteSize(type, shape);
  const size_t size_class = SizeClassOf(bytes);
  Shelves::Block* block = shelves_->Take(size_class);
  if (block == nullptr) {
    shelves_->Charge(CapacityOf(size_class));
    try {
      block = new (AllocateReturnable(kAlignment + CapacityOf(size_class))) Shelves::Block;
    } catch (...) {
      shelves_->Refund(CapacityOf(size_class));
      throw;
    }
    block->release = Shelves::Release;
    block->home = shelves_;
    block->size_class = size_class;
  }
  void* elements = AddBytes(static_cast<void*>(block), kAlignment);
  // A sanitizer would otherwise miss an overrun into the spare capacity.
  ASAN_UNPOISON_MEMORY_REGION(elements, bytes);
  ASAN_POISON_MEMORY_REGION(AddBytes(elements, bytes), CapacityOf(block->size_class) - bytes);
  TensorInternals::Assign(tensor, type, shape, elements, detail::StorageRef(block));
}

std::shared_ptr<const void> BufferCache::Reserve(size_t bytes) {
  shelves_->Charge(bytes);
  return {nullptr, [shelves = shelves_, bytes](const void*) { shelves->Refund(bytes); }};
}

size_t BufferCache::total_bytes() const { return shelves_->total_bytes(); }

void BufferCache::EndRun() { shelves_->EndRun(); }

void BufferCache::Trim() { shelves_->FreeUnusedSince(SIZE_MAX); }

size_t BufferCache::idle_bytes() const { return shelves_->idle_bytes(); }

}  // namespace lanewise
