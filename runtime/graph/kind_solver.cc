#include "runtime/graph/kind_solver.h"

#include <set>

namespace lanewise {

void KindSolver::Solve() {
  std::vector<ValueKind> kinds;
  std::vector<ValueId> declared;
  for (const FlatValue& value : model_.values) {
    if (kinds.emplace_back(value.kind.value_or(ValueKind::kTensor)) != ValueKind::kTensor)
      declared.push_back(kinds.size() - 1);
  }
  if (!declared.empty()) {
    Spread(std::move(declared), kinds);
    Check(kinds);
  }
  for (ValueId id = 0; id < kinds.size(); ++id) model_.values[id].kind = kinds[id];
}

// A value that receives a sequence is one, and one that receives an optional value is optional.
void KindSolver::Spread(std::vector<ValueId> pending, std::vector<ValueKind>& kinds) const {
  while (!pending.empty()) {
    const ValueId from = pending.back();
    pending.pop_back();
    for (auto [pass, end] = passes_.equal_range(from); pass != end; ++pass) {
      const ValueId to = pass->second.to;
      const auto joined =
          static_cast<ValueKind>(static_cast<int>(kinds[from]) | static_cast<int>(kinds[to]));
      if (!model_.values[to].kind && std::exchange(kinds[to], joined) != joined)
        pending.push_back(to);
    }
  }
}

void KindSolver::Check(const std::vector<ValueKind>& kinds) const {
  const auto describe = [&](ValueId value) {
    return Text(Quoted(model_.values[value].name), " has the kind ", kinds[value]);
  };
  std::set<std::pair<const FlatNode*, ValueId>> passed;
  for (const auto& [from, pass] : passes_) {
    if (IsSequence(kinds[from]) != IsSequence(kinds[pass.to]) ||
        (IsOptional(kinds[from]) && !IsOptional(kinds[pass.to])))
      FailModel(pass.node->label, ": type conflict: ", describe(from), ", but ", describe(pass.to));
    passed.insert({{pass.node, from}, {pass.node, pass.to}});
  }
  const auto require_tensor = [&](const FlatNode& node, ValueId value) {
    if (value != kNoValue && kinds[value] != ValueKind::kTensor)
      FailModel(node.label, ": type conflict: ", describe(value), ", but must be a tensor");
  };
  for (const auto& [node, value] : tensors_) require_tensor(*node, value);
  for (const FlatGraph& graph : model_.graphs) {
    for (const FlatNode& node : graph.nodes) {
      for (const std::vector<ValueId>* ports : {&node.inputs, &node.outputs}) {
        for (const ValueId value : *ports) {
          if (!passed.contains({&node, value})) require_tensor(node, value);
        }
      }
    }
  }
}

}  // namespace lanewise
