// The drivers of Concat and Split. In both, `whole` is not empty, and the parts fill it along
// `axis`.
#ifndef LANEWISE_DISPATCH_MOVEMENT_JOIN_H_
#define LANEWISE_DISPATCH_MOVEMENT_JOIN_H_

#include <span>

#include "dispatch/device.h"
#include "lanewise/tensor.h"

namespace lanewise {

void JoinAlong(Device& device, std::span<const Tensor* const> parts, size_t axis, Tensor& whole);

void SplitAlong(Device& device, const Tensor& whole, size_t axis, std::span<Tensor* const> parts);

}  // namespace lanewise

#endif  // LANEWISE_DISPATCH_MOVEMENT_JOIN_H_
