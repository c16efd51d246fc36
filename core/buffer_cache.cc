#include "core/buffer_cache.h"

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <new>
#include <span>
#include <utility>
#include <vector>

#include "core/buffer_shelf.h"
#include "core/memory.h"
#include "core/tensor_internals.h"
#include "lanewise/detail/allocation_watcher.h"

#if __has_include(<sanitizer/asan_interface.h>)
#include <sanitizer/asan_interface.h>
#else
#define ASAN_POISON_MEMORY_REGION(address, size)
#define ASAN_UNPOISON_MEMORY_REGION(address, size)
#endif

namespace lanewise {
namespace {

// The number of shelves for the scratch of threads. Threads get them in turn, so a few may share.
constexpr size_t kThreadShelves = 32;

uint8_t ShelfOfThisThread() {
  static std::atomic<size_t> threads_seen{0};
  thread_local uint8_t shelf = 0;
  if (shelf == 0) shelf = static_cast<uint8_t>(1 + threads_seen++ % kThreadShelves);
  return shelf;
}

}  // namespace

// The cache's state, which its tensors keep alive: the shelves of idle blocks, and the count of
// bytes held. Shelf 0 is the common one. Any others are for the scratch of threads.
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
    // A block returns to the same shelf all its life.
    uint8_t shelf = 0;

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

  Pool(size_t idle_limit, size_t total_limit, bool has_threads)
      : shelves_(has_threads ? 1 + kThreadShelves : 1),
        idle_limit_(idle_limit),
        total_limit_(total_limit) {}

