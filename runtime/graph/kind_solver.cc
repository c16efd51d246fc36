#include "runtime/graph/kind_solver.h"

#include <algorithm>
#include <array>
#include <set>
#include <utility>

namespace lanewise {
namespace {

// A sequence if either is, and optional if either is.
ValueKind Joined(ValueKind a, ValueKind b) {
  return static_cast<ValueKind>(static_cast<int>(a) | static_cast<int>(b));
}

}  // namespace

ValueKind KindSolver::Passage::Carried(ValueKind kind) const {
  if (keeps_optional) return kind;
  return IsSequence(kind) ? ValueKind::kSequence : ValueKind::kTensor;
}

void KindSolver::Make(const FlatNode& node, ValueId value, ValueKind kind) {
  made_[value] = kind;
  Accept(node, value, {kind, Joined(kind, ValueKind::kOptionalSequence)});
}

void KindSolver::Solve() {
  std::vector<ValueKind> kinds;
  std::vector<ValueId> others;
  for (ValueId id = 0; id < model_.values.size(); ++id) {
    const auto made = made_.find(id);
    kinds.push_back(
        model_.values[id].kind.value_or(made != made_.end() ? made->second : ValueKind::kTensor));
    if (kinds.back() != ValueKind::kTensor) others.push_back(id);
  }
  if (!others.empty() || !demands_.empty()) {
    Spread(std::move(others), kinds);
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
      const ValueKind joined = Joined(pass->second.Carried(kinds[from]), kinds[to]);
      if (!model_.values[to].kind && std::exchange(kinds[to], joined) != joined)
        pending.push_back(to);
    }
  }
}

void KindSolver::Check(const std::vector<ValueKind>& kinds) const {
  const auto describe = [&](ValueId value) {
    return Text(Quoted(model_.values[value].name), " has the kind ", kinds[value]);
  };
  std::set<std::pair<const FlatNode*, ValueId>> linked;
  for (const auto& [from, pass] : passes_) {
    if (IsSequence(kinds[from]) != IsSequence(kinds[pass.to]) ||
        (IsOptional(pass.Carried(kinds[from])) && !IsOptional(kinds[pass.to])))
      FailModel(pass.node->label, ": type conflict: ", describe(from), ", but ", describe(pass.to));
    linked.insert({{pass.node, from}, {pass.node, pass.to}});
  }
  const auto require = [&](const FlatNode& node, ValueId value, std::span<const ValueKind> wanted) {
    if (value == kNoValue || std::ranges::count(wanted, kinds[value]) != 0) return;
    FailModel(node.label, ": type conflict: ", describe(value), ", but must be ",
              IsOptional(wanted[0]) ? "an " : "a ", wanted[0]);
  };
  for (const Demand& demand : demands_) {
    require(*demand.node, demand.value, demand.kinds);
    linked.emplace(demand.node, demand.value);
  }
  for (const FlatGraph& graph : model_.graphs) {
    for (const FlatNode& node : graph.nodes) {
      for (const std::vector<ValueId>* ports : {&node.inputs, &node.outputs}) {
        for (const ValueId value : *ports) {
          if (!linked.contains({&node, value}))
            require(node, value, std::array{ValueKind::kTensor});
        }
      }
    }
  }
}

}  // namespace lanewise
