#include "core/buffer_cache.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <bit>
#include <cstdlib>
#include <new>
#include <utility>

#include "core/fork_safe_lock.h"
#include "core/memory.h"
#include "core/tensor_internals.h"
#include "lanewise/detail/allocation_watcher.h"
#include "platform/pages.h"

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

}  // namespace

// The cache's state, which its tensors keep alive: a stack of idle blocks for each size class, a
// list of the oversized blocks in use, and the count of bytes held.
class BufferCache::Pool {
 public:
  // Precedes the elements, in the same allocation.
  struct Block : detail::Storage {
    std::shared_ptr<Pool> home;
    // Links in a stack of idle blocks (`next` alone), or in the list of oversized ones.
    Block* next = nullptr;
    Block* previous = nullptr;
    size_t last_run = 0;
    // The size classes of the allocation, of the latest request, and of what counts against the
    // limit. The charged class is the allocated one until the spare capacity is discarded, and the
    // requested one from then on.
    uint16_t allocated_class = 0;
    uint16_t requested_class = 0;
    uint16_t charged_class = 0;

    bool oversized() const { return requested_class != allocated_class; }

    void* Elements([[maybe_unused]] size_t bytes) {
      void* elements = AddBytes(static_cast<void*>(this), kAlignment);
      // A sanitizer would otherwise miss an overrun into the spare capacity.
      ASAN_UNPOISON_MEMORY_REGION(elements, bytes);
      ASAN_POISON_MEMORY_REGION(AddBytes(elements, bytes), CapacityOf(allocated_class) - bytes);
      return elements;
    }
  };
  static_assert(sizeof(Block) <= kAlignment);

  Pool(size_t idle_limit, size_t total_limit)
      : idle_limit_(idle_limit), total_limit_(total_limit) {}

  // Counts `bytes` against the limit. Before refusing, it frees idle blocks and spare capacity.
  void Charge(size_t bytes) {
    if (TryCharge(bytes)) return;
    Block* unused = nullptr;
    bool fits = false;
    {
      // Held until the second try, so that no other thread adds an idle block in between.
      const ForkSafeLock lock(lock_state_);
      if (lock.held()) {
        unused = RemoveUnusedSince(SIZE_MAX);
        DiscardSpareCapacity();
      } else {
        // The idle blocks are out of reach for good, and their pages are shared with the parent.
        Refund(idle_bytes_.exchange(0));
      }
      fits = TryCharge(bytes);
    }
    FreeAll(unused);
    if (fits) return;
    Fail(ErrorCode::kOutOfMemory, "out of memory: ", bytes, " bytes beside the ", total_bytes(),
         " in use are above the memory limit of ", total_limit_);
  }
  void Refund(size_t bytes) { total_bytes_.fetch_sub(bytes); }
  size_t total_bytes() const { return total_bytes_.load(); }

  static Block* NewBlock(const std::shared_ptr<Pool>& pool, uint16_t size_class) {
    pool->Charge(CapacityOf(size_class));
    Block* block = nullptr;
    try {
      block = new (AllocateReturnable(kAlignment + CapacityOf(size_class))) Block;
    } catch (...) {
      pool->Refund(CapacityOf(size_class));
      throw;
    }
    block->release = Release;
    block->home = pool;
    block->allocated_class = block->requested_class = block->charged_class = size_class;
    return block;
  }

  // An idle block of that class or up to twice the size, or null.
  Block* Take(uint16_t size_class) {
    const ForkSafeLock lock(lock_state_);
    if (!lock.held()) return nullptr;
    for (size_t found = size_class; found <= size_class + kStepsPerDoubling; ++found) {
      Block* block = idle_[found];
      if (block == nullptr) continue;
      idle_[found] = block->next;
      SetIdleBytes(idle_bytes() - CapacityOf(found));
      block->references.store(1, std::memory_order_relaxed);
      block->requested_class = size_class;
      if (block->oversized()) LinkOversized(block);
      return block;
    }
    return nullptr;
  }

