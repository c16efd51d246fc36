#include "runtime/exec/plan.h"

#include <algorithm>
#include <array>
#include <bit>
#include <span>
#include <utility>
#include <vector>

#include "runtime/graph/custom_routine.h"
#include "runtime/graph/dead_nodes.h"
#include "runtime/graph/flatten.h"
#include "runtime/graph/infer_shapes.h"
#include "runtime/graph/node_order.h"
#include "runtime/graph/prepare_node.h"
#include "runtime/graph/solve_types.h"
#include "runtime/graph/support.h"
#include "runtime/graph/use_index.h"
#include "runtime/rewrites/rewrites.h"

namespace lanewise {
namespace {

// The input that Traits::updates pairs with that output of the node, or kNoValue.
ValueId PairedInput(const FlatNode& node, ValueId output) {
  for (Ports left = node.traits().updates; left.inputs != 0;
       left = {left.inputs & (left.inputs - 1), left.outputs & (left.outputs - 1)}) {
    const auto position = static_cast<size_t>(std::countr_zero(left.outputs));
    if (position < node.outputs.size() && node.outputs[position] == output)
      return InputOrNone(node, static_cast<size_t>(std::countr_zero(left.inputs)));
  }
  return kNoValue;
}

class Planner {
 public:
  Planner(FlatModel model, Device& device)
      : model_(std::move(model)),
        device_(device),
        uses_(model_),
        last_step_(model_.values.size(), kForeign) {}

  Plan Run() {
    model_.signature.inferred_outputs = InferredOutputs(model_);
    Plan plan{.shape_results = ShapeResults(),
              .updated_inputs = UpdatedInputs(),
              .viewing_steps = ViewingSteps()};
    size_t step_count = 0;
    for (FlatGraph& graph : model_.graphs) {
      plan.graphs.push_back(PlanGraph(graph));
      plan.graphs.back().first_step =
          std::exchange(step_count, step_count + plan.graphs.back().steps.size());
    }
    size_t bytes = 0;
    for (ValueId id = 0; id < model_.values.size(); ++id) {
      FlatValue& value = model_.values[id];
      plan.names.push_back(std::move(value.name));
      if (!value.constant.defined() || uses_.ReadCount(id) == 0) continue;
      bytes += Share(value.constant, plan) ? 0 : value.constant.byte_size();
      plan.constants.emplace_back(id, std::move(value.constant));
    }
    for (Tensor& tensor : model_.signature.defaults) Share(tensor, plan);
    plan.reservations.push_back(device_.cache().Reserve(bytes));
    plan.signature = std::move(model_.signature);
    return plan;
  }

 private:
  // In last_step_: a value of another graph, one that lives to the end of this graph, and an input
  // of a subgraph that no step has read yet.
  static constexpr size_t kForeign = SIZE_MAX;
  static constexpr size_t kAtEnd = SIZE_MAX - 1;
  static constexpr size_t kUnread = SIZE_MAX - 2;

  // Replaces `constant` by its Context's copy. Returns false if the model has no Context.
  bool Share(Tensor& constant, Plan& plan) const {
    if (device_.weight_store() == nullptr) return false;
    struct Counted {
      Tensor tensor;
      std::shared_ptr<const void> reservation;
    };
    PackedWeights forms;
    forms.ShareThrough(device_.weight_store(), constant);
    const auto shared = forms.Get<Counted>(
        {}, [&] { return Counted{constant, device_.cache().Reserve(constant.byte_size())}; });
    constant = shared->tensor;
    plan.reservations.push_back(shared);
    return true;
  }

  std::vector<size_t> ViewingSteps() const {
    const FlatGraph& graph = model_.graphs[FlatModel::kMainGraph];
    std::vector<size_t> steps;
    for (const ValueId output : graph.outputs) {
      const FlatNode* node = uses_.OriginOf(output).node;
      const bool is_view = node != nullptr && node->traits().view && node->outputs.size() == 1 &&
                           uses_.ReadCount(node->inputs[0]) == 1;
      steps.push_back(is_view ? static_cast<size_t>(node - graph.nodes.data()) : Plan::kNoStep);
    }
    return steps;
  }

  std::vector<ValueId> ShapeResults() const {
    const FlatGraph& graph = model_.graphs[FlatModel::kMainGraph];
    std::vector<bool> needed(model_.values.size());
    for (const ValueId output : graph.outputs) needed[output] = true;
    for (const FlatNode& node : graph.nodes) {
      if (!node.once_per_shape) ForEachRead(node, [&](ValueId value) { needed[value] = true; });
    }
    std::vector<ValueId> results;
    for (const FlatNode& node : graph.nodes) {
      if (node.once_per_shape)
        std::ranges::copy_if(node.outputs, std::back_inserter(results),
                             [&](ValueId value) { return needed[value]; });
    }
    std::ranges::sort(results);
    return results;
  }

