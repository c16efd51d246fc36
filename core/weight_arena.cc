#include "core/weight_arena.h"

#include <algorithm>
#include <memory>
#include <mutex>
#include <utility>

#include "core/memory.h"

namespace lanewise {

Tensor WeightArena::Allocate(ElementType type, const Shape& shape) {
  constexpr size_t kLargestChunk = size_t{32} << 20;
  const size_t bytes = ByteSize(type, shape);
  const std::lock_guard lock(mutex_);
  std::shared_ptr<Tensor> chunk = chunk_.lock();
  if (!chunk) total_ = 0;
  if (!chunk || used_ + bytes > chunk->size()) {
    const size_t size = std::max(bytes, std::min(total_, kLargestChunk));
    chunk = std::make_shared<Tensor>(
        cache_.Allocate(ElementType::kUint8, {static_cast<int64_t>(size)}));
    chunk_ = chunk;
    used_ = 0;
  }
  total_ += bytes;
  return Tensor::Borrow(
      type, shape,
      AddBytes(chunk->mutable_data(), std::exchange(used_, used_ + RoundUp(bytes, kAlignment))),
      bytes, chunk);
}

void WeightArena::Close() {
  const std::lock_guard lock(mutex_);
  chunk_.reset();
  total_ = 0;
}

}  // namespace lanewise
