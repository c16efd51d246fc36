// What can be known of each value's shape before a run.
#ifndef LANEWISE_RUNTIME_GRAPH_INFER_SHAPES_H_
#define LANEWISE_RUNTIME_GRAPH_INFER_SHAPES_H_

#include <functional>
#include <vector>

#include "runtime/graph/flat_model.h"

namespace lanewise {

// Makes the result of each Constant node a constant value, and drops the node.
void LiftConstants(FlatModel& model, Device& device);

// Sets FlatValue::shape from the operators' shape rules, in a model whose types are solved. An open
// dimension of an input gets a symbol of its own. A shape holds only if its node succeeds: a node
// whose rule fails is left for a run to report.
//
// Calls visit(node), if given, once the node's outputs are inferred, and a subgraph's nodes before
// the node that holds it. It may make the outputs constants.
void InferShapes(FlatModel& model, Device& device,
                 const std::function<void(FlatNode&)>& visit = nullptr);

// Infers the shapes, and returns the error of each node that they put beyond what lanewise
// supports, such as a convolution in four dimensions. Such a model loads, and fails when it runs.
std::vector<std::string> ShapesBeyondLimits(FlatModel& model, Device& device);

// The model's outputs with their inferred shapes.
std::vector<ValueInfo> InferredOutputs(const FlatModel& model);

}  // namespace lanewise

#endif  // LANEWISE_RUNTIME_GRAPH_INFER_SHAPES_H_
