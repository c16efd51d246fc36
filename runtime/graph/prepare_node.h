#ifndef LANEWISE_RUNTIME_GRAPH_PREPARE_NODE_H_
#define LANEWISE_RUNTIME_GRAPH_PREPARE_NODE_H_

#include <vector>

#include "runtime/graph/flat_model.h"

namespace lanewise {

struct PreparedNode {
  Kernel kernel;
  // The node's, with kNoValue for those that the kernel has absorbed.
  std::vector<ValueId> inputs;
};

// Errors name the node. Unless `uses_constants`, the kernel reads all its inputs on each run.
PreparedNode PrepareNode(FlatModel& model, Device& device, const FlatNode& node,
                         bool uses_constants);

}  // namespace lanewise

#endif  // LANEWISE_RUNTIME_GRAPH_PREPARE_NODE_H_
