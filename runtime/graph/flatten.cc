#include "runtime/graph/flatten.h"

#include <algorithm>
#include <unordered_map>

#include "core/fail.h"
#include "lanewise/version.h"
#include "opset/schema/registry.h"
#include "runtime/graph/backend_subgraph.h"
#include "runtime/graph/function_check.h"
#include "runtime/graph/node_order.h"

namespace lanewise {
namespace {

struct Scope;

// An attribute, with the scope that it was written in: that is where a graph's names resolve.
struct BoundAttribute {
  const Attribute* value;
  const Scope* origin;
};
using BoundAttributes = std::map<std::string_view, BoundAttribute>;

// The names in sight at some place. A function starts a scope with no parent, so that it can
// capture none of its caller's names.
struct Scope {
  const Scope* parent = nullptr;
  const OpsetImports* imports = nullptr;
  // The attributes of the function call that this lies in.
  const BoundAttributes* call_attributes = nullptr;
  // Text that follows a node's description in errors, to name the function that it is in.
  std::string place;
  std::unordered_map<std::string_view, ValueId> values{};

  std::optional<ValueId> Find(std::string_view name) const {
    if (const auto found = values.find(name); found != values.end()) return found->second;
    return parent != nullptr ? parent->Find(name) : std::nullopt;
  }
};

// The bytes that a copy of an attribute takes. Copies share their tensors and graphs.
template <typename T>
size_t BytesOf(const T& value) {
  size_t bytes = sizeof(T);
  if constexpr (requires { requires std::is_arithmetic_v<typename T::value_type>; }) {
    bytes += value.size() * sizeof(value[0]);
  } else if constexpr (requires { value.begin(); }) {
    for (const auto& element : value) bytes += BytesOf(element);
  }
  return bytes;
}

class Flattener {
 public:
  Flattener(const Model& model, std::span<const CustomOperator> custom_operators)
      : model_(model), custom_operators_(custom_operators) {}

  FlatModel Run() {
    Scope scope{.imports = &model_.imports};
    flat_.graphs.emplace_back().nodes.reserve(model_.graph.nodes.size());
    // Enough for a graph without functions whose nodes have one output each.
    const size_t usual_values =
        model_.graph.initializers.size() + model_.graph.inputs.size() + model_.graph.nodes.size();
    flat_.values.reserve(usual_values + usual_values / 8);
    scope.values.reserve(usual_values);
    DeclareInitializers(model_.graph, scope);
    DeclareMainInputs(scope);
    FillGraph(model_.graph, scope, FlatModel::kMainGraph, 0);
    flat_.signature.outputs = model_.graph.outputs;
    SortNodes(flat_);
    return std::move(flat_);
  }

 private:
  ValueId NewValue(std::string_view name) {
    flat_.values.push_back({std::string(name)});
    return flat_.values.size() - 1;
  }

  ValueId Declare(std::string_view name, Scope& scope) {
    const ValueId id = NewValue(name);
    if (!scope.values.emplace(name, id).second) {
      FailModel("duplicate name: the value ", Quoted(name), " is defined twice", scope.place);
    }
    return id;
  }

  void DeclareType(ValueId id, const ValueInfo& info) {
    FlatValue& value = flat_.values[id];
    if (info.type == ElementType::kUndefined) return;
    if (value.type != ElementType::kUndefined && value.type != info.type)
      FailModel("type conflict: ", Quoted(value.name), " is ", value.type, ", but is declared ",
                info.type);
    if (value.kind && IsSequence(*value.kind) != IsSequence(info.kind))
      FailModel("type conflict: ", Quoted(value.name), " is a ", *value.kind,
                ", but is declared a ", info.kind);
    value.type = info.type;
    value.kind = value.kind.value_or(info.kind);
  }

