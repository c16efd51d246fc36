#include "lanewise/type_solver.h"

#include <algorithm>
#include <deque>

#include "core/attributes.h"
#include "core/fail.h"
#include "opset/schema/attribute_type.h"
#include "opset/schema/axes.h"
#include "opset/schema/shape_rules.h"

namespace lanewise {
namespace {

using Kind = TypeRelation::Kind;

void CheckArity(const std::vector<ValueId>& values, Arity arity, std::string_view noun,
                bool required_ones_needed) {
  if (values.size() < arity.min || values.size() > arity.max) {
    const std::string most = arity.max == Arity::kVariadic ? " or more"
                             : arity.max == arity.min      ? ""
                                                           : Text(" to ", arity.max);
    FailModel("it has ", Counted(values.size(), noun), ", but takes ", arity.min, most);
  }
  const size_t required =
      arity.max == Arity::kVariadic && arity.min > 0 ? values.size() : arity.min;
  for (size_t i = 0; required_ones_needed && i < required; ++i) {
    if (values[i] == kNoValue) FailModel(noun, " ", i, " is omitted, but is required");
  }
}

std::string PortNames(uint32_t bits, std::string_view noun) {
  if (bits == ~uint32_t{0}) return Text(noun, "s");
  std::vector<std::string> words;
  for (size_t i = 0; i < 32; ++i) {
    if (((bits >> i) & 1) == 0) continue;
    const bool and_the_rest = bits >> i == ~uint32_t{0} >> i;
    words.push_back(and_the_rest ? Text(noun, "s from ", i) : Text(noun, " ", i));
    if (and_the_rest) break;
  }
  return JoinWords(words, ", ");
}

}  // namespace

std::string ToString(const TypeRelation& relation) {
  static constexpr std::string_view kNames[] = {"same_element_type", "type_from_attribute",
                                                "same_shape",        "broadcast_shape",
                                                "matmul_shape",      "reduced_shape"};
  std::vector<std::string> ports = {PortNames(relation.ports.inputs, "input"),
                                    PortNames(relation.ports.outputs, "output")};
  std::erase(ports, "");
  std::string text = Text(kNames[static_cast<size_t>(relation.kind)], "(", JoinWords(ports, ", "));
  if (!relation.attribute.empty()) text += Text("; ", Quoted(relation.attribute));
  if (!relation.types.empty()) text += Text("; ", relation.types);
  if (relation.first_version > 0) text += Text("; from opset ", relation.first_version);
  if (relation.last_version < INT64_MAX) text += Text("; up to opset ", relation.last_version);
  return text + ")";
}

class TypeSolver::Impl {
 public:
  ValueId AddValue(std::string name, ValueType known) {
    values_.push_back({std::move(name), std::move(known), {}});
    return values_.size() - 1;
  }

  void AddNode(std::string label, const OperatorDeclaration& declaration, int64_t opset,
               std::vector<ValueId> inputs, std::vector<ValueId> outputs,
               const Attributes& attributes) {
    Node& node = nodes_.emplace_back(
        Node{std::move(label), &declaration, opset, std::move(inputs), std::move(outputs)});
    try {
      CheckArity(node.inputs, declaration.inputs, "input", true);
      CheckArity(node.outputs, declaration.outputs, "output", false);
      ForEachPort(node, kAllInputs | kAllOutputs, [&](ValueId value, bool) { At(value); });
      for (const TypeRelation& relation : declaration.relations)
        ReadAttributes(node, relation, attributes);
    } catch (...) {
      const std::string where = std::move(node.label);
      nodes_.pop_back();
      RethrowAt(where);
    }
    ForEachPort(node, kAllInputs | kAllOutputs,
                [&](ValueId value, bool) { At(value).nodes.push_back(nodes_.size() - 1); });
    pending_.push_back(nodes_.size() - 1);
  }

  void Require(ValueId id, TypeSet types, const std::string& source) {
    Value& value = At(id);
    if ((value.type.types & types).empty()) {
      FailModel("type conflict: ", Quoted(value.name), " is ", value.type.types, ", but ", source,
                " ", types);
    }
    Narrow(value, types);
  }

