// The elementwise driver for operands with any strides.
//
// It orders the axes as the output has them, and cuts the innermost two into blocks that stay in
// L1. A kernel works in place on an operand whose part of the block adjoins in memory, as a long
// row does. Cheap float32 operators also have a kernel that steps from one short row to the next.
// Other short or scattered rows pass through a buffer, so that the kernel gets whole vectors.
//
// The output's elements have distinct addresses. It may be the very view of an input; nothing else
// may overlap it.
#ifndef LANEWISE_DISPATCH_ELEMENTWISE_STRIDED_H_
#define LANEWISE_DISPATCH_ELEMENTWISE_STRIDED_H_

#include <span>

#include "core/broadcast.h"
#include "dispatch/device.h"
#include "dispatch/elementwise/program.h"

namespace lanewise {

struct StridedOperand {
  void* data;
  // In elements, along each axis of the result, and 0 where the operand repeats.
  Strides strides;
};

// `operands` has the program's inputs and then its one output. Their addresses and strides are
// rewritten.
void RunProgramOnViews(Device& device, const ElementwiseProgram& program, const Shape& shape,
                       std::span<StridedOperand> operands);

}  // namespace lanewise

#endif  // LANEWISE_DISPATCH_ELEMENTWISE_STRIDED_H_
