// The random operators. Each run draws anew, and a `seed` fixes the whole series of a node's runs.
#include <algorithm>
#include <cmath>
#include <cstring>

#include "dispatch/elementwise/conversion.h"
#include "dispatch/interruption.h"
#include "dispatch/line/lines.h"
#include "dispatch/random/random.h"
#include "opset/schema/axes.h"
#include "opset/schema/definition.h"

namespace lanewise {
namespace {

constexpr TypeRelation kRandomOfShape[] = {
    {relations::kSameElementType, Output(0)},
    {relations::kTypeFromAttribute, Output(0), kFloat32Type, "dtype"},
};

constexpr TypeRelation kRandomLike[] = {
    {relations::kSameElementType, Input(0)},
    {relations::kSameElementType, Output(0), kFloatTypes},
    {relations::kTypeFromAttribute, Input(0) | Output(0), {}, "dtype"},
};

constexpr TypeRelation kBernoulli[] = {
    {relations::kSameElementType, Input(0)},
    {relations::kSameElementType, Output(0), kAllTypes},
    {relations::kTypeFromAttribute, Input(0) | Output(0), {}, "dtype"},
};

constexpr TypeRelation kMultinomial[] = {
    {relations::kSameElementType, Input(0)},
    {relations::kSameElementType, Output(0), kIndexTypes},
    {relations::kTypeFromAttribute, Output(0), {ElementType::kInt32}, "dtype"},
};

RandomKeys ReadRandomKeys(NodeSetup& node) {
  node.Ignore("dtype");
  return RandomKeys(node.Has("seed") ? std::optional(node.Float("seed", 0)) : std::nullopt);
}

// That of the input, or else the attribute `shape`.
class RandomShape {
 public:
  explicit RandomShape(NodeSetup& node) {
    if (node.input_count() == 0) shape_ = node.Require<std::vector<int64_t>>("shape");
  }

  Dims operator()(const ShapeCall& call) const {
    return call.input_count() == 0 ? Dims(shape_) : call.dims(0);
  }

 private:
  Shape shape_;
};

Routine RandomRoutine(NodeSetup& node, ElementwiseProgram program, bool reads_input = false) {
  return {[=, program = std::move(program), rule = RandomShape(node),
           keys = ReadRandomKeys(node)](const RoutineCall& call) {
    FillRandomly(call.device(), keys.Next(), program, reads_input ? &call.input(0) : nullptr,
                 call.Output(0, program.output_types[0], rule(call)));
  }};
}

// The greatest value of the type that is below `limit`, which is finite.
double GreatestBelow(Device& device, double limit, ElementType type) {
  Tensor scalar = ScalarTensor(device, limit, type);
  const double rounded = ScalarValue(device, scalar);
  if (rounded < limit) return rounded;
  uint64_t bits = 0;
  std::memcpy(&bits, scalar.data(), scalar.byte_size());
  const uint64_t sign = uint64_t{1} << (ElementBits(type) - 1);
  bits = rounded > 0 ? bits - 1 : (bits | sign) + 1;
  std::memcpy(scalar.mutable_data(), &bits, scalar.byte_size());
  return ScalarValue(device, scalar);
}

Routine PrepareRandomUniform(NodeSetup& node) {
  const ElementType type = node.output_type(0);
  const double low = node.Float("low", 0);
  const double high = node.Float("high", 1);
  if (!(low <= high) || !std::isfinite(high - low))
    FailModel("'low' and 'high' are ", low, " and ", high, ", but must be finite and in order");
  RandomProgram program(node.kernels(), ComputeType(type));
  // Halves keep the width of the widest range finite.
  const auto part = program.Apply("Mul", {program.Uniform(), program.Number((high - low) / 2)});
  const auto value =
      program.Apply("Add", {program.Apply("Add", {part, program.Number(low)}), part});
  // Rounding could otherwise give `high` itself.
  const double most = std::max(low, GreatestBelow(node.device(), high, type));
  return RandomRoutine(node, program.Finish(program.Cast(
                                 program.Apply("Min", {value, program.Number(most)}), type)));
}

Routine PrepareRandomNormal(NodeSetup& node) {
  const ElementType type = node.output_type(0);
  RandomProgram program(node.kernels(), ComputeType(type));
  const auto scaled =
      program.Apply("Mul", {program.Normal(), program.Number(node.Float("scale", 1))});
  const auto value = program.Apply("Add", {scaled, program.Number(node.Float("mean", 0))});
  return RandomRoutine(node, program.Finish(program.Cast(value, type)));
}

Routine PrepareBernoulli(NodeSetup& node) {
  const ElementType type = ComputeType(node.input_type(0));
  RandomProgram program(node.kernels(), type, node.input_type(0));
  const auto hit = program.Apply("Less", {program.Uniform(), program.Cast(program.extra(), type)});
  return RandomRoutine(node, program.Finish(program.Cast(hit, node.output_type(0))), true);
}

class MultinomialShape {
 public:
  explicit MultinomialShape(NodeSetup& node) : samples_(node.Int("sample_size", 1)) {
    if (samples_ < 0) FailModel("the attribute 'sample_size' is ", samples_);
  }

