#include "dispatch/window/boxes.h"

#include <algorithm>

#include "core/memory.h"
#include "dispatch/cpu.h"
#include "dispatch/movement/copy.h"

namespace lanewise {
namespace {

Extents ExtentsOf(const Window& window, int64_t WindowAxis::* field) {
  return {window.axes[0].*field, window.axes[1].*field, window.axes[2].*field};
}

Extents SizeOf(const WindowBox& box) {
  return {box.outputs[0].size(), box.outputs[1].size(), box.outputs[2].size()};
}

double Volume(const Extents& extents) {
  return static_cast<double>(extents[0]) * static_cast<double>(extents[1]) *
         static_cast<double>(extents[2]);
}

}  // namespace

ImageStrides ImageStrides::Of(const Extents& extents, size_t channels, bool channels_last) {
  const auto count = static_cast<int64_t>(channels);
  const int64_t pixel = channels_last ? count : 1;
  const int64_t pixels = extents[0] * extents[1] * extents[2];
  return {channels_last ? 1 : pixels,
          {extents[1] * extents[2] * pixel, extents[2] * pixel, pixel},
          pixels * count};
}

WindowBoxes::WindowBoxes(const Window& window, size_t input_bytes, size_t output_bytes,
                         size_t least_count)
    : window_(window),
      input_bytes_(input_bytes),
      output_bytes_(output_bytes),
      extents_(ExtentsOf(window, &WindowAxis::output)),
      cuts_{1, 1, 1} {
  // Rows stay long, and are whole tiles. Along the other axes, a box stays longer than its overlap.
  constexpr int64_t kLeastRow = 48;
  constexpr size_t kRowUnit = 12;
  const auto slack = [&](size_t axis) {
    return static_cast<double>(extents_[axis] - 1) /
           static_cast<double>(window.axes[axis].Span(1) + (axis == 2 ? 2 * kLeastRow : 0));
  };
  while (3 * Bytes() > static_cast<double>(L2CacheBytes()) || count() < least_count) {
    const size_t axis = std::ranges::max({size_t{0}, size_t{1}, size_t{2}}, {}, slack);
    if (slack(axis) < 1) break;
    const auto whole = static_cast<size_t>(window.axes[axis].output);
    const size_t half = DivideUp(static_cast<size_t>(extents_[axis]), 2);
    const size_t extent = axis == 2 ? RoundUp(half, kRowUnit) : half;
    extents_[axis] = static_cast<int64_t>(extent);
    cuts_[axis] = static_cast<int64_t>(DivideUp(whole, extent));
  }
}

Extents WindowBoxes::spans() const {
  Extents spans;
  for (size_t i = 0; i < Window::kAxes; ++i) spans[i] = window_.axes[i].Span(extents_[i]);
  return spans;
}

double WindowBoxes::Bytes() const {
  return Volume(spans()) * static_cast<double>(input_bytes_) +
         Volume(extents_) * static_cast<double>(output_bytes_);
}

bool WindowBoxes::pay() const {
  constexpr double kMostBytes = 4 << 20;
  const double reads = Volume(extents_) * static_cast<double>(window_.taps());
  return Bytes() <= kMostBytes && Volume(spans()) <= reads;
}

WindowBox WindowBoxes::operator[](size_t number) const {
  WindowBox box;
  auto rest = static_cast<int64_t>(number);
  for (size_t i = Window::kAxes; i-- > 0; rest /= cuts_[i]) {
    const int64_t first = rest % cuts_[i] * extents_[i];
    box.outputs[i] = {first, std::min(first + extents_[i], window_.axes[i].output)};
  }
  box.image = rest;
  return box;
}

BoxCopier::BoxCopier(Device& device, const ConvCall& call)
    : device_(device),
      call_(call),
      size_(ElementSize(call.input.type())),
      output_(call.output.mutable_data()) {
  const auto strides = [&](const Tensor& image, int64_t WindowAxis::* field, bool is_last) {
    const size_t pixels = call.window.batch * call.window.Product(field);
    return ImageStrides::Of(ExtentsOf(call.window, field), image.size() / pixels, is_last);
  };
  input_strides_ = strides(call.input, &WindowAxis::input, call.order.input_last);
  output_strides_ = strides(call.output, &WindowAxis::output, call.order.output_last);
}

bool BoxCopier::ReadsPadding(const WindowBox& box) const {
  for (size_t i = 0; i < Window::kAxes; ++i) {
    const WindowAxis& axis = call_.window.axes[i];
    if (axis.Position(box.outputs[i].first, 0) < 0 ||
        axis.Position(box.outputs[i].last - 1, axis.taps - 1) >= axis.input)
      return true;
  }
  return false;
}

size_t BoxCopier::InputOffset(const WindowBox& box) const {
  int64_t offset = box.image * input_strides_.image;
  for (size_t i = 0; i < Window::kAxes; ++i)
    offset += call_.window.axes[i].Position(box.outputs[i].first, 0) * input_strides_.axes[i];
  return static_cast<size_t>(offset);
}

size_t BoxCopier::OutputOffset(const WindowBox& box) const {
  int64_t offset = box.image * output_strides_.image;
  for (size_t i = 0; i < Window::kAxes; ++i)
    offset += box.outputs[i].first * output_strides_.axes[i];
  return static_cast<size_t>(offset);
}

void BoxCopier::Read(const WindowBox& box, Interval channels, const Extents& first,
                     const Extents& steps, void* scratch, const ImageStrides& strides) const {
  ImageStrides source = input_strides_;
  int64_t from = box.image * source.image + channels.first * source.channel;
  int64_t to = 0;
  Extents counts;
  for (size_t i = 0; i < Window::kAxes; ++i) {
    const WindowAxis& axis = call_.window.axes[i];
    const int64_t start = axis.Position(box.outputs[i].first, 0) + first[i];
    const int64_t places = (axis.Span(box.outputs[i].size()) - first[i] - 1) / steps[i] + 1;
    const Interval inside = StepsWithin(start, steps[i], places, axis.input);
    counts[i] = inside.size();
    if (counts[i] <= 0) return;
    from += (start + inside.first * steps[i]) * source.axes[i];
    to += inside.first * strides.axes[i];
    source.axes[i] *= steps[i];
  }
  Copy(channels.size(), counts, AddBytes(call_.input.data(), static_cast<size_t>(from) * size_),
       source, AddBytes(scratch, static_cast<size_t>(to) * size_), strides);
}

void BoxCopier::ReadParts(const WindowBox& box, void* scratch, const ImageStrides& strides) const {
  for (const Tensor* part : call_.parts) {
    const ConvCall call{call_.window, *part, call_.order, call_.epilogue, call_.output};
    const int64_t channels = part->shape().back();
    BoxCopier(device_, call).Read(box, {0, channels}, {}, {1, 1, 1}, scratch, strides);
    scratch = AddBytes(scratch, static_cast<size_t>(channels * strides.channel) * size_);
  }
}

void BoxCopier::ReadResidual(const WindowBox& box, Interval channels, void* scratch,
                             const ImageStrides& strides) const {
  const size_t from =
      OutputOffset(box) + static_cast<size_t>(channels.first * output_strides_.channel);
  Copy(channels.size(), SizeOf(box), AddBytes(call_.epilogue.finishing.residual, from * size_),
       output_strides_, scratch, strides);
}

void BoxCopier::Write(const WindowBox& box, Interval channels, const void* scratch,
                      const ImageStrides& strides) const {
  const size_t to =
      OutputOffset(box) + static_cast<size_t>(channels.first * output_strides_.channel);
  Copy(channels.size(), SizeOf(box), scratch, strides, AddBytes(output_, to * size_),
       output_strides_);
}

// The innermost loop is the one along which the destination is dense.
void BoxCopier::Copy(int64_t channels, const Extents& counts, const void* source,
                     const ImageStrides& from, void* destination, const ImageStrides& to) const {
  CopyNest nest(size_);
  if (to.channel != 1) nest.Axis(channels, from.channel, to.channel);
  for (size_t i = 0; i < Window::kAxes; ++i) nest.Axis(counts[i], from.axes[i], to.axes[i]);
  if (to.channel == 1) nest.Axis(channels, from.channel, 1);
  nest.Run(device_, source, destination);
}

}  // namespace lanewise
