// The form that a model is planned in: functions inlined, names resolved, nodes in running order.
// Values are numbered across the whole model, so a subgraph refers to outer values directly.
#ifndef LANEWISE_RUNTIME_GRAPH_FLAT_MODEL_H_
#define LANEWISE_RUNTIME_GRAPH_FLAT_MODEL_H_

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "lanewise/attributes.h"
#include "lanewise/custom_operator.h"
#include "lanewise/error.h"
#include "lanewise/type_solver.h"
#include "lanewise/value_info.h"
#include "opset/schema/definition.h"

namespace lanewise {

struct FlatValue {
  std::string name;
  // These two are as declared, until the types are solved.
  ElementType type = ElementType::kUndefined;
  std::optional<ValueKind> kind{};
  // The type that the graph's value_info notes for it, which may be stale.
  ElementType noted_type = ElementType::kUndefined;
  // What InferShapes has found to hold in every run that reaches the value.
  PartialShape shape{};
  // Defined if it is the same on every run.
  Tensor constant{};
  PackedWeights packed{};
};

struct FlatNode {
  // Names the node in errors.
  std::string label;
  std::string domain;
  std::string op_type;
  // The version imported for its domain.
  int64_t opset = 0;
  // An omitted input is kNoValue. An omitted output has a value that nothing reads.
  std::vector<ValueId> inputs;
  std::vector<ValueId> outputs;
  Attributes attributes{};
  // The number of the graph that each graph attribute became.
  std::map<std::string, size_t, std::less<>> subgraphs{};
  // The outer values that those graphs read.
  std::vector<ValueId> captures{};

  // At most one of these two is set. Both are null for BackendSubgraph, and for an operator that
  // lanewise lacks.
  const OperatorDefinition* definition = nullptr;
  const CustomOperator* custom = nullptr;

  // Set by rewrites: work taken over from other nodes, and those nodes' operators as "+Add+Relu".
  std::shared_ptr<const Fusion> fusion{};
  std::string fused_types{};
  // In a quantised graph: why the node computes in floats, for `lanewise explain`.
  std::string_view why_float{};
  // Whether its outputs follow from the shapes of the model's inputs.
  bool once_per_shape = false;

  // Whether it is that operator of ONNX's domain, in lanewise's own definition.
  bool Is(std::string_view name) const {
    return definition != nullptr && definition->domain.empty() &&
           definition->declaration.name == name;
  }
  // The safe defaults for a node without a definition.
  Traits traits() const { return definition != nullptr ? definition->traits : Traits(); }
};

struct FlatGraph {
  std::vector<FlatNode> nodes;
  std::vector<ValueId> inputs;
  std::vector<ValueId> outputs;
  // See NodeSetup::Subgraph.
  std::vector<size_t> input_ranks;
  std::vector<PartialShape> declared_shapes;
};

// The model as its caller sees it.
struct Signature {
  // The required inputs, then the optional ones.
  std::vector<ValueInfo> inputs;
  // One for each optional input.
  std::vector<Tensor> defaults;
  std::vector<ValueInfo> outputs;

  // See Session::inferred_outputs.
  std::vector<ValueInfo> inferred_outputs;

  size_t required_count() const { return inputs.size() - defaults.size(); }
};

struct FlatModel {
  static constexpr size_t kMainGraph = 0;

  std::vector<FlatValue> values;
  std::vector<FlatGraph> graphs;
  Signature signature;
  // See Graph::unusable. Of the main graph's inputs, those that are listed here are left out.
  std::map<ValueId, Error> unusable;
};

}  // namespace lanewise

#endif  // LANEWISE_RUNTIME_GRAPH_FLAT_MODEL_H_
