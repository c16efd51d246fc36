// Weight decay leaves subnormal numbers in the channels that training has abandoned. Intel's CPUs
// take about a hundred times as long to multiply one, which can triple the time of a whole model.
#include <algorithm>
#include <bit>
#include <cstdint>
#include <span>
#include <utility>
#include <vector>

#include "runtime/rewrites/rewrites.h"

namespace lanewise {
namespace {

// Magnitudes are compared by their bits, which no floating-point mode affects.
constexpr uint32_t Magnitude(float value) { return std::bit_cast<uint32_t>(value) & 0x7FFF'FFFF; }
constexpr uint32_t kLeastNormal = Magnitude(0x1p-126f);
constexpr uint32_t kLargestFinite = Magnitude(0x1.fffffep127f);
// Beside a weight of this size, a subnormal is far below the rounding error.
constexpr uint32_t kDwarfsSubnormals = Magnitude(0x1p-94f);

// Reading every weight would slow each load for the sake of a few models.
bool SampleHasSubnormal(std::span<const float> values) {
  constexpr size_t kSamples = 1024;
  for (size_t i = 0; i < values.size(); i += (values.size() / kSamples) | 1) {
    if (Magnitude(values[i]) != 0 && Magnitude(values[i]) < kLeastNormal) return true;
  }
  return false;
}

// A copy with zeros for the subnormals of each channel that also has ordinary weights. Element i
// is in channel i / run % channels. Undefined if the sample finds no subnormal.
Tensor WithoutSubnormals(const Tensor& weights, size_t channels, size_t run) {
  if (weights.type() != ElementType::kFloat32 || !SampleHasSubnormal(weights.values<float>()))
    return {};
  Tensor copy = weights.Clone();
  const std::span<float> values = copy.mutable_values<float>();
  std::vector<uint32_t> largest(channels);
  for (size_t i = 0; i < values.size(); ++i) {
    uint32_t& most = largest[i / run % channels];
    most = std::max(most, Magnitude(values[i]));
  }
  // Weights with an infinity or NaN do not come from training, so they are kept as written.
  if (std::ranges::max(largest) > kLargestFinite) return {};
  for (size_t i = 0; i < values.size(); ++i) {
    if (Magnitude(values[i]) < kLeastNormal && largest[i / run % channels] >= kDwarfsSubnormals)
      values[i] = 0;
  }
  return copy;
}

bool ZeroSubnormals(Editor& editor, FlatNode& layer) {
  if (!layer.Is("Conv") && !layer.Is("Gemm") && !layer.Is("MatMul")) return false;
  constexpr size_t kFewestWeights = 4096;
  const Tensor weights = editor.Constant(InputOrNone(layer, 1));
  if (weights.size() < kFewestWeights || weights.rank() < 2) return false;
  const bool channels_first =
      layer.Is("Conv") || AttributeOr<int64_t>(layer.attributes, "transB", 0) != 0;
  const auto channels =
      static_cast<size_t>(weights.shape()[channels_first ? 0 : weights.rank() - 1]);

  bool changed = false;
  for (size_t i = 1; i < layer.inputs.size(); ++i) {
    // A constant that several nodes share would be copied for each.
    if (layer.inputs[i] == kNoValue || editor.ReadCount(layer.inputs[i]) != 1) continue;
    // A subnormal bias makes an abandoned channel's output subnormal, for the next layer to
    // multiply.
    Tensor zeroed = i == 1 ? WithoutSubnormals(weights, channels,
                                               channels_first ? weights.size() / channels : 1)
                           : WithoutSubnormals(editor.Constant(layer.inputs[i]), 1, 1);
    if (!zeroed.defined()) continue;
    FlatNode replacement = layer;
    replacement.inputs[i] = editor.NewConstant(std::move(zeroed));
    editor.Replace(layer, std::move(replacement));
    changed = true;
  }
  return changed;
}

}  // namespace

bool ZeroSubnormalWeights(Editor& editor) {
  return editor.ForEachNode([&](FlatNode& node) { return ZeroSubnormals(editor, node); });
}

}  // namespace lanewise
