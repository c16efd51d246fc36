// The idle blocks of a BufferCache, and the size classes that they are sorted by.
#ifndef LANEWISE_CORE_BUFFER_SHELF_H_
#define LANEWISE_CORE_BUFFER_SHELF_H_

#include <algorithm>
#include <array>
#include <atomic>
#include <bit>
#include <utility>

#include "core/fork_safe_lock.h"
#include "core/memory.h"
#include "core/tensor_internals.h"
#include "platform/pages.h"

namespace lanewise {

// Capacities come in four steps for each power of two, from 256 bytes up.
inline constexpr size_t kStepsPerDoubling = 4;
inline constexpr size_t kSmallestCapacity = 256;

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

// A stack of idle blocks for each size class, and a list of the oversized blocks in use. Hold the
// shelf's lock for every function but idle_bytes and Abandon.
template <class Block>
class alignas(kAlignment) BufferShelf {
 public:
  ForkSafeLock Lock() { return ForkSafeLock(lock_state_); }

  size_t idle_bytes() const { return idle_bytes_.load(std::memory_order_relaxed); }
  // For a shelf whose lock was lost in a fork. Stops counting its idle bytes, and returns them.
  size_t Abandon() { return idle_bytes_.exchange(0); }

  // An idle block of that class or up to twice the size, or null.
  Block* Take(uint16_t size_class) {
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

  // Takes a released block back. Returns false if it cannot become idle, because it has lost pages
  // or would take the idle bytes above `idle_limit`.
  bool PutBack(Block* block, size_t idle_limit, size_t run) {
    if (block->oversized()) UnlinkOversized(block);
    const size_t size_class = block->charged_class;
    const size_t idle = idle_bytes() + CapacityOf(size_class);
    if (size_class != block->allocated_class || idle > idle_limit) return false;
    SetIdleBytes(idle);
    block->last_run = run;
    block->next = std::exchange(idle_[size_class], block);
    classes_in_use_ = std::max(classes_in_use_, size_class + 1);
    return true;
  }

  // Moves the idle blocks last used before `run` to the list `unused`, and returns their bytes. The
  // caller frees them after unlocking, since that is slow.
  size_t RemoveUnusedSince(size_t run, Block*& unused) {
    size_t bytes = 0;
    for (size_t size_class = 0; size_class < classes_in_use_; ++size_class) {
      Block** link = &idle_[size_class];
      while (*link != nullptr && (*link)->last_run >= run) link = &(*link)->next;
      while (Block* block = *link) {
        *link = std::exchange(block->next, unused);
        unused = block;
        bytes += CapacityOf(size_class);
      }
    }
    SetIdleBytes(idle_bytes() - bytes);
    return bytes;
  }

  // Makes each oversized block cost what a new one for its request would have. Returns the bytes
  // that this saves.
  size_t DiscardSpareCapacity() {
    size_t bytes = 0;
    for (Block* block = oversized_; block != nullptr; block = block->next) {
      const size_t needed = CapacityOf(block->requested_class);
      const size_t spare = CapacityOf(block->charged_class) - needed;
      if (spare == 0) continue;
      platform::DiscardPages(AddBytes(static_cast<void*>(block), kAlignment + needed), spare);
      block->charged_class = block->requested_class;
      bytes += spare;
    }
    return bytes;
  }

 private:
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
  std::atomic<size_t> idle_bytes_{0};
  size_t classes_in_use_ = 0;
  Block* oversized_ = nullptr;
  std::array<Block*, SizeClassOf(2 * kMaxTensorBytes) + 1> idle_{};
};

}  // namespace lanewise

#endif  // LANEWISE_CORE_BUFFER_SHELF_H_
