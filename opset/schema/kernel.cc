#include "opset/schema/kernel.h"

#include <bit>
#include "core/broadcast.h"
#include "core/fail.h"
#include "core/tensor_internals.h"
#include "dispatch/elementwise/elementwise.h"

namespace lanewise {

void KernelCall::Forward(size_t i, Tensor value) const {
  if (outputs_[i]->defined()) {
    CopyElements(value, Output(i, value.type(), value.shape()));
  } else {
    *outputs_[i] = std::move(value);
  }
}

void KernelCall::AdoptDyingInput(ElementType type, const Shape& shape) const {
  for (uint32_t left = dying_; left != 0; left &= left - 1) {
    const Tensor& dying = input(static_cast<size_t>(std::countr_zero(left)));
    if (dying.type() != type || dying.shape() != shape || !TensorInternals::IsSoleOwner(dying))
      continue;
    *outputs_[0] = dying;
    return;
  }
}

void ElementwiseWork::CheckOneWay(const Shape& operand, const Shape& first) const {
  if (one_way && operand.element_count() != 1 && !BroadcastsTo(operand, first))
    FailArgument("the shape ", operand, " does not broadcast to the data's, ", first);
}

void KernelCall::RefuseOutput(const Tensor& output, ElementType type, const Shape& shape) {
  FailArgument("the preallocated output is ", output, ", but the result is ", type, shape);
}

Kernel ElementwiseKernel(ElementwiseWork work) {
  auto shared = std::make_shared<const ElementwiseWork>(std::move(work));
  const auto run = [&work = *shared](const KernelCall& call) {
    const size_t input_count = work.operands.size();
    std::array<const Tensor*, TileProgram::kMaxOperands> inputs;
    std::array<const Shape*, TileProgram::kMaxOperands> shapes;
    const Shape& first = call.input(work.operands[0]).shape();
    bool like_first = true;
    for (size_t i = 0; i < input_count; ++i) {
      inputs[i] = &call.input(work.operands[i]);
      shapes[i] = &inputs[i]->shape();
      if (i == 0 || *shapes[i] == first) continue;
      like_first = work.one_way;
      work.CheckOneWay(*shapes[i], first);
    }
    const auto run_as = [&](const Shape& shape) {
      RunTileProgram(call.device(), work.program, {inputs.data(), input_count},
                     std::array{&call.OutputInPlace(work.program.output_types[0], shape)});
    };
    like_first ? run_as(first) : run_as(BroadcastShapes({shapes.data(), input_count}));
  };
  return {run, std::move(shared)};
}

}  // namespace lanewise