  void DeclareInitializers(const Graph& graph, Scope& scope) {
    for (const Initializer& initializer : graph.initializers) {
      FlatValue& value = flat_.values[Declare(initializer.name, scope)];
      value.type = initializer.tensor.type();
      value.constant = initializer.tensor;
      if (value.constant.defined()) value.kind = ValueKind::kTensor;
    }
  }

  // From IR version 4, an initializer that is listed as an input is a default. Before, all had to
  // be listed, and they are constants.
  void DeclareMainInputs(Scope& scope) {
    const size_t initializer_count = flat_.values.size();
    std::vector<const ValueInfo*> optional;
    for (const ValueInfo& input : model_.graph.inputs) {
      if (scope.Find(input.name).value_or(kNoValue) >= initializer_count) {
        const ValueId id = Declare(input.name, scope);
        if (!model_.graph.unusable.contains(input.name)) AddMainInput(input, id);
      } else if (model_.ir_version >= 4) {
        optional.push_back(&input);
      }
    }
    for (const ValueInfo* input : optional) {
      const ValueId id = scope.values[input->name];
      if (!flat_.values[id].constant.defined()) continue;
      AddMainInput(*input, id);
      flat_.signature.defaults.push_back(std::exchange(flat_.values[id].constant, {}));
    }
  }

  void AddMainInput(const ValueInfo& input, ValueId id) {
    DeclareType(id, input);
    flat_.graphs[FlatModel::kMainGraph].inputs.push_back(id);
    flat_.signature.inputs.push_back(input);
  }

  // The graph's initializers and inputs are in `scope` already.
  void FillGraph(const Graph& graph, Scope& scope, size_t number, size_t depth) {
    AddNodes(graph.nodes, scope, {}, number, depth);
    for (const ValueInfo& info : graph.intermediates) {
      if (const auto found = scope.values.find(info.name); found != scope.values.end())
        flat_.values[found->second].noted_type = info.type;
    }
    for (const auto& [name, error] : graph.unusable) {
      if (const std::optional<ValueId> id = scope.Find(name)) flat_.unusable.emplace(*id, error);
    }
    for (const ValueInfo& output : graph.outputs) {
      const ValueId id = scope.Find(output.name).value_or(kNoValue);
      if (id == kNoValue)
        FailModel("no node produces the output ", Quoted(output.name), scope.place);
      DeclareType(id, output);
      flat_.graphs[number].outputs.push_back(id);
      PartialShape& declared = flat_.graphs[number].declared_shapes.emplace_back();
      if (output.dims && output.dims->size() <= kMaxRank) declared.emplace(DimSpan(*output.dims));
    }
  }

  // For a function's body, `promised` maps its output names to the values that the call has
  // declared for them.
  void AddNodes(const std::vector<Node>& nodes, Scope& scope,
                const std::unordered_map<std::string_view, ValueId>& promised, size_t graph,
                size_t depth) {
    if (depth > kMaxNesting)
      FailUnsupported("functions and subgraphs nest deeper than the limit of ", kMaxNesting);
    node_count_ += nodes.size();
    if (node_count_ > kMaxNodes)
      FailUnsupported("with its functions inlined, it has more than the limit of ", kMaxNodes,
                      " nodes");
    // All outputs are declared first, since a file's nodes need not be in order.
    for (const Node& node : nodes) {
      for (const std::string& name : node.outputs) {
        if (name.empty()) continue;
        Declare(name, scope);
        if (const auto found = promised.find(name); found != promised.end())
          scope.values[name] = found->second;
      }
    }
    for (const Node& node : nodes) AddNode(node, scope, graph, depth);
  }

