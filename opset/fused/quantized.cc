// What the rewrites of quantised graphs make.
//
// QuantizedMatMul and QuantizedConv have the inputs of QLinearConv, but any scale, zero point or
// bias may be omitted, the bias may be float32, and so may the result. Quantize and Dequantize are
// the elementwise forms of ONNX's operators, for one scale and zero point.

#include <array>

#include "dispatch/elementwise/elementwise.h"
#include "lanewise/version.h"
#include "opset/onnx/quantized/quantized_conv.h"
#include "opset/onnx/quantized/quantized_matmul.h"
#include "opset/onnx/quantized/quantized_node.h"
#include "opset/schema/registry.h"

namespace lanewise {

namespace {

struct FusedMatMulForm : MatMulForm {
  explicit FusedMatMulForm(NodeSetup& node) {
    const auto* transposes = node.Find<int64_t>("transB");
    is_gemm = transposes != nullptr;
    transposes_b = is_gemm && *transposes != 0;
  }
};

// The float MatMul that the node stands for, between two tensors that each have one scale.
Routine MatMulInFloats(NodeSetup& node) {
  using enum ElementType;
  const Attributes none;
  NodeSetup inner(node.device(), kNewestOnnxOpset, none, {{kFloat32}, {kFloat32}}, {kFloat32});
  return {[multiply = FindOperator("", "MatMul")->PrepareRoutine(inner).run,
           type = node.output_type(0)](const RoutineCall& call) {
    Device& device = call.device();
    const auto real = [&](size_t port) {
      const Tensor& codes = call.input(port);
      Tensor values = device.cache().Allocate(kFloat32, codes.shape());
      RunProgram(device,
                 QuantizationAt(call, port + 1, codes.type(), "x").Dequantizer(device.kernels()),
                 {&codes}, values);
      return values;
    };
    const Tensor a = real(0);
    const Tensor b = real(3);
    Tensor product;
    multiply(RoutineCall(device, std::array{&a, &b}, std::array{&product}));
    RunProgram(device, QuantizationAt(call, 6, type, "y").Quantizer(device.kernels()), {&product},
               call.Output(0, type, product.shape()));
  }};
}

// The attribute `safe_depth` is for a product whose depth is not known at load. A deeper one could
// wrap in int32, where the float product that it replaces would not.
Routine PrepareFusedMatMul(NodeSetup& node) {
  Routine routine = PrepareQuantizedMatMul(node, FusedMatMulForm(node));
  if (const auto* depth = node.Find<int64_t>("safe_depth")) {
    routine.run = [safe_depth = *depth, in_bytes = std::move(routine.run),
                   in_floats = MatMulInFloats(node).run](const RoutineCall& call) {
      const Shape& a = call.input(0).shape();
      a.rank() > 0 && a.back() > safe_depth ? in_floats(call) : in_bytes(call);
    };
  }
  return routine;
}

Routine PrepareFusedQuantize(NodeSetup& node) {
  QuantizedNode builder(node);
  return builder.YieldQuantized(builder.Quantized(builder.Operand(0), 1, "y"));
}

Routine PrepareFusedDequantize(NodeSetup& node) {
  QuantizedNode builder(node);
  return builder.YieldQuantized(builder.Dequantized(builder.Operand(0), 1, "x"));
}

}  // namespace

OperatorList FusedQuantizedOperators() {
  return {
      {.declaration = {"QuantizedMatMul", kByteTypes, {}, {4, 9}},
       .traits = kPure.With(&Traits::takes_epilogue),
       .shape = Infer<FusedMatMulForm>,
       .prepare = PrepareFusedMatMul,
       .domain = kFusedDomain},
      {.declaration = {"QuantizedConv", kByteTypes, {}, {4, 9}},
       .traits = kConvolves.With(&Traits::takes_epilogue),
       .shape = Infer<QuantizedConvShape<3>>,
       .prepare = [](NodeSetup& node) { return PrepareQuantizedConv(node, {}); },
       .domain = kFusedDomain},
      {.declaration = {"Quantize", kFloat32Type, {}, {2, 3}},
       .traits = kPureElementwise,
       .shape = Infer<FirstInputShape>,
       .prepare = PrepareFusedQuantize,
       .domain = kFusedDomain},
      {.declaration = {"Dequantize", kByteTypes, {}, {2, 3}},
       .traits = kPureElementwise.With(&Traits::dequantizes),
       .shape = Infer<FirstInputShape>,
       .prepare = PrepareFusedDequantize,
       .domain = kFusedDomain},
  };
}

}  // namespace lanewise
