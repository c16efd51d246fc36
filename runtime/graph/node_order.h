#ifndef LANEWISE_RUNTIME_GRAPH_NODE_ORDER_H_
#define LANEWISE_RUNTIME_GRAPH_NODE_ORDER_H_

#include "runtime/graph/flat_model.h"

namespace lanewise {

// Calls visit(value) for each value that the node reads, its subgraphs' included.
template <class Visit>
void ForEachRead(const FlatNode& node, const Visit& visit) {
  for (const ValueId value : node.inputs) {
    if (value != kNoValue) visit(value);
  }
  for (const ValueId value : node.captures) visit(value);
}

// Fills in each node's captures, and puts it after the nodes that it reads from. An order that is
// valid already is kept. A cycle throws Error.
void SortNodes(FlatModel& model);

}  // namespace lanewise

#endif  // LANEWISE_RUNTIME_GRAPH_NODE_ORDER_H_
