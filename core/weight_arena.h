#ifndef LANEWISE_CORE_WEIGHT_ARENA_H_
#define LANEWISE_CORE_WEIGHT_ARENA_H_

#include <memory>
#include <mutex>

#include "core/buffer_cache.h"

namespace lanewise {

// Memory for packed weights, one after another in large chunks. They then share huge pages, and
// what a product fetches past the end of its weights is the start of the next one's. Thread-safe.
class WeightArena {
 public:
  explicit WeightArena(BufferCache& cache) : cache_(cache) {}

  Tensor Allocate(ElementType type, const Shape& shape);

  // Leaves the last chunk to the tensors in it.
  void Close();

 private:
  BufferCache& cache_;
  std::mutex mutex_;
  std::shared_ptr<Tensor> chunk_;
  size_t used_ = 0;
  size_t total_ = 0;
};

}  // namespace lanewise

#endif  // LANEWISE_CORE_WEIGHT_ARENA_H_
