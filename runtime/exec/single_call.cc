#include "runtime/exec/single_call.h"

#include <algorithm>
#include <array>

#include "core/strided_view_internals.h"
#include "core/tensor_internals.h"
#include "core/view.h"
#include "dispatch/elementwise/strided.h"
#include "dispatch/movement/copy.h"
#include "runtime/exec/host_outputs.h"

namespace lanewise {
namespace {

// An array for the operands of one call, which is on the stack unless they are many.
template <typename T>
class Operands {
 public:
  explicit Operands(size_t count) : many_(count > kFew ? count : 0), count_(count) {}

  std::span<T> all() { return {many_.empty() ? few_.data() : many_.data(), count_}; }
  T& operator[](size_t i) { return all()[i]; }

 private:
  static constexpr size_t kFew = 6;

  std::array<T, kFew> few_;
  std::vector<T> many_;
  size_t count_;
};

class HostOutputs final : public OutputSource {
 public:
  HostOutputs(const OutputAllocator* allocate, Device& device, std::span<Tensor> outputs)
      : allocate_(allocate), device_(device), outputs_(outputs) {}

  void Provide(Tensor& slot, ElementType type, const Shape& shape) override {
    const auto output = static_cast<size_t>(&slot - outputs_.data());
    slot = AllocateOutput(*allocate_, device_, output, type, shape);
  }

