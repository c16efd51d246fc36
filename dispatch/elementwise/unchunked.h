// The ways to run an elementwise program without planning chunks, for simple operands.
#ifndef LANEWISE_DISPATCH_ELEMENTWISE_UNCHUNKED_H_
#define LANEWISE_DISPATCH_ELEMENTWISE_UNCHUNKED_H_

#include <span>

#include "core/fail.h"
#include "dispatch/elementwise/program.h"
#include "lanewise/tensor.h"

namespace lanewise {

// All buffers of a running program together. They stay in L1 beside the operands that stream
// through.
inline constexpr size_t kArenaBytes = size_t{32} << 10;
// The least size of an output that may be written with non-temporal stores, which takes chunks.
inline constexpr size_t kLeastStreamedBytes = size_t{8} << 20;

inline void CallInstruction(const ElementwiseProgram::Instruction& instruction,
                            const ElementwiseArgs& args) {
  if (!instruction.kernel(args)) [[unlikely]]
    FailArgument(instruction.fault);
}

// RunDirectly runs a program of one kernel, and RunIfShort any program on few elements. Each input
// must be a scalar or have the output's size. Both return false for anything else.
bool RunDirectly(const ElementwiseProgram& program, std::span<const Tensor* const> inputs,
                 Tensor& output);
bool RunIfShort(const ElementwiseProgram& program, std::span<const Tensor* const> inputs,
                std::span<Tensor* const> outputs);

}  // namespace lanewise

#endif  // LANEWISE_DISPATCH_ELEMENTWISE_UNCHUNKED_H_
