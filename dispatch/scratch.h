#ifndef LANEWISE_DISPATCH_SCRATCH_H_
#define LANEWISE_DISPATCH_SCRATCH_H_

#include "core/memory.h"
#include "core/tensor_internals.h"
#include "dispatch/device.h"
#include "lanewise/tensor.h"

namespace lanewise {

// One thread's buffer for a block, from the device's cache. It takes no memory until it is used.
class Scratch {
 public:
  explicit Scratch(Device& device) : cache_(device.cache()) {}

  // At least `bytes` bytes. The contents are lost if the buffer has to grow.
  void* Reserve(size_t bytes) {
    if (!buffer_.defined() || bytes > buffer_.size()) cache_.AllocateScratch(buffer_, bytes);
    return buffer_.mutable_data();
  }

  void* Reserve(ElementType type, size_t count) { return Reserve(count * ElementSize(type)); }
  // The same memory as a tensor of rank 1, which does not own it.
  Tensor ReserveTensor(ElementType type, size_t count) {
    return TensorInternals::Over(Reserve(type, count), type, {static_cast<int64_t>(count)});
  }

 private:
  BufferCache& cache_;
  Tensor buffer_;
};

// A Scratch that keeps a request of up to kBytes on the stack. In a step of a few microseconds, a
// shared buffer would cost much of that to move from one core's cache to another's.
template <size_t kBytes>
class SmallScratch {
 public:
  explicit SmallScratch(Device& device) : large_(device) {}

  void* Reserve(size_t bytes) { return bytes <= kBytes ? small_ : large_.Reserve(bytes); }
  void* Reserve(ElementType type, size_t count) { return Reserve(count * ElementSize(type)); }

 private:
  alignas(kAlignment) std::byte small_[kBytes];
  Scratch large_;
};

}  // namespace lanewise

#endif  // LANEWISE_DISPATCH_SCRATCH_H_
