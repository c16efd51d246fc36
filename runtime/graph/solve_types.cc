#include "runtime/graph/solve_types.h"

#include <deque>
#include <map>
#include <utility>

#include "runtime/graph/backend_subgraph.h"
#include "runtime/graph/kind_solver.h"

namespace lanewise {
namespace {

// Gives a value that a node hands on the element type of its partner.
constexpr TypeRelation kHandingOnRelations[] = {
    {relations::kSameElementType, kAllInputs | kAllOutputs}};
constexpr OperatorDeclaration kHandingOn = {"", kStorableTypes, kHandingOnRelations};

// Tells both solvers what one node says of its values.
class NodeLinks final : public ValueLinks {
 public:
  NodeLinks(const FlatModel& model, const FlatNode& node, TypeSolver& types, KindSolver& kinds)
      : model_(model), node_(node), types_(types), kinds_(kinds) {}

  Ends node() const override { return {node_.inputs, node_.outputs}; }
  int64_t opset() const override { return node_.opset; }
  const Attributes& attributes() const override { return node_.attributes; }

  Ends Subgraph(std::string_view name, size_t inputs, Arity outputs) const override {
    const auto found = node_.subgraphs.find(name);
    if (found == node_.subgraphs.end())
      FailModel(node_.label, ": the GRAPH attribute ", Quoted(name), " is missing");
    const FlatGraph& graph = model_.graphs[found->second];
    if (graph.inputs.size() != inputs || graph.outputs.size() < outputs.min ||
        graph.outputs.size() > outputs.max) {
      FailModel(node_.label, ": ", Quoted(name), " has ", Counted(graph.inputs.size(), "input"),
                " and ", Counted(graph.outputs.size(), "output"), ", but needs ", inputs, " and ",
                outputs.min);
    }
    return {graph.inputs, graph.outputs};
  }

  void Pass(ValueId from, ValueId to) override {
    ShareElementType(from, to);
    kinds_.Pass(node_, from, to, true);
  }

  void PassContent(ValueId from, ValueId to) override {
    ShareElementType(from, to);
    kinds_.Pass(node_, from, to, false);
  }

  void Accept(ValueId value, std::initializer_list<ValueKind> kinds) override {
    kinds_.Accept(node_, value, kinds);
  }

  void Make(ValueId value, ValueKind kind) override { kinds_.Make(node_, value, kind); }

  void ShareElementType(ValueId from, ValueId to) override {
    if (from == kNoValue) FailModel(node_.label, ": a value that it carries is omitted");
    types_.AddNode(node_.label, kHandingOn, 1, {from}, {to});
  }

  void RequireElementType(ValueId value, ElementType type, const std::string& source) override {
    types_.Require(value, {type}, Text("at ", node_.label, ", ", source));
  }

  void Refuse(const std::string& why) const override { FailModel(node_.label, ": ", why); }

 private:
  const FlatModel& model_;
  const FlatNode& node_;
  TypeSolver& types_;
  KindSolver& kinds_;
};

// The declaration without its shape relations. Nodes of subgraphs use it, since a conflict of
// shapes there is an error only if the subgraph runs.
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
  NodeAdder(TypeSolver& solver, KindSolver& kinds, const FlatModel& model)
      : solver_(solver), kinds_(kinds), model_(model) {}

  void Add(const FlatNode& node, bool always_runs) {
    NodeLinks links(model_, node, solver_, kinds_);
    if (IsBackendSubgraph(node)) return LinkBackendSubgraph(links);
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
    if (node.definition != nullptr && node.definition->link != nullptr)
      node.definition->link(links);
  }

 private:
  TypeSolver& solver_;
  KindSolver& kinds_;
  const FlatModel& model_;
  std::map<const OperatorDeclaration*, OperatorDeclaration> shapeless_;
  std::deque<std::vector<TypeRelation>> relations_;
};

// The solver gets only the shapes that each run checks. What exporters note on other values is
// often stale.
std::vector<ValueType> KnownTypes(const FlatModel& model) {
  std::vector<ValueType> known(model.values.size());
  for (ValueId id = 0; id < known.size(); ++id) {
    const FlatValue& value = model.values[id];
    known[id].types = value.type != ElementType::kUndefined ? TypeSet{value.type} : kStorableTypes;
    if (value.constant.defined())
      known[id].dims.emplace(value.constant.shape().begin(), value.constant.shape().end());
  }
  const std::vector<ValueId>& inputs = model.graphs[FlatModel::kMainGraph].inputs;
  for (size_t i = 0; i < model.signature.required_count(); ++i) {
    if (model.signature.inputs[i].kind == ValueKind::kTensor)
      known[inputs[i]].dims = model.signature.inputs[i].dims;
  }
  return known;
}

}  // namespace

void SolveTypes(FlatModel& model) {
  TypeSolver solver;
  std::vector<ValueType> known = KnownTypes(model);
  for (ValueId id = 0; id < known.size(); ++id)
    solver.AddValue(model.values[id].name, std::move(known[id]));
  KindSolver kinds(model);
  NodeAdder adder(solver, kinds, model);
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
  kinds.Solve();
  const FlatGraph& main = model.graphs[FlatModel::kMainGraph];
  for (size_t i = 0; i < main.inputs.size(); ++i)
    model.signature.inputs[i].type = model.values[main.inputs[i]].type;
  for (size_t i = 0; i < main.outputs.size(); ++i) {
    const FlatValue& value = model.values[main.outputs[i]];
    model.signature.outputs[i].type = value.type;
    model.signature.outputs[i].kind = value.kind.value_or(ValueKind::kTensor);
  }
}

}  // namespace lanewise
