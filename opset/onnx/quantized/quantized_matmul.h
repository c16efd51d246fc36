// The routine of every matrix product of bytes. A is input 0, and the result's type says how much
// of the arithmetic in dispatch/quantized/product_terms.h is done.
#ifndef LANEWISE_OPSET_ONNX_QUANTIZED_QUANTIZED_MATMUL_H_
#define LANEWISE_OPSET_ONNX_QUANTIZED_QUANTIZED_MATMUL_H_

#include "opset/onnx/quantized/parameters.h"

namespace lanewise {

struct MatMulForm {
  ProductPorts ports{};
  // These three are for a Gemm.
  bool transposes_a = false;
  bool transposes_b = false;
  float alpha = 1;
  // Whether both operands must have rank 2.
  bool is_gemm = false;
  // A is float32, and passes through DynamicQuantizeLinear first.
  bool quantizes_a = false;

  Dims ResultDims(const Dims& a, const Dims& b) const;
  PartialShape operator()(const ShapeCall& call) const {
    return ResultDims(call.dims(0), call.dims(ports.b));
  }
};

Routine PrepareQuantizedMatMul(NodeSetup& node, const MatMulForm& form);

// The shape rule and the prepare function of an operator without attributes.
template <const MatMulForm& kForm>
void InferMatMul(NodeSetup&, const ShapeCall& call, std::span<PartialShape> outputs) {
  outputs[0] = kForm(call);
}

template <const MatMulForm& kForm>
Routine PrepareMatMulOf(NodeSetup& node) {
  return PrepareQuantizedMatMul(node, kForm);
}

}  // namespace lanewise

#endif  // LANEWISE_OPSET_ONNX_QUANTIZED_QUANTIZED_MATMUL_H_
