#include "core/weight_arena.h"

#include <algorithm>
#include <memory>
#include <mutex>
#include <utility>
#include <vector>

#include "core/memory.h"

namespace lanewise {

// Only the parts that have been handed out count against the memory limit, since the pages of the
// rest are never touched.
struct WeightArena::Chunk {
  explicit Chunk(size_t bytes) : size(bytes), data(AllocateReturnable(bytes)) {}
  Chunk(const Chunk&) = delete;
  Chunk& operator=(const Chunk&) = delete;
  ~Chunk() { FreeReturnable(data, size); }

  size_t size;
  void* data;
  size_t used = 0;
  std::vector<std::shared_ptr<const void>> reservations;
};

Tensor WeightArena::Allocate(ElementType type, const Shape& shape) {
  constexpr size_t kLargestChunk = size_t{32} << 20;
  const size_t bytes = ByteSize(type, shape);
  const size_t padded = RoundUp(std::max<size_t>(bytes, 1), kAlignment);
  std::shared_ptr<const void> reservation = cache_.Reserve(padded);
  const std::lock_guard lock(mutex_);
  std::shared_ptr<Chunk> chunk = chunk_.lock();
  if (!chunk) total_ = 0;
  if (!chunk || chunk->used + padded > chunk->size)
    chunk_ = chunk = std::make_shared<Chunk>(std::max(padded, std::min(total_, kLargestChunk)));
  chunk->reservations.push_back(std::move(reservation));
  total_ += padded;
  return Tensor::Borrow(type, shape,
                        AddBytes(chunk->data, std::exchange(chunk->used, chunk->used + padded)),
                        bytes, chunk);
}

void WeightArena::Close() {
  const std::lock_guard lock(mutex_);
  chunk_.reset();
  total_ = 0;
}

}  // namespace lanewise