  // An input may be overwritten only if no other step needs its elements.
  bool HasOneReaderOfElements(ValueId value) const {
    const auto reads_only_shape = [](const UseIndex::Use& use) {
      return use.reader != nullptr && !use.reader->traits().reads.has_input(use.position);
    };
    const auto harmless =
        static_cast<size_t>(std::ranges::count_if(uses_.UsesOf(value), reads_only_shape));
    return uses_.ReadCount(value) == harmless + 1;
  }

  std::vector<ValueId> UpdatedInputs() const {
    const FlatGraph& graph = model_.graphs[FlatModel::kMainGraph];
    std::vector<ValueId> updated;
    for (const ValueId output : graph.outputs) {
      const FlatNode* node = uses_.OriginOf(output).node;
      const ValueId input = node != nullptr ? PairedInput(*node, output) : kNoValue;
      updated.push_back(input != kNoValue && HasOneReaderOfElements(input) ? input : kNoValue);
    }
    return updated;
  }

  PlannedGraph PlanGraph(FlatGraph& graph) {
    PlannedGraph planned{.inputs = graph.inputs, .outputs = graph.outputs};
    planned.steps.reserve(graph.nodes.size());
    std::vector<ValueId> own = graph.inputs;
    // Steps may overwrite a subgraph's inputs, but not the main graph's, which are the caller's.
    const bool is_main = &graph == &model_.graphs[FlatModel::kMainGraph];
    for (const ValueId input : graph.inputs) last_step_[input] = is_main ? kAtEnd : kUnread;
    for (FlatNode& node : graph.nodes) {
      Step step = Prepare(node);
      ForEachRead(node, [&](ValueId value) {
        if (last_step_[value] < kAtEnd) last_step_[value] = planned.steps.size();
      });
      for (const ValueId output : node.outputs) last_step_[output] = planned.steps.size();
      own.insert(own.end(), node.outputs.begin(), node.outputs.end());
      planned.steps.push_back(std::move(step));
    }
    for (const ValueId output : graph.outputs)
      last_step_[output] = std::max(last_step_[output], kAtEnd);
    for (const ValueId value : own) {
      const size_t last = std::exchange(last_step_[value], kForeign);
      last >= kUnread ? planned.releases.push_back(value)
                      : ReleaseAfter(planned.steps[last], graph.nodes[last], value);
    }
    return planned;
  }

  static void ReleaseAfter(Step& step, const FlatNode& node, ValueId value) {
    step.releases.push_back(value);
    // The node's subgraphs may read it again and again.
    if (std::ranges::binary_search(node.captures, value)) return;
    for (size_t i = 0; i < std::min<size_t>(step.inputs.size(), 32); ++i)
      step.dying |= step.inputs[i] == value ? uint32_t{1} << i : 0;
  }

  Step Prepare(FlatNode& node) {
    PreparedNode prepared = PrepareNode(model_, device_, node, device_.optimizes());
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      if (prepared.inputs[i] != node.inputs[i] && uses_.DropRead(node.inputs[i]) == 0)
        model_.values[node.inputs[i]].constant = {};
    }
    node.attributes.clear();
    return {.routine = std::move(prepared.routine),
            .inputs = std::move(prepared.inputs),
            .outputs = node.outputs,
            .once_per_shape = node.once_per_shape,
            .names_itself = node.fusion && node.fusion->members,
            .label = std::move(node.label),
            .operators = node.op_type + node.fused_types,
            .why_float = node.why_float};
  }

  FlatModel model_;
  Device& device_;
  UseIndex uses_;
  // For the values of the graph being planned, the step after which each is free.
  std::vector<size_t> last_step_;
};

}  // namespace

Plan MakePlan(Model model, Device& device, std::span<const CustomOperator> custom_operators) {
  CheckCustomOperators(custom_operators);
  FlatModel flat = Flatten(model, custom_operators);
  model = {};
  // First, so that what nothing uses cannot stop the model from loading.
  RemoveDeadNodes(flat);
  RequireSupport(flat);
  SolveTypes(flat);
  const ScopedFloatMode mode = device.EnterFloatMode();
  LiftConstants(flat, device);
  device.optimizes() ? Optimize(flat, device) : InferShapes(flat, device);
  Plan plan = Planner(std::move(flat), device).Run();
  device.weights().Close();
  device.cache().Trim();
  return plan;
}

}  // namespace lanewise
