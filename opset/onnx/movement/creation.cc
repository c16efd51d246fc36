// Operators that make a tensor from attributes, shapes or a few numbers.
#include <algorithm>
#include <cmath>

#include "dispatch/elementwise/block_caster.h"
#include "dispatch/elementwise/elementwise.h"
#include "dispatch/interruption.h"
#include "dispatch/movement/copy.h"
#include "opset/schema/axes.h"
#include "opset/schema/definition.h"
#include "opset/schema/unpacking.h"

namespace lanewise {
namespace {

constexpr TypeRelation kConstantValue[] = {
    {relations::kSameElementType, Output(0)},
    {relations::kTypeFromAttribute, Output(0), {}, "value"},
};

constexpr TypeRelation kFilled[] = {
    {relations::kSameElementType, Output(0)},
    {relations::kTypeFromAttribute, Output(0), {ElementType::kFloat32}, "dtype"},
};

constexpr TypeRelation kFilledShape[] = {
    {relations::kSameElementType, Input(0), kInt64Type},
    {relations::kSameElementType, Output(0)},
    {relations::kTypeFromAttribute, Output(0), kFloat32Type, "value"},
};

constexpr TypeRelation kEyeLike[] = {
    {relations::kSameElementType, Input(0)},
    {relations::kSameElementType, Output(0)},
    {relations::kTypeFromAttribute, Input(0) | Output(0), {}, "dtype"},
    {relations::kSameShape, Input(0) | Output(0)},
};

template <typename T>
void FindNumbers(NodeSetup& node, std::string_view one, std::string_view list,
                 std::vector<Tensor>& found) {
  if (const T* value = node.Find<T>(one)) found.push_back(Tensor::From<T>({}, {*value}));
  if (const auto* values = node.Find<std::vector<T>>(list)) {
    found.push_back(Tensor::From<T>({std::ssize(*values)}, *values));
  }
}

Tensor ConstantValue(NodeSetup& node) {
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
  return found.front();
}

void InferConstant(NodeSetup& node, const ShapeCall&, std::span<PartialShape> outputs) {
  outputs[0] = ConstantValue(node).shape();
}

Routine PrepareConstant(NodeSetup& node) {
  return {[value = ConstantValue(node)](const RoutineCall& call) { call.Forward(0, value); }};
}

// For Zeros and Ones.
Shape DimsAttribute(NodeSetup& node) {
  const auto& dims = node.Require<std::vector<int64_t>>("dims");
  if (!std::ranges::all_of(dims, IsKnown))
    FailModel("the attribute 'dims' has a negative dimension: ", ToString(dims));
  const Shape shape(dims);
  ByteSize(node.output_type(0), shape);
  return shape;
}

void InferFilled(NodeSetup& node, const ShapeCall&, std::span<PartialShape> outputs) {
  outputs[0] = DimsAttribute(node);
}

template <int kValue>
Routine PrepareFilled(NodeSetup& node) {
  node.Find<int64_t>("dtype");
  const ElementType type = node.output_type(0);
  ProgramBuilder builder(node.kernels());
  return {[shape = DimsAttribute(node), type,
           fill = builder.Finish(builder.Constant(kValue, type))](const RoutineCall& call) {
    RunProgram(call.device(), fill, {}, call.Output(0, type, shape));
  }};
}

PartialShape ConstantOfShapeShape(const ShapeCall& call) { return DimsFromList(call, 0, "input"); }

Routine PrepareConstantOfShape(NodeSetup& node) {
  const auto* given = node.Find<Tensor>("value");
  if (given != nullptr && given->size() != 1)
    FailModel("the attribute 'value' must have one element, but is ", *given);
  Tensor value = given != nullptr ? *given : Tensor::From<float>({}, {0});
  if (IsPacked(value.type())) value = Unpacked(node.device(), value);
  return WithPackedTypes(node, {[value](const RoutineCall& call) {
                           Fill(call.device(), value.data(),
                                call.Output(0, value.type(), ConstantOfShapeShape(call)));
                         }});
}

Routine PrepareEyeLike(NodeSetup& node) {
  node.Find<int64_t>("dtype");
  return {[diagonal = node.Int("k", 0),
           one = ScalarTensor(node.device(), 1, node.output_type(0))](const RoutineCall& call) {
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

// How many steps of `delta` from `start` stay short of `limit`.
int64_t RangeLength(const Device& device, const Tensor& start, const Tensor& limit,
                    const Tensor& delta) {
  const auto real = [&](const Tensor& operand) { return ScalarValue(device, operand); };
  if (kFloatTypes.contains(start.type())) {
    const double steps = std::ceil((real(limit) - real(start)) / real(delta));
    if (real(delta) == 0 || !(steps < 0x1p62))
      FailArgument("a range from ", real(start), " to ", real(limit), " by ", real(delta),
                   " has no end");
    return static_cast<int64_t>(std::max(steps, 0.0));
  }
  // A double holds every integer type but int64 exactly.
  const auto whole = [&](const Tensor& operand) {
    return operand.type() == ElementType::kInt64 ? operand.values<int64_t>()[0]
                                                 : static_cast<int64_t>(real(operand));
  };
  const int64_t step = whole(delta);
  if (step == 0) FailArgument("a range by a 'delta' of 0 has no end");
  const int64_t low = whole(step > 0 ? start : limit);
  const int64_t high = whole(step > 0 ? limit : start);
  if (high <= low) return 0;
  // Neither the distance nor the step's magnitude need fit int64.
  const uint64_t distance = static_cast<uint64_t>(high) - static_cast<uint64_t>(low);
  const uint64_t magnitude =
      step > 0 ? static_cast<uint64_t>(step) : 0 - static_cast<uint64_t>(step);
  return static_cast<int64_t>(std::min<uint64_t>((distance - 1) / magnitude + 1, INT64_MAX));
}

PartialShape RangeShape(const ShapeCall& call) {
  for (size_t i = 0; i < 3; ++i) {
    if (call.known(i) == nullptr) return UnknownDims(1);
    RequireOneElement(*call.known(i), std::array{"start", "limit", "delta"}[i]);
  }
  return Dims{RangeLength(call.device(), *call.known(0), *call.known(1), *call.known(2))};
}

// A fixed count lets the compiler use vectors.
constexpr size_t kRangeBlock = 512;

void CountUp(double first, double start, double delta, double* values) {
  for (int32_t i = 0; i < int32_t{kRangeBlock}; ++i) values[i] = (first + i) * delta + start;
}

void CountUp(uint64_t first, uint64_t start, uint64_t delta, uint64_t* values) {
  // Offsets from one counter, so that no vector of values waits for the one before. GCC 12 gives
  // wrong values for eight separate counters.
  std::array<uint64_t, 8> offsets;
  for (size_t i = 0; i < offsets.size(); ++i) offsets[i] = i * delta;
  for (size_t done = 0; done < kRangeBlock; done += offsets.size()) {
    const uint64_t value = (first + done) * delta + start;
#pragma GCC unroll 8
    for (size_t i = 0; i < offsets.size(); ++i) values[done + i] = value + offsets[i];
  }
}

// Each element is start + i * delta in the type Wide, so that rounding does not add up. Integers
// wrap around as unsigned ones.
template <typename Wide>
void FillRange(const RoutineCall& call, ElementType wide, Tensor& output) {
  const BlockCaster widen(call.device().kernels(), output.type(), wide);
  const BlockCaster narrow(call.device().kernels(), wide, output.type());
  Wide start{};
  Wide delta{};
  widen(call.input(0).data(), 1, &start);
  widen(call.input(2).data(), 1, &delta);
  void* results = output.mutable_data();
  ParallelForRuns(call.device(), output.size(), 3, [&](size_t first, size_t count) {
    std::array<Wide, kRangeBlock> block;
    for (const size_t end = first + count; first < end; first += kRangeBlock) {
      const size_t length = std::min(kRangeBlock, end - first);
      void* target = AddBytes(results, first * narrow.destination_element_size());
      const bool is_direct = length == kRangeBlock && wide == output.type();
      Wide* values = is_direct ? static_cast<Wide*>(target) : block.data();
      CountUp(static_cast<Wide>(first), start, delta, values);
      if (!is_direct) narrow(values, length, target);
    }
  });
}

Routine PrepareRange(NodeSetup& node) {
  if (node.opset() >= 27) node.Ignore("stash_type");
  return {[type = node.input_type(0)](const RoutineCall& call) {
    Tensor& output = call.Output(0, type, RangeShape(call));
    kFloatTypes.contains(type) ? FillRange<double>(call, ElementType::kFloat64, output)
                               : FillRange<uint64_t>(call, ElementType::kInt64, output);
  }};
}

// For the operator Shape, which gives some of its input's dimensions.
class ShapeShape {
 public:
  explicit ShapeShape(NodeSetup& node)
      : start_(node.opset() >= 15 ? node.Int("start", 0) : 0),
        end_(node.opset() >= 15 ? node.Int("end", INT64_MAX) : INT64_MAX) {}

  DimSpan Chosen(DimSpan dims) const {
    const auto clamp = [rank = std::ssize(dims)](int64_t axis) {
      return static_cast<size_t>(std::clamp<int64_t>(axis < 0 ? axis + rank : axis, 0, rank));
    };
    return dims.first(std::max(clamp(start_), clamp(end_))).subspan(clamp(start_));
  }

  PartialShape operator()(const ShapeCall& call) const {
    return Dims{std::ssize(Chosen(call.dims(0)))};
  }

 private:
  int64_t start_;
  int64_t end_;
};

Routine PrepareShape(NodeSetup& node) {
  return {[rule = ShapeShape(node)](const RoutineCall& call) {
    std::ranges::copy(
        rule.Chosen(call.input(0).shape().dims()),
        call.Output(0, ElementType::kInt64, rule(call)).mutable_values<int64_t>().begin());
  }};
}

PartialShape ScalarShape(const ShapeCall&) { return Dims(); }

Routine PrepareSize(NodeSetup&) {
  return {[](const RoutineCall& call) {
    call.Output(0, ElementType::kInt64, ScalarShape(call)).mutable_values<int64_t>()[0] =
        call.input(0).shape().element_count();
  }};
}

}  // namespace

OperatorList CreationOperators() {
  return {
      {{"Constant", kStorableTypes, kConstantValue, {0}}, kPure, InferConstant, PrepareConstant},
      {{"Zeros", kAllTypes, kFilled, {0}}, kPure, InferFilled, PrepareFilled<0>},
      {{"Ones", kAllTypes, kFilled, {0}}, kPure, InferFilled, PrepareFilled<1>},
      {{"ConstantOfShape", kStorableTypes, kFilledShape},
       kPure.ShapedBy(kAllInputs),
       Infer<ConstantOfShapeShape>,
       PrepareConstantOfShape},
      {{"EyeLike", kAllTypes, kEyeLike}, kPure.Reading({}), Infer<FirstInputShape>, PrepareEyeLike},
      {{"Range", kNumericTypes, relations::kOneElementType, {3}},
       kPure.ShapedBy(kAllInputs),
       Infer<RangeShape>,
       PrepareRange},
      {{"Shape", kStorableTypes, relations::kToInt64},
       kPure.Reading({}),
       Infer<ShapeShape>,
       PrepareShape},
      {{"Size", kStorableTypes, relations::kToInt64},
       kPure.Reading({}),
       Infer<ScalarShape>,
       PrepareSize},
  };
}

}  // namespace lanewise
