#include "runtime/plan.h"

#include <algorithm>

#include "core/fail.h"
#include "opset/registry.h"
#include "runtime/backend_subgraph.h"
#include "runtime/custom_kernel.h"
#include "runtime/flatten.h"
#include "runtime/node_order.h"
#include "runtime/solve_types.h"
#include "runtime/support.h"

namespace lanewise {
namespace {

class Planner {
 public:
  Planner(FlatModel model, Device& device)
      : model_(std::move(model)), device_(device), readers_(model_.values.size()) {
    for (const FlatGraph& graph : model_.graphs) {
      for (const FlatNode& node : graph.nodes) {
        for (const ValueId input : node.inputs) {
          if (input != kNoValue) ++readers_[input];
        }
      }
      for (const ValueId output : graph.outputs) ++readers_[output];
    }
  }

  Plan Run() {
    Plan plan{.slot_count = model_.values.size()};
    for (FlatGraph& graph : model_.graphs) plan.graphs.push_back(PlanGraph(graph));
    for (ValueId id = 0; id < model_.values.size(); ++id) {
      Tensor& constant = model_.values[id].constant;
      if (constant.defined() && readers_[id] != 0)
        plan.constants.emplace_back(id, std::move(constant));
    }
    plan.signature = std::move(model_.signature);
    return plan;
  }

 private:
  PlannedGraph PlanGraph(FlatGraph& graph) {
    PlannedGraph planned{.inputs = graph.inputs, .outputs = graph.outputs};
    // The step after which each of the graph's own values is free.
    constexpr size_t kAtEnd = SIZE_MAX;
    std::map<ValueId, size_t> last_step;
    for (const ValueId input : graph.inputs) last_step[input] = kAtEnd;
    for (FlatNode& node : graph.nodes) {
      Step step = Prepare(node);
      if (node.definition != nullptr && node.op_type == "Constant") {
        step.kernel.run(
            KernelCall(device_, {}, std::array{&model_.values[node.outputs[0]].constant}));
        continue;
      }
      ForEachRead(node, [&](ValueId value) {
        const auto own = last_step.find(value);
        if (own != last_step.end() && own->second != kAtEnd) own->second = planned.steps.size();
      });
      for (const ValueId output : node.outputs) last_step[output] = planned.steps.size();
      planned.steps.push_back(std::move(step));
    }
    for (const ValueId output : graph.outputs) {
      if (const auto own = last_step.find(output); own != last_step.end()) own->second = kAtEnd;
    }
    for (const auto& [value, step] : last_step) {
      (step == kAtEnd ? planned.releases : planned.steps[step].releases).push_back(value);
    }
    return planned;
  }

  Step Prepare(FlatNode& node) {
    Step step{.label = node.label, .inputs = node.inputs, .outputs = node.outputs};
    if (IsBackendSubgraph(node)) {
      step.kernel = InvokeBackendSubgraph(BackendSubgraphBody(node));
      return step;
    }
    std::vector<NodeSetup::Input> inputs;
    for (const ValueId input : node.inputs) {
      const FlatValue* value = input == kNoValue ? nullptr : &model_.values[input];
      inputs.push_back({value != nullptr ? value->type : ElementType::kUndefined,
                        value != nullptr && value->constant.defined() && device_.optimizes()
                            ? &value->constant
                            : nullptr});
    }
    std::vector<ElementType> output_types;
    for (const ValueId output : node.outputs) output_types.push_back(model_.values[output].type);
    try {
      if (node.custom != nullptr && !node.subgraphs.empty())
        FailModel("the operator has no GRAPH attribute ", Quoted(node.subgraphs.begin()->first));
      if (node.custom != nullptr) {
        step.kernel = PrepareCustomKernel(*node.custom, node.attributes, std::move(output_types));
        return step;
      }
      NodeSetup::Subgraphs subgraphs;
      for (const auto& [name, number] : node.subgraphs) subgraphs[name] = {number, model_.graphs[number].output_shapes};
      NodeSetup setup(device_, node.opset, node.attributes, std::move(inputs), std::move(output_types), {}, std::move(subgraphs));
      step.kernel = node.definition->PrepareKernel(setup);
      for (size_t i = 0; i < step.inputs.size(); ++i) {
        if (setup.absorbed(i)) Unread(std::exchange(step.inputs[i], kNoValue));
      }
    } catch (...) {
      RethrowAt(node.label);
    }
    node.attributes.clear();
    return step;
  }

  void Unread(ValueId constant) {
    if (--readers_[constant] == 0) model_.values[constant].constant = {};
  }

  FlatModel model_;
  Device& device_;
  std::vector<size_t> readers_;
};

}  // namespace

Plan MakePlan(Model model, Device& device, std::span<const CustomOperator> custom_operators) {
  CheckCustomOperators(custom_operators);
  FlatModel flat = Flatten(model, custom_operators);
  model = {};
  RequireSupport(flat);
  SolveTypes(flat);
  const ScopedFloatMode mode = device.EnterFloatMode();
  Plan plan = Planner(std::move(flat), device).Run();
  device.cache().Trim();
  return plan;
}

}  // namespace lanewise
