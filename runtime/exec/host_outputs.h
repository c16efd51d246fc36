#ifndef LANEWISE_RUNTIME_EXEC_HOST_OUTPUTS_H_
#define LANEWISE_RUNTIME_EXEC_HOST_OUTPUTS_H_

#include "core/fail.h"
#include "dispatch/device.h"
#include "lanewise/run_options.h"

namespace lanewise {

// The memory for that output: the host's, checked, or the device's if the host declines.
inline Tensor AllocateOutput(const OutputAllocator& allocate, Device& device, size_t output,
                             ElementType type, const Shape& shape) {
  Tensor tensor = allocate(output, type, shape);
  if (!tensor.defined()) return device.cache().Allocate(type, shape);
  if (tensor.type() != type || tensor.shape() != shape || !tensor.writable())
    FailArgument("the allocator gave ", tensor.writable() ? "" : "a read-only ", tensor,
                 " for output ", output, ", which is ", type, shape);
  return tensor;
}

}  // namespace lanewise

#endif  // LANEWISE_RUNTIME_EXEC_HOST_OUTPUTS_H_
