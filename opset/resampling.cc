#include "opset/resampling.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "core/memory.h"
#include "dispatch/copy.h"

namespace lanewise {
namespace {

int64_t Nearest(Resampling::Rounding rounding, double position, int64_t length) {
  using enum Resampling::Rounding;
  const double whole = rounding == kHalfDown ? std::ceil(position - 0.5)
                       : rounding == kUp     ? std::ceil(position)
                                         : std::floor(position + (rounding == kHalfUp ? 0.5 : 0));
  return static_cast<int64_t>(std::clamp(whole, 0.0, static_cast<double>(length - 1)));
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
  const auto x = static_cast<double>(at);
  const auto input = static_cast<double>(axis.input);
  const auto unscaled = [&](double value) { return value * axis.original / axis.stretched; };
  // Before it is rounded to whole elements.
  const double length = input * axis.stretched / axis.original;
  switch (coordinates) {
    case Coordinates::kHalfPixel:
      return unscaled(x + 0.5) - 0.5;
    case Coordinates::kHalfPixelSymmetric:
      return input / 2 * (1 - static_cast<double>(axis.output) / length) + unscaled(x + 0.5) - 0.5;
    case Coordinates::kPytorchHalfPixel:
      return axis.output > 1 ? unscaled(x + 0.5) - 0.5 : 0;
    case Coordinates::kAlignCorners:
      return axis.output > 1 ? x * (input - 1) / (length - 1) : 0;
    case Coordinates::kCrop:
      return axis.start * (input - 1) +
             (axis.output > 1 ? x * (axis.end - axis.start) * (input - 1) / (length - 1)
                              : (axis.end - axis.start) * (input - 1) / 2);
    case Coordinates::kHalfPixelForNearest:
      return unscaled(x + 0.5);
    default:
      return unscaled(x);
  }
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
    index = Nearest(rounding, Position(resized, at++), resized.input);
  GatherSlices(device, input, split, indices, output);
}

}  // namespace lanewise
