// The window functions and MelWeightMatrix. They compute in float64, and cast once.
#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include "dispatch/elementwise/elementwise.h"
#include "dispatch/interruption.h"
#include "dispatch/movement/copy.h"
#include "dispatch/signal/unit_roots.h"
#include "opset/schema/axes.h"
#include "opset/schema/definition.h"

namespace lanewise {
namespace {

constexpr TypeRelation kWindowFunction[] = {
    {relations::kSameElementType, Input(0)},
    {relations::kSameElementType, Output(0), kNumericTypes},
    {relations::kTypeFromAttribute, Output(0), kFloat32Type, "output_datatype"},
};

constexpr TypeRelation kMelWeightMatrix[] = {
    {relations::kSameElementType, Input(0) | Input(1) | Input(2)},
    {relations::kSameElementType, Input(3) | Input(4), kFloatTypes},
    {relations::kSameElementType, Output(0), kNumericTypes},
    {relations::kTypeFromAttribute, Output(0), kFloat32Type, "output_datatype"},
};

// The routine that casts what `fill` writes into a float64 tensor of the rule's shape.
template <class Fill>
Routine CastingRoutine(NodeSetup& node, Dims rule(const ShapeCall&), Fill fill) {
  node.Ignore("output_datatype");
  const ElementType type = node.output_type(0);
  return {
      [=, round = Converter(node.kernels(), ElementType::kFloat64, type)](const RoutineCall& call) {
        round.Into(call.device(), call.Output(0, type, rule(call)), [&](Tensor& values) {
          if (values.size() != 0) fill(call, values);
        });
      }};
}

Dims WindowFunctionShape(const ShapeCall& call) { return {CountAt(call, 0, "size")}; }

// w[n] = a[0] - a[1] cos(t) + a[2] cos(2 t), where t makes one turn over the window.
Routine PrepareCosineWindow(NodeSetup& node, std::array<double, 3> a) {
  return CastingRoutine(
      node, WindowFunctionShape,
      [a, is_periodic = node.Flag("periodic", true)](const RoutineCall& call, Tensor& values) {
        const std::span window = values.mutable_values<double>();
        const size_t period = is_periodic ? window.size() : window.size() - 1;
        // ONNX's formula divides by 0 here. NumPy and PyTorch give 1.
        if (period == 0) {
          window[0] = 1;
          return;
        }
        ForEachUnitRoot(
            call.device(), period, window.size(), [&](size_t n) { return n % period; },
            [&](size_t n, std::complex<double> root) {
              const double cosine = root.real();
              window[n] = a[0] + a[2] * (2 * cosine * cosine - 1) - a[1] * cosine;
            });
      });
}

Routine PrepareHammingWindow(NodeSetup& node) {
  if (node.opset() < 29) return PrepareCosineWindow(node, {25.0 / 46, 21.0 / 46, 0});
  return PrepareCosineWindow(node, {node.Float("alpha", 0.54f), node.Float("beta", 0.46f), 0});
}

Dims MelWeightShape(const ShapeCall& call) {
  const int64_t length = CountAt(call, 1, "dft_length");
  return {IsKnown(length) ? length / 2 + 1 : kUnknownDim, CountAt(call, 0, "num_mel_bins")};
}

// Each band is a triangle between three neighbouring edges, which are evenly spaced in
// log(1 + hertz / 700), and rounded down to a bin.
void FillMelWeights(const RoutineCall& call, Tensor& values) {
  Device& device = call.device();
  const auto apply = [&](std::string_view name) {
    return [kernel = device.kernels().FindElementwise(name, ElementType::kFloat64)](double x) {
      kernel({{&x}, &x, 1});
      return x;
    };
  };
  const auto log1p = apply("Log1p");
  const auto expm1 = apply("Expm1");
  const int64_t bins = values.shape()[0];
  const int64_t bands = values.shape()[1];
  const auto rate = static_cast<double>(CountAt(call, 2, "sample_rate", 1));
  const double length = static_cast<double>(CountAt(call, 1, "dft_length")) + 1;
  const auto pitch_at = [&](size_t input, std::string_view name) {
    const double hertz = ScalarValue(device, RequireOneElement(call.input(input), name));
    if (!(hertz >= 0 && length * hertz / rate < static_cast<double>(bins) + 1))
      FailArgument(Quoted(name), " is ", hertz, ", but must be from 0 to half the sample rate");
    return log1p(hertz / 700);
  };
  const double low = pitch_at(3, "lower_edge_hertz");
  const double step = (pitch_at(4, "upper_edge_hertz") - low) / static_cast<double>(bands + 2);
  if (step < 0) FailArgument("'lower_edge_hertz' is above 'upper_edge_hertz'");
  const auto edge = [&](int64_t i) {
    const double hertz = 700 * expm1(static_cast<double>(i) * step + low);
    return std::min(static_cast<int64_t>(length * hertz / rate), bins - 1);
  };

  Fill(device, nullptr, values);
  double* weights = values.mutable_values<double>().data();
  int64_t centre = edge(0);
  int64_t right = edge(1);
  ForEachWithChecks(static_cast<size_t>(bands), [&](size_t index) {
    const auto band = static_cast<int64_t>(index);
    const int64_t left = std::exchange(centre, std::exchange(right, edge(band + 2)));
    for (int64_t bin = left; bin < right; ++bin) {
      const int64_t foot = bin < centre ? left : right;
      weights[bin * bands + band] =
          static_cast<double>(std::abs(bin - foot)) / static_cast<double>(std::abs(centre - foot));
    }
    weights[centre * bands + band] = 1;
  });
}

}  // namespace

OperatorList FilterOperators() {
  const auto window = [](std::string_view name, Prepare* prepare) {
    return OperatorDefinition{{name, kIndexTypes, kWindowFunction},
                              kPure.ShapedBy(Input(0)),
                              Infer<WindowFunctionShape>,
                              prepare};
  };
  return {
      window("HannWindow",
             [](NodeSetup& node) { return PrepareCosineWindow(node, {0.5, 0.5, 0}); }),
      window("BlackmanWindow",
             [](NodeSetup& node) { return PrepareCosineWindow(node, {0.42, 0.5, 0.08}); }),
      window("HammingWindow", PrepareHammingWindow),
      {{"MelWeightMatrix", kIndexTypes, kMelWeightMatrix, {5}},
       kPure.ShapedBy(Input(0) | Input(1)),
       Infer<MelWeightShape>,
       [](NodeSetup& node) { return CastingRoutine(node, MelWeightShape, FillMelWeights); }},
  };
}

}  // namespace lanewise
