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

Kernel ElementwiseKernel(TileProgram program) {
  auto shared = std::make_shared<const TileProgram>(std::move(program));
  const auto run = [&program = *shared](const KernelCall& call) {
    const auto inputs = call.inputs();
    std::array<const Shape*, TileProgram::kMaxOperands> shapes;
    shapes[0] = &inputs[0]->shape();
    bool alike = true;
    for (size_t i = 1; i < inputs.size(); ++i) {
      shapes[i] = &inputs[i]->shape();
      alike = alike && *shapes[i] == *shapes[0];
    }
    const auto run_as = [&](const Shape& shape) {
      std::array<Tensor*, TileProgram::kMaxOperands> outputs;
      const size_t count = program.output_types.size();
      for (size_t i = 0; i < count; ++i)
        outputs[i] = &call.Output(i, program.output_types[i], shape);
      RunTileProgram(call.device(), program, inputs, {outputs.data(), count});
    };
    alike ? run_as(*shapes[0]) : run_as(BroadcastShapes({shapes.data(), inputs.size()}));
  };
  return {run, std::move(shared)};
}

}  // namespace lanewise
