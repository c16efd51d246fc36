// ONNX Runtime's nodes and tensors as lanewise's.
#ifndef LANEWISE_PLUGINS_ORT_TRANSLATION_H_
#define LANEWISE_PLUGINS_ORT_TRANSLATION_H_

#include <set>
#include <span>
#include <string>

#include "lanewise/graph_builder.h"
#include "plugins/ort/api.h"

namespace lanewise::ort {

using Values = std::span<const Ort::ConstValueInfo>;

// Shares the value's memory.
Tensor BorrowTensor(Ort::ConstValue value);

// The type and dimensions that ONNX Runtime has inferred. The type is kUndefined unless the value
// is a tensor that lanewise can hold.
ValueInfo Describe(Ort::ConstValueInfo value);

// The nodes of `graph` that are named, in topological order, as a model of their own. Whatever they
// read that is neither among `inputs` nor computed by them must be a constant, and is copied.
// Only `model_inputs`, which ONNX Runtime checks, keep their sizes: those that a file notes on
// other values are often stale. Throws Error for what lanewise cannot hold, such as strings.
GraphBuilder Translate(Ort::ConstGraph graph, std::span<const Ort::ConstNode> nodes, Values inputs,
                       Values outputs, const std::set<std::string>& model_inputs);

}  // namespace lanewise::ort

#endif  // LANEWISE_PLUGINS_ORT_TRANSLATION_H_
