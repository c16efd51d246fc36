// If. Its graphs are planned with the model, and read outer values where they are.
#include <array>
#include <vector>

#include "opset/schema/axes.h"
#include "opset/schema/definition.h"

namespace lanewise {
namespace {

constexpr TypeRelation kBranch[] = {
    {relations::kSameElementType, Input(0), kBoolType},
};

constexpr std::array kBranchNames = {"then_branch", "else_branch"};

void LinkIf(ValueLinks& links) {
  links.Require(links.node().inputs[0], ElementType::kBool, "an If's condition is");
  const std::span outputs = links.node().outputs;
  for (const char* name : kBranchNames) {
    const ValueLinks::Ends branch = links.Subgraph(name, 0, {outputs.size()});
    for (size_t i = 0; i < outputs.size(); ++i) links.Pass(branch.outputs[i], outputs[i]);
  }
}

// An output's dimensions are known where both branches agree on them.
void InferIf(NodeSetup& node, const ShapeCall&, std::span<PartialShape> outputs) {
  const NodeSetup::Subgraph first = node.TakeSubgraph(kBranchNames[0]);
  const NodeSetup::Subgraph second = node.TakeSubgraph(kBranchNames[1]);
  for (size_t i = 0; i < outputs.size(); ++i) {
    const PartialShape& a = first.inferred_shapes[i];
    const PartialShape& b = second.inferred_shapes[i];
    if (!a || !b || a->rank() != b->rank()) continue;
    Dims& common = outputs[i].emplace();
    for (size_t axis = 0; axis < a->rank(); ++axis)
      common.push_back((*a)[axis] == (*b)[axis] ? (*a)[axis] : kUnknownDim);
  }
}

Routine PrepareIf(NodeSetup& node) {
  return {[then_branch = node.TakeSubgraph(kBranchNames[0]).number,
           else_branch = node.TakeSubgraph(kBranchNames[1]).number](const RoutineCall& call) {
    std::vector<AnyValue> results(call.output_count());
    call.subgraphs().RunSubgraph(SoleBool(call.input(0), "cond") ? then_branch : else_branch, {},
                                 results);
    for (size_t i = 0; i < results.size(); ++i) call.ForwardValue(i, std::move(results[i]));
  }};
}

}  // namespace

OperatorList IfOperators() {
  return {
      {{"If", kStorableTypes, kBranch, {1}, kOneOrMore}, Traits(), InferIf, PrepareIf, LinkIf},
  };
}

}  // namespace lanewise
