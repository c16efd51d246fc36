// Operators that make a tensor from attributes, shapes or a few numbers.
#include <cmath>
#include <cstring>
#include <numeric>
#include "core/memory.h"
#include "dispatch/elementwise/elementwise.h"
#include "dispatch/movement/copy.h"
#include "opset/operators.h"
#include "opset/schema/axes.h"

namespace lanewise {
namespace {

template <typename T>
void FindNumbers(NodeSetup& node, std::string_view one, std::string_view list,
                 std::vector<Tensor>& found) {
  if (const T* value = node.Find<T>(one)) found.push_back(Tensor::From<T>({}, {*value}));
  if (const auto* values = node.Find<std::vector<T>>(list)) {
    found.push_back(Tensor::From<T>({std::ssize(*values)}, *values));
  }
}

Kernel PrepareFill(NodeSetup& node, double value) {
  node.Find<int64_t>("dtype");
  const ElementType type = node.output_type(0);
  const auto& dims = node.Require<std::vector<int64_t>>("dims");
  for (const int64_t dim : dims) {
    if (dim < 0) FailModel("the attribute 'dims' has a negative dimension: ", ToString(dims));
  }
  const Shape shape(dims);
  ByteSize(type, shape);
  TileBuilder builder(node.kernels());
  return {
      [shape, type, fill = builder.Finish(builder.Constant(value, type))](const KernelCall& call) {
        RunTileProgram(call.device(), fill, {}, call.Output(0, type, shape));
      }};
}

// How many steps of `delta` from `start` stay short of `limit`.
int64_t RangeLength(const KernelCall& call, const Converter& widen) {
  std::array<Tensor, 3> scratch;
  const auto operand = [&]<typename T>(size_t i, T) {
    return widen(call.device(),
                 RequireOneElement(call.input(i), std::array{"start", "limit", "delta"}[i]),
                 scratch[i])
        .template values<T>()[0];
  };
  if (kFloatTypes.contains(call.input(0).type())) {
    const double steps = std::ceil((operand(1, 0.0) - operand(0, 0.0)) / operand(2, 0.0));
    if (operand(2, 0.0) == 0 || !(steps < 0x1p62))
      FailArgument("a range from ", operand(0, 0.0), " to ", operand(1, 0.0), " by ",
                   operand(2, 0.0), " has no end");
    return static_cast<int64_t>(std::max(steps, 0.0));
  }
  const int64_t start = operand(0, int64_t{});
  const int64_t limit = operand(1, int64_t{});
  const int64_t delta = operand(2, int64_t{});
  if (delta == 0) FailArgument("a range by a 'delta' of 0 has no end");
  if (delta > 0 ? limit <= start : limit >= start) return 0;
  // The distance may not fit int64.
  const uint64_t distance =
      static_cast<uint64_t>(std::max(start, limit)) - static_cast<uint64_t>(std::min(start, limit));
  const uint64_t step = delta > 0 ? static_cast<uint64_t>(delta) : 0 - static_cast<uint64_t>(delta);
  return static_cast<int64_t>(std::min<uint64_t>((distance - 1) / step + 1, INT64_MAX));
}

}  // namespace

Kernel PrepareConstant(NodeSetup& node) {
  if (node.Find<std::string>("value_string") != nullptr ||
      node.Find<std::vector<std::string>>("value_strings") != nullptr) {
    FailUnsupported("the element type string is not supported");
  }
  std::vector<Tensor> found;
  for (const std::string_view name : {"value", "sparse_value"}) {
    if (const auto* tensor = node.Find<Tensor>(name)) found.push_back(*tensor);
  }
  FindNumbers<float>(node, "value_float", "value_floats", found);
  FindNumbers<int64_t>(node, "value_int", "value_ints", found);
  if (found.size() != 1) FailModel("it needs exactly one value attribute, but has ", found.size());
  return {[value = found.front()](const KernelCall& call) { call.Forward(0, value); }};
}

Kernel PrepareConstantOfShape(NodeSetup& node) {
  const auto* given = node.Find<Tensor>("value");
  if (given != nullptr && given->size() != 1)
    FailModel("the attribute 'value' must have one element, but is ", *given);
  return {
      [value = given != nullptr ? *given : Tensor::From<float>({}, {0})](const KernelCall& call) {
        Fill(call.device(), value.data(),
             call.Output(0, value.type(), ShapeFrom(call.input(0), "input")));
      }};
}

Kernel PrepareEyeLike(NodeSetup& node) {
  node.Find<int64_t>("dtype");
  return {[diagonal = node.Int("k", 0),
           one = ScalarTensor(node.device(), 1, node.output_type(0))](const KernelCall& call) {
    const Shape& shape = call.input(0).shape();
    if (shape.rank() != 2) FailArgument("the input must have rank 2, but is ", call.input(0));
    Tensor& output = call.Output(0, one.type(), shape);
    Fill(call.device(), nullptr, output);
    if (output.size() == 0 || diagonal <= -shape[0] || diagonal >= shape[1]) return;
    const Interval rows = StepsWithin(diagonal, 1, shape[0], shape[1]);
    CopyNest(one.byte_size())
        .Axis(rows.size(), 0, shape[1] + 1)
        .Run(call.device(), one.data(),
             AddBytes(
                 output.mutable_data(),
                 static_cast<size_t>(rows.first * (shape[1] + 1) + diagonal) * one.byte_size()));
  }};
}

// Each element is start + i * delta, so that rounding does not add up.
Kernel PrepareRange(NodeSetup& node) {
  if (node.opset() >= 27) node.Ignore("stash_type");
  const ElementType type = node.input_type(0);
  const ElementType wide = kFloatTypes.contains(type) ? ElementType::kFloat64 : ElementType::kInt64;
  TileBuilder builder(node.kernels());
  const auto input = [&](ElementType given) { return builder.Cast(builder.Input(given), wide); };
  const TileBuilder::Value distance =
      builder.Apply("Mul", {input(ElementType::kInt64), input(type)});
  return {[type, widen = Converter(node.kernels(), type, wide),
           program = builder.Finish(builder.Cast(builder.Apply("Add", {distance, input(type)}),
                                                 type))](const KernelCall& call) {
    Tensor& output = call.Output(0, type, {RangeLength(call, widen)});
    Tensor steps = call.device().cache().Allocate(ElementType::kInt64, output.shape());
    const std::span numbers = steps.mutable_values<int64_t>();
    std::iota(numbers.begin(), numbers.end(), int64_t{0});
    RunTileProgram(call.device(), program, {&steps, &call.input(2), &call.input(0)}, output);
  }};
}

Kernel PrepareShape(NodeSetup& node) {
  const bool slices = node.opset() >= 15;
  return {[start = slices ? node.Int("start", 0) : 0,
           end = slices ? node.Int("end", INT64_MAX) : INT64_MAX](const KernelCall& call) {
    const Shape& shape = call.input(0).shape();
    const auto clamp = [rank = std::ssize(shape.dims())](int64_t axis) {
      return std::clamp<int64_t>(axis < 0 ? axis + rank : axis, 0, rank);
    };
    const int64_t count = std::max<int64_t>(clamp(end) - clamp(start), 0);
    std::copy_n(shape.begin() + clamp(start), count,
                call.Output(0, ElementType::kInt64, {count}).mutable_values<int64_t>().begin());
  }};
}

Kernel PrepareSize(NodeSetup&) {
  return {[](const KernelCall& call) {
    call.Output(0, ElementType::kInt64, {}).mutable_values<int64_t>()[0] =
        call.input(0).shape().element_count();
  }};
}

Kernel PrepareZeros(NodeSetup& node) { return PrepareFill(node, 0); }

Kernel PrepareOnes(NodeSetup& node) { return PrepareFill(node, 1); }

}  // namespace lanewise
