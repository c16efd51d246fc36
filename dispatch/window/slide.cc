#include "dispatch/window/slide.h"

#include <algorithm>

#include "core/memory.h"
#include "dispatch/elementwise/elementwise.h"
#include "dispatch/interruption.h"
#include "dispatch/product/conversion.h"

namespace lanewise {
namespace {

// The most that one kernel call covers: output pixels of one row, and taps along each axis.
struct SlideCut {
  int64_t pixels;
  int64_t planes;
  int64_t lines;
  int64_t taps;
};

// A high estimate for one tap of one pixel, in Device's units. On some ISAs, the last few channels
// take far longer than whole vectors do.
size_t MostTapWork(size_t channels) { return channels + 128; }

// Keeps each call short, so that a run can be stopped, and keeps converted blocks within L2. An
// axis of taps is cut only once those outside it are down to one tap, which preserves their order.
SlideCut CutSlide(const Window& window, size_t channels, bool converts) {
  constexpr int64_t kMostPixels = 512;
  constexpr int64_t kFewPixels = 16;
  constexpr double kMostConvertedElements = 64 << 10;
  const WindowAxis& width = window.width();
  const auto fits = [&](const SlideCut& cut) {
    const double rows = static_cast<double>(cut.planes) * static_cast<double>(cut.lines);
    const auto reads = static_cast<double>(cut.pixels * std::min(cut.taps, width.input));
    const int64_t span = (cut.pixels - 1) * width.stride + (cut.taps - 1) * width.dilation + 1;
    const auto columns = static_cast<double>(std::max(std::min(span, width.input), cut.pixels));
    return rows * reads * static_cast<double>(MostTapWork(channels)) <= Device::kSliceWork &&
           (!converts || rows * columns * static_cast<double>(channels) <= kMostConvertedElements);
  };
  const auto most_read = [](const WindowAxis& axis) {
    return std::clamp<int64_t>(axis.input, 1, axis.taps);
  };
  const auto halve = [](int64_t& count) { count = (count + 1) / 2; };
  SlideCut cut{std::min(width.output, kMostPixels), most_read(window.axes[0]),
               most_read(window.axes[1]), width.taps};
  while (!fits(cut)) {
    if (cut.pixels > kFewPixels) {
      halve(cut.pixels);
    } else if (cut.planes > 1) {
      halve(cut.planes);
    } else if (cut.lines > 1) {
      halve(cut.lines);
    } else if (cut.taps > most_read(width)) {
      // In a window wider than the image, the taps that two pixels read can lie very far apart.
      cut.pixels = 1;
      cut.taps = most_read(width);
    } else if (cut.taps > 1) {
      halve(cut.taps);
    } else {
      if (cut.pixels <= 1) break;
      halve(cut.pixels);
    }
  }
  return cut;
}

// Computes parts of output rows on one thread.
class Slider {
 public:
  Slider(Device& device, void (*kernel)(const WindowRow&), const Window& window,
         const SlideOptions& options, const Tensor& input, size_t channels, const SlideCut& cut)
      : device_(device),
        kernel_(kernel),
        window_(window),
        options_(options),
        input_(input),
        channels_(channels),
        cut_(cut),
        type_(options.type),
        writer_(device, type_) {}

  // Returns how many rows it computed, which is at most `most_rows`.
  size_t Run(size_t row, size_t most_rows, Interval pixels, ElementType output_type, void* output) {
    const auto& [depth, height, width] = window_.axes;
    const Window::Row at = window_.OutputRow(row);
    const size_t offset = row * Elements(width.output) + Elements(pixels.first);
    ResultWriter::Block block{output_type,
                              AddBytes(output, offset * ElementSize(output_type)),
                              static_cast<size_t>(pixels.size()),
                              channels_,
                              channels_,
                              options_.epilogue.At(offset, 0, output_type)};
    const ResultWriter::Sums sums = writer_.Begin(block);
    WindowRow call{
        .channels = channels_,
        .axis = width,
        .outputs = pixels,
        .output = sums.data,
        .finishing = sums.finishing,
        .outer_count = static_cast<double>(depth.CountedTaps(at.plane, options_.counts_padding)) *
                       static_cast<double>(height.CountedTaps(at.line, options_.counts_padding)),
        .counts_padding = options_.counts_padding,
        .keeps_sum = options_.keeps_sum};
    const Interval planes = depth.TapsOf(at.plane);
    const Interval lines = height.TapsOf(at.line);
    // Only a window that is cut along the row needs to know which taps these pixels read.
    const Interval taps = cut_.taps == width.taps ? Interval{0, width.taps}
                                                  : Interval{width.TapsOf(pixels.last - 1).first,
                                                             width.TapsOf(pixels.first).last};
    size_t rows = 1;
    if (planes.size() > 0 && lines.size() > 0 && taps.size() > 0) {
      if (most_rows > 1 && output_type == type_) {
        rows = FoldBand(at, lines, most_rows, call);
        if (rows == 1 && FoldTwoRows(at, planes, lines, call)) rows = 2;
      }
      if (rows == 1) FoldAllTaps(at, planes, lines, taps, call);
      block.rows *= rows;
    } else {
      call.finishes = true;
      kernel_(call);
    }
    if (options_.quantize != nullptr) {
      Transform(device_.kernels(), *options_.quantize, type_, sums.data, block.rows * channels_,
                block.data);
    } else {
      writer_.End(block, sums);
    }
    constexpr size_t kRowWork = 500;
    constexpr size_t kPixelWork = 100;
    meter_.Add(kRowWork + block.rows * (kPixelWork + 4 * channels_));
    return rows;
  }

