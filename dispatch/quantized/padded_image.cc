#include "dispatch/quantized/padded_image.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <optional>

#include "dispatch/interruption.h"

namespace lanewise {

namespace {

int64_t ExtentRead(const WindowAxis& axis) {
  return axis.Position(axis.output - 1, axis.taps - 1) + axis.pad_before + 1;
}

// Whether most positions along the axis are never read. The copy then holds just the taps of each
// output in turn, so that no stride or dilation can make it huge.
bool IsSparse(const WindowAxis& axis) { return ExtentRead(axis) / axis.taps > axis.output; }

WindowAxis AxisOfCopy(const WindowAxis& axis) {
  if (IsSparse(axis)) return {axis.output * axis.taps, axis.output, axis.taps, axis.taps};
  return {ExtentRead(axis), axis.output, axis.taps, axis.stride, axis.dilation};
}

// The position in the input that a position in the copy holds. Absent in the padding.
std::optional<int64_t> SourceOf(const WindowAxis& axis, bool is_sparse, int64_t position) {
  const int64_t source = is_sparse ? axis.Position(position / axis.taps, position % axis.taps)
                                   : position - axis.pad_before;
  return source >= 0 && source < axis.input ? std::optional(source) : std::nullopt;
}

}  // namespace

PaddedImage::PaddedImage(Device& device, const Window& window, const Tensor& input, uint8_t padding,
                         const IntegerWeights& weights)
    : window_(window),
      image_(input),
      pixel_bytes_(static_cast<size_t>(input.shape().back()) * weights.method().element_size()) {
  patches_.locate = [this](size_t first, size_t count, size_t* offsets) {
    Locate(first, count, offsets);
  };
  if (weights.segments() == 0) return;
  const bool reads_padding = std::ranges::any_of(
      window.axes, [](const WindowAxis& axis) { return axis.Interior().size() != axis.output; });
  const IntegerMethod& method = weights.method();
  if (reads_padding || method.element_size() != 1 || method.FlipOf(input.type()) != 0 ||
      weights.padded_segment_depth() != weights.segment_depth())
    Copy(device, window, padding, weights);

  const auto& [depth, height, width] = window_.axes;
  const auto taps_in_segment = static_cast<int64_t>(window.taps() / weights.segments());
  patches_.group_offset = pixel_bytes_ / weights.groups();
  patches_.segment_offsets.reserve(weights.segments());
  for (int64_t plane = 0; plane < depth.taps; ++plane) {
    for (int64_t line = 0; line < height.taps; ++line) {
      const int64_t row = plane * depth.dilation * height.input + line * height.dilation;
      for (int64_t tap = 0; tap < width.taps; tap += taps_in_segment)
        patches_.segment_offsets.push_back(
            static_cast<size_t>(row * width.input + tap * width.dilation) * pixel_bytes_);
    }
  }
}

void PaddedImage::Copy(Device& device, const Window& original, uint8_t padding,
                       const IntegerWeights& weights) {
  const IntegerMethod& method = weights.method();
  const Tensor input = image_;
  std::ranges::transform(original.axes, window_.axes.begin(), AxisOfCopy);
  const WindowAxis& depth = window_.axes[0];
  const WindowAxis& height = window_.axes[1];
  const auto width = static_cast<size_t>(window_.width().input);
  const size_t bytes =
      ByteSize(ElementType::kUint8, {static_cast<int64_t>(window_.batch), depth.input, height.input,
                                     window_.width().input, static_cast<int64_t>(pixel_bytes_)});
  const size_t overrun = method.depth_unit * method.element_size();
  image_ = device.cache().Allocate(ElementType::kUint8, {static_cast<int64_t>(bytes + overrun)});
  uint8_t* copy = image_.mutable_values<uint8_t>().data();
  std::fill_n(copy + bytes, overrun, 0);

  const auto channels = static_cast<size_t>(input.shape().back());
  const uint8_t flip = method.FlipOf(input.type());
  const auto pad = [&](uint8_t* to, size_t pixels) {
    if (method.element_size() == 1) {
      std::memset(to, padding ^ flip, pixels * channels);
    } else {
      std::fill_n(reinterpret_cast<int16_t*>(to), pixels * channels, padding ^ flip);
    }
  };
  const std::array sparse = {IsSparse(original.axes[0]), IsSparse(original.axes[1]),
                             IsSparse(original.axes[2])};
  const WindowAxis& along = original.width();
  const Interval inside = StepsWithin(-along.pad_before, 1, window_.width().input, along.input);

  const auto copy_row = [&](int64_t row, uint8_t* to) {
    const auto plane = SourceOf(original.axes[0], sparse[0], row / height.input % depth.input);
    const auto line = SourceOf(original.axes[1], sparse[1], row % height.input);
    if (!plane || !line || (inside.size() == 0 && !sparse[2])) return pad(to, width);
    const int64_t image = row / height.input / depth.input;
    const int64_t start =
        ((image * original.axes[0].input + *plane) * original.axes[1].input + *line) * along.input;
    const auto convert = [&](int64_t source, size_t pixels, size_t place) {
      method.convert(static_cast<const uint8_t*>(input.data()) +
                         static_cast<size_t>(start + source) * channels,
                     pixels * channels, flip, to + place * pixel_bytes_);
    };
    if (sparse[2]) {
      for (size_t place = 0; place < width; ++place) {
        const auto source = SourceOf(along, true, static_cast<int64_t>(place));
        source ? convert(*source, 1, place) : pad(to + place * pixel_bytes_, 1);
      }
      return;
    }
    const auto first = static_cast<size_t>(inside.first);
    const auto last = static_cast<size_t>(inside.last);
    pad(to, first);
    convert(inside.first - along.pad_before, last - first, first);
    pad(to + last * pixel_bytes_, width - last);
  };
  const size_t row_bytes = width * pixel_bytes_;
  ParallelForWithChecks(device, bytes / row_bytes, 100 + row_bytes / 4,
                        width * 100 + row_bytes * kUncachedWork / 4, [&](size_t begin, size_t end) {
                          for (size_t row = begin; row < end; ++row)
                            copy_row(static_cast<int64_t>(row), copy + row * row_bytes);
                        });
}

void PaddedImage::Locate(size_t first, size_t count, size_t* offsets) const {
  const auto width = static_cast<size_t>(window_.width().output);
  const size_t step = static_cast<size_t>(window_.width().stride) * pixel_bytes_;
  for (size_t row = first / width, column = first % width; count != 0; ++row, column = 0) {
    const size_t start = window_.InputPixel(window_.OutputRow(row), 0, 0) * pixel_bytes_;
    for (; column < width && count != 0; ++column, --count) *offsets++ = start + column * step;
  }
}

}  // namespace lanewise
