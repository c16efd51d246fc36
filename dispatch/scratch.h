#ifndef LANEWISE_DISPATCH_SCRATCH_H_
#define LANEWISE_DISPATCH_SCRATCH_H_

#include "dispatch/device.h"
#include "lanewise/tensor.h"

namespace lanewise {

// One thread's buffer for a block, from the device's cache. It takes no memory until it is used.
class Scratch {
 public:
  explicit Scratch(Device& device) : cache_(device.cache()) {}

  // At least `bytes` bytes. The contents are lost if the buffer has to grow.
  void* Reserve(size_t bytes) {
    if (!buffer_.defined() || bytes > buffer_.size())
      cache_.Allocate(buffer_, ElementType::kUint8, {static_cast<int64_t>(bytes)});
    return buffer_.mutable_data();
  }

  void* Reserve(ElementType type, size_t count) { return Reserve(count * ElementSize(type)); }

 private:
  BufferCache& cache_;
  Tensor buffer_;
};

}  // namespace lanewise

#endif  // LANEWISE_DISPATCH_SCRATCH_H_