 private:
  size_t Elements(int64_t pixels) const { return static_cast<size_t>(pixels) * channels_; }

  // For a depthwise convolution: two rows read mostly the same input, which they then fetch from L2
  // once. Returns false, and does nothing, if the kernel cannot take them together.
  bool FoldTwoRows(const Window::Row& at, Interval planes, Interval lines, WindowRow call) {
    const auto& [depth, height, width] = window_.axes;
    const auto kernel = device_.kernels().window.depthwise_pair;
    if (kernel == nullptr || options_.weights == nullptr || type_ != ElementType::kFloat32 ||
        input_.type() != type_ || height.stride != 1 || height.dilation != 1 ||
        at.line + 1 == height.output || cut_.lines < lines.size() || cut_.taps != width.taps)
      return false;
    const Interval below = height.TapsOf(at.line + 1);
    call.planes.count = static_cast<size_t>(planes.size());
    call.rows.count = static_cast<size_t>(lines.size());
    call.finishes = true;
    PointAtOperands(at, planes.first, lines.first, call);
    if (!kernel(call, {.reads_first = lines.first > 0, .reads_further = below.last == lines.last}))
      return false;
    meter_.Add(2 * call.rows.count * static_cast<size_t>(width.output * width.taps) *
               MostTapWork(channels_));
    return true;
  }

  // For a 3 x 3 depthwise convolution: computes a band of whole rows in one call. Returns how many,
  // or 1 if the kernel cannot take them and nothing is done.
  size_t FoldBand(const Window::Row& at, Interval lines, size_t most_rows, const WindowRow& call) {
    const auto& [depth, height, width] = window_.axes;
    const auto kernel = device_.kernels().window.depthwise_band;
    const auto suits = [](const WindowAxis& axis) {
      return axis.taps == 3 && axis.dilation == 1 && axis.stride <= 2 && axis.pad_before <= 1 &&
             axis.output >= 2 && axis.Position(axis.output - 1, 1) < axis.input;
    };
    const size_t left = std::min(most_rows, static_cast<size_t>(height.output - at.line));
    if (kernel == nullptr || options_.weights == nullptr || type_ != ElementType::kFloat32 ||
        input_.type() != type_ || depth.taps != 1 || !suits(height) || !suits(width) ||
        height.stride != width.stride || call.finishing.residual != nullptr ||
        cut_.lines < std::min<int64_t>(3, height.input) || left < 2)
      return 1;
    // Each row is a stream of its own. The prefetcher follows only so many, and those that lie a
    // multiple of 4 KiB apart compete for one set of L1.
    const bool competes = Elements(width.input) * sizeof(float) % 4096 == 0;
    const size_t most = height.stride == 2 ? 3 : competes ? 4 : 7;
    const size_t rows = DivideUp(left, DivideUp(left, most));
    const DepthwiseBand band{
        .channels = channels_,
        .width = width,
        .rows = rows,
        .reads_above = lines.first == 0,
        .reads_below = height.TapsOf(at.line + static_cast<int64_t>(rows) - 1).last == 3,
        .input = input_.values<float>().data() + window_.InputPixel(at, 0, lines.first) * channels_,
        .weights = static_cast<const float*>(options_.weights),
        .output = static_cast<float*>(call.output),
        .finishing = call.finishing};
    if (!kernel(band)) return 1;
    meter_.Add(rows * 9 * static_cast<size_t>(width.output) * MostTapWork(channels_));
    return rows;
  }

  // Partial results stay in the output between calls.
  void FoldAllTaps(const Window::Row& at, Interval planes, Interval lines, Interval taps,
                   WindowRow& call) {
    for (int64_t plane = planes.first; plane < planes.last; plane += cut_.planes) {
      for (int64_t line = lines.first; line < lines.last; line += cut_.lines) {
        for (int64_t tap = taps.first; tap < taps.last; tap += cut_.taps) {
          call.planes.count = static_cast<size_t>(std::min(cut_.planes, planes.last - plane));
          call.rows.count = static_cast<size_t>(std::min(cut_.lines, lines.last - line));
          call.taps = {tap, std::min(tap + cut_.taps, taps.last)};
          call.finishes = plane + cut_.planes >= planes.last && line + cut_.lines >= lines.last &&
                          call.taps.last == taps.last;
          PointAtOperands(at, plane, line, call);
          kernel_(call);
          call.resumes = true;
          const int64_t reads =
              call.outputs.size() * std::min(call.taps.size(), window_.width().input);
          meter_.Add(call.planes.count * call.rows.count * static_cast<size_t>(reads) *
                     MostTapWork(channels_));
        }
      }
    }
  }