 private:
  const OutputAllocator* allocate_;
  Device& device_;
  std::span<Tensor> outputs_;
};

// Whether each element of one lies where that of the other does, so that work in place is safe.
bool Coincide(const StridedView& a, const StridedView& b) {
  return a.data() == b.data() && a.shape() == b.shape() &&
         ElementBits(a.type()) == ElementBits(b.type()) &&
         std::ranges::equal(a.strides(), b.strides());
}

const Strides* StridesUnlessDense(const StridedView& view) {
  return view.is_dense() ? nullptr : &StridedViewInternals::StridesOf(view);
}

}  // namespace

SingleCall::SingleCall(std::shared_ptr<Device> device, Routine routine, size_t input_count)
    : device_(std::move(device)), routine_(std::move(routine)) {
  while (sources_.size() < input_count) sources_.push_back({sources_.size()});
}

SingleCall::SingleCall(std::shared_ptr<Device> device, Model model)
    : device_(std::move(device)),
      executable_(std::make_unique<const Executable>(std::move(model), device_,
                                                     std::span<const CustomOperator>())) {
  const Plan& plan = executable_->plan();
  const PlannedGraph& graph = plan.graphs[FlatModel::kMainGraph];
  if (graph.steps.size() != 1 || graph.steps.front().outputs != graph.outputs) return;
  routine_ = graph.steps.front().routine;
  for (const ValueId value : graph.steps.front().inputs) {
    Source& source = sources_.emplace_back();
    if (const auto passed = std::ranges::find(graph.inputs, value); passed != graph.inputs.end())
      source.position = static_cast<size_t>(passed - graph.inputs.begin());
    for (const auto& [id, constant] : plan.constants) {
      if (id == value) source.constant = &constant;
    }
  }
}

bool SingleCall::MayWriteDirectly(std::span<const Tensor* const> inputs,
                                  std::span<const Tensor> outputs) const {
  for (const Tensor& output : outputs) {
    if (!output.defined()) continue;
    for (const Tensor* input : inputs) {
      if (input == nullptr || !Overlap(*input, output)) continue;
      if (!routine_.elementwise || input->data() != output.data() ||
          input->size() != output.size() || input->byte_size() != output.byte_size())
        return false;
    }
    for (const Tensor* earlier = outputs.data(); earlier != &output; ++earlier) {
      if (Overlap(*earlier, output)) return false;
    }
  }
  return true;
}

void SingleCall::Run(std::span<const Tensor* const> inputs, std::span<Tensor> outputs,
                     const OutputAllocator* allocate) const {
  if (MayWriteDirectly(inputs, outputs)) return RunRoutine(inputs, outputs, allocate, nullptr);
  std::vector<Tensor> results(outputs.size());
  RunRoutine(inputs, results, nullptr, nullptr);
  HostOutputs source(allocate, *device_, outputs);
  std::vector<Tensor*> slots;
  for (Tensor& output : outputs) slots.push_back(&output);
  const RoutineCall delivery(*device_, {}, slots, nullptr, allocate ? &source : nullptr);
  for (size_t i = 0; i < outputs.size(); ++i) delivery.Forward(i, std::move(results[i]));
}

void SingleCall::RunRoutine(std::span<const Tensor* const> inputs, std::span<Tensor> outputs,
                            const OutputAllocator* allocate, const OperandStrides* strides) const {
  if (!routine_.run) {
    Operands<Tensor> tensors(inputs.size());
    for (size_t i = 0; i < inputs.size(); ++i) TensorInternals::AssignView(tensors[i], *inputs[i]);
    RunOptions options;
    if (allocate != nullptr) options.allocate_output = std::cref(*allocate);
    return executable_->Run(tensors.all(), outputs, &options);
  }
  Operands<const Tensor*> operands(sources_.size());
  Operands<const Strides*> operand_strides(sources_.size());
  for (size_t i = 0; i < sources_.size(); ++i) {
    const auto [position, constant] = sources_[i];
    const bool is_passed = position != Source::kNotPassed;
    operands[i] = is_passed ? inputs[position] : constant;
    operand_strides[i] = is_passed && strides != nullptr ? strides->inputs[position] : nullptr;
  }
  Operands<Tensor*> slots(outputs.size());
  Operands<Tensor*> allocated(outputs.size());
  for (size_t i = 0; i < outputs.size(); ++i) {
    slots[i] = &outputs[i];
    allocated[i] = allocate == nullptr && !outputs[i].defined() ? &outputs[i] : nullptr;
  }
  HostOutputs source(allocate, *device_, outputs);
  const OperandStrides mapped{operand_strides.all(), strides ? strides->output : nullptr};
  const RoutineCall call(*device_, operands.all(), slots.all(), nullptr,
                         allocate ? &source : nullptr, strides ? &mapped : nullptr);
  const ScopedFloatMode mode = device_->EnterFloatMode();
  const bool is_strided_program = strides != nullptr && routine_.elementwise;
  is_strided_program ? RunElementwise(call) : routine_.run(call);
  // A routine may give a view of an input, or of another result.
  for (Tensor* result : allocated.all()) {
    if (result == nullptr || TensorInternals::IsSoleOwner(*result)) continue;
    Tensor copy = device_->cache().Allocate(result->type(), result->shape());
    CopyElements(*result, copy);
    *result = std::move(copy);
  }
  device_->cache().EndRun();
}

void SingleCall::RunElementwise(const RoutineCall& call) const {
  const ElementwiseWork& work = *routine_.elementwise;
  const size_t count = work.operands.size();
  std::array<const Shape*, ElementwiseProgram::kMaxOperands> shapes;
  for (size_t i = 0; i < count; ++i) shapes[i] = &call.input(work.operands[i]).shape();
  const Shape shape = work.ResultShape({shapes.data(), count});
  Tensor& output = call.Output(0, work.program.output_types.front(), shape);
  Operands<StridedOperand> operands(count + 1);
  for (size_t i = 0; i < count; ++i) {
    const Tensor& input = call.input(work.operands[i]);
    View view(input.shape());
    if (const Strides* strides = call.input_strides(work.operands[i])) view.strides = *strides;
    // With one element, an input may have more axes than the result.
    const size_t rank = input.size() == 1 ? 0 : input.rank();
    operands[i] = {const_cast<void*>(input.data()), view.StridesWithin(shape, rank)};
  }
  operands[count] = {output.mutable_data(),
                     call.output_strides() ? *call.output_strides() : DenseStrides(shape)};
  RunProgramOnViews(*device_, work.program, shape, operands.all());
}

bool SingleCall::TakesStrides(size_t position) const {
  for (size_t i = 0; i < sources_.size() && !routine_.elementwise; ++i) {
    if (sources_[i].position == position && !routine_.strided.has_input(i)) return false;
  }
  return routine_.run != nullptr;
}

void SingleCall::RunStrided(std::span<const StridedView> inputs, std::span<Tensor> outputs,
                            std::span<const StridedView> strided_outputs,
                            const OutputAllocator* allocate) const {
  Operands<Tensor> copies(inputs.size());
  Operands<const Tensor*> tensors(inputs.size());
  Operands<const Strides*> strides(inputs.size());
  bool has_strides = !strided_outputs.empty();
  for (size_t i = 0; i < inputs.size(); ++i) {
    tensors[i] = &StridedViewInternals::HeaderOf(inputs[i]);
    strides[i] = StridesUnlessDense(inputs[i]);
    if (strides[i] != nullptr && !TakesStrides(i))
      tensors[i] =
          &(copies[i] = Gathered(*device_, *tensors[i], *std::exchange(strides[i], nullptr)));
    has_strides |= strides[i] != nullptr;
  }
  if (!has_strides) return Run(tensors.all(), outputs, allocate);

  // Only routines of one output take strides.
  const StridedView target = strided_outputs.empty() ? outputs.front() : strided_outputs.front();
  const auto is_harmless = [&](const StridedView& input) {
    return !target.defined() || !MayOverlap(input, target) ||
           (routine_.elementwise && Coincide(input, target));
  };
  const bool suits =
      strided_outputs.empty() || routine_.elementwise || routine_.strided.has_output(0);
  if (suits && std::ranges::all_of(inputs, is_harmless)) {
    const OperandStrides all{strides.all(), StridesUnlessDense(target)};
    return RunRoutine(tensors.all(), outputs, allocate, &all);
  }
  std::vector<Tensor> results(outputs.size());
  const OperandStrides of_inputs{strides.all(), nullptr};
  RunRoutine(tensors.all(), results, nullptr, &of_inputs);
  for (size_t i = 0; i < outputs.size(); ++i) {
    const Strides* steps =
        strided_outputs.empty() ? nullptr : StridesUnlessDense(strided_outputs[i]);
    const std::array slot{&outputs[i]};
    Tensor& output =
        RoutineCall(*device_, {}, slot).Output(0, results[i].type(), results[i].shape());
    steps != nullptr ? CopyIntoView(*device_, results[i], output.mutable_data(), *steps)
                     : CopyElements(results[i], output);
  }
}

}  // namespace lanewise
