// QuantizeLinear, DequantizeLinear and DynamicQuantizeLinear. The first two also exist in
// com.microsoft, where quantisers put types that an old opset lacks.

#include <algorithm>
#include <array>

#include "core/tensor_internals.h"
#include "core/view.h"
#include "dispatch/elementwise/elementwise.h"
#include "dispatch/line/lines.h"
#include "opset/onnx/quantized/parameters.h"
#include "opset/schema/axes.h"
#include "opset/schema/relations.h"
#include "opset/schema/unpacking.h"

namespace lanewise {

namespace {

constexpr TypeSet kCodeTypes = (kNarrowTypes - TypeSet{ElementType::kFloat8E8M0}) | kByteTypes |
                               TypeSet{ElementType::kInt16, ElementType::kUint16};
constexpr TypeSet kRealTypes = kFloat32Type | kHalfTypes;
constexpr TypeSet kScaleTypes = kRealTypes | TypeSet{ElementType::kFloat8E8M0};

constexpr TypeRelation kQuantizeLinear[] = {
    {relations::kSameElementType, Input(0)},
    {relations::kSameElementType, Input(1), kScaleTypes | kInt32Type},
    {relations::kSameElementType, Input(2) | Output(0), kCodeTypes},
    {relations::kTypeFromAttribute, Input(2) | Output(0), kUint8Type, "output_dtype"},
    {relations::kSameShape, Input(0) | Output(0)},
};

constexpr TypeRelation kDequantizeLinear[] = {
    {relations::kSameElementType, Input(0) | Input(2)},
    {relations::kSameElementType, Input(1), kScaleTypes},
    {relations::kSameElementType, Output(0), kRealTypes},
    {relations::kTypeFromAttribute, Input(1) | Output(0), kFloat32Type, "output_dtype"},
    {relations::kSameShape, Input(0) | Output(0)},
};

constexpr TypeRelation kDynamicQuantizeLinear[] = {
    {relations::kSameElementType, Input(0) | Output(1)},
    {relations::kSameElementType, Output(0) | Output(2), kUint8Type},
    {relations::kSameShape, Input(0) | Output(0)},
};

// Runs a program of (x, scale, zero point), with each element of x given its own two parameters.
class LinearMap {
 public:
  // `version` is that of ONNX's operator whose attributes the node may have. `zero` stands in
  // for an omitted zero point: it is -0 if that is added, and +0 if it is subtracted, to keep a -0.
  LinearMap(NodeSetup& node, int64_t version, ElementwiseProgram program, float zero)
      : axis_(version >= 13 ? node.Int("axis", 1) : 1),
        block_(version >= 21 ? node.Int("block_size", 0) : 0),
        program_(std::move(program)),
        zero_(zero),
        widen_scale_(Widener(node, 1)),
        widen_zero_point_(Widener(node, 2)) {
    if (block_ < 0)
      FailModel("the attribute 'block_size' is ", block_, ", but may not be negative");
  }

  void operator()(const RoutineCall& call) const {
    Device& device = call.device();
    const Tensor& x = call.input(0);
    const Tensor scale = Widened(call, 1, widen_scale_);
    const Tensor zero_point = call.has_input(2) ? Widened(call, 2, widen_zero_point_)
                                                : Tensor::Borrow({}, std::span(&zero_, 1));
    if (call.has_input(2) && zero_point.shape() != scale.shape() &&
        (scale.size() != 1 || zero_point.size() != 1))
      FailArgument("the zero point has the shape ", zero_point.shape(), ", but the scale has ",
                   scale.shape());
    Tensor& y = call.Output(0, program_.output_types[0], x.shape());

    const auto run = [&](const Shape& whole, const Shape& parameters) {
      const Tensor from = x.Reshaped(whole);
      const Tensor scales = scale.Reshaped(parameters);
      const Tensor zero_points = zero_point.Reshaped(call.has_input(2) ? parameters : Shape());
      Tensor to = y.Reshaped(whole);
      RunProgram(device, program_, {&from, &scales, &zero_points}, to);
    };
    if (scale.size() == 1 && (block_ == 0 || scale.rank() == 0)) return run(x.shape(), {});

    const size_t axis = ResolveAxis(axis_, x.rank());
    const int64_t outer = x.shape().Product(0, axis);
    const int64_t length = x.shape()[axis];
    const int64_t inner = x.shape().Product(axis + 1, x.rank());
    const int64_t blocks = block_ == 0 ? length : length / block_ + (length % block_ != 0 ? 1 : 0);
    if (const Shape wanted = block_ == 0 ? Shape{length} : WithDim(x.shape(), axis, blocks);
        scale.shape() != wanted) {
      FailArgument("the scale has the shape ", scale.shape(), ", but axis ", axis, " of ",
                   x.shape(), block_ == 0 ? "" : Text(" in blocks of ", block_), " needs ", wanted);
    }
    if (y.size() == 0) return;
    if (block_ == 0) return run({outer, length, inner}, {length, 1});
    if (blocks == 1 || length % block_ == 0)
      return run({outer * blocks, length / blocks, inner}, {outer * blocks, 1, inner});
    RunRagged(device, {&x, &scale, &zero_point}, AxisSplit::Of(x.shape(), axis, axis + 1), y);
  }