  void Solve() {
    while (!pending_.empty()) {
      Node& node = nodes_[pending_.front()];
      pending_.pop_front();
      node.pending = false;
      try {
        for (const TypeRelation& relation : node.declaration->relations) Apply(node, relation);
      } catch (...) {
        RethrowAt(node.label);
      }
    }
  }

  struct Value {
    std::string name;
    ValueType type;
    std::vector<size_t> nodes;
  };

  Value& At(ValueId id) {
    if (id >= values_.size()) FailArgument("there is no value ", id);
    return values_[id];
  }

 private:
  struct Node {
    std::string label;
    const OperatorDeclaration* declaration;
    int64_t opset;
    std::vector<ValueId> inputs;
    std::vector<ValueId> outputs;
    bool pending = true;
    // For kReducedShape. Absent if the axes come as an input, or nothing is reduced.
    std::optional<std::vector<int64_t>> axes{};
    bool keep_dims = true;
    // For kTypeFromAttribute.
    bool takes_input_type = false;
  };

  // Calls visit(value, is_output) for each of the ports that is not omitted.
  template <class Visit>
  static void ForEachPort(const Node& node, Ports ports, const Visit& visit) {
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      if (ports.has_input(i) && node.inputs[i] != kNoValue) visit(node.inputs[i], false);
    }
    for (size_t i = 0; i < node.outputs.size(); ++i) {
      if (ports.has_output(i) && node.outputs[i] != kNoValue) visit(node.outputs[i], true);
    }
  }

  // Attributes never change while solving, so they are read once.
  void ReadAttributes(Node& node, const TypeRelation& relation, const Attributes& attributes) {
    if (relation.kind == Kind::kReducedShape) {
      node.keep_dims = AttributeOr<int64_t>(attributes, "keepdims", 1) != 0;
      const bool axes_input = node.inputs.size() > 1 && node.inputs[1] != kNoValue;
      if (!axes_input &&
          AttributeOr<int64_t>(attributes, "noop_with_empty_axes", 0).value_or(0) == 0) {
        node.axes = AttributeOr<std::vector<int64_t>>(attributes, "axes", {});
      }
    }
    if (relation.kind != Kind::kTypeFromAttribute) return;
    if (!GivesType(relation, attributes))
      ForEachPort(node, {.inputs = relation.ports.inputs},
                  [&](ValueId, bool) { node.takes_input_type = true; });
    if (node.takes_input_type) return;
    const std::string name = Text("the attribute ", Quoted(relation.attribute));
    const std::optional<ElementType> type = AttributeType(relation, attributes);
    if (!type) FailModel(name, " is missing, or gives no type");
    if (ElementBits(*type) == 0) FailUnsupported("unsupported type ", *type, " in ", name);
    ForEachPort(node, {.outputs = relation.ports.outputs},
                [&](ValueId value, bool) { Require(value, {*type}, name + " makes it"); });
  }

  void Revisit(const Value& value) {
    for (const size_t node : value.nodes) {
      if (!std::exchange(nodes_[node].pending, true)) pending_.push_back(node);
    }
  }

  void Narrow(Value& value, TypeSet types) {
    const TypeSet narrowed = value.type.types & types;
    if (std::exchange(value.type.types, narrowed) != narrowed) Revisit(value);
  }

  void Narrow(Value& value, const Dims& dims) {
    const std::optional<std::vector<int64_t>>& before = value.type.dims;
    const Dims narrowed = before ? UnifiedDims(DimSpan(*before), dims) : dims;
    if (before && std::ranges::equal(*before, narrowed)) return;
    value.type.dims.emplace(narrowed.begin(), narrowed.end());
    Revisit(value);
  }

  void Apply(const Node& node, const TypeRelation& relation) {
    if (node.opset < relation.first_version || node.opset > relation.last_version) return;
    if (relation.kind == Kind::kTypeFromAttribute && !node.takes_input_type) return;
    if (relation.kind == Kind::kSameElementType || relation.kind == Kind::kTypeFromAttribute)
      return ApplySameElementType(node, relation);
    try {
      const PartialShape shape = ImpliedShape(node, relation);
      if (!shape) return;
      ForEachPort(node, relation.ports, [&](ValueId value, bool is_output) {
        if (is_output || relation.kind == Kind::kSameShape) Narrow(At(value), *shape);
      });
    } catch (const Error& error) {
      // Shape rules report an invalid argument, but here the shapes come from the model.
      FailModel(error.what());
    }
  }

