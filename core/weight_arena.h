#ifndef LANEWISE_CORE_WEIGHT_ARENA_H_
#define LANEWISE_CORE_WEIGHT_ARENA_H_

#include <memory>
#include <mutex>

#include "core/buffer_cache.h"

namespace lanewise {

// Allocates packed weights back to back in large chunks. They then share huge pages, and a product
// that prefetches past the end of its weights fetches those of the next product. Thread-safe.
class WeightArena {
 public:
  explicit WeightArena(BufferCache& cache) : cache_(cache) {}

  Tensor Allocate(ElementType type, const Shape& shape);

  // Ends a load, so that the next one shares no chunk with it.
  void Close();

 private:
  struct Chunk;

  BufferCache& cache_;
  std::mutex mutex_;
  // The chunk being filled. Only its tensors own it, so a load that fails leaves nothing behind.
  std::weak_ptr<Chunk> chunk_;
  size_t total_ = 0;
};

}  // namespace lanewise

#endif  // LANEWISE_CORE_WEIGHT_ARENA_H_
