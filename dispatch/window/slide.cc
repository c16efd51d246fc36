#include "dispatch/window/window.h"

#include <algorithm>

#include "core/memory.h"
#include "dispatch/elementwise/elementwise.h"

namespace lanewise {

void Slide(Device& device, void (*kernel)(const WindowRow&), const Window& window,
           const SlideOptions& options, const Tensor& input, Tensor& output) {
  if (output.size() == 0) return;
  const size_t channels = output.size() / window.output_pixels();
  const size_t size = ElementSize(output.type());
  const auto& [depth, height, width] = window.axes;
  const auto elements = [&](int64_t pixels) { return static_cast<size_t>(pixels) * channels; };
  // A long row, such as a whole sound, is shared out in parts.
  constexpr int64_t kPartPixels = 512;
  const size_t parts = DivideUp(static_cast<size_t>(width.output), kPartPixels);
  // No more taps are read than there are pixels.
  const size_t taps = std::min(window.taps(), window.Product(&WindowAxis::input));
  const size_t work = std::min(elements(std::min(width.output, kPartPixels)), Device::kSliceWork) *
                      std::min(taps / 2 + 1, Device::kSliceWork);
  void* results = output.mutable_data();
  device.ParallelFor(window.output_rows() * parts, work, [&](size_t begin, size_t end) {
    for (size_t task = begin; task < end; ++task) {
      const Window::Row at = window.OutputRow(task / parts);
      const Interval planes = depth.TapsOf(at.plane);
      const Interval lines = height.TapsOf(at.line);
      const bool reads = planes.size() > 0 && lines.size() > 0;
      const size_t offset = task / parts * elements(width.output);
      const int64_t first = static_cast<int64_t>(task % parts) * kPartPixels;
      const WindowRow row{
          .channels = channels,
          .axis = width,
          .outputs = {first, std::min(first + kPartPixels, width.output)},
          .planes = {reads ? static_cast<size_t>(planes.size()) : 0,
                     static_cast<size_t>(depth.dilation) * elements(height.input * width.input),
                     elements(height.taps * width.taps)},
          .rows = {static_cast<size_t>(lines.size()),
                   static_cast<size_t>(height.dilation) * elements(width.input),
                   elements(width.taps)},
          .input = reads ? AddBytes(input.data(), window.InputPixel(at, planes.first, lines.first) *
                                                      channels * size)
                         : nullptr,
          .weights =
              reads && options.weights != nullptr
                  ? AddBytes(
                        options.weights,
                        elements((planes.first * height.taps + lines.first) * width.taps) * size)
                  : nullptr,
          .output = AddBytes(results, offset * size),
          .finishing = options.epilogue.At(offset, 0, size).finishing,
          .outer_count = static_cast<double>(depth.CountedTaps(at.plane, options.counts_padding)) *
                         static_cast<double>(height.CountedTaps(at.line, options.counts_padding)),
          .counts_padding = options.counts_padding};
      kernel(row);
      if (options.epilogue.activation == nullptr) continue;
      TransformInPlace(device.kernels(), *options.epilogue.activation,
                       AddBytes(row.output, elements(first) * size), elements(row.outputs.size()));
    }
  });
}

}  // namespace lanewise