  static void Release(detail::Storage* storage) noexcept {
    auto* block = static_cast<Block*>(storage);
    if (!block->home->KeepOrRefund(block)) Free(block);
  }

  void EndRun() {
    // Concurrent runs may lose a count, which only delays the sweep.
    const size_t runs = runs_.load(std::memory_order_relaxed) + 1;
    runs_.store(runs, std::memory_order_relaxed);
    if (runs % kIdleRuns == 0 && idle_bytes() != 0) FreeUnusedSince(runs - kIdleRuns);
  }

  void FreeUnusedSince(size_t run) {
    Block* unused = nullptr;
    if (const ForkSafeLock lock(lock_state_); lock.held()) unused = RemoveUnusedSince(run);
    FreeAll(unused);
  }

  // From now on, released blocks are freed.
  void Close() { idle_limit_.store(0); }

  size_t idle_bytes() const { return idle_bytes_.load(std::memory_order_relaxed); }

  bool has_room_for_spares() const {
    return idle_limit_.load() >= size_t{1} << 20 && total_limit_ >= size_t{64} << 20;
  }

 private:
  // A request that does not fit leaves the count alone, or it could make another thread's fail.
  bool TryCharge(size_t bytes) {
    size_t total = total_bytes();
    while (bytes <= total_limit_ - total) {
      if (total_bytes_.compare_exchange_weak(total, total + bytes)) return true;
    }
    return false;
  }

  // Makes a released block idle, or else stops counting it and returns false.
  bool KeepOrRefund(Block* block) {
    const ForkSafeLock lock(lock_state_);
    if (lock.held() && block->oversized()) UnlinkOversized(block);
    const size_t size_class = block->charged_class;
    const size_t idle = idle_bytes() + CapacityOf(size_class);
    if (!lock.held() || size_class != block->allocated_class || idle > idle_limit_.load()) {
      Refund(CapacityOf(size_class));
      return false;
    }
    SetIdleBytes(idle);
    block->last_run = runs_.load(std::memory_order_relaxed);
    block->next = std::exchange(idle_[size_class], block);
    classes_in_use_ = std::max(classes_in_use_, size_class + 1);
    return true;
  }

  static void Free(Block* block) {
    const size_t bytes = kAlignment + CapacityOf(block->allocated_class);
    ASAN_UNPOISON_MEMORY_REGION(block, bytes);
    block->~Block();
    FreeReturnable(block, bytes);
  }

  static void FreeAll(Block* list) {
    while (list != nullptr) Free(std::exchange(list, list->next));
  }

  // The functions from here on need the lock.

  // Stops counting the idle blocks last used before `run`, and returns them as a list. The caller
  // frees them after unlocking, since that is slow.
  Block* RemoveUnusedSince(size_t run) {
    Block* unused = nullptr;
    for (size_t size_class = 0; size_class < classes_in_use_; ++size_class) {
      Block** link = &idle_[size_class];
      while (*link != nullptr && (*link)->last_run >= run) link = &(*link)->next;
      while (Block* block = *link) {
        *link = std::exchange(block->next, unused);
        unused = block;
        SetIdleBytes(idle_bytes() - CapacityOf(size_class));
        Refund(CapacityOf(size_class));
      }
    }
    return unused;
  }

  // Makes each oversized block cost what a new one for its request would have.
  void DiscardSpareCapacity() {
    for (Block* block = oversized_; block != nullptr; block = block->next) {
      const size_t needed = CapacityOf(block->requested_class);
      const size_t spare = CapacityOf(block->charged_class) - needed;
      if (spare == 0) continue;
      platform::DiscardPages(AddBytes(static_cast<void*>(block), kAlignment + needed), spare);
      block->charged_class = block->requested_class;
      Refund(spare);
    }
  }

  void LinkOversized(Block* block) {
    block->previous = nullptr;
    block->next = std::exchange(oversized_, block);
    if (block->next != nullptr) block->next->previous = block;
  }

