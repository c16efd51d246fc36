#include "opset/schema/unpacking.h"

#include <array>
#include <vector>

namespace lanewise {

Routine WithPackedTypes(const NodeSetup& node, Routine routine) {
  const ElementType type = node.output_type(0);
  bool has_packed = IsPacked(type);
  for (size_t i = 0; i < node.input_count(); ++i) has_packed |= IsPacked(node.input_type(i));
  if (!has_packed) return routine;

  return {[type, inner = std::move(routine)](const RoutineCall& call) {
    Device& device = call.device();
    std::vector<Tensor> unpacked(call.input_count());
    std::vector<const Tensor*> inputs(call.inputs().begin(), call.inputs().end());
    for (size_t i = 0; i < inputs.size(); ++i) {
      if (call.has_input(i) && IsPacked(inputs[i]->type()))
        inputs[i] = &(unpacked[i] = Unpacked(device, *inputs[i]));
    }
    Tensor result;
    inner.run(RoutineCall(device, inputs, std::array{&result}));
    if (!IsPacked(type)) return call.Forward(0, std::move(result));
    PackStream(device, result.data(), ElementBits(type), result.size(),
               call.Output(0, type, result.shape()).mutable_data());
  }};
}

}  // namespace lanewise