 private:
  static std::optional<ElementwiseProgram> Widener(const NodeSetup& node, size_t input) {
    if (!node.has_input(input) || node.input_type(input) == ElementType::kFloat32)
      return std::nullopt;
    const ElementType type = node.input_type(input);
    ProgramBuilder builder(node.kernels());
    return builder.Finish(builder.Cast(Decode(builder, builder.Input(UnpackedType(type)), type),
                                       ElementType::kFloat32));
  }

  static Tensor Widened(const RoutineCall& call, size_t input,
                        const std::optional<ElementwiseProgram>& widen) {
    if (!widen) return call.input(input);
    Tensor wide = call.device().cache().Allocate(ElementType::kFloat32, call.input(input).shape());
    RunProgram(call.device(), *widen, {&call.input(input)}, wide);
    return wide;
  }

  // Where the last block is short, each line of blocks takes two calls.
  void RunRagged(Device& device, const std::array<const Tensor*, 3>& inputs, const AxisSplit& split,
                 Tensor& y) const {
    const auto block = static_cast<size_t>(block_);
    const size_t whole = split.length / block;
    const auto run = [&](size_t line, size_t first_block, size_t blocks, size_t length) {
      const auto part = [&](const Tensor& tensor, size_t start, size_t middle) {
        if (tensor.rank() == 0) return tensor;
        const void* data =
            AddBytes(tensor.data(), start * split.inner * ElementSize(tensor.type()));
        return TensorInternals::Over(const_cast<void*>(data), tensor.type(),
                                     {static_cast<int64_t>(blocks), static_cast<int64_t>(middle),
                                      static_cast<int64_t>(split.inner)});
      };
      const size_t start = line * split.length + first_block * block;
      const Tensor x = part(*inputs[0], start, length);
      const Tensor scale = part(*inputs[1], line * (whole + 1) + first_block, 1);
      const Tensor zero_point = part(*inputs[2], line * (whole + 1) + first_block, 1);
      Tensor result = part(y, start, length);
      RunProgramSerially(device.kernels(), program_, std::array{&x, &scale, &zero_point}, result);
    };
    device.ParallelFor(split.outer, 4000 + 2 * split.length * split.inner,
                       [&](size_t begin, size_t end) {
                         for (size_t line = begin; line < end; ++line) {
                           run(line, 0, whole, block);
                           run(line, whole, 1, split.length % block);
                         }
                       });
  }