  // Counts `bytes` against the limit. Before refusing, it frees idle blocks and spare capacity.
  void Charge(size_t bytes) {
    if (TryCharge(bytes)) return;
    Block* unused = nullptr;
    const bool fits = ReclaimAndCharge(0, bytes, unused);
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

  Block* Take(uint16_t size_class, uint8_t shelf = 0) {
    const ForkSafeLock lock = shelves_[shelf].Lock();
    return lock.held() ? shelves_[shelf].Take(size_class) : nullptr;
  }

  // A block for the shelf of this thread, or null if the common shelf must serve the request.
  static Block* ThreadBlock(const std::shared_ptr<Pool>& pool, uint16_t size_class) {
    if (pool->shelves_.size() == 1) return nullptr;
    const uint8_t shelf = ShelfOfThisThread();
    if (Block* block = pool->Take(size_class, shelf)) return block;
    const size_t bytes = CapacityOf(size_class);
    if (!pool->ReserveThreadBytes(bytes)) return nullptr;
    try {
      Block* block = NewBlock(pool, size_class);
      block->shelf = shelf;
      return block;
    } catch (...) {
      pool->thread_bytes_.fetch_sub(bytes);
      throw;
    }
  }

  static void Release(detail::Storage* storage) noexcept {
    auto* block = static_cast<Block*>(storage);
    if (!block->home->KeepOrRefund(block)) Free(block);
  }

  void EndRun() {
    // Concurrent runs may lose a count, which only delays the sweep.
    const size_t runs = runs_.load(std::memory_order_relaxed) + 1;
    runs_.store(runs, std::memory_order_relaxed);
    if (runs % kIdleRuns == 0) FreeUnusedSince(runs - kIdleRuns);
  }

  void FreeUnusedSince(size_t run) {
    Block* unused = nullptr;
    for (Shelf& shelf : ShelvesInUse()) {
      if (shelf.idle_bytes() == 0) continue;
      if (const ForkSafeLock lock = shelf.Lock(); lock.held())
        Refund(shelf.RemoveUnusedSince(run, unused));
    }
    FreeAll(unused);
  }

  // From now on, released blocks are freed.
  void Close() { idle_limit_.store(0); }

  size_t idle_bytes() const {
    size_t bytes = 0;
    for (const Shelf& shelf : shelves_) bytes += shelf.idle_bytes();
    return bytes;
  }

  bool has_room_for_spares() const {
    return idle_limit_.load() >= size_t{1} << 20 && total_limit_ >= size_t{64} << 20;
  }

 private:
  using Shelf = BufferShelf<Block>;

  std::span<Shelf> ShelvesInUse() {
    return std::span(shelves_).first(thread_bytes_.load() == 0 ? 1 : shelves_.size());
  }

  // A request that does not fit leaves the count alone, or it could make another thread's fail.
  bool TryCharge(size_t bytes) {
    size_t total = total_bytes();
    while (bytes <= total_limit_ - total) {
      if (total_bytes_.compare_exchange_weak(total, total + bytes)) return true;
    }
    return false;
  }

  // Empties the shelves from `first` on into `unused`, and calls TryCharge. Their locks are held
  // until then, so that no other thread adds an idle block in between.
  bool ReclaimAndCharge(size_t first, size_t bytes, Block*& unused) {
    if (first == shelves_.size()) return TryCharge(bytes);
    Shelf& shelf = shelves_[first];
    const ForkSafeLock lock = shelf.Lock();
    // Without the lock, the idle blocks are out of reach for good, and their pages are shared with
    // the parent process.
    Refund(lock.held() ? shelf.RemoveUnusedSince(SIZE_MAX, unused) + shelf.DiscardSpareCapacity()
                       : shelf.Abandon());
    return ReclaimAndCharge(first + 1, bytes, unused);
  }

  // The blocks of the threads' shelves count against the idle limit even while they are in use, so
  // that taking one writes nothing that threads share. They may have a quarter of that limit.
  bool ReserveThreadBytes(size_t bytes) {
    const ForkSafeLock lock = shelves_[0].Lock();
    const size_t wanted = thread_bytes_.load() + bytes;
    const size_t limit = idle_limit_.load();
    if (!lock.held() || wanted > limit / 4 || shelves_[0].idle_bytes() > limit - wanted)
      return false;
    thread_bytes_.fetch_add(bytes);
    return true;
  }

  // Makes a released block idle, or else stops counting it and returns false.
  bool KeepOrRefund(Block* block) {
    Shelf& shelf = shelves_[block->shelf];
    const ForkSafeLock lock = shelf.Lock();
    size_t limit = idle_limit_.load();
    if (block->shelf == 0) limit -= std::min(limit, thread_bytes_.load());
    if (lock.held() && shelf.PutBack(block, limit, runs_.load(std::memory_order_relaxed)))
      return true;
    Refund(CapacityOf(block->charged_class));
    return false;
  }

  static void Free(Block* block) {
    if (block->shelf != 0) block->home->thread_bytes_.fetch_sub(CapacityOf(block->allocated_class));
    const size_t bytes = kAlignment + CapacityOf(block->allocated_class);
    ASAN_UNPOISON_MEMORY_REGION(block, bytes);
    block->~Block();
    FreeReturnable(block, bytes);
  }

  static void FreeAll(Block* list) {
    while (list != nullptr) Free(std::exchange(list, list->next));
  }

  std::vector<Shelf> shelves_;
  std::atomic<size_t> idle_limit_;
  size_t total_limit_;
  std::atomic<size_t> total_bytes_{0};
  // The capacity of all blocks that belong to the threads' shelves.
  std::atomic<size_t> thread_bytes_{0};
  std::atomic<size_t> runs_{0};
};

BufferCache::BufferCache(size_t idle_limit, size_t total_limit, bool has_threads)
    : pool_(std::make_shared<Pool>(idle_limit, total_limit, has_threads)) {}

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

void BufferCache::AllocateScratch(Tensor& tensor, size_t bytes) {
  const Shape shape{static_cast<int64_t>(bytes)};
  // Large scratch would not stay in a core's cache anyway.
  Pool::Block* block = bytes < detail::AllocationWatcher::kLargeBytes
                           ? Pool::ThreadBlock(pool_, static_cast<uint16_t>(SizeClassOf(bytes)))
                           : nullptr;
  if (block == nullptr) return Allocate(tensor, ElementType::kUint8, shape);
  TensorInternals::Assign(tensor, ElementType::kUint8, shape, block->Elements(bytes),
                          detail::StorageRef(block));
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
