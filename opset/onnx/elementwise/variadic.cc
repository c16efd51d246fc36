// Elementwise operators of any number of inputs.
#include "dispatch/elementwise/elementwise.h"
#include "opset/onnx/elementwise/elementwise_node.h"
#include "opset/schema/definition.h"

namespace lanewise {
namespace {

using Value = ProgramBuilder::Value;

// Combines the inputs from left to right by the row `name`, and rounds to a 16-bit float once.
Routine PrepareVariadic(NodeSetup& node, std::string_view name, bool is_mean = false) {
  const ElementType type = node.input_type(0);
  const ElementType wide = ComputeType(type);
  const auto absorb = [&](ProgramBuilder& builder, Value total, Value next) {
    return builder.Apply(name, {total, builder.Cast(next, wide)});
  };
  const auto finish = [&](ProgramBuilder& builder, Value total) {
    if (is_mean)
      total = builder.Apply(
          "Div", {total, builder.Constant(static_cast<double>(node.input_count()), wide)});
    return builder.Cast(total, type);
  };
  constexpr size_t kMostInOneProgram = 16;
  if (node.input_count() <= kMostInOneProgram) {
    ElementwiseNode builder(node);
    Value total = builder.Cast(builder.Operand(0), wide);
    for (size_t i = 1; i < node.input_count(); ++i)
      total = absorb(builder, total, builder.Operand(i));
    return builder.Yield(finish(builder, total));
  }

  // With more inputs than one program takes, the total goes through memory.
  ProgramBuilder first(node.kernels());
  ProgramBuilder next(node.kernels());
  ProgramBuilder last(node.kernels());
  const Value so_far = next.Input(wide);
  return {[=, start = first.Finish(first.Cast(first.Input(type), wide)),
           step = next.Finish(absorb(next, so_far, next.Input(type))),
           end = last.Finish(finish(last, last.Input(wide)))](const RoutineCall& call) {
    const Shape shape = BroadcastInputShape(call).shape();
    Tensor total = call.device().cache().Allocate(wide, shape);
    RunProgram(call.device(), start, {&call.input(0)}, total);
    for (const Tensor* input : call.inputs().subspan(1))
      RunProgram(call.device(), step, {&total, input}, total);
    RunProgram(call.device(), end, {&total}, call.Output(0, type, shape));
  }};
}

Routine PrepareMax(NodeSetup& node) { return PrepareVariadic(node, "Max"); }

Routine PrepareMin(NodeSetup& node) { return PrepareVariadic(node, "Min"); }

Routine PrepareSum(NodeSetup& node) { return PrepareVariadic(node, "Add"); }

Routine PrepareMean(NodeSetup& node) { return PrepareVariadic(node, "Add", true); }

}  // namespace

OperatorList VariadicOperators() {
  return {
      {{"Max", kNumericTypes, relations::kBroadcastBinary, kOneOrMore},
       kPureElementwise,
       Infer<BroadcastInputShape>,
       PrepareMax},
      {{"Min", kNumericTypes, relations::kBroadcastBinary, kOneOrMore},
       kPureElementwise,
       Infer<BroadcastInputShape>,
       PrepareMin},
      {{"Sum", kFloatTypes, relations::kBroadcastBinary, kOneOrMore},
       kPureElementwise,
       Infer<BroadcastInputShape>,
       PrepareSum},
      {{"Mean", kFloatTypes, relations::kBroadcastBinary, kOneOrMore},
       kPureElementwise,
       Infer<BroadcastInputShape>,
       PrepareMean},
  };
}

}  // namespace lanewise
