// The "mean" reduction of ScatterElements and ScatterND.
#ifndef LANEWISE_DISPATCH_MOVEMENT_SCATTER_MEAN_H_
#define LANEWISE_DISPATCH_MOVEMENT_SCATTER_MEAN_H_

#include <span>

#include "dispatch/device.h"
#include "lanewise/tensor.h"

namespace lanewise {

// data[s] = (data[s] + u_1 + ... + u_n) / (n + 1), where u_1 to u_n are the updates aimed at s.
//
// Both tensors are lists of slices of one length and numeric type, and update i is aimed at slice
// targets[i], which the caller has checked to be in range. No sum overflows. Integers round toward
// negative infinity, and slices that no update is aimed at are not touched.
void ScatterMean(Device& device, std::span<const int64_t> targets, const Tensor& updates,
                 Tensor& data);

}  // namespace lanewise

#endif  // LANEWISE_DISPATCH_MOVEMENT_SCATTER_MEAN_H_
