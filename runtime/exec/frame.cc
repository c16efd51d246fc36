#include "runtime/exec/frame.h"

#include <algorithm>

#include "core/fail.h"
#include "core/tensor_internals.h"
#include "dispatch/interruption.h"

namespace lanewise {

Frame::Frame(const Plan& plan, Device& device)
    : plan_(plan), device_(device), slots_(plan.names.size()) {
  for (const auto& [id, constant] : plan.constants)
    TensorInternals::AssignView(slots_[id], constant);
  for (const PlannedGraph& graph : plan.graphs) {
    std::vector<const Tensor*>& inputs = step_inputs_.emplace_back();
    std::vector<Tensor*>& outputs = step_outputs_.emplace_back();
    for (const Step& step : graph.steps) {
      for (const ValueId id : step.inputs) inputs.push_back(id == kNoValue ? nullptr : &slots_[id]);
      for (const ValueId id : step.outputs) outputs.push_back(&slots_[id]);
    }
  }
}

void Frame::Release(std::span<const ValueId> values) {
  for (const ValueId id : values) TensorInternals::Clear(slots_[id]);
}

Tensor Frame::Copy(const Tensor& tensor) {
  Tensor copy = device_.cache().Allocate(tensor.type(), tensor.shape());
  CopyElements(tensor, copy);
  return copy;
}

void Frame::RunWatched(const Step& step, size_t number, const KernelCall& call,
                       std::span<Tensor* const> outputs) const {
  Interruption::current()->Check();
  if (!options_->on_step) return step.kernel.run(call);
  const auto start = std::chrono::steady_clock::now();
  step.kernel.run(call);
  options_->on_step(
      {number, start, std::chrono::steady_clock::now(), {outputs.data(), outputs.size()}});
}

void Frame::RunSteps(size_t graph) {
  const Tensor* const* inputs = step_inputs_[graph].data();
  Tensor* const* outputs = step_outputs_[graph].data();
  size_t number = plan_.graphs[graph].first_step;
  for (const Step& step : plan_.graphs[graph].steps) {
    if (!step.once_per_shape || !knows_shapes_) {
      const KernelCall call(device_, {inputs, step.inputs.size()}, {outputs, step.outputs.size()},
                            this, step.dying);
      try {
        options_ == nullptr ? step.kernel.run(call)
                            : RunWatched(step, number, call, {outputs, step.outputs.size()});
      } catch (const std::exception&) {
        if (step.names_itself) throw;
        RethrowAt(step.label);
      }
      if (step.once_per_shape) shape_cache_.Record(step, slots_);
    }
    ++number;
    inputs += step.inputs.size();
    outputs += step.outputs.size();
    Release(step.releases);
  }
}

void Frame::RunSubgraph(size_t graph, std::span<const Tensor* const> inputs,
                        std::span<Tensor> outputs) {
  // A Loop's body may have no step at all.
  if (options_ != nullptr) Interruption::current()->Check();
  const PlannedGraph& planned = plan_.graphs[graph];
  for (size_t i = 0; i < inputs.size(); ++i) slots_[planned.inputs[i]] = *inputs[i];
  RunSteps(graph);
  for (size_t i = 0; i < outputs.size(); ++i) outputs[i] = slots_[planned.outputs[i]];
  Release(planned.releases);
}

bool Frame::BindOutputs(std::span<Tensor> outputs) {
  const PlannedGraph& graph = plan_.graphs[FlatModel::kMainGraph];
  bool any_overlap = false;
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (!outputs[i].defined()) continue;
    const bool overlaps = std::ranges::any_of(
        graph.inputs, [&](ValueId input) { return Overlap(slots_[input], outputs[i]); });
    any_overlap |= overlaps;
    // The step that makes this value then writes straight into the caller's memory.
    Tensor& slot = slots_[graph.outputs[i]];
    if (!overlaps && !slot.defined()) TensorInternals::AssignView(slot, outputs[i]);
  }
  return any_overlap;
}

void Frame::Run(std::span<const Tensor> inputs, std::span<Tensor> outputs,
                const RunOptions* options) {
  options_ = options;
  const PlannedGraph& graph = plan_.graphs[FlatModel::kMainGraph];
  const Signature& signature = plan_.signature;
  for (size_t i = 0; i < graph.inputs.size(); ++i) {
    const bool given = i < inputs.size() && inputs[i].defined();
    TensorInternals::AssignView(
        slots_[graph.inputs[i]],
        given ? inputs[i] : signature.defaults[i - signature.required_count()]);
  }
  const bool overwrites_inputs = BindOutputs(outputs);
  knows_shapes_ = !plan_.shape_results.empty() && shape_cache_.Restore(slots_);
  RunSteps(FlatModel::kMainGraph);

  // A result may be a view of an input that an earlier output is about to replace.
  std::vector<Tensor> saved;
  for (size_t i = 0; overwrites_inputs && i < outputs.size(); ++i)
    saved.push_back(Copy(slots_[graph.outputs[i]]));
  for (size_t i = 0; i < outputs.size(); ++i) {
    const Tensor& result = overwrites_inputs ? saved[i] : slots_[graph.outputs[i]];
    if (!outputs[i].defined()) {
      outputs[i] = TensorInternals::IsSoleOwner(result) ? result : Copy(result);
    } else if (outputs[i].shape() != result.shape()) {
      FailArgument("the preallocated output ", Quoted(signature.outputs[i].name), " is ",
                   outputs[i], ", but the result is ", result);
    } else if (outputs[i].data() != result.data()) {
      CopyElements(result, outputs[i]);
    }
  }
  Release(graph.releases);
}

}  // namespace lanewise
