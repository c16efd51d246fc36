#ifndef LANEWISE_RUNTIME_GRAPH_DEAD_NODES_H_
#define LANEWISE_RUNTIME_GRAPH_DEAD_NODES_H_

#include "runtime/graph/flat_model.h"

namespace lanewise {

// Drops the nodes, optional outputs and constants that no output of the model needs, and the empty
// nodes that an edit has left.
void RemoveDeadNodes(FlatModel& model);

}  // namespace lanewise

#endif  // LANEWISE_RUNTIME_GRAPH_DEAD_NODES_H_
