// Choosing the fragments of a graph that lanewise runs.
//
// A node's level is the length of the longest path that leads to it. ONNX Runtime accepts a
// fragment only if its own walk through the graph, level by level, can take all of the fragment's
// nodes as soon as it meets the first. So whatever feeds a fragment from outside has a lower level
// than all that is in it. That rule also keeps the fragments free of cycles.
#ifndef LANEWISE_PLUGINS_ORT_PARTITION_H_
#define LANEWISE_PLUGINS_ORT_PARTITION_H_

#include <vector>

#include "lanewise/opset.h"
#include "plugins/ort/api.h"

namespace lanewise::ort {

// The nodes of each fragment that `backend` supports and that is worth taking from ONNX Runtime.
std::vector<std::vector<const OrtNode*>> ChooseFragments(Ort::ConstGraph graph,
                                                         const CpuBackend& backend);

}  // namespace lanewise::ort

#endif  // LANEWISE_PLUGINS_ORT_PARTITION_H_
