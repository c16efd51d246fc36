// BackendSubgraph: a node that carries a part of a graph in its `body` attribute.
#ifndef LANEWISE_RUNTIME_GRAPH_BACKEND_SUBGRAPH_H_
#define LANEWISE_RUNTIME_GRAPH_BACKEND_SUBGRAPH_H_

#include <vector>

#include "core/graph.h"
#include "opset/schema/routine.h"
#include "runtime/graph/flat_model.h"

namespace lanewise {

bool IsBackendSubgraph(const FlatNode& node);

// Reorders the inputs and outputs of `flat_body` to pair off with the node's: by name where the
// names match, and the rest by position. An input that is left over must have an initializer.
void BindBackendSubgraph(const Node& node, const Graph& body, const FlatNode& flat_node,
                         FlatGraph& flat_body, std::vector<FlatValue>& values);

// The number of the node's graph. Throws Error if it has none.
size_t BackendSubgraphBody(const FlatNode& node);

// Pairs the node's values with those of its body.
void LinkBackendSubgraph(ValueLinks& links);

// The routine of a BackendSubgraph node with these inputs.
Routine InvokeBackendSubgraph(size_t body, const std::vector<ValueId>& inputs);

// A model of one BackendSubgraph node, which takes these inputs and gives all of the body's
// outputs.
Model WrapInBackendSubgraph(Graph body, int64_t opset, const NamedTensors& inputs);

}  // namespace lanewise

#endif  // LANEWISE_RUNTIME_GRAPH_BACKEND_SUBGRAPH_H_
