// The driver of ScatterElements and ScatterND. `data` and `updates` are lists of slices of one
// length and type. For each update i in order, element by element:
//
//   data[targets[i]] = combine(data[targets[i]], updates[i])
//
// The 16-bit floats are combined in float32, and rounded once after a slice's last update. On
// bools, kAdd and kMax mean "or", and kMul and kMin mean "and".
//
// kMean gives (data[s] + u_1 + ... + u_n) / (n + 1), where u_1 to u_n are the updates aimed at s.
// No sum overflows, and integers round toward negative infinity. It does not take bools.
//
// It works in place, and takes time and memory in proportion to the updates. The caller checks that
// the targets are in range and not negative, and that `updates` does not overlap `data`.
#ifndef LANEWISE_DISPATCH_MOVEMENT_SCATTER_H_
#define LANEWISE_DISPATCH_MOVEMENT_SCATTER_H_

#include <span>

#include "dispatch/device.h"
#include "lanewise/tensor.h"

namespace lanewise {

// In the order of the values of the attribute `reduction`. With kNone, an update replaces.
enum class ScatterReduction : uint8_t { kNone, kAdd, kMul, kMax, kMin, kMean };

void Scatter(Device& device, ScatterReduction reduction, std::span<const int64_t> targets,
             const Tensor& updates, Tensor& data);

}  // namespace lanewise

#endif  // LANEWISE_DISPATCH_MOVEMENT_SCATTER_H_
