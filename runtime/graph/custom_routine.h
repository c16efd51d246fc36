// A host's operator as a routine. Its results are checked, since later steps trust the types.
#ifndef LANEWISE_RUNTIME_GRAPH_CUSTOM_ROUTINE_H_
#define LANEWISE_RUNTIME_GRAPH_CUSTOM_ROUTINE_H_

#include <span>
#include <vector>

#include "lanewise/custom_operator.h"
#include "opset/schema/routine.h"

namespace lanewise {

// Throws Error if one is incomplete or is given twice.
void CheckCustomOperators(std::span<const CustomOperator> operators);

Routine PrepareCustomRoutine(const CustomOperator& op, const Attributes& attributes,
                             std::vector<ElementType> output_types);

}  // namespace lanewise

#endif  // LANEWISE_RUNTIME_GRAPH_CUSTOM_ROUTINE_H_
