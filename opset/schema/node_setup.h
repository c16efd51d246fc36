#ifndef LANEWISE_OPSET_SCHEMA_NODE_SETUP_H_
#define LANEWISE_OPSET_SCHEMA_NODE_SETUP_H_

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/dims.h"
#include "core/fail.h"
#include "dispatch/device.h"
#include "lanewise/attributes.h"
#include "opset/schema/fusion.h"
#include "opset/schema/packed_weights.h"

namespace lanewise {

// What an operator may ask of a node in its shape rule and while it prepares the routine.
// Its types have been checked.
class NodeSetup {
 public:
  struct Input {
    // kUndefined if it is omitted.
    ElementType type;
    // Its value, if that is the same on every run.
    const Tensor* constant = nullptr;
    // Set together with `constant`.
    PackedWeights* packed = nullptr;
    // Set by the operator: its routine keeps what it needs of the constant, and does not read it.
    bool absorbed = false;
  };

  struct Subgraph {
    // The graph's number, to pass to SubgraphRunner.
    size_t number;
    // The ranks that the graph declares for its inputs, with 0 where a rank is open.
    std::vector<size_t> input_ranks;
    // Each output's shape as inferred, which holds in every run, and as declared, which may be
    // stale.
    std::vector<PartialShape> inferred_shapes;
    std::vector<PartialShape> declared_shapes;
  };
  using Subgraphs = std::map<std::string, Subgraph, std::less<>>;

  NodeSetup(Device& device, int64_t opset, const Attributes& attributes, std::vector<Input> inputs,
            std::vector<ElementType> output_types, Fusion fusion = {}, Subgraphs subgraphs = {},
            std::vector<ValueKind> output_kinds = {})
      : device_(device),
        opset_(opset),
        attributes_(attributes),
        inputs_(std::move(inputs)),
        output_types_(std::move(output_types)),
        fusion_(std::move(fusion)),
        subgraphs_(std::move(subgraphs)),
        output_kinds_(std::move(output_kinds)) {}

  Device& device() const { return device_; }
  const KernelTable& kernels() const { return device_.kernels(); }
  int64_t opset() const { return opset_; }

  size_t input_count() const { return inputs_.size(); }
  bool has_input(size_t i) const {
    return i < inputs_.size() && inputs_[i].type != ElementType::kUndefined;
  }
  ElementType input_type(size_t i) const { return inputs_[i].type; }
  const Tensor* constant(size_t i) const { return has_input(i) ? inputs_[i].constant : nullptr; }
  // Only for a constant.
  PackedWeights& packed(size_t i) const;
  void Absorb(size_t i) { inputs_[i].absorbed = true; }
  bool absorbed(size_t i) const { return inputs_[i].absorbed; }

  size_t output_count() const { return output_types_.size(); }
  ElementType output_type(size_t i) const { return output_types_[i]; }
  // Only for a node with subgraphs.
  ValueKind output_kind(size_t i) const { return output_kinds_[i]; }

  const Fusion& fusion() const { return fusion_; }
  // The graph attribute of that name, which is required.
  Subgraph TakeSubgraph(std::string_view name);

  // Null if the node has no such attribute. One of another kind throws Error.
  template <typename T>
  const T* Find(std::string_view name) {
    const Attribute* attribute = Take(name);
    if (attribute == nullptr) return nullptr;
    if (const T* value = std::get_if<T>(attribute)) return value;
    RefuseKind(name, *attribute, Attribute(std::in_place_type<T>));
  }
  template <typename T>
  const T& Require(std::string_view name) {
    const T* value = Find<T>(name);
    if (value == nullptr) FailModel("the attribute ", Quoted(name), " is missing");
    return *value;
  }
  bool Has(std::string_view name) const { return attributes_.contains(name); }
  [[gnu::cold]] int64_t Int(std::string_view name, int64_t fallback);
  bool Flag(std::string_view name, bool fallback = false) {
    return Int(name, fallback ? 1 : 0) != 0;
  }
  [[gnu::cold]] float Float(std::string_view name, float fallback);
  // The position of a string attribute's value among `choices`. The first is the default.
  [[gnu::cold]] size_t Choice(std::string_view name,
                              std::initializer_list<std::string_view> choices);
  // Accepts an attribute that has no effect on the types that lanewise has.
  void Ignore(std::string_view name) { Take(name); }

  // An attribute that the operator never asked for may belong to another version of it, and
  // ignoring it could give a wrong answer.
  void RefuseUnreadAttributes() const;

 private:
  // The readers of attributes are cold, so the compiler makes their callers small rather than fast.
  [[gnu::cold]] const Attribute* Take(std::string_view name);
  [[noreturn]] static void RefuseKind(std::string_view name, const Attribute& found,
                                      const Attribute& wanted);

  Device& device_;
  int64_t opset_;
  const Attributes& attributes_;
  std::vector<const Attribute*> read_;
  std::vector<Input> inputs_;
  std::vector<ElementType> output_types_;
  Fusion fusion_;
  Subgraphs subgraphs_;
  std::vector<ValueKind> output_kinds_;
};

}  // namespace lanewise

#endif  // LANEWISE_OPSET_SCHEMA_NODE_SETUP_H_
