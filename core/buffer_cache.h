#ifndef LANEWISE_CORE_BUFFER_CACHE_H_
#define LANEWISE_CORE_BUFFER_CACHE_H_

#include <array>
#include <cstddef>
#include <memory>

#include "lanewise/tensor.h"

namespace lanewise {

// Recycles the memory of tensors, so that a repeated run pays for neither allocation nor page
// faults. The buffer released last is reused first, while it is still in the CPU's caches.
//
// A request is rounded up to a size class, and may be served by an idle block of up to twice that
// size. Whether it fits the limit depends only on the size classes of the live tensors, and never
// on earlier requests: before one is refused, idle blocks are freed, and oversized blocks in use
// give their spare pages back to the system.
//
// Thread-safe. Tensors may outlive the cache.
class BufferCache {
 public:
  // A buffer that no run has used for between one and two times this many runs is freed.
  static constexpr size_t kIdleRuns = 16;

  // Keeps at most `idle_limit` idle bytes, and refuses to hold more than `total_limit` in all.
  // `has_threads` says whether several threads will ask for scratch.
  explicit BufferCache(size_t idle_limit, size_t total_limit = SIZE_MAX, bool has_threads = false);
  BufferCache(const BufferCache&) = delete;
  BufferCache& operator=(const BufferCache&) = delete;
  ~BufferCache();

  // Gives `tensor` uninitialised memory. Throws Error if that would exceed the total limit.
  void Allocate(Tensor& tensor, ElementType type, const Shape& shape);
  Tensor Allocate(ElementType type, const Shape& shape) {
    Tensor tensor;
    Allocate(tensor, type, shape);
    return tensor;
  }

  // Allocates bytes that only the calling thread will use. They come from buffers that stay with
  // this thread, and so in its core's cache, and other threads do not contend for their lock.
  void AllocateScratch(Tensor& tensor, size_t bytes);

  // Counts memory from elsewhere against the total limit, for as long as the result lives.
  std::shared_ptr<const void> Reserve(size_t bytes);

  // Call after each run. Frees the buffers that have been idle for too long; see kIdleRuns.
  void EndRun();
  // Frees all idle buffers.
  void Trim();
  size_t idle_bytes() const;
  // All that counts against the total limit: buffers in use, idle buffers and reservations.
  size_t total_bytes() const;

  class Spares;

 private:
  class Pool;
  std::shared_ptr<Pool> pool_;
};

// One buffer of each of the smallest size classes, which a single thread reuses without the cache's
// lock. Locking costs a model of tiny steps a twentieth of its time. Spares count as buffers in
// use, so none is kept under a limit so low that their 5 KB could matter.
class BufferCache::Spares {
 public:
  explicit Spares(BufferCache& cache);

  // BufferCache::Allocate, from a spare if there is one.
  void Allocate(Tensor& tensor, ElementType type, const Shape& shape);
  // Call just before clearing a tensor. Takes its buffer if that can be a spare.
  void Salvage(Tensor& tensor);

 private:
  struct Spare {
    // Null while a tensor has it.
    detail::StorageRef storage;
    bool was_asked_for = false;
  };

  BufferCache& cache_;
  // By size class, up to 1 KB.
  std::array<Spare, 9> spares_;
  // How many of those classes get a spare: all or none.
  size_t classes_;
};

}  // namespace lanewise

#endif  // LANEWISE_CORE_BUFFER_CACHE_H_
