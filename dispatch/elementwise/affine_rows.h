// Runs the programs that shift and scale short rows, such as the planes of a small image by
// channel.
#ifndef LANEWISE_DISPATCH_ELEMENTWISE_AFFINE_ROWS_H_
#define LANEWISE_DISPATCH_ELEMENTWISE_AFFINE_ROWS_H_

#include <span>

#include "core/broadcast.h"
#include "dispatch/device.h"
#include "dispatch/elementwise/program.h"

namespace lanewise {

// `shape` is that of the output with its axes merged, and masks[i] has those along which input i
// varies. Returns false, and does nothing, unless the program is a float32 Sub, Mul and Add in that
// order, or some of them, whose second operands are constant along the last axis.
bool TryAffineRows(Device& device, const ElementwiseProgram& program, const Shape& shape,
                   std::span<const AxisMask> masks, std::span<const Tensor* const> inputs,
                   Tensor& output);

}  // namespace lanewise

#endif  // LANEWISE_DISPATCH_ELEMENTWISE_AFFINE_ROWS_H_
