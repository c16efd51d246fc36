// MatMul, and Dot.
#include "dispatch/line/lines.h"
#include "opset/onnx/product/operands.h"
#include "opset/schema/definition.h"
#include "opset/schema/epilogue.h"
#include "opset/schema/shape_rules.h"

namespace lanewise {
namespace {

constexpr TypeRelation kDotProduct[] = {
    {relations::kSameElementType, kAllInputs | kAllOutputs},
    {relations::kSameShape, kAllInputs},
};

PartialShape MatMulShape(const ShapeCall& call) { return MatMulDims(call.dims(0), call.dims(1)); }

Routine PrepareMatMul(NodeSetup& node) {
  const ProductOperands operands(node, node.fusion().permutations);
  return {[operands, fused = FusedEpilogue(node)](const RoutineCall& call) {
            using enum FusedEpilogue::Room;
            if (operands.TryLinearLayer(call, fused, nullptr)) return;
            const View a = operands.ViewOf(call, 0);
            const View b = operands.ViewOf(call, 1);
            fused.Run(call, MatMulDims(a.shape, b.shape).shape(),
                      b.shape.rank() > 1 ? kAll : kAllButBias,
                      [&](Tensor& result, const Epilogue& epilogue) {
                        operands.Multiply(call, a, b, epilogue, result);
                      });
          },
          nullptr, operands.method(), nullptr,
          // A second pass for an addend would take the output as dense.
          Input(0) | Input(1) | (node.fusion().addends.empty() ? Output(0) : Ports())};
}

PartialShape DotShape(const ShapeCall& call) {
  const Dims a = call.dims(0);
  if (a.rank() == 0 || !MayEqual(a, call.dims(1)))
    RefuseProduct(a, call.dims(1), "they must be the same, of rank 1 or more");
  return Dims(a.first(a.rank() - 1));
}

Routine PrepareDot(NodeSetup&) {
  return {[](const RoutineCall& call) {
    Tensor& output = call.Output(0, call.input(0).type(), DotShape(call));
    if (output.size() != 0) Dot(call.device(), call.input(0), call.input(1), output);
  }};
}

}  // namespace

OperatorList MatMulOperators() {
  return {
      {{"MatMul", kWideTypes, relations::kMatMulBinary, {2}},
       kPure.With(&Traits::takes_epilogue),
       Infer<MatMulShape>,
       PrepareMatMul},
      {{"Dot", kWideTypes, kDotProduct, {2}}, kPure, Infer<DotShape>, PrepareDot},
  };
}

}  // namespace lanewise