  void UnlinkOversized(const Block* block) {
    (block->previous != nullptr ? block->previous->next : oversized_) = block->next;
    if (block->next != nullptr) block->next->previous = block->previous;
  }

  void SetIdleBytes(size_t bytes) { idle_bytes_.store(bytes, std::memory_order_relaxed); }

  ForkSafeLock::State lock_state_{0};
  std::atomic<size_t> idle_limit_;
  size_t total_limit_;
  std::atomic<size_t> total_bytes_{0};
  std::atomic<size_t> runs_{0};
  std::atomic<size_t> idle_bytes_{0};
  size_t classes_in_use_ = 0;
  Block* oversized_ = nullptr;
  std::array<Block*, SizeClassOf(2 * kMaxTensorBytes) + 1> idle_{};
};

BufferCache::BufferCache(size_t idle_limit, size_t total_limit)
    : pool_(std::make_shared<Pool>(idle_limit, total_limit)) {}

BufferCache::~BufferCache() {
  pool_->Close();
  Trim();
}

void BufferCache::Allocate(Tensor& tensor, ElementType type, const Shape& shape) {
  const size_t bytes = ByteSize(type, shape);
  if (bytes >= detail::AllocationWatcher::kLargeBytes) [[unlikely]]
    detail::AllocationWatcher::NotifyOfLarge();
  const auto size_class = static_cast<uint16_t>(SizeClassOf(bytes));
  Pool::Block* block = pool_->Take(size_class);
  if (block == nullptr) block = Pool::NewBlock(pool_, size_class);
  TensorInternals::Assign(tensor, type, shape, block->Elements(bytes), detail::StorageRef(block));
}

std::shared_ptr<const void> BufferCache::Reserve(size_t bytes) {
  pool_->Charge(bytes);
  return {nullptr, [pool = pool_, bytes](const void*) { pool->Refund(bytes); }};
}

size_t BufferCache::total_bytes() const { return pool_->total_bytes(); }

void BufferCache::EndRun() { pool_->EndRun(); }

void BufferCache::Trim() { pool_->FreeUnusedSince(SIZE_MAX); }

size_t BufferCache::idle_bytes() const { return pool_->idle_bytes(); }

BufferCache::Spares::Spares(BufferCache& cache)
    : cache_(cache), classes_(cache.pool_->has_room_for_spares() ? spares_.size() : 0) {}

void BufferCache::Spares::Allocate(Tensor& tensor, ElementType type, const Shape& shape) {
  const size_t bytes = ByteSize(type, shape);
  const size_t size_class = SizeClassOf(bytes);
  if (size_class >= classes_) return cache_.Allocate(tensor, type, shape);
  auto& [storage, was_asked_for] = spares_[size_class];
  if (!was_asked_for) [[unlikely]] {
    // A new block. An earlier step may have used an idle one, and would allocate in the next run.
    storage = detail::StorageRef(Pool::NewBlock(cache_.pool_, static_cast<uint16_t>(size_class)));
    was_asked_for = true;
  }
  if (storage.get() == nullptr) return cache_.Allocate(tensor, type, shape);
  void* elements = static_cast<Pool::Block*>(storage.get())->Elements(bytes);
  TensorInternals::Assign(tensor, type, shape, elements, std::move(storage));
}

void BufferCache::Spares::Salvage(Tensor& tensor) {
  detail::StorageRef& storage = TensorInternals::StorageOf(tensor);
  if (!storage.unique() || storage.get()->release != Pool::Release) return;
  const auto* block = static_cast<const Pool::Block*>(storage.get());
  if (block->allocated_class >= classes_ || block->home != cache_.pool_ || block->oversized())
    return;
  Spare& spare = spares_[block->allocated_class];
  if (spare.was_asked_for && spare.storage.get() == nullptr) spare.storage = std::move(storage);
}

}  // namespace lanewise
