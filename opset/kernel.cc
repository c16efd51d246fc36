#include "opset/kernel.h"

#include "core/broadcast.h"
#include "core/fail.h"
#include "core/tensor_internals.h"
#include "dispatch/elementwise.h"

namespace lanewise {

void KernelCall::Forward(size_t i, Tensor value) const {
  if (outputs_[i]->defined()) {
    CopyElements(value, Output(i, value.type(), value.shape()));
  } else {
    *outputs_[i] = std::move(value);
  }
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
      if (!work.one_way) {
        like_first = false;
      } else if (inputs[i]->size() != 1 && !BroadcastsTo(*shapes[i], first)) {
        FailArgument("the shape ", *shapes[i], " does not broadcast to the data's, ", first);
      }
    }
    const auto run_as = [&](const Shape& shape) {
      std::array<Tensor*, TileProgram::kMaxOperands> outputs;
      const size_t count = work.program.output_types.size();
      for (size_t i = 0; i < count; ++i)
        outputs[i] = &call.Output(i, work.program.output_types[i], shape);
      RunTileProgram(call.device(), work.program, {inputs.data(), input_count},
                     {outputs.data(), count});
    };
    like_first ? run_as(first) : run_as(BroadcastShapes({shapes.data(), input_count}));
  };
  return {run, std::move(shared)};
}

}  // namespace lanewise
