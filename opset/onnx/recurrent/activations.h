#ifndef LANEWISE_OPSET_ONNX_RECURRENT_ACTIVATIONS_H_
#define LANEWISE_OPSET_ONNX_RECURRENT_ACTIVATIONS_H_

#include <vector>

#include "dispatch/recurrent/cell.h"
#include "opset/schema/node_setup.h"

namespace lanewise {

// The attribute `activations` with its alphas and betas, or the defaults: the cell's activations
// for each direction in turn.
std::vector<Activation> ReadActivations(NodeSetup& node, CellKind kind, size_t directions);

}  // namespace lanewise

#endif  // LANEWISE_OPSET_ONNX_RECURRENT_ACTIVATIONS_H_
