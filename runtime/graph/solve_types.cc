#include "runtime/graph/solve_types.h"

#include <algorithm>
#include <deque>
#include <map>
#include "core/fail.h"
#include "core/type_sets.h"
#include "opset/schema/registry.h"
#include "runtime/graph/backend_subgraph.h"

namespace lanewise {
namespace {

// Ties a value that crosses into or out of a subgraph to its partner.
constexpr TypeRelation kCrossingRelations[] = {
    {relations::kSameElementType, kAllInputs | kAllOutputs}};
constexpr OperatorDeclaration kCrossing = {"", kAllTypes, kCrossingRelations};

void Tie(TypeSolver& solver, const FlatNode& node, ValueId from, ValueId to) {
  if (from == kNoValue) FailModel(node.label, ": a value that it carries is omitted");
  solver.AddNode(node.label, kCrossing, 1, {from}, {to});
}

const FlatGraph& GraphOf(const FlatModel& model, const FlatNode& node, std::string_view name,
                         size_t inputs, size_t least_outputs, size_t most_outputs) {
  const auto found = node.subgraphs.find(name);
  if (found == node.subgraphs.end())
    FailModel(node.label, ": the GRAPH attribute ", Quoted(name), " is missing");
  const FlatGraph& graph = model.graphs[found->second];
  if (graph.inputs.size() != inputs || graph.outputs.size() < least_outputs ||
      graph.outputs.size() > most_outputs) {
    FailModel(node.label, ": ", Quoted(name), " has ", Counted(graph.inputs.size(), "input"),
              " and ", Counted(graph.outputs.size(), "output"), ", but needs ", inputs, " and ",
              least_outputs);
  }
  return graph;
}

void TieBranches(TypeSolver& solver, const FlatModel& model, const FlatNode& node) {
  for (const std::string_view name : {"then_branch", "else_branch"}) {
    const FlatGraph& branch =
        GraphOf(model, node, name, 0, node.outputs.size(), node.outputs.size());
    for (size_t i = 0; i < node.outputs.size(); ++i)
      Tie(solver, node, branch.outputs[i], node.outputs[i]);
  }
}

void TieLoop(TypeSolver& solver, const FlatModel& model, const FlatNode& node) {
  const size_t carried = std::max<size_t>(node.inputs.size(), 2) - 2;
  const FlatGraph& body = GraphOf(model, node, "body", 2 + carried,
                                  1 + std::max(carried, node.outputs.size()), SIZE_MAX);
  solver.Require(body.inputs[0], {ElementType::kInt64}, "a Loop counts in");
  for (const ValueId condition : {body.inputs[1], body.outputs[0]})
    solver.Require(condition, kBoolType, "a Loop's condition is");
  for (size_t i = 0; i < carried; ++i) {
    Tie(solver, node, node.inputs[2 + i], body.inputs[2 + i]);
    Tie(solver, node, body.outputs[1 + i], body.inputs[2 + i]);
  }
  for (size_t i = 0; i < node.outputs.size(); ++i)
    Tie(solver, node, body.outputs[1 + i], node.outputs[i]);
}

void TieBackendSubgraph(TypeSolver& solver, const FlatModel& model, const FlatNode& node) {
  const FlatGraph& body = model.graphs[BackendSubgraphBody(node)];
  auto inner = body.inputs.begin();
  for (const ValueId input : node.inputs) {
    if (input != kNoValue) Tie(solver, node, input, *inner++);
  }
  for (size_t i = 0; i < node.outputs.size(); ++i)
    Tie(solver, node, body.outputs[i], node.outputs[i]);
}

// Shapes take no part in a subgraph, which may never run on them.
OperatorDeclaration WithoutShapes(OperatorDeclaration declaration,
                                  std::deque<std::vector<TypeRelation>>& storage) {
  std::vector<TypeRelation>& kept =
      storage.emplace_back(declaration.relations.begin(), declaration.relations.end());
  std::erase_if(kept, [](const TypeRelation& relation) {
    return relation.kind != relations::kSameElementType &&
           relation.kind != relations::kTypeFromAttribute;
  });
  declaration.relations = kept;
  return declaration;
}

// Adds nodes to a solver, and keeps the declarations that it refers to.
class NodeAdder {
 public:
  NodeAdder(TypeSolver& solver, const FlatModel& model) : solver_(solver), model_(model) {}

