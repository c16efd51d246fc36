#include "opset/schema/routine.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "core/any_value_internals.h"
#include "dispatch/elementwise/elementwise.h"
#include "dispatch/movement/copy.h"

namespace lanewise {
namespace {

Dims ElementwiseDims(std::span<const DimSpan> operands, bool one_way) {
  if (!one_way) return BroadcastDims(operands);
  for (const DimSpan other : operands.subspan(1)) {
    if (DimProduct(other) != 1 && !MayBroadcastTo(other, operands[0]))
      FailArgument("the shape ", other, " does not broadcast to the data's, ", operands[0]);
  }
  return operands[0];
}

}  // namespace

void RoutineCall::Allocate(Tensor& output, ElementType type, const Shape& shape) const {
  if (source_ != nullptr) source_->Provide(output, type, shape);
  if (output.defined()) return;
  step_ != nullptr ? step_->spares.Allocate(output, type, shape)
                   : device().cache().Allocate(output, type, shape);
}

void RoutineCall::Forward(size_t i, Tensor value) const {
  if (source_ != nullptr && !outputs_[i]->defined())
    source_->Provide(*outputs_[i], value.type(), value.shape());
  if (outputs_[i]->defined()) {
    Tensor& output = Output(i, value.type(), value.shape());
    if (output.data() != value.data()) CopyWithChecks(value, output);
  } else {
    *outputs_[i] = std::move(value);
  }
}

bool RoutineCall::IsLastRead(size_t i) const {
  return step_ != nullptr && i < 32 && ((step_->dying >> i) & 1) != 0 &&
         std::ranges::count(inputs(), inputs()[i]) == 1;
}

AnyValue RoutineCall::TakeValue(size_t i) const {
  if (step_ == nullptr) return input(i);
  AnyValue& slot = step_->slots[step_->input_slots[i]];
  return IsLastRead(i) ? std::exchange(slot, {}) : slot;
}

void RoutineCall::ForwardValue(size_t i, AnyValue value) const {
  if (value.is_tensor()) return Forward(i, std::move(AnyValueInternals::TensorOf(value)));
  step_->slots[step_->output_slots[i]] = std::move(value);
}

Tensor& RoutineCall::OutputFromInput() const {
  const Tensor& data = input(0);
  if (!outputs_[0]->defined() && IsLastRead(0)) AdoptDyingInput(1, data.type(), data.shape());
  Tensor& output = Output(0, data.type(), data.shape());
  if (output.data() != data.data()) CopyWithChecks(data, output);
  return output;
}

void RoutineCall::AdoptDyingInput(uint32_t candidates, ElementType type, const Shape& shape) const {
  if (source_ != nullptr) source_->Provide(*outputs_[0], type, shape);
  for (; candidates != 0 && !outputs_[0]->defined(); candidates &= candidates - 1) {
    const size_t slot = step_->input_slots[std::countr_zero(candidates)];
    Tensor& dying = AnyValueInternals::TensorOf(step_->slots[slot]);
    if (dying.type() == type && dying.shape() == shape && TensorInternals::IsSoleOwner(dying))
      TensorInternals::TakeOver(*outputs_[0], dying);
  }
}

void RoutineCall::RefuseOutput(const Tensor& output, ElementType type, const Shape& shape) {
  FailArgument("the preallocated output is ", output, ", but the result is ", type, shape);
}

Shape ElementwiseWork::ResultShape(std::span<const Shape* const> shapes) const {
  std::array<DimSpan, ElementwiseProgram::kMaxOperands> storage;
  const std::span dims = std::span(storage).first(shapes.size());
  std::ranges::transform(shapes, dims.begin(), &Shape::dims);
  try {
    return ElementwiseDims(dims, one_way).shape();
  } catch (const Error&) {
    if (!channels_last) throw;
    // Repeats the failing broadcast in the model's order of axes, so that the error shows those
    // shapes.
    std::vector<Dims> restored(shapes.size());
    for (size_t i = 0; i < shapes.size(); ++i) dims[i] = restored[i] = ChannelsFirst(dims[i]);
    ElementwiseDims(dims, one_way);
    throw;
  }
}

Routine ElementwiseRoutine(ElementwiseWork work) {
  auto shared = std::make_shared<const ElementwiseWork>(std::move(work));
  const auto run = [&work = *shared](const RoutineCall& call) {
    const size_t count = work.operands.size();
    std::array<const Tensor*, ElementwiseProgram::kMaxOperands> inputs;
    std::array<const Shape*, ElementwiseProgram::kMaxOperands> shapes;
    const Shape& first = call.input(work.operands[0]).shape();
    bool like_first = true;
    for (size_t i = 0; i < count; ++i) {
      inputs[i] = &call.input(work.operands[i]);
      shapes[i] = &inputs[i]->shape();
      like_first &= i == 0 || shapes[i]->rank() == 0 || *shapes[i] == first;
    }
    const auto run_as = [&](const Shape& shape) {
      RunProgram(call.device(), work.program, {inputs.data(), count},
                 std::array{&call.OutputInPlace(work.program.output_types[0], shape)});
    };
    like_first ? run_as(first) : run_as(work.ResultShape({shapes.data(), count}));
  };
  return {run, std::move(shared)};
}

}  // namespace lanewise
