#include "runtime/graph/infer_shapes.h"

#include <algorithm>
#include <map>

#include "core/fail.h"
#include "runtime/graph/prepare_node.h"

namespace lanewise {
namespace {

// Whether every run holds that input to its declared dimensions. A scalar may be fed as a list of
// one, and a default is not checked.
bool HasCertainDims(const Signature& signature, size_t input) {
  const ValueInfo& info = signature.inputs[input];
  if (info.kind != ValueKind::kTensor || !info.dims || info.dims->empty() ||
      info.dims->size() > kMaxRank)
    return false;
  return input < signature.required_count() ||
         MayEqual(DimSpan(*info.dims),
                  signature.defaults[input - signature.required_count()].shape());
}

class ShapeInferrer {
 public:
  ShapeInferrer(FlatModel& model, Device& device, const std::function<void(FlatNode&)>& visit)
      : model_(model), device_(device), visit_(visit) {}

  // Returns what ShapesBeyondLimits does.
  std::vector<std::string> Run() && {
    for (FlatValue& value : model_.values)
      value.shape = value.constant.defined() ? PartialShape(value.constant.shape()) : std::nullopt;
    FlatGraph& main = model_.graphs[FlatModel::kMainGraph];
    for (size_t i = 0; i < main.inputs.size(); ++i) {
      const auto& declared = model_.signature.inputs[i].dims;
      if (declared && HasCertainDims(model_.signature, i))
        Record(main.inputs[i], DimSpan(*declared));
    }
    Walk(main);
    return std::move(beyond_limits_);
  }

 private:
  void Walk(FlatGraph& graph) {
    for (FlatNode& node : graph.nodes) {
      for (const auto& [name, number] : node.subgraphs) Walk(model_.graphs[number]);
      if (node.definition != nullptr && node.definition->shape != nullptr) Infer(node);
      if (visit_) visit_(node);
    }
  }

  void Infer(const FlatNode& node) {
    constants_.assign(node.inputs.size(), nullptr);
    dims_.assign(node.inputs.size(), nullptr);
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      if (node.inputs[i] == kNoValue) continue;
      const FlatValue& value = model_.values[node.inputs[i]];
      // The shape rules of If and Loop read only the shapes in their subgraphs.
      if (!value.shape && !node.Is("If") && !node.Is("Loop")) return;
      if (value.shape) dims_[i] = &*value.shape;
      if (value.constant.defined()) constants_[i] = &value.constant;
    }
    outputs_.assign(node.outputs.size(), std::nullopt);
    try {
      NodeSetup setup = SetUpNode(model_, device_, node, false);
      node.definition->shape(setup, ShapeCall(device_, constants_, dims_.data()), outputs_);
    } catch (const Error& error) {
      if (error.code() == ErrorCode::kUnsupported)
        beyond_limits_.push_back(Text(node.label, ": ", error.what()));
      return;
    }
    for (size_t i = 0; i < outputs_.size(); ++i) Record(node.outputs[i], outputs_[i]);
  }

  void Record(ValueId value, const PartialShape& shape) {
    PartialShape& recorded = model_.values[value].shape = shape;
    for (size_t axis = 0; recorded && axis < recorded->rank(); ++axis) {
      if ((*recorded)[axis] == kUnknownDim) (*recorded)[axis] = --last_symbol_;
    }
  }

  FlatModel& model_;
  Device& device_;
  const std::function<void(FlatNode&)>& visit_;
  std::vector<std::string> beyond_limits_;
  int64_t last_symbol_ = kUnknownDim;
  // Members only so that their memory is reused from node to node.
  std::vector<const Tensor*> constants_;
  std::vector<const Dims*> dims_;
  std::vector<PartialShape> outputs_;
};

}  // namespace

void LiftConstants(FlatModel& model, Device& device) {
  for (FlatGraph& graph : model.graphs) {
    std::erase_if(graph.nodes, [&](const FlatNode& node) {
      if (!node.Is("Constant")) return false;
      PrepareNode(model, device, node, false)
          .routine.run(
              RoutineCall(device, {}, std::array{&model.values[node.outputs[0]].constant}));
      return true;
    });
  }
}

void InferShapes(FlatModel& model, Device& device, const std::function<void(FlatNode&)>& visit) {
  ShapeInferrer(model, device, visit).Run();
}

std::vector<std::string> ShapesBeyondLimits(FlatModel& model, Device& device) {
  return ShapeInferrer(model, device, nullptr).Run();
}

std::vector<ValueInfo> InferredOutputs(const FlatModel& model) {
  const FlatGraph& main = model.graphs[FlatModel::kMainGraph];
  std::map<int64_t, std::string> names;
  for (const ValueId input : main.inputs) {
    const FlatValue& value = model.values[input];
    for (size_t axis = 0; value.shape && axis < value.shape->rank(); ++axis) {
      if (!IsKnown((*value.shape)[axis]))
        names[(*value.shape)[axis]] = Text(value.name, "[", axis, "]");
    }
  }
  std::vector<ValueInfo> outputs;
  for (const ValueInfo& declared : model.signature.outputs) {
    const PartialShape& shape = model.values[main.outputs[outputs.size()]].shape;
    ValueInfo& info = outputs.emplace_back(
        ValueInfo{.name = declared.name, .type = declared.type, .kind = declared.kind});
    if (!shape) continue;
    std::vector<int64_t>& dims = info.dims.emplace();
    for (const int64_t dim : *shape) {
      dims.push_back(std::max(dim, kUnknownDim));
      const auto named = names.find(dim);
      info.dim_names.push_back(named != names.end() ? named->second : "");
    }
  }
  return outputs;
}

}  // namespace lanewise
