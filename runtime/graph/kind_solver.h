#ifndef LANEWISE_RUNTIME_GRAPH_KIND_SOLVER_H_
#define LANEWISE_RUNTIME_GRAPH_KIND_SOLVER_H_

#include <map>
#include <utility>
#include <vector>

#include "runtime/graph/flat_model.h"

namespace lanewise {

// Finds which values are sequences or optional. That comes only from declarations, and spreads
// through the nodes that pass values on. All other values are tensors.
class KindSolver {
 public:
  explicit KindSolver(FlatModel& model) : model_(model) {}

  // The node hands `from` to `to` as it is.
  void Pass(const FlatNode& node, ValueId from, ValueId to) {
    passes_.emplace(from, Passage{&node, to});
  }
  // Records that a value of the node's subgraph must be a tensor. The node's own inputs and outputs
  // must be tensors anyway, unless it passes them.
  void RequireTensor(const FlatNode& node, ValueId value) { tensors_.emplace_back(&node, value); }

  // Gives every value its kind, or throws Error.
  void Solve();

 private:
  struct Passage {
    const FlatNode* node;
    ValueId to;
  };

  void Spread(std::vector<ValueId> pending, std::vector<ValueKind>& kinds) const;
  void Check(const std::vector<ValueKind>& kinds) const;

  FlatModel& model_;
  std::multimap<ValueId, Passage> passes_;
  std::vector<std::pair<const FlatNode*, ValueId>> tensors_;
};

}  // namespace lanewise

#endif  // LANEWISE_RUNTIME_GRAPH_KIND_SOLVER_H_
