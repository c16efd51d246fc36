#include "dispatch/window/resampling.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "core/memory.h"
#include "dispatch/movement/copy.h"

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

// Resampling::Position, where unscaled(x) is x over the scale, in some arithmetic.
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

// The element that nearest mode picks. A position on the edge between two is tipped by rounding, so
// this follows the float32 arithmetic that models were tested with. In it 1 / 0.2f is 5, as meant.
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
  // Sizes give the exact position, which stands unless PyTorch strays in the same way.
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

template <typename T, typename Index>
void Interpolate(Device& device, const Resampling& how, const ResizedAxis& axis,
                 const AxisSplit& split, const Tensor& input, Tensor& output) {
  if (axis.input > std::numeric_limits<Index>::max())
    FailUnsupported("interpolating along ", axis.input, " elements is above the limit of 2^31");
  // When shrinking, a wider filter keeps fine detail from turning into false patterns.
  const double narrowing = how.antialiases ? std::min(axis.stretched / axis.original, 1.0) : 1;
  const auto reach =
      static_cast<int64_t>(std::ceil((how.mode == Resampling::Mode::kLinear ? 1 : 2) / narrowing));
  const Shape table{2 * reach, axis.output};
  Tensor index_table = device.cache().Allocate(ElementTypeOf<Index>(), table);
  Tensor weight_table = device.cache().Allocate(ElementTypeOf<T>(), table);
  Index* indices = index_table.mutable_values<Index>().data();
  T* weights = weight_table.mutable_values<T>().data();
  for (int64_t at = 0; at < axis.output; ++at) {
    // Only a crop lies further out, and that is overwritten.
    const double position = std::clamp(how.Position(axis, at), -static_cast<double>(reach),
                                       static_cast<double>(axis.input + reach));
    const int64_t first = static_cast<int64_t>(std::floor(position)) - reach + 1;
    const auto weight = [&](int64_t i) {
      return how.excludes_outside && (i < 0 || i >= axis.input)
                 ? 0
                 : Weight(how, (static_cast<double>(i) - position) * narrowing);
    };
    double total = 0;
    for (int64_t tap = 0; tap < 2 * reach; ++tap) total += weight(first + tap);
    for (int64_t tap = 0; tap < 2 * reach; ++tap) {
      indices[tap * axis.output + at] =
          static_cast<Index>(std::clamp<int64_t>(first + tap, 0, axis.input - 1));
      weights[tap * axis.output + at] =
          static_cast<T>(total == 0 ? 0 : weight(first + tap) / total);
    }
  }
  const auto length = static_cast<size_t>(axis.output);
  const auto taps = static_cast<size_t>(2 * reach);
  T* results = output.mutable_values<T>().data();
  device.ParallelFor(split.outer, 2 * taps * length * split.inner, [&](size_t begin, size_t end) {
    device.kernels().window.blend[TypeIndex(input.type())](
        {end - begin, split.length, length, split.inner, taps, indices, weights,
         &input.values<T>()[begin * split.length * split.inner],
         results + begin * length * split.inner});
  });
}

}  // namespace

double Resampling::Position(const ResizedAxis& axis, int64_t at) const {
  return PositionBy(coordinates, axis, at,
                    [&](double x) { return x * axis.original / axis.stretched; });
}

void Resampling::Run(Device& device, const ResizedAxis& resized, size_t axis, const Tensor& input,
                     Tensor& output) const {
  const AxisSplit split = AxisSplit::Of(input.shape(), axis, axis + 1);
  if (mode != Mode::kNearest)
    return (input.type() == ElementType::kFloat32
                ? Interpolate<float, int32_t>
                : Interpolate<double, int64_t>)(device, *this, resized, split, input, output);
  Tensor indices = device.cache().Allocate(ElementType::kInt64, {resized.output});
  int64_t at = 0;
  for (int64_t& index : indices.mutable_values<int64_t>())
    index = NearestIndex(*this, resized, at++);
  GatherSlices(device, input, split, indices, output);
}

}  // namespace lanewise
