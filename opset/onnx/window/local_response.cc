// LRN: x / (bias + alpha / size * the sum of x^2 over `size` neighbouring channels)^beta.
#include <algorithm>

#include "dispatch/elementwise/elementwise.h"
#include "dispatch/window/pool.h"
#include "opset/schema/definition.h"

namespace lanewise {
namespace {

ElementwiseProgram ResponseProgram(NodeSetup& node, int64_t size) {
  const ElementType type = ComputeType(node.input_type(0));
  ProgramBuilder builder(node.kernels());
  const auto x = builder.Cast(builder.Input(node.input_type(0)), type);
  const auto scaled = builder.Apply(
      "Mul", {builder.Input(type),
              builder.Constant(node.Float("alpha", 1e-4f) / static_cast<double>(size), type)});
  const auto base = builder.Apply("Add", {scaled, builder.Constant(node.Float("bias", 1), type)});
  const float beta = node.Float("beta", 0.75f);
  const auto power = [&] {
    if (beta != 0.75f) return builder.Apply("Pow", {base, builder.Constant(beta, type)});
    const auto root = builder.Apply("Sqrt", {base});
    return builder.Apply("Mul", {root, builder.Apply("Sqrt", {root})});
  };
  return builder.Finish(builder.Cast(builder.Apply("Div", {x, power()}), node.input_type(0)));
}

Routine PrepareLocalResponse(NodeSetup& node) {
  const int64_t size = node.Require<int64_t>("size");
  if (size < 1) FailModel("the attribute 'size' is ", size, ", but must be at least 1");
  const ElementType type = ComputeType(node.input_type(0));
  ProgramBuilder builder(node.kernels());
  const auto x = builder.Cast(builder.Input(node.input_type(0)), type);
  return {[=, square = builder.Finish(builder.Apply("Mul", {x, x})),
           divide = ResponseProgram(node, size)](const RoutineCall& call) {
    Device& device = call.device();
    const Tensor& data = call.input(0);
    const Shape& shape = data.shape();
    if (shape.rank() < 2) FailArgument("the input needs a batch and a channel axis, but is ", data);
    Tensor& output = call.Output(0, data.type(), shape);
    if (output.size() == 0) return;
    Tensor squares = device.cache().Allocate(type, shape);
    RunProgram(device, square, {&data}, squares);
    // To the pool, the channels are the width, and the pixels are channels.
    const int64_t before = std::min((size - 1) / 2, shape[1]);
    const int64_t after = std::min(size / 2, shape[1]);
    Window window{static_cast<size_t>(shape[0])};
    window.axes[2] = {.input = shape[1],
                      .output = shape[1],
                      .taps = before + 1 + after,
                      .pad_before = before,
                      .pad_after = after};
    const Shape as_line{shape[0], shape[1], shape.Product(2, shape.rank())};
    Tensor sums =
        data.type() == type ? output.Reshaped(as_line) : device.cache().Allocate(type, as_line);
    Pool(device, Pooling::kSum, window, squares.Reshaped(as_line), sums);
    sums = sums.Reshaped(shape);
    RunProgram(device, divide, {&data, &sums}, output);
  }};
}

}  // namespace

OperatorList LocalResponseOperators() {
  return {
      {{"LRN", kFloatTypes, relations::kElementwise},
       kPure,
       Infer<FirstInputShape>,
       PrepareLocalResponse},
  };
}

}  // namespace lanewise