  void ApplySameElementType(const Node& node, const TypeRelation& relation) {
    const TypeSet allowed = relation.types.empty() ? node.declaration->types.at(node.opset)
                            : relation.kind == Kind::kTypeFromAttribute ? kStorableTypes
                                                                        : relation.types;
    const auto describe = [&](ValueId value, bool is_output) {
      return Text(is_output ? "output " : "input ", Quoted(At(value).name));
    };
    TypeSet common = allowed;
    std::pair<ValueId, bool> narrowest{kNoValue, false};
    ForEachPort(node, relation.ports, [&](ValueId value, bool is_output) {
      const TypeSet types = At(value).type.types;
      if ((types & allowed).empty() && (types - kNarrowTypes).empty())
        FailUnsupported("unsupported type ", types, " of ", describe(value, is_output));
      if ((types & common).empty() && narrowest.first != kNoValue) {
        FailModel("type conflict: ", describe(narrowest.first, narrowest.second), " is ", common,
                  ", but ", describe(value, is_output), " is ", types);
      }
      if ((types & common).empty()) {
        FailModel("type conflict: ", describe(value, is_output), " is ", types, ", but in opset ",
                  node.opset, " it must be ", allowed);
      }
      if ((common & types) != common) narrowest = {value, is_output};
      common = common & types;
    });
    ForEachPort(node, relation.ports, [&](ValueId value, bool) { Narrow(At(value), common); });
  }

  PartialShape ImpliedShape(const Node& node, const TypeRelation& relation) {
    const bool same = relation.kind == Kind::kSameShape;
    PartialShape shape;
    bool complete = true;
    ForEachPort(node, relation.ports, [&](ValueId value, bool is_output) {
      const std::optional<std::vector<int64_t>>& known = At(value).type.dims;
      if (is_output && !same) return;
      complete = complete && (known || same);
      if (!known || !complete) return;
      const Dims dims = DimSpan(*known);
      if (!shape) {
        shape = dims;
      } else if (relation.kind != Kind::kReducedShape) {
        shape = same                                  ? UnifiedDims(*shape, dims)
                : relation.kind == Kind::kMatMulShape ? MatMulDims(*shape, dims)
                                                      : BroadcastDims(*shape, dims);
      }
    });
    if (!complete || !shape) return std::nullopt;
    if (relation.kind != Kind::kReducedShape) return shape;
    const size_t rank = shape->rank();
    if (!node.axes) return node.keep_dims ? UnknownDims(static_cast<int64_t>(rank)) : std::nullopt;
    return ReducedDims(*shape,
                       node.axes->empty() ? AxesBelow(rank) : NamedAxes(IntList(*node.axes), rank),
                       node.keep_dims);
  }

  std::vector<Value> values_;
  std::vector<Node> nodes_;
  std::deque<size_t> pending_;
};

TypeSolver::TypeSolver() : impl_(std::make_unique<Impl>()) {}
TypeSolver::TypeSolver(TypeSolver&&) noexcept = default;
TypeSolver& TypeSolver::operator=(TypeSolver&&) noexcept = default;
TypeSolver::~TypeSolver() = default;

ValueId TypeSolver::AddValue(std::string name, ValueType known) {
  return impl_->AddValue(std::move(name), std::move(known));
}

void TypeSolver::AddNode(std::string label, const OperatorDeclaration& declaration, int64_t opset,
                         std::vector<ValueId> inputs, std::vector<ValueId> outputs,
                         const Attributes& attributes) {
  impl_->AddNode(std::move(label), declaration, opset, std::move(inputs), std::move(outputs),
                 attributes);
}

void TypeSolver::Require(ValueId value, TypeSet types, const std::string& source) {
  impl_->Require(value, types, source);
}

void TypeSolver::Solve() { impl_->Solve(); }

const ValueType& TypeSolver::operator[](ValueId value) const { return impl_->At(value).type; }

}  // namespace lanewise
