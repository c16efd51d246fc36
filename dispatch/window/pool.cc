#include "dispatch/window/pool.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>

#include "dispatch/interruption.h"
#include "dispatch/window/slide.h"

namespace lanewise {
namespace {

// Each of these says whether `x` is what gave a window its `maximum`. A NaN always is.
template <typename T>
bool GivesMaximum(T x, T maximum) {
  return x == maximum || std::isnan(x);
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

// Comparing one tap, and setting out on one window, in Device's units.
constexpr size_t kTapSearchWork = 10;
constexpr size_t kWindowSearchWork = 200;

// The place in one channel's image of the first tap that holds `maximum`, or -1 if all are padding.
template <typename T, bool (*kGivesMaximum)(T, T)>
int64_t PlaceOfMaximum(T maximum, const T* image, const Window& window,
                       const std::array<int64_t, 3>& at, bool by_columns, WorkMeter& meter) {
  const auto& [depth, height, width] = window.axes;
  const std::array taps = {depth.TapsOf(at[0]), height.TapsOf(at[1]), width.TapsOf(at[2])};
  for (int64_t plane = taps[0].first; plane < taps[0].last; ++plane) {
    for (int64_t line = taps[1].first; line < taps[1].last; ++line) {
      for (int64_t column = taps[2].first; column < taps[2].last; ++column) {
        const int64_t z = depth.Position(at[0], plane);
        const int64_t y = height.Position(at[1], line);
        const int64_t x = width.Position(at[2], column);
        const int64_t place = (z * height.input + y) * width.input + x;
        if (kGivesMaximum(image[place], maximum))
          return by_columns ? (x * height.input + y) * depth.input + z : place;
        meter.Add(kTapSearchWork);
      }
    }
  }
  return -1;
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
  const size_t work = kWindowSearchWork + kTapSearchWork * std::min(window.taps(), pixels);
  device.ParallelFor(indices.size(), work, [&](size_t begin, size_t end) {
    WorkMeter meter;
    for (auto i = static_cast<int64_t>(begin); i < static_cast<int64_t>(end); ++i) {
      const int64_t row = i / width.output;
      const int64_t start = row / height.output / depth.output * static_cast<int64_t>(pixels);
      const int64_t place = PlaceOfMaximum<T, kGivesMaximum>(
          wanted[i], images + start, window,
          {row / height.output % depth.output, row % height.output, i % width.output}, by_columns,
          meter);
      found[i] = place < 0 ? place : start + place;
    }
  });
}

}  // namespace

void Pool(Device& device, Pooling pooling, const Window& window, const Tensor& input,
          Tensor& output, const ElementwiseProgram* dequantize,
          const ElementwiseProgram* quantize) {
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
