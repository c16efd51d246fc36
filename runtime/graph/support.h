#ifndef LANEWISE_RUNTIME_GRAPH_SUPPORT_H_
#define LANEWISE_RUNTIME_GRAPH_SUPPORT_H_

#include <string>
#include <vector>

#include "runtime/graph/flat_model.h"

namespace lanewise {

// Each operator, opset version and type that the model needs and lanewise lacks, once, in words.
std::vector<std::string> FindUnsupported(FlatModel& model);

// Throws Error with the first few of those, if there are any.
void RequireSupport(FlatModel& model);

}  // namespace lanewise

#endif  // LANEWISE_RUNTIME_GRAPH_SUPPORT_H_
