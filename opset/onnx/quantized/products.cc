// ONNX's products and convolutions of bytes.

#include "opset/onnx/quantized/quantized_conv.h"
#include "opset/onnx/quantized/quantized_matmul.h"
#include "opset/schema/relations.h"

namespace lanewise {

namespace {

constexpr TypeRelation kQLinearMatMul[] = {
    {relations::kSameElementType, Input(0) | Input(2)},
    {relations::kSameElementType, Input(3) | Input(5), kByteTypes},
    {relations::kSameElementType, Input(7) | Output(0), kByteTypes},
    {relations::kSameElementType, Input(1) | Input(4) | Input(6), kFloat32Type | kHalfTypes},
};

constexpr TypeRelation kQLinearConv[] = {
    {relations::kSameElementType, Input(0) | Input(2)},
    {relations::kSameElementType, Input(3) | Input(5), kByteTypes},
    {relations::kSameElementType, Input(7) | Output(0), kByteTypes},
    {relations::kSameElementType, Input(1) | Input(4) | Input(6), kFloat32Type},
    {relations::kSameElementType, Input(8), kInt32Type},
};

constexpr MatMulForm kMatMulInteger{kIntegerPorts};
constexpr MatMulForm kQLinearForm;

}  // namespace

OperatorList QuantizedProductOperators() {
  return {
      {{"MatMulInteger", kByteTypes, kIntegerProductRelations, {2, 4}},
       kPure,
       InferMatMul<kMatMulInteger>,
       PrepareMatMulOf<kMatMulInteger>},
      {{"QLinearMatMul", kByteTypes, kQLinearMatMul, {8}},
       kPure,
       InferMatMul<kQLinearForm>,
       PrepareMatMulOf<kQLinearForm>},
      {{"ConvInteger", kByteTypes, kIntegerProductRelations, {2, 4}},
       kConvolves.With(&Traits::mixes_orders),
       Infer<QuantizedConvShape<1>>,
       [](NodeSetup& node) { return PrepareQuantizedConv(node, kIntegerPorts); }},
      {{"QLinearConv", kByteTypes, kQLinearConv, {8, 9}},
       kConvolves.With(&Traits::mixes_orders),
       Infer<QuantizedConvShape<3>>,
       [](NodeSetup& node) { return PrepareQuantizedConv(node, {}); }},
  };
}

}  // namespace lanewise
