#ifndef LANEWISE_RUNTIME_GRAPH_PREPARE_NODE_H_
#define LANEWISE_RUNTIME_GRAPH_PREPARE_NODE_H_

#include <vector>

#include "runtime/graph/flat_model.h"

namespace lanewise {

// What the node's operator may ask of it. Unless `uses_constants`, it is told of no constant input.
NodeSetup SetUpNode(FlatModel& model, Device& device, const FlatNode& node, bool uses_constants);

struct PreparedNode {
  Routine routine;
  // The node's inputs, with kNoValue for the constants that the routine has absorbed.
  std::vector<ValueId> inputs;
};

// Errors name the node. Unless `uses_constants`, the routine reads all its inputs on each run.
PreparedNode PrepareNode(FlatModel& model, Device& device, const FlatNode& node,
                         bool uses_constants);

}  // namespace lanewise

#endif  // LANEWISE_RUNTIME_GRAPH_PREPARE_NODE_H_
