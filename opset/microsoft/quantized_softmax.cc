// QLinearSoftmax.

#include "dispatch/elementwise/elementwise.h"
#include "dispatch/line/lines.h"
#include "opset/microsoft/requantizer.h"
#include "opset/schema/axes.h"

namespace lanewise {

namespace {

Routine PrepareQLinearSoftmax(NodeSetup& node) {
  // The attribute `opset` says which Softmax is meant. Before 13, all axes from `axis` on count as
  // one.
  return {[flattens = node.Require<int64_t>("opset") < 13, axis = node.Int("axis", -1),
           programs = Requantizer(node)](const RoutineCall& call) {
    Device& device = call.device();
    const Tensor& input = call.input(0);
    const size_t first = ResolveAxis(axis, input.rank());
    const auto both = programs.For(call);
    Tensor values = device.cache().Allocate(ElementType::kFloat32, input.shape());
    RunProgram(device, both->dequantize, {&input}, values);
    MapLines(device, device.kernels().normalize.softmax, values.type(), {}, values,
             AxisSplit::Of(input.shape(), first, flattens ? input.rank() : first + 1), values);
    RunProgram(device, both->quantize, {&values}, call.Output(0, input.type(), input.shape()));
  }};
}

}  // namespace

OperatorList QLinearSoftmaxOperators() {
  return {
      {.declaration = {"QLinearSoftmax", kByteTypes, kRequantizing, {2, 5}},
       .traits = kPure,
       .shape = Infer<FirstInputShape>,
       .prepare = PrepareQLinearSoftmax,
       .domain = kMicrosoftDomain},
  };
}

}  // namespace lanewise