  void Add(const FlatNode& node, bool always_runs) {
    if (IsBackendSubgraph(node)) return TieBackendSubgraph(solver_, model_, node);
    const OperatorDeclaration* declaration =
        node.custom != nullptr ? &node.custom->declaration : &node.definition->declaration;
    if (node.opset < declaration->since()) {
      FailUnsupported(node.label, ": the model imports version ", node.opset,
                      " of its domain, but it needs ", declaration->since());
    }
    if (!always_runs) {
      if (!shapeless_.contains(declaration))
        shapeless_.emplace(declaration, WithoutShapes(*declaration, relations_));
      declaration = &shapeless_.at(declaration);
    }
    solver_.AddNode(node.label, *declaration, node.opset, node.inputs, node.outputs,
                    node.attributes);
    if (node.Is("If")) TieBranches(solver_, model_, node);
    if (node.Is("Loop")) TieLoop(solver_, model_, node);
  }

 private:
  TypeSolver& solver_;
  const FlatModel& model_;
  std::map<const OperatorDeclaration*, OperatorDeclaration> shapeless_;
  std::deque<std::vector<TypeRelation>> relations_;
};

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

TypeSolver SolverOfValues(const FlatModel& model) {
  TypeSolver solver;
  std::vector<ValueType> known = KnownTypes(model);
  for (ValueId id = 0; id < known.size(); ++id)
    solver.AddValue(model.values[id].name, std::move(known[id]));
  return solver;
}

// A Loop of no iterations must still give its scan outputs a shape, which a body need not declare.
void InferSubgraphOutputShapes(FlatModel& model) {
  TypeSolver solver = SolverOfValues(model);
  NodeAdder adder(solver, model);
  try {
    for (const FlatGraph& graph : model.graphs) {
      for (const FlatNode& node : graph.nodes) adder.Add(node, true);
    }
    solver.Solve();
  } catch (const Error&) {
    // The shapes of some subgraph conflict, which is an error only if it runs.
    return;
  }
  for (FlatGraph& graph : std::span(model.graphs).subspan(1)) {
    for (size_t i = 0; i < std::min(graph.outputs.size(), graph.output_shapes.size()); ++i) {
      const auto& dims = solver[graph.outputs[i]].dims;
      if (!dims || graph.output_shapes[i].rank() != 0) continue;
      for (const int64_t dim : *dims) graph.output_shapes[i].push_back(std::max<int64_t>(dim, 0));
    }
  }
}

}  // namespace

void SolveTypes(FlatModel& model) {
  TypeSolver solver = SolverOfValues(model);
  NodeAdder adder(solver, model);
  for (const FlatGraph& graph : model.graphs) {
    for (const FlatNode& node : graph.nodes)
      adder.Add(node, &graph == &model.graphs[FlatModel::kMainGraph]);
  }
  solver.Solve();

  // Types in value_info are often stale, so they decide only what is still open.
  for (ValueId id = 0; id < model.values.size(); ++id) {
    const ElementType noted = model.values[id].noted_type;
    if (solver[id].types.size() == 1 || !solver[id].types.contains(noted)) continue;
    solver.Require(id, {noted}, "it is declared");
    solver.Solve();
  }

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
  if (model.graphs.size() > 1) InferSubgraphOutputShapes(model);
  const FlatGraph& main = model.graphs[FlatModel::kMainGraph];
  for (size_t i = 0; i < main.inputs.size(); ++i)
    model.signature.inputs[i].type = model.values[main.inputs[i]].type;
  for (size_t i = 0; i < main.outputs.size(); ++i)
    model.signature.outputs[i].type = model.values[main.outputs[i]].type;
}

}  // namespace lanewise
