#include "runtime/solve_types.h"

#include "core/fail.h"
#include "opset/registry.h"
#include "runtime/backend_subgraph.h"

namespace lanewise {
namespace {

// Ties a value that crosses into or out of a subgraph to its partner. Shapes stay outside: a branch
// that would fail on them may never be taken.
constexpr TypeRelation kCrossingRelations[] = {
    {relations::kSameElementType, kAllInputs | kAllOutputs}};
constexpr OperatorDeclaration kCrossing = {"", kAllTypes, kCrossingRelations};

void AddNode(TypeSolver& solver, const FlatModel& model, const FlatNode& node) {
  if (!IsBackendSubgraph(node)) {
    const OperatorDeclaration& declaration =
        node.custom != nullptr ? node.custom->declaration : node.definition->declaration;
    if (node.opset < declaration.since()) {
      FailUnsupported(node.label, ": the model imports version ", node.opset,
                      " of its domain, but it needs ", declaration.since());
    }
    return solver.AddNode(node.label, declaration, node.opset, node.inputs, node.outputs,
                          node.attributes);
  }
  const FlatGraph& body = model.graphs[BackendSubgraphBody(node)];
  auto inner = body.inputs.begin();
  for (const ValueId input : node.inputs) {
    if (input != kNoValue) solver.AddNode(node.label, kCrossing, 1, {input}, {*inner++});
  }
  for (size_t i = 0; i < node.outputs.size(); ++i)
    solver.AddNode(node.label, kCrossing, 1, {body.outputs[i]}, {node.outputs[i]});
}

// Only shapes that a run is held to take part. Those that exporters note on other values are often
// stale, and nothing depends on them.
std::vector<ValueType> KnownTypes(const FlatModel& model) {
  std::vector<ValueType> known(model.values.size());
  for (ValueId id = 0; id < known.size(); ++id) {
    const FlatValue& value = model.values[id];
    if (value.type != ElementType::kUndefined) known[id].types = {value.type};
    if (value.constant.defined())
      known[id].dims.emplace(value.constant.shape().begin(), value.constant.shape().end());
  }
  const std::vector<ValueId>& inputs = model.graphs[FlatModel::kMainGraph].inputs;
  for (size_t i = 0; i < model.signature.required_count(); ++i)
    known[inputs[i]].dims = model.signature.inputs[i].dims;
  return known;
}

}  // namespace

void SolveTypes(FlatModel& model) {
  TypeSolver solver;
  std::vector<ValueType> known = KnownTypes(model);
  for (ValueId id = 0; id < known.size(); ++id)
    solver.AddValue(model.values[id].name, std::move(known[id]));
  for (const FlatGraph& graph : model.graphs) {
    for (const FlatNode& node : graph.nodes) AddNode(solver, model, node);
  }
  solver.Solve();

  const auto settle = [&](ValueId id) {
    FlatValue& value = model.values[id];
    value.type = solver[id].types.only();
    if (value.type == ElementType::kUndefined) {
      FailModel("the type of ", Quoted(value.name), " is not declared, and could be ",
                solver[id].types);
    }
  };
  for (const FlatGraph& graph : model.graphs) {
    for (const ValueId input : graph.inputs) settle(input);
    for (const FlatNode& node : graph.nodes) {
      for (const ValueId output : node.outputs) settle(output);
    }
  }
  const FlatGraph& main = model.graphs[FlatModel::kMainGraph];
  for (size_t i = 0; i < main.inputs.size(); ++i)
    model.signature.inputs[i].type = model.values[main.inputs[i]].type;
  for (size_t i = 0; i < main.outputs.size(); ++i)
    model.signature.outputs[i].type = model.values[main.outputs[i]].type;
}

}  // namespace lanewise