  int64_t axis_;
  int64_t block_;
  ElementwiseProgram program_;
  float zero_;
  std::optional<ElementwiseProgram> widen_scale_;
  std::optional<ElementwiseProgram> widen_zero_point_;
};

// The attributes of com.microsoft's two operators are those of this version.
constexpr int64_t kMicrosoftLinearVersion = 13;

// The type that QuantizeLinear divides in.
ElementType DivisionType(NodeSetup& node, int64_t version) {
  const int64_t code = version >= 23 ? node.Int("precision", 0) : 0;
  if (code == 0)
    return kHalfTypes.contains(node.input_type(1)) ? node.input_type(1) : ElementType::kFloat32;
  const auto type = static_cast<ElementType>(std::clamp<int64_t>(code, -1, INT32_MAX));
  if (!kFloatTypes.contains(type))
    FailModel("the attribute 'precision' is ", type, ", but must be a float type");
  return type;
}

template <bool kIsMicrosoft>
Routine PrepareQuantizeLinear(NodeSetup& node) {
  using enum ElementType;
  const int64_t version = kIsMicrosoft ? kMicrosoftLinearVersion : node.opset();
  if (version >= 21) node.Find<int64_t>("output_dtype");
  const bool saturates = version < 19 || node.Flag("saturate", true);
  ProgramBuilder builder(node.kernels());
  ProgramBuilder::Value x = builder.Input(node.input_type(0));
  ProgramBuilder::Value scale = builder.Input(kFloat32);
  const ProgramBuilder::Value zero_point = builder.Input(kFloat32);
  if (const ElementType division = DivisionType(node, version); division != kFloat32) {
    x = builder.Apply("Div", {builder.Cast(x, division), builder.Cast(scale, division)});
    // Narrowing the quotient first could make a tie of it.
    if (division == kFloat64 && (kIntegerTypes | kNarrowIntegerTypes).contains(node.output_type(0)))
      x = builder.Apply("Round", {x});
    scale = builder.Constant(1, kFloat32);
  }
  const ProgramBuilder::Value code = Quantize(builder, builder.Cast(x, kFloat32), scale, zero_point,
                                              node.output_type(0), saturates);
  return WithPackedTypes(node, {LinearMap(node, version, builder.Finish(code), -0.0f)});
}

template <bool kIsMicrosoft>
Routine PrepareDequantizeLinear(NodeSetup& node) {
  const int64_t version = kIsMicrosoft ? kMicrosoftLinearVersion : node.opset();
  if (version >= 23) node.Find<int64_t>("output_dtype");
  ProgramBuilder builder(node.kernels());
  const ProgramBuilder::Value code = builder.Input(UnpackedType(node.input_type(0)));
  const ProgramBuilder::Value scale = builder.Input(ElementType::kFloat32);
  const ProgramBuilder::Value zero_point = builder.Input(ElementType::kFloat32);
  const ProgramBuilder::Value value =
      Dequantize(builder, code, scale, zero_point, node.input_type(0));
  return WithPackedTypes(
      node,
      {LinearMap(node, version, builder.Finish(builder.Cast(value, node.output_type(0))), 0)});
}

void InferDynamicQuantizeLinear(NodeSetup&, const ShapeCall& call,
                                std::span<PartialShape> outputs) {
  std::ranges::fill(outputs, Dims());
  outputs[0] = call.dims(0);
}

Routine PrepareDynamicQuantizeLinear(NodeSetup&) {
  return {[](const RoutineCall& call) {
    using enum ElementType;
    const Tensor& x = call.input(0);
    const ByteQuantization found =
        QuantizeDynamically(call.device(), x, call.Output(0, kUint8, x.shape()));
    call.Output(1, kFloat32, Shape()).mutable_values<float>()[0] = found.scale;
    call.Output(2, kUint8, Shape()).mutable_values<uint8_t>()[0] =
        static_cast<uint8_t>(found.zero_point);
  }};
}

template <bool kIsMicrosoft>
constexpr OperatorDefinition kQuantizeDefinition{
    .declaration = {"QuantizeLinear", kRealTypes | kInt32Type, kQuantizeLinear, {2, 3}},
    .traits = kPure,
    .shape = Infer<FirstInputShape>,
    .prepare = PrepareQuantizeLinear<kIsMicrosoft>,
    .domain = kIsMicrosoft ? kMicrosoftDomain : ""};

template <bool kIsMicrosoft>
constexpr OperatorDefinition kDequantizeDefinition{
    .declaration = {"DequantizeLinear", kCodeTypes | kInt32Type, kDequantizeLinear, {2, 3}},
    .traits = kPure.With(&Traits::dequantizes),
    .shape = Infer<FirstInputShape>,
    .prepare = PrepareDequantizeLinear<kIsMicrosoft>,
    .domain = kIsMicrosoft ? kMicrosoftDomain : ""};

}  // namespace

OperatorList LinearQuantizationOperators() {
  return {
      kQuantizeDefinition<false>,
      kQuantizeDefinition<true>,
      kDequantizeDefinition<false>,
      kDequantizeDefinition<true>,
      {{"DynamicQuantizeLinear", kFloat32Type, kDynamicQuantizeLinear, {1}, {3}},
       kPure,
       InferDynamicQuantizeLinear,
       PrepareDynamicQuantizeLinear},
  };
}

}  // namespace lanewise
