// BatchNormalization and Dropout, in their inference modes.
#include "dispatch/elementwise/elementwise.h"
#include "dispatch/movement/copy.h"
#include "opset/schema/axes.h"
#include "opset/schema/definition.h"

namespace lanewise {
namespace {

constexpr TypeRelation kBatchNormalization[] = {
    {relations::kSameElementType, Input(0) | Output(0)},
    {relations::kSameElementType, Input(1) | Input(2)},
    {relations::kSameElementType,
     Input(3) | Input(4) | Output(1) | Output(2) | Output(3) | Output(4)},
    {relations::kSameElementType, Input(0) | Input(1), {}, {}, 0, 14},
    {relations::kSameElementType, Input(0) | Input(3), {}, {}, 0, 13},
    {relations::kSameShape, Input(0) | Output(0)},
};

constexpr TypeRelation kDropout[] = {
    {relations::kSameElementType, Input(0) | Output(0)},
    {relations::kSameElementType, Input(1), kFloatTypes},
    {relations::kSameElementType, Input(0) | Output(1), {}, {}, 0, 9},
    {relations::kSameElementType, Input(2) | Output(1), kBoolType, {}, 10},
    {relations::kSameShape, Input(0) | kAllOutputs},
};

using Value = ProgramBuilder::Value;

[[noreturn]] void RefuseTraining() {
  FailUnsupported("training mode is unsupported: lanewise only does inference");
}

// (x - mean) * (scale / sqrt(variance + epsilon)) + bias.
Routine PrepareBatchNormalization(NodeSetup& node) {
  if ((node.opset() >= 14 && node.Flag("training_mode")) || node.output_count() > 1)
    RefuseTraining();
  node.Ignore("momentum");
  const bool per_channel = node.opset() >= 9 || node.Flag("spatial", true);
  const ElementType type = node.input_type(0);
  const ElementType wide = ComputeType(type);

  ProgramBuilder first(node.kernels());
  const Value scale = first.Cast(first.Input(node.input_type(1)), wide);
  const Value variance = first.Apply("Add", {first.Cast(first.Input(node.input_type(4)), wide),
                                             first.Constant(node.Float("epsilon", 1e-5f), wide)});
  ProgramBuilder second(node.kernels());
  Value value = second.Cast(second.Input(type), wide);
  for (const auto& [name, operand] :
       {std::pair{"Sub", node.input_type(3)}, {"Mul", wide}, {"Add", node.input_type(2)}}) {
    value = second.Apply(name, {value, second.Cast(second.Input(operand), wide)});
  }
  return {
      [=, find_factors = first.Finish(first.Apply("Div", {scale, first.Apply("Sqrt", {variance})})),
       normalize = second.Finish(second.Cast(value, type))](const RoutineCall& call) {
        const Tensor& data = call.input(0);
        if (data.rank() == 0) FailArgument("the input needs a batch axis, but is ", data);
        const Shape expected =
            data.rank() == 1
                ? Shape{1}
                : Shape(data.shape().dims().subspan(1, per_channel ? 1 : data.rank() - 1));
        for (const Tensor* operand : call.inputs().subspan(1)) {
          if (operand->shape() != expected)
            FailArgument("for the input ", data.shape(),
                         " the scale, bias, mean and variance must have the shape ", expected,
                         ", but one is ", *operand);
        }
        Shape aligned = expected;
        while (aligned.rank() + 1 < data.rank()) aligned.push_back(1);
        Tensor factors = call.device().cache().Allocate(wide, expected);
        RunProgram(call.device(), find_factors, {&call.input(1), &call.input(4)}, factors);
        const std::array operands = {call.input(3).Reshaped(aligned), factors.Reshaped(aligned),
                                     call.input(2).Reshaped(aligned)};
        RunProgram(call.device(), normalize, {&data, operands.data(), &operands[1], &operands[2]},
                   call.Output(0, type, data.shape()));
      }};
}

Routine PrepareDropout(NodeSetup& node) {
  if (node.opset() < 12 && node.input_count() > 1)
    FailModel("'ratio' and 'training_mode' are not inputs before opset 12");
  node.Ignore(node.opset() < 12 ? "ratio" : "seed");
  const Tensor kept =
      node.output_count() > 1 ? ScalarTensor(node.device(), 1, node.output_type(1)) : Tensor();
  return {[kept](const RoutineCall& call) {
    // With a ratio of 0, training drops nothing either.
    if (call.has_input(2) && RequireOneElement(call.input(2), "training_mode").values<bool>()[0] &&
        (!call.has_input(1) ||
         ScalarValue(call.device(), RequireOneElement(call.input(1), "ratio")) != 0)) {
      RefuseTraining();
    }
    call.Forward(0, call.input(0));
    if (kept.defined())
      Fill(call.device(), kept.data(), call.Output(1, kept.type(), call.input(0).shape()));
  }};
}

}  // namespace

OperatorList InferenceOperators() {
  return {
      {{"BatchNormalization", kFloatTypes, kBatchNormalization, {5}, {1, 5}},
       kPure,
       Infer<FirstInputShape>,
       PrepareBatchNormalization},
      {{"Dropout", kFloatTypes, kDropout, {1, 3}, kOneOrTwo},
       kPureView.With(&Traits::optional_outputs),
       Infer<FirstInputShape>,
       PrepareDropout},
  };
}

}  // namespace lanewise
