#include "runtime/exec/frame.h"

#include <algorithm>
#include <utility>

#include "core/fail.h"
#include "core/tensor_internals.h"
#include "dispatch/interruption.h"
#include "dispatch/movement/copy.h"
#include "runtime/exec/host_outputs.h"

namespace lanewise {
namespace {

bool IsSameArray(const Tensor& a, const Tensor& b) {
  return a.data() == b.data() && a.shape() == b.shape();
}

// A run appends to its sequences in place, which must not reach one that the caller holds.
AnyValue Unshared(const AnyValue& value) {
  const std::span tensors = value.sequence();
  return value.is_sequence() ? AnyValue(std::vector(tensors.begin(), tensors.end())) : value;
}

}  // namespace

Frame::Frame(const Plan& plan, Device& device)
    : plan_(plan), device_(device), slots_(plan.names.size()) {
  for (const auto& [id, constant] : plan.constants)
    TensorInternals::AssignView(TensorIn(id), constant);
  for (const PlannedGraph& graph : plan.graphs) {
    std::vector<const Tensor*>& inputs = step_inputs_.emplace_back();
    std::vector<Tensor*>& outputs = step_outputs_.emplace_back();
    for (const Step& step : graph.steps) {
      for (const ValueId id : step.inputs)
        inputs.push_back(id == kNoValue ? nullptr : &TensorIn(id));
      for (const ValueId id : step.outputs) outputs.push_back(&TensorIn(id));
    }
  }
}

void Frame::Release(std::span<const ValueId> values) {
  for (const ValueId id : values) {
    spares_.Salvage(TensorIn(id));
    AnyValueInternals::Clear(slots_[id]);
  }
}

Tensor Frame::Copy(const Tensor& tensor) {
  Tensor copy = device_.cache().Allocate(tensor.type(), tensor.shape());
  CopyWithChecks(tensor, copy);
  return copy;
}

Tensor Frame::Detach(const Tensor& result) {
  return TensorInternals::IsSoleOwner(result) ? result : Copy(result);
}

AnyValue Frame::DetachValue(const AnyValue& value) {
  if (!value.is_sequence()) return value.is_tensor() ? Detach(value.tensor()) : AnyValue();
  const std::span tensors = value.sequence();
  std::vector<Tensor> results;
  results.reserve(tensors.size());
  ForEachWithChecks(tensors.size(), [&](size_t i) { results.push_back(Detach(tensors[i])); });
  return AnyValue(std::move(results));
}

void Frame::RunWatched(const Step& step, size_t number, const RoutineCall& call,
                       std::span<Tensor* const> outputs) const {
  Interruption::Check(*options_);
  if (!options_->on_step) return step.routine.run(call);
  const auto start = std::chrono::steady_clock::now();
  step.routine.run(call);
  options_->on_step(
      {number, start, std::chrono::steady_clock::now(), {outputs.data(), outputs.size()}});
}

std::optional<Shape> Frame::ShapeAfter(const Step& view, ElementType type, const Shape& shape) {
  // A view reads no element, so a tensor without memory serves.
  const Tensor header = TensorInternals::Over(nullptr, type, shape);
  std::vector<const Tensor*> inputs = {&header};
  for (const ValueId id : std::span(view.inputs).subspan(1)) {
    inputs.push_back(id == kNoValue ? nullptr : &TensorIn(id));
    if (id != kNoValue && !inputs.back()->defined()) return std::nullopt;
  }
  Tensor result;
  try {
    view.routine.run(RoutineCall(device_, inputs, std::array{&result}));
  } catch (const Error&) {
    // The step itself will report this.
    return std::nullopt;
  }
  return result.type() == type ? std::optional(result.shape()) : std::nullopt;
}

void Frame::Provide(Tensor& slot, ElementType type, const Shape& shape) {
  const PlannedGraph& graph = plan_.graphs[FlatModel::kMainGraph];
  for (size_t i = 0; i < outputs_.size(); ++i) {
    if (outputs_[i].defined() || plan_.signature.outputs[i].kind != ValueKind::kTensor) continue;
    Tensor& output_slot = TensorIn(graph.outputs[i]);
    std::optional<Shape> output_shape;
    if (&slot == &output_slot) {
      output_shape = shape;
    } else if (const size_t step = plan_.viewing_steps[i];
               step != Plan::kNoStep && &slot == &TensorIn(graph.steps[step].inputs[0])) {
      output_shape = ShapeAfter(graph.steps[step], type, shape);
    }
    if (!output_shape) continue;
    outputs_[i] = AllocateOutput(*allocate_, device_, i, type, *output_shape);
    TensorInternals::AssignView(output_slot, outputs_[i]);
    slot = output_slot.Reshaped(shape);
    return;
  }
}

void Frame::RunSteps(size_t graph) {
  const Tensor* const* inputs = step_inputs_[graph].data();
  Tensor* const* outputs = step_outputs_[graph].data();
  size_t number = plan_.graphs[graph].first_step;
  OutputSource* source = allocate_ != nullptr && graph == FlatModel::kMainGraph ? this : nullptr;
  for (const Step& step : plan_.graphs[graph].steps) {
    if (!step.once_per_shape || !knows_shapes_) {
      const StepContext context{*this,     spares_, slots_, step.inputs.data(), step.outputs.data(),
                                step.dying};
      const RoutineCall call(device_, {inputs, step.inputs.size()}, {outputs, step.outputs.size()},
                             &context, step.once_per_shape ? nullptr : source);
      try {
        options_ == nullptr ? step.routine.run(call)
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

void Frame::RunSubgraph(size_t graph, std::span<AnyValue> inputs, std::span<AnyValue> outputs) {
  // A Loop's body may have no step at all.
  if (options_ != nullptr) Interruption::Check(*options_);
  const PlannedGraph& planned = plan_.graphs[graph];
  for (size_t i = 0; i < inputs.size(); ++i)
    slots_[planned.inputs[i]] = std::exchange(inputs[i], {});
  RunSteps(graph);
  for (size_t i = 0; i < outputs.size(); ++i) outputs[i] = slots_[planned.outputs[i]];
  Release(planned.releases);
}

bool Frame::BindOutputs(std::span<Tensor> outputs) {
  const PlannedGraph& graph = plan_.graphs[FlatModel::kMainGraph];
  bool any_overlap = false;
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (!outputs[i].defined()) continue;
    const bool overlaps = std::ranges::any_of(graph.inputs, [&](ValueId id) {
      const Tensor& input = TensorIn(id);
      return Overlap(input, outputs[i]) &&
             (id != plan_.updated_inputs[i] || !IsSameArray(input, outputs[i]));
    });
    any_overlap |= overlaps;
    // The step that makes this value then writes straight into the caller's memory.
    Tensor& slot = TensorIn(graph.outputs[i]);
    if (!overlaps && !slot.defined()) TensorInternals::AssignView(slot, outputs[i]);
  }
  return any_overlap;
}

void Frame::Run(std::span<const Tensor> inputs, std::span<Tensor> outputs,
                const RunOptions* options, const OutputAllocator* allocate, OtherValues others) {
  options_ = options;
  allocate_ = allocate;
  outputs_ = outputs;
  const PlannedGraph& graph = plan_.graphs[FlatModel::kMainGraph];
  const Signature& signature = plan_.signature;
  for (size_t i = 0; i < graph.inputs.size(); ++i) {
    if (signature.inputs[i].kind != ValueKind::kTensor) {
      if (i < others.inputs.size()) slots_[graph.inputs[i]] = Unshared(others.inputs[i]);
      continue;
    }
    const bool given = i < inputs.size() && inputs[i].defined();
    TensorInternals::AssignView(
        TensorIn(graph.inputs[i]),
        given ? inputs[i] : signature.defaults[i - signature.required_count()]);
  }
  const bool overwrites_inputs = BindOutputs(outputs);
  knows_shapes_ = !plan_.shape_results.empty() && shape_cache_.Restore(slots_);
  RunSteps(FlatModel::kMainGraph);

  for (size_t i = 0; i < others.outputs.size(); ++i) {
    if (signature.outputs[i].kind != ValueKind::kTensor)
      others.outputs[i] = DetachValue(slots_[graph.outputs[i]]);
  }
  // A result may be a view of an input that an earlier output is about to replace.
  std::vector<Tensor> saved;
  for (size_t i = 0; overwrites_inputs && i < outputs.size(); ++i) {
    const Tensor& result = TensorIn(graph.outputs[i]);
    const bool stays =
        signature.outputs[i].kind != ValueKind::kTensor || IsSameArray(result, outputs[i]);
    saved.push_back(stays ? result : Copy(result));
  }
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (signature.outputs[i].kind != ValueKind::kTensor) continue;
    Tensor& result = overwrites_inputs ? saved[i] : TensorIn(graph.outputs[i]);
    if (!outputs[i].defined() && allocate != nullptr)
      outputs[i] = AllocateOutput(*allocate, device_, i, result.type(), result.shape());
    if (!outputs[i].defined() && TensorInternals::IsSoleOwner(result)) {
      TensorInternals::TakeOver(outputs[i], result);
    } else if (!outputs[i].defined()) {
      outputs[i] = Copy(result);
    } else if (outputs[i].shape() != result.shape()) {
      FailArgument("the preallocated output ", Quoted(signature.outputs[i].name), " is ",
                   outputs[i], ", but the result is ", result);
    } else if (outputs[i].data() != result.data()) {
      CopyWithChecks(result, outputs[i]);
    }
  }
  Release(graph.releases);
}

}  // namespace lanewise
