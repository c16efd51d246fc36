#include "dispatch/window/resampling_taps.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "core/fail.h"
#include "dispatch/interruption.h"

namespace lanewise {
namespace {

// A position within `tolerance` of halfway between two elements counts as halfway.
int64_t Nearest(Resampling::Rounding rounding, double position, int64_t length,
                double tolerance = 0) {
  using enum Resampling::Rounding;
  const double whole = rounding == kHalfDown ? std::ceil(position - 0.5 - tolerance)
                       : rounding == kHalfUp ? std::floor(position + 0.5 + tolerance)
                       : rounding == kUp     ? std::ceil(position)
                                             : std::floor(position);
  return static_cast<int64_t>(std::clamp(whole, 0.0, static_cast<double>(length - 1)));
}

// Resampling::Position, with unscaled(x) to divide x by the scale in the caller's precision.
template <class Unscale>
double PositionBy(Resampling::Coordinates coordinates, const ResizedAxis& axis, int64_t at,
                  const Unscale& unscaled) {
  using enum Resampling::Coordinates;
  const auto x = static_cast<double>(at);
  const auto input = static_cast<double>(axis.input);
  const auto output = static_cast<double>(axis.output);
  switch (coordinates) {
    case kHalfPixel:
      return unscaled(x + 0.5) - 0.5;
    case kHalfPixelSymmetric:
      return (input - unscaled(output)) / 2 + unscaled(x + 0.5) - 0.5;
    case kPytorchHalfPixel:
      return axis.output > 1 ? unscaled(x + 0.5) - 0.5 : 0;
    case kAlignCorners:
      return axis.output > 1 ? x * (input - 1) / (output - 1) : 0;
    case kCrop:
      return axis.start * (input - 1) +
             (axis.output > 1 ? x * (axis.end - axis.start) * (input - 1) / (output - 1)
                              : (axis.end - axis.start) * (input - 1) / 2);
    case kHalfPixelForNearest:
      return unscaled(x + 0.5);
    default:
      return unscaled(x);
  }
}

// The element that nearest mode picks. Rounding errors decide a position on the edge between two
// elements, so this follows the float32 arithmetic of the runtimes that models were tested with.
// There 1 / 0.2f is 5, as the model's author meant.
int64_t NearestIndex(const Resampling& how, const ResizedAxis& axis, int64_t at) {
  constexpr int64_t kLongestInFloat32 = int64_t{1} << 22;
  const int64_t exact = Nearest(how.rounding, how.Position(axis, at), axis.input);
  if (std::max(axis.input, axis.output) > kLongestInFloat32) return exact;
  const auto stretched = static_cast<float>(axis.stretched);
  const auto original = static_cast<float>(axis.original);
  const auto index_by = [&](double tolerance, const auto& unscaled) {
    return Nearest(how.rounding, PositionBy(how.coordinates, axis, at, unscaled), axis.input,
                   tolerance);
  };
  const int64_t onnx_runtime =
      index_by(1e-6, [&](double x) { return static_cast<float>(x) / (stretched / original); });
  if (!axis.by_size || onnx_runtime == exact) return onnx_runtime;
  // With sizes the exact element stands, unless PyTorch and ONNX Runtime pick the same other one.
  const int64_t pytorch =
      index_by(0, [&](double x) { return static_cast<float>(x) * (original / stretched); });
  return pytorch == onnx_runtime ? pytorch : exact;
}

double Weight(const Resampling& how, double distance) {
  const double a = how.cubic_a;
  const double x = std::abs(distance);
  if (how.mode == Resampling::Mode::kLinear) return std::max(1 - x, 0.0);
  if (x <= 1) return ((a + 2) * x - (a + 3)) * x * x + 1;
  return x < 2 ? ((x - 5) * x + 8) * x * a - 4 * a : 0;
}

// When shrinking, a wider filter keeps fine detail from turning into false patterns. Distances are
// multiplied by this.
double FilterNarrowing(const Resampling& how, const ResizedAxis& axis) {
  return how.antialiases ? std::min(axis.stretched / axis.original, 1.0) : 1;
}

template <typename T, typename Index>
void FillWeightedTaps(Device& device, const Resampling& how, const ResizedAxis& axis,
                      size_t first_output, ResamplingTaps& taps) {
  if (axis.input > std::numeric_limits<Index>::max())
    FailUnsupported("interpolating along ", axis.input, " elements is above the limit of 2^31");
  const double narrowing = FilterNarrowing(how, axis);
  const auto count = static_cast<int64_t>(taps.count);
  const auto outputs = static_cast<int64_t>(taps.outputs);
  const int64_t reach = count / 2;
  device.cache().Allocate(taps.indices, ElementTypeOf<Index>(), {count, outputs});
  device.cache().Allocate(taps.weights, ElementTypeOf<T>(), {count, outputs});
  Index* indices = taps.indices.mutable_values<Index>().data();
  T* weights = taps.weights.mutable_values<T>().data();
  WorkMeter meter;
  for (int64_t at = 0; at < outputs; ++at) {
    // Only a crop has positions further out, and their outputs are overwritten.
    const double position =
        std::clamp(how.Position(axis, static_cast<int64_t>(first_output) + at),
                   -static_cast<double>(reach), static_cast<double>(axis.input + reach));
    const int64_t first = static_cast<int64_t>(std::floor(position)) - reach + 1;
    const auto weight = [&](int64_t i) {
      meter.Add(ResamplingTaps::kWorkEach / 2);
      return how.excludes_outside && (i < 0 || i >= axis.input)
                 ? 0
                 : Weight(how, (static_cast<double>(i) - position) * narrowing);
    };
    double total = 0;
    for (int64_t tap = 0; tap < count; ++tap) total += weight(first + tap);
    for (int64_t tap = 0; tap < count; ++tap) {
      indices[tap * outputs + at] =
          static_cast<Index>(std::clamp<int64_t>(first + tap, 0, axis.input - 1));
      weights[tap * outputs + at] = static_cast<T>(total == 0 ? 0 : weight(first + tap) / total);
    }
  }
}

void FillNearestTaps(Device& device, const Resampling& how, const ResizedAxis& axis,
                     size_t first_output, ResamplingTaps& taps) {
  device.cache().Allocate(taps.indices, ElementType::kInt64, {static_cast<int64_t>(taps.outputs)});
  WorkMeter meter;
  auto at = static_cast<int64_t>(first_output);
  for (int64_t& index : taps.indices.mutable_values<int64_t>()) {
    index = NearestIndex(how, axis, at++);
    meter.Add(2 * ResamplingTaps::kWorkEach);
  }
}

// Narrows the range of inputs to those that the taps read.
template <typename Index>
void TrimInputs(ResamplingTaps& taps) {
  const std::span indices = taps.indices.mutable_values<Index>();
  const auto [lowest, highest] = std::ranges::minmax(indices);
  for (Index& index : indices) index -= lowest;
  taps.first_input = static_cast<size_t>(lowest);
  taps.inputs = static_cast<size_t>(highest - lowest) + 1;
}

}  // namespace

double Resampling::Position(const ResizedAxis& axis, int64_t at) const {
  return PositionBy(coordinates, axis, at,
                    [&](double x) { return x * axis.original / axis.stretched; });
}

size_t ResamplingTaps::Count(const Resampling& how, const ResizedAxis& axis) {
  if (how.mode == Resampling::Mode::kNearest) return 1;
  const double reach = how.mode == Resampling::Mode::kLinear ? 1 : 2;
  return 2 * static_cast<size_t>(std::ceil(reach / FilterNarrowing(how, axis)));
}

ResamplingTaps ResamplingTaps::Make(Device& device, const Resampling& how, const ResizedAxis& axis,
                                    ElementType type, size_t first_output, size_t outputs) {
  ResamplingTaps taps{Count(how, axis), outputs, 0, static_cast<size_t>(axis.input)};
  const auto fill = how.mode == Resampling::Mode::kNearest ? FillNearestTaps
                    : type == ElementType::kFloat32        ? FillWeightedTaps<float, int32_t>
                                                           : FillWeightedTaps<double, int64_t>;
  fill(device, how, axis, first_output, taps);
  if (outputs != static_cast<size_t>(axis.output))
    taps.indices.type() == ElementType::kInt32 ? TrimInputs<int32_t>(taps)
                                               : TrimInputs<int64_t>(taps);
  return taps;
}

}  // namespace lanewise
