#ifndef LANEWISE_RUNTIME_GRAPH_FUNCTION_CHECK_H_
#define LANEWISE_RUNTIME_GRAPH_FUNCTION_CHECK_H_

#include "core/graph.h"

namespace lanewise {

// Throws Error if any of the model's functions, used or not, calls itself, however indirectly.
void RefuseRecursiveFunctions(const Model& model);

}  // namespace lanewise

#endif  // LANEWISE_RUNTIME_GRAPH_FUNCTION_CHECK_H_
