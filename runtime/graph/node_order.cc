#include "runtime/graph/node_order.h"

#include <algorithm>

#include "core/fail.h"

namespace lanewise {
namespace {

constexpr size_t kNone = SIZE_MAX;

// Where a value is defined. Constants belong to no graph, and inputs to no node.
struct Origin {
  size_t graph = kNone;
  size_t node = kNone;
};

std::vector<Origin> FindOrigins(const FlatModel& model) {
  std::vector<Origin> origins(model.values.size());
  for (size_t graph = 0; graph < model.graphs.size(); ++graph) {
    for (const ValueId input : model.graphs[graph].inputs) origins[input].graph = graph;
    const std::vector<FlatNode>& nodes = model.graphs[graph].nodes;
    for (size_t node = 0; node < nodes.size(); ++node) {
      for (const ValueId output : nodes[node].outputs) origins[output] = {graph, node};
    }
  }
  return origins;
}

void FindCaptures(const FlatModel& model, const std::vector<Origin>& origins, FlatNode& node) {
  node.captures.clear();
  for (const auto& [name, number] : node.subgraphs) {
    const auto note = [&, inner = number](ValueId value) {
      if (origins[value].graph != inner && origins[value].graph != kNone)
        node.captures.push_back(value);
    };
    for (const FlatNode& inner : model.graphs[number].nodes) ForEachRead(inner, note);
    std::ranges::for_each(model.graphs[number].outputs, note);
  }
  std::ranges::sort(node.captures);
  node.captures.erase(std::unique(node.captures.begin(), node.captures.end()), node.captures.end());
}

// Depth first, with a stack of its own, since a chain of nodes can be very long.
void SortGraph(FlatModel& model, const std::vector<Origin>& origins, size_t graph) {
  enum class State : uint8_t { kNew, kOpen, kPlaced };
  std::vector<FlatNode>& nodes = model.graphs[graph].nodes;
  std::vector<State> states(nodes.size(), State::kNew);
  std::vector<FlatNode> sorted;
  sorted.reserve(nodes.size());
  std::vector<size_t> stack;
  for (size_t node = nodes.size(); node-- > 0;) stack.push_back(node);
  while (!stack.empty()) {
    const size_t node = stack.back();
    if (states[node] != State::kNew) {
      if (states[node] == State::kOpen) sorted.push_back(std::move(nodes[node]));
      states[node] = State::kPlaced;
      stack.pop_back();
      continue;
    }
    states[node] = State::kOpen;
    ForEachRead(nodes[node], [&](ValueId value) {
      const Origin& origin = origins[value];
      if (origin.graph != graph || origin.node == kNone) return;
      if (states[origin.node] == State::kOpen) {
        FailModel("the graph has a cycle: ", nodes[node].label, " reads ",
                  Quoted(model.values[value].name), ", which depends on it");
      }
      if (states[origin.node] == State::kNew) stack.push_back(origin.node);
    });
  }
  nodes = std::move(sorted);
}

}  // namespace

void SortNodes(FlatModel& model) {
  const std::vector<Origin> origins = FindOrigins(model);
  // A subgraph is numbered after the graph that holds it, so this goes from the inside out.
  for (size_t graph = model.graphs.size(); graph-- > 0;) {
    for (FlatNode& node : model.graphs[graph].nodes) FindCaptures(model, origins, node);
    SortGraph(model, origins, graph);
  }
}

}  // namespace lanewise
