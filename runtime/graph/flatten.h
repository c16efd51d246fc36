#ifndef LANEWISE_RUNTIME_GRAPH_FLATTEN_H_
#define LANEWISE_RUNTIME_GRAPH_FLATTEN_H_

#include <span>

#include "core/graph.h"
#include "runtime/graph/flat_model.h"

namespace lanewise {

// How deep function calls and subgraphs may nest, and how many nodes they may expand to.
inline constexpr size_t kMaxNesting = 100;
inline constexpr size_t kMaxNodes = 1'000'000;
// The limit on the names and attributes that inlining copies.
inline constexpr size_t kMaxInlinedBytes = size_t{1} << 30;

// Throws Error if the model's structure is invalid. Operators that lanewise lacks are kept, so
// that they can all be reported. The result points into `custom_operators`.
FlatModel Flatten(const Model& model, std::span<const CustomOperator> custom_operators);

}  // namespace lanewise

#endif  // LANEWISE_RUNTIME_GRAPH_FLATTEN_H_