  // Gives `call` its input and weights, which start at these taps of the outer axes.
  void PointAtOperands(const Window::Row& at, int64_t plane, int64_t line, WindowRow& call) {
    const auto& [depth, height, width] = window_.axes;
    if (options_.weights != nullptr) {
      call.weights =
          AddBytes(options_.weights,
                   Elements((plane * height.taps + line) * width.taps) * ElementSize(type_));
      call.planes.weight_step = Elements(height.taps * width.taps);
      call.rows.weight_step = Elements(width.taps);
    }
    call.input = AddBytes(input_.data(), window_.InputPixel(at, plane, line) * channels_ *
                                             ElementSize(input_.type()));
    call.planes.input_step =
        static_cast<size_t>(depth.dilation) * Elements(height.input * width.input);
    call.rows.input_step = static_cast<size_t>(height.dilation) * Elements(width.input);
    if (input_.type() != type_) ConvertInput(call);
  }

  // Replaces the input of `call` with a converted copy of the columns that it reads.
  void ConvertInput(WindowRow& call) {
    const WindowAxis& width = call.axis;
    const Interval columns =
        Interval{0, width.input} &
        Interval{width.Position(call.outputs.first, call.taps.first),
                 width.Position(call.outputs.last - 1, call.taps.last - 1) + 1};
    const size_t row_length = Elements(columns.size());
    const size_t plane_length = call.rows.count * row_length;
    void* converted = converted_.Reserve(type_, call.planes.count * plane_length);
    const BlockCaster widen(device_.kernels(), input_.type(), type_);
    for (size_t plane = 0; plane < call.planes.count && row_length != 0; ++plane) {
      const size_t from = plane * call.planes.input_step + Elements(columns.first);
      for (size_t row = 0; row < call.rows.count; ++row) {
        const void* source =
            AddBytes(call.input, (from + row * call.rows.input_step) * ElementSize(input_.type()));
        void* destination =
            AddBytes(converted, (plane * plane_length + row * row_length) * ElementSize(type_));
        options_.dequantize != nullptr ? Transform(device_.kernels(), *options_.dequantize,
                                                   input_.type(), source, row_length, destination)
                                       : widen(source, row_length, destination);
      }
    }
    call.input = converted;
    call.input_column = columns.first;
    call.planes.input_step = plane_length;
    call.rows.input_step = row_length;
    meter_.Add(call.planes.count * plane_length);
  }

  Device& device_;
  void (*kernel_)(const WindowRow&);
  const Window& window_;
  const SlideOptions& options_;
  const Tensor& input_;
  size_t channels_;
  SlideCut cut_;
  ElementType type_;
  ResultWriter writer_;
  Scratch converted_{device_};
  WorkMeter meter_;
};

}  // namespace

void Slide(Device& device, void (*kernel)(const WindowRow&), const Window& window,
           const SlideOptions& options, const Tensor& input, Tensor& output) {
  if (output.size() == 0) return;
  const size_t channels = output.size() / window.output_pixels();
  LANEWISE_ASSERT(input.size() == window.batch * window.Product(&WindowAxis::input) * channels);
  const ElementType type = options.type;
  const SlideCut cut = CutSlide(window, channels, input.type() != type || output.type() != type);
  const int64_t width = window.width().output;
  const size_t parts = DivideUp(static_cast<size_t>(width), static_cast<size_t>(cut.pixels));
  // Few channels take as long as a whole vector of them.
  // A window reads no more taps than the image has pixels. Both factors are capped against
  // overflow.
  constexpr size_t kCap = size_t{1} << 30;
  const size_t taps = std::min(window.taps(), window.Product(&WindowAxis::input));
  const size_t work =
      std::min(static_cast<size_t>(cut.pixels) * std::max<size_t>(channels, 16), kCap) *
      std::min(taps / 2 + 1, kCap);
  void* results = output.mutable_data();
  device.ParallelFor(window.output_rows() * parts, work, [&](size_t begin, size_t end) {
    Slider slider(device, kernel, window, options, input, channels, cut);
    for (size_t task = begin; task < end;) {
      const int64_t first = static_cast<int64_t>(task % parts) * cut.pixels;
      task += slider.Run(task / parts, parts == 1 ? end - task : 1,
                         {first, std::min(first + cut.pixels, width)}, output.type(), results);
    }
  });
}

}  // namespace lanewise