  Dims operator()(const ShapeCall& call) const {
    return {RequireDims(call, 0, "input", {kUnknownDim, kUnknownDim})[0], samples_};
  }

 private:
  int64_t samples_;
};

// Each row's running sum of probabilities, in float64.
Tensor CumulativeProbabilities(Device& device, const Tensor& logits) {
  const AxisSplit rows = AxisSplit::Of(logits.shape(), 1, 2);
  Tensor totals = device.cache().Allocate(ElementType::kFloat64, logits.shape());
  MapLines(device, device.kernels().normalize.softmax, ComputeType(logits.type()), {}, logits, rows,
           totals);
  MapLines(device, device.kernels().scan.running_sum, ElementType::kFloat64, {}, totals, rows,
           totals);
  return totals;
}

Routine PrepareMultinomial(NodeSetup& node) {
  RandomProgram uniform(node.kernels(), ElementType::kFloat64);
  return {[rule = MultinomialShape(node), keys = ReadRandomKeys(node),
           program = uniform.Finish(uniform.Uniform()), type = node.output_type(0),
           narrow = Converter(node.kernels(), ElementType::kFloat64, node.output_type(0))](
              const RoutineCall& call) {
    Device& device = call.device();
    const uint64_t key = keys.Next();
    Tensor& output = call.Output(0, type, rule(call));
    if (output.size() == 0) return;
    const auto classes = static_cast<size_t>(call.input(0).shape()[1]);
    const auto samples = static_cast<size_t>(output.shape()[1]);
    if (classes == 0) FailArgument("there are no classes to draw from");
    const Tensor totals = CumulativeProbabilities(device, call.input(0));
    // Each uniform draw is replaced with the class that it falls in.
    narrow.Into(device, output, [&](Tensor& result) {
      FillRandomly(device, key, program, nullptr, result);
      double* draws = result.mutable_values<double>().data();
      ParallelForWithChecks(device, result.size(), 300, 10'000, [&](size_t begin, size_t end) {
        for (size_t i = begin; i < end; ++i) {
          const std::span row = totals.values<double>().subspan(i / samples * classes, classes);
          if (!(row.back() > 0))
            FailArgument("row ", i / samples,
                         " gives no probabilities: it holds NaN or infinity, or only -infinity");
          const auto found =
              std::ranges::upper_bound(row.first(classes - 1), draws[i] * row.back());
          draws[i] = static_cast<double>(found - row.begin());
        }
      });
    });
  }};
}

}  // namespace

OperatorList RandomOperators() {
  constexpr Traits kRandom = Traits().ShapedBy({});
  const auto of_shape = [&](std::string_view name, Prepare* prepare) {
    return OperatorDefinition{
        {name, kFloatTypes, kRandomOfShape, {0}}, kRandom, Infer<RandomShape>, prepare};
  };
  const auto like = [&](std::string_view name, Prepare* prepare) {
    return OperatorDefinition{
        {name, kAllTypes, kRandomLike}, kRandom.Reading({}), Infer<RandomShape>, prepare};
  };
  return {
      of_shape("RandomUniform", PrepareRandomUniform),
      of_shape("RandomNormal", PrepareRandomNormal),
      like("RandomUniformLike", PrepareRandomUniform),
      like("RandomNormalLike", PrepareRandomNormal),
      {{"Bernoulli", kFloatTypes, kBernoulli}, kRandom, Infer<RandomShape>, PrepareBernoulli},
      {{"Multinomial", kFloatTypes, kMultinomial},
       kRandom,
       Infer<MultinomialShape>,
       PrepareMultinomial},
  };
}

}  // namespace lanewise
