// A host's operator as a kernel. What it returns is checked, since later kernels trust the types.
#ifndef LANEWISE_RUNTIME_GRAPH_CUSTOM_KERNEL_H_
#define LANEWISE_RUNTIME_GRAPH_CUSTOM_KERNEL_H_

#include <span>
#include <vector>

#include "lanewise/custom_operator.h"
#include "opset/schema/kernel.h"

namespace lanewise {

// Throws Error if one is incomplete or is given twice.
void CheckCustomOperators(std::span<const CustomOperator> operators);

Kernel PrepareCustomKernel(const CustomOperator& op, const Attributes& attributes,
                           std::vector<ElementType> output_types);

}  // namespace lanewise

#endif  // LANEWISE_RUNTIME_GRAPH_CUSTOM_KERNEL_H_