  void AddNode(const Node& node, const Scope& scope, size_t graph, size_t depth) {
    FlatNode flat{DescribeNode(node) + scope.place, node.domain, node.op_type};
    for (const std::string& name : node.inputs) {
      const std::optional<ValueId> id = name.empty() ? kNoValue : scope.Find(name);
      if (!id) {
        FailModel(flat.label, ": its input ", Quoted(name),
                  " is undefined: no input, initializer or node provides it");
      }
      flat.inputs.push_back(*id);
    }
    while (!flat.inputs.empty() && flat.inputs.back() == kNoValue) flat.inputs.pop_back();
    for (const std::string& name : node.outputs)
      flat.outputs.push_back(name.empty() ? NewValue("") : scope.values.at(name));

    const BoundAttributes attributes = BindAttributes(node, scope, flat.label);
    if (scope.call_attributes != nullptr) CountInlinedBytes(node, flat.label, attributes);
    flat.custom = FindCustom(node);
    if (const auto function = model_.functions.find(node.callee);
        flat.custom == nullptr && function != model_.functions.end()) {
      return Inline(node.callee, function->second, flat, attributes, graph, depth + 1);
    }
    if (flat.custom == nullptr && node.callee == GetFunctionImplId(node.domain, node.op_type, "")) {
      flat.definition = FindOperator(node.domain, node.op_type);
    }
    flat.opset = ImportedVersion(scope, flat);
    if (flat.definition != nullptr &&
        flat.definition->declaration.outputs.max != Arity::kVariadic) {
      while (flat.outputs.size() > flat.definition->declaration.outputs.min &&
             node.outputs[flat.outputs.size() - 1].empty())
        flat.outputs.pop_back();
    }
    for (const auto& [name, attribute] : attributes) {
      if (const auto* body = std::get_if<std::shared_ptr<const Graph>>(attribute.value)) {
        flat.subgraphs.emplace(name, AddSubgraph(**body, *attribute.origin, node, flat, depth + 1));
      } else {
        flat.attributes.emplace(name, *attribute.value);
      }
    }
    flat_.graphs[graph].nodes.push_back(std::move(flat));
  }

  // Limits what inlining copies, or a function with a few large nodes that is called often could
  // fill the memory.
  void CountInlinedBytes(const Node& node, const std::string& label,
                         const BoundAttributes& attributes) {
    inlined_bytes_ +=
        label.size() + BytesOf(node.domain) + BytesOf(node.inputs) + BytesOf(node.outputs);
    for (const auto& [name, attribute] : attributes)
      inlined_bytes_ += name.size() + std::visit([](const auto& value) { return BytesOf(value); },
                                                 *attribute.value);
    if (inlined_bytes_ > kMaxInlinedBytes)
      FailUnsupported(
          "with its functions inlined, its names and attributes are above the limit of ",
          kMaxInlinedBytes, " bytes");
  }

  const CustomOperator* FindCustom(const Node& node) const {
    const auto found = std::ranges::find_if(custom_operators_, [&](const CustomOperator& op) {
      return NormalizeDomain(op.domain) == node.domain && op.declaration.name == node.op_type;
    });
    return found == custom_operators_.end() ? nullptr : &*found;
  }

  int64_t ImportedVersion(const Scope& scope, const FlatNode& node) const {
    for (const OpsetImports* imports : {scope.imports, &model_.imports}) {
      if (const auto found = imports->find(node.domain); found != imports->end())
        return found->second;
    }
    if (node.definition != nullptr && node.domain.empty())
      FailModel(node.label, ": the model imports no version of ONNX's opset");
    return 1;
  }

  static BoundAttributes BindAttributes(const Node& node, const Scope& scope,
                                        const std::string& label) {
    BoundAttributes bound;
    for (const auto& [name, value] : node.attributes) bound[name] = {&value, &scope};
    for (const auto& [name, referenced] : node.attribute_references) {
      if (scope.call_attributes == nullptr) {
        FailModel(label, ": the attribute ", Quoted(name),
                  " refers to a function's, but is in no function");
      }
      // If neither the call nor a default gives the attribute, the node lacks it.
      const auto found = scope.call_attributes->find(referenced);
      if (found != scope.call_attributes->end()) bound[name] = found->second;
    }
    return bound;
  }

