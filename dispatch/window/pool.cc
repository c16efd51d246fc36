#include "dispatch/window/pool.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>

#include "core/view.h"
#include "dispatch/interruption.h"
#include "dispatch/window/image_order.h"
#include "dispatch/window/separable_pool.h"
#include "dispatch/window/slide.h"

namespace lanewise {
namespace {

// Fewer channels than this leave most lanes idle.
constexpr size_t kFewPoolChannels = 8;

bool SeparatingHalvesTaps(const Window& window) {
  const WindowAxis& width = window.width();
  const auto outer_taps = static_cast<double>(window.axes[0].taps * window.axes[1].taps);
  const auto taps = static_cast<double>(width.taps);
  const double columns = static_cast<double>(width.output) * static_cast<double>(width.stride);
  return 2 * ((columns + taps) * outer_taps + columns * taps) <=
         static_cast<double>(width.output) * outer_taps * taps;
}

// Each of these says whether `x` is what gave a window its `maximum`. A NaN always is.
template <typename T>
bool GivesMaximum(T x, T maximum) {
  return static_cast<bool>(static_cast<int>(x == maximum) | static_cast<int>(std::isnan(x)));
}

bool GivesBFloat16Maximum(uint16_t x, uint16_t maximum) {
  const auto widen = [](uint32_t bits) { return std::bit_cast<float>(bits << 16); };
  return GivesMaximum(widen(x), widen(maximum));
}

bool GivesFloat16Maximum(uint16_t x, uint16_t maximum) {
  constexpr int kMagnitude = 0x7FFF;
  constexpr int kInfinity = 0x7C00;
  return x == maximum || ((x | maximum) & kMagnitude) == 0 || (x & kMagnitude) > kInfinity;
}

// The cost of comparing one tap, and the fixed cost of one window, in Device's units.
constexpr size_t kTapSearchWork = 10;
constexpr size_t kWindowSearchWork = 50;

// The place in one channel's image of the first tap that holds `maximum`, or -1 if all are padding.
// The taps are searched backwards to their end, since a branch on the data cannot be predicted.
template <typename T, bool (*kGivesMaximum)(T, T)>
int64_t PlaceOfMaximum(T maximum, const T* image, const Window& window, const Window::Row& row,
                       int64_t at, const std::array<Interval, 3>& taps, WorkMeter& meter) {
  const auto& [depth, height, width] = window.axes;
  int64_t found = -1;
  for (int64_t plane = taps[0].last; plane-- > taps[0].first;) {
    for (int64_t line = taps[1].last; line-- > taps[1].first;) {
      const int64_t start =
          (depth.Position(row.plane, plane) * height.input + height.Position(row.line, line)) *
          width.input;
      for (int64_t column = taps[2].last; column-- > taps[2].first;) {
        const int64_t place = start + width.Position(at, column);
        found += (place - found) & -static_cast<int64_t>(kGivesMaximum(image[place], maximum));
        meter.Add(kTapSearchWork);
      }
    }
  }
  return found;
}

template <typename T, bool (*kGivesMaximum)(T, T) = GivesMaximum<T>>
void FindPoolIndicesAs(Device& device, const Window& window, bool by_columns, const Tensor& input,
                       const Tensor& maxima, Tensor& indices) {
  const WindowAxis& depth = window.axes[0];
  const WindowAxis& height = window.axes[1];
  const WindowAxis& width = window.axes[2];
  const size_t pixels = window.Product(&WindowAxis::input);
  const auto* images = static_cast<const T*>(input.data());
  const auto* wanted = static_cast<const T*>(maxima.data());
  int64_t* found = indices.mutable_values<int64_t>().data();
  const auto length = static_cast<size_t>(width.output);
  const Interval interior = width.Interior();
  const size_t work = kWindowSearchWork + kTapSearchWork * std::min(window.taps(), pixels);
  device.ParallelFor(indices.size(), work, [&](size_t i, size_t end) {
    WorkMeter meter;
    while (i < end) {
      const Window::Row row = window.OutputRow(i / length);
      const int64_t start = row.image * static_cast<int64_t>(pixels);
      std::array<Interval, 3> taps{depth.TapsOf(row.plane), height.TapsOf(row.line)};
      for (auto at = static_cast<int64_t>(i % length); at < width.output && i < end; ++at, ++i) {
        taps[2] =
            at >= interior.first && at < interior.last ? Interval{0, width.taps} : width.TapsOf(at);
        int64_t place = PlaceOfMaximum<T, kGivesMaximum>(wanted[i], images + start, window, row, at,
                                                         taps, meter);
        if (by_columns && place >= 0) {
          const int64_t line = place / width.input;
          place = (place % width.input * height.input + line % height.input) * depth.input +
                  line / height.input;
        }
        found[i] = place < 0 ? place : start + place;
      }
    }
  });
}

}  // namespace

void Pool(Device& device, Pooling pooling, const Window& window, const Tensor& input,
          Tensor& output, const ElementwiseProgram* dequantize,
          const ElementwiseProgram* quantize) {
  if (output.size() == 0) return;
  // The choice fixes the order of additions, so it must not depend on the ISA.
  if (kFloatTypes.contains(input.type()) &&
      (SeparatingHalvesTaps(window) || output.size() / window.output_pixels() < kFewPoolChannels) &&
      PoolSeparably(device, pooling, window, input, output))
    return;
  const WindowKernels& kernels = device.kernels().window;
  const auto& by_type = pooling == Pooling::kMax ? kernels.max_pool : kernels.average_pool;
  const bool has_own_kernel = dequantize == nullptr && by_type[TypeIndex(input.type())] != nullptr;
  const ElementType type = has_own_kernel ? input.type() : ElementType::kFloat32;
  Slide(device, by_type[TypeIndex(type)], window,
        {.type = type,
         .counts_padding = pooling == Pooling::kAverageCountingPadding,
         .keeps_sum = pooling == Pooling::kSum,
         .dequantize = dequantize,
         .quantize = quantize},
        input, output);
}

void PoolPlanes(Device& device, Pooling pooling, Window window, const Tensor& input,
                Tensor& output) {
  if (output.size() == 0) return;
  constexpr int64_t kLeastWidth = 8;
  const auto channels = static_cast<size_t>(input.shape()[1]);
  if (kFloatTypes.contains(input.type()) &&
      (window.width().output >= kLeastWidth || channels < kFewPoolChannels)) {
    Window planes = window;
    planes.batch *= channels;
    // Planes of one row each are the rows of one plane, which takes fewer calls.
    if (const WindowAxis& height = window.axes[1]; input.rank() == 3 && height.taps == 1)
      planes.axes[1].input = planes.axes[1].output =
          static_cast<int64_t>(std::exchange(planes.batch, 1));
    if (PoolSeparably(device, pooling, planes, input, output)) return;
  }
  // The images of a batch of bytes are pooled as further channels, which fills more lanes.
  const auto joined = [&](const Tensor& images) {
    const Shape& shape = images.shape();
    return kFloatTypes.contains(images.type())
               ? images
               : images.Reshaped(WithDim(WithDim(shape, 0, 1), 1, shape.Product(0, 2)));
  };
  Tensor results = joined(output);
  window.batch = static_cast<size_t>(results.shape()[0]);
  WithChannelsLast(device, joined(input), results, [&](const Tensor& image, Tensor& pooled) {
    Pool(device, pooling, window, image, pooled);
  });
}

void FindPoolIndices(Device& device, const Window& window, bool by_columns, const Tensor& input,
                     const Tensor& maxima, Tensor& indices) {
  using enum ElementType;
  auto* find = &FindPoolIndicesAs<uint8_t>;
  if (input.type() == kFloat64) find = FindPoolIndicesAs<double>;
  if (input.type() == kFloat32) find = FindPoolIndicesAs<float>;
  if (input.type() == kFloat16) find = FindPoolIndicesAs<uint16_t, GivesFloat16Maximum>;
  if (input.type() == kBFloat16) find = FindPoolIndicesAs<uint16_t, GivesBFloat16Maximum>;
  find(device, window, by_columns, input, maxima, indices);
}

}  // namespace lanewise
