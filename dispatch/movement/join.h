#ifndef LANEWISE_DISPATCH_MOVEMENT_JOIN_H_
#define LANEWISE_DISPATCH_MOVEMENT_JOIN_H_

#include <span>

#include "dispatch/device.h"
#include "lanewise/tensor.h"

namespace lanewise {

// The driver of Concat. `whole` is not empty, and the parts fill it along `axis`.
void JoinAlong(Device& device, std::span<const Tensor* const> parts, size_t axis, Tensor& whole);

}  // namespace lanewise

#endif  // LANEWISE_DISPATCH_MOVEMENT_JOIN_H_
