#ifndef LANEWISE_RUNTIME_GRAPH_SOLVE_TYPES_H_
#define LANEWISE_RUNTIME_GRAPH_SOLVE_TYPES_H_

#include "runtime/graph/flat_model.h"

namespace lanewise {

// Gives every value its element type and kind, or throws Error. All operators must be supported.
void SolveTypes(FlatModel& model);

}  // namespace lanewise

#endif  // LANEWISE_RUNTIME_GRAPH_SOLVE_TYPES_H_
