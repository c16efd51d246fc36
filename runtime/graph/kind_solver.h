#ifndef LANEWISE_RUNTIME_GRAPH_KIND_SOLVER_H_
#define LANEWISE_RUNTIME_GRAPH_KIND_SOLVER_H_

#include <map>
#include <vector>

#include "runtime/graph/flat_model.h"

namespace lanewise {

// Finds which values are sequences or optional. That comes from declarations and from the nodes
// that make such values, and spreads through the nodes that pass values on. All other values are
// tensors. ValueLinks describes the facts that it takes.
class KindSolver {
 public:
  explicit KindSolver(FlatModel& model) : model_(model) {}

  void Pass(const FlatNode& node, ValueId from, ValueId to, bool keeps_optional) {
    passes_.emplace(from, Passage{&node, to, keeps_optional});
  }
  void Accept(const FlatNode& node, ValueId value, std::vector<ValueKind> kinds) {
    demands_.push_back({&node, value, std::move(kinds)});
  }
  void Make(const FlatNode& node, ValueId value, ValueKind kind);

  // Gives every value its kind, or throws Error.
  void Solve();

 private:
  struct Passage {
    const FlatNode* node;
    ValueId to;
    bool keeps_optional;

    // The least that `to` must be, if it receives a value of that kind.
    ValueKind Carried(ValueKind kind) const;
  };
  struct Demand {
    const FlatNode* node;
    ValueId value;
    std::vector<ValueKind> kinds;
  };

  void Spread(std::vector<ValueId> pending, std::vector<ValueKind>& kinds) const;
  void Check(const std::vector<ValueKind>& kinds) const;

  FlatModel& model_;
  std::multimap<ValueId, Passage> passes_;
  std::vector<Demand> demands_;
  std::map<ValueId, ValueKind> made_;
};

}  // namespace lanewise

#endif  // LANEWISE_RUNTIME_GRAPH_KIND_SOLVER_H_