  void Inline(const FunctionImplId& id, const Function& function, const FlatNode& call,
              BoundAttributes attributes, size_t graph, size_t depth) {
    if (call.inputs.size() > function.inputs.size() ||
        call.outputs.size() > function.outputs.size()) {
      FailModel(call.label, ": the function ", Quoted(id), " has only ",
                Counted(function.inputs.size(), "input"), " and ",
                Counted(function.outputs.size(), "output"));
    }
    Scope scope{nullptr, &function.imports, &attributes, Text(" in function ", Quoted(id))};
    for (const auto& [name, value] : function.defaults)
      attributes.emplace(name, BoundAttribute{&value, &scope});
    for (size_t i = 0; i < function.inputs.size(); ++i) {
      if (!scope.values
               .emplace(function.inputs[i], i < call.inputs.size() ? call.inputs[i] : kNoValue)
               .second) {
        FailModel("duplicate name: the input ", Quoted(function.inputs[i]), " is listed twice",
                  scope.place);
      }
    }
    std::unordered_map<std::string_view, ValueId> promised;
    for (size_t i = 0; i < call.outputs.size(); ++i)
      promised.emplace(function.outputs[i], call.outputs[i]);
    AddNodes(function.nodes, scope, promised, graph, depth);

    // An output that is an input, or another output, has no node of its own.
    for (size_t i = 0; i < call.outputs.size(); ++i) {
      const ValueId result = scope.Find(function.outputs[i]).value_or(kNoValue);
      if (result == kNoValue)
        FailModel("no node produces the output ", Quoted(function.outputs[i]), scope.place);
      if (result == call.outputs[i]) continue;
      flat_.graphs[graph].nodes.push_back({.label = call.label,
                                           .op_type = "Identity",
                                           .opset = kNewestOnnxOpset,
                                           .inputs = {result},
                                           .outputs = {call.outputs[i]},
                                           .definition = FindOperator("", "Identity")});
    }
  }

  size_t AddSubgraph(const Graph& graph, const Scope& origin, const Node& node,
                     const FlatNode& flat, size_t depth) {
    // Each call of a function copies these too. AddNodes and CountInlinedBytes enforce the limits.
    node_count_ += graph.initializers.size() + graph.inputs.size() + graph.outputs.size();
    for (const Initializer& initializer : graph.initializers)
      inlined_bytes_ += initializer.name.size();
    for (const ValueInfo& input : graph.inputs) inlined_bytes_ += input.name.size();
    const size_t number = flat_.graphs.size();
    flat_.graphs.emplace_back();
    Scope scope{&origin, origin.imports, origin.call_attributes,
                Text(" in a subgraph of ", DescribeNode(node))};
    DeclareInitializers(graph, scope);
    const size_t first_input = flat_.values.size();
    for (const ValueInfo& input : graph.inputs) {
      const auto initializer = scope.values.find(input.name);
      const bool has_default =
          initializer != scope.values.end() && initializer->second < first_input;
      const ValueId id = has_default ? initializer->second : Declare(input.name, scope);
      DeclareType(id, input);
      flat_.graphs[number].inputs.push_back(id);
      flat_.graphs[number].input_ranks.push_back(input.dims ? input.dims->size() : 0);
    }
    FillGraph(graph, scope, number, depth);
    if (IsBackendSubgraph(flat))
      BindBackendSubgraph(node, graph, flat, flat_.graphs[number], flat_.values);
    // What the node passes in overrides an initializer.
    for (const ValueId input : flat_.graphs[number].inputs) flat_.values[input].constant = {};
    return number;
  }

  const Model& model_;
  std::span<const CustomOperator> custom_operators_;
  FlatModel flat_;
  size_t node_count_ = 0;
  size_t inlined_bytes_ = 0;
};

}  // namespace

FlatModel Flatten(const Model& model, std::span<const CustomOperator> custom_operators) {
  RefuseRecursiveFunctions(model);
  return Flattener(model, custom_operators).Run();
}

}  // namespace lanewise
