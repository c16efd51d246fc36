#include "opset/onnx/quantized/quantized_node.h"

#include <array>

#include "opset/onnx/quantized/parameters.h"
#include "opset/schema/axes.h"

namespace lanewise {

ProgramBuilder::Value QuantizedNode::Number(size_t port, std::string name) {
  if (!node_.has_input(port)) return Constant(0, ElementType::kFloat32);
  if (const Tensor* constant = node_.constant(port)) {
    node_.Absorb(port);
    return Cast(Constant(RequireOneElement(*constant, name)), ElementType::kFloat32);
  }
  fed_.emplace_back(port, std::move(name));
  return Cast(Operand(port), ElementType::kFloat32);
}

ProgramBuilder::Value QuantizedNode::Dequantized(Value codes, size_t port, std::string_view name) {
  RequireScale(node_, port, name);
  const Value scale = Number(port, Text(name, "_scale"));
  return Dequantize(*this, codes, scale, Number(port + 1, Text(name, "_zero_point")), codes.type);
}

ProgramBuilder::Value QuantizedNode::Quantized(Value value, size_t port, std::string_view name) {
  RequireScale(node_, port, name);
  const Value scale = Number(port, Text(name, "_scale"));
  const ElementType type = node_.output_type(0);
  const Value code =
      Quantize(*this, value, scale, Number(port + 1, Text(name, "_zero_point")), type);
  const auto& range = node_.fusion().code_range;
  return range ? Clamp(*this, code, *range) : code;
}

Routine QuantizedNode::YieldQuantized(Value result) {
  Routine routine = Yield(result);
  if (fed_.empty()) return routine;
  // A list of one must not add an axis to the result.
  routine.run = [fed = fed_, run = std::move(routine.run)](const RoutineCall& call) {
    std::vector<const Tensor*> inputs(call.inputs().begin(), call.inputs().end());
    std::vector<Tensor> scalars(inputs.size());
    for (const auto& [port, name] : fed)
      inputs[port] = &(scalars[port] = RequireOneElement(*inputs[port], name).Reshaped({}));
    Tensor output;
    run(RoutineCall(call.device(), inputs, std::array{&output}));
    call.Forward(0, std::move(output));
  };
  return routine;
}

}  // namespace lanewise
