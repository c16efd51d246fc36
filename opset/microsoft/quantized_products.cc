// ONNX Runtime's matrix products of bytes.

#include "opset/onnx/quantized/quantized_matmul.h"
#include "opset/schema/relations.h"

namespace lanewise {

namespace {

constexpr TypeRelation kDynamicQuantizeMatMul[] = {
    {relations::kSameElementType, Input(0) | Input(2) | Input(4) | Output(0)},
    {relations::kSameElementType, Input(1) | Input(3), kByteTypes},
};

constexpr TypeRelation kMatMulIntegerToFloat[] = {
    {relations::kSameElementType, Input(0) | Input(4)},
    {relations::kSameElementType, Input(1) | Input(5), kByteTypes},
    {relations::kSameElementType,
     Input(2) | Input(3) | Input(6) | Output(0),
     {ElementType::kFloat32, ElementType::kFloat16}},
};

// The result is float32 unless it has a zero point.
constexpr TypeRelation kQGemm[] = {
    {relations::kSameElementType, Input(0) | Input(2)},
    {relations::kSameElementType, Input(3) | Input(5), kByteTypes},
    {relations::kSameElementType, Input(1) | Input(4) | Input(7), kFloat32Type},
    {relations::kSameElementType, Input(6), kInt32Type},
    {relations::kSameElementType, Input(8), kByteTypes},
    {relations::kTypeFromAttribute, Input(8) | Output(0), kFloat32Type},
};

constexpr MatMulForm kDynamicForm{.ports = {kNoPort, kNoPort, 1, 2, 3, kNoPort, kNoPort, 4},
                                  .quantizes_a = true};
constexpr MatMulForm kToFloatForm{.ports = {2, 4, 1, 3, 5, kNoPort, kNoPort, 6}};

struct QGemmForm : MatMulForm {
  explicit QGemmForm(NodeSetup& node)
      : MatMulForm{{.result_scale = 7, .result_zero_point = 8, .bias = 6},
                   node.Flag("transA"),
                   node.Flag("transB"),
                   node.Float("alpha", 1),
                   true} {
    if (node.has_input(7) != node.has_input(8))
      FailModel("it needs both y_scale and y_zero_point, or neither");
  }
};

Routine PrepareToFloat(NodeSetup& node) {
  Routine routine = PrepareQuantizedMatMul(node, kToFloatForm);
  routine.run = [multiply = std::move(routine.run)](const RoutineCall& call) {
    // This operator would spread a list over the columns, where all the others spread it over rows.
    if (const Tensor& scale = call.input(2); scale.rank() == 1 && scale.size() != 1)
      FailUnsupported("a_scale is ", scale, ", but must be one number, or a column for the rows");
    multiply(call);
  };
  return routine;
}

constexpr Traits kFloatProduct = kPure.With(&Traits::takes_epilogue);

}  // namespace

OperatorList MicrosoftProductOperators() {
  return {
      {.declaration = {"DynamicQuantizeMatMul", kFloat32Type, kDynamicQuantizeMatMul, {3, 5}},
       .traits = kFloatProduct,
       .shape = InferMatMul<kDynamicForm>,
       .prepare = PrepareMatMulOf<kDynamicForm>,
       .domain = kMicrosoftDomain},
      {.declaration = {"MatMulIntegerToFloat", kByteTypes, kMatMulIntegerToFloat, {4, 7}},
       .traits = kFloatProduct,
       .shape = InferMatMul<kToFloatForm>,
       .prepare = PrepareToFloat,
       .domain = kMicrosoftDomain},
      {.declaration = {"QGemm", kByteTypes, kQGemm, {6, 9}},
       .traits = kFloatProduct,
       .shape = Infer<QGemmForm>,
       .prepare = [](NodeSetup& node) { return PrepareQuantizedMatMul(node, QGemmForm(node)); },
       .domain = kMicrosoftDomain},
  };
}

}  // namespace lanewise
