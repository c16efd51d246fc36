// Hands runs of a program's cheap instructions to the chain kernel.
#ifndef LANEWISE_DISPATCH_ELEMENTWISE_CHAINS_H_
#define LANEWISE_DISPATCH_ELEMENTWISE_CHAINS_H_

#include <string_view>
#include <vector>

#include "dispatch/elementwise/program.h"

namespace lanewise {

inline constexpr size_t kMostChainOperands = 48;
inline constexpr size_t kMostChainSteps = 192;

// kNone if the chain kernel lacks the row of that name for the type.
ChainOp ChainOpFor(const ChainKernel& kernel, std::string_view name, ElementType type);

std::vector<ElementwiseProgram::ChainOfInstructions> FindChains(const ChainKernel& kernel,
                                                                const ElementwiseProgram& program);

// Bit r of `repeated` says that register r is one element, and is updated. `count` is as in Chain.
void RunChain(const KernelTable& kernels, const ElementwiseProgram& program,
              const ElementwiseProgram::ChainOfInstructions& chain, void* const* registers,
              uint64_t& repeated, size_t count, bool streams);

}  // namespace lanewise

#endif  // LANEWISE_DISPATCH_ELEMENTWISE_CHAINS_H_
