#include "dispatch/window/conv_chain.h"

#include <algorithm>
#include <cstring>

#include "core/tensor_internals.h"
#include "dispatch/cpu.h"
#include "dispatch/even_parts.h"
#include "dispatch/interruption.h"
#include "dispatch/scratch.h"

namespace lanewise {
namespace {

// The layer whose window cuts the bands, and those on either side of it, which may be null.
struct ChainRoles {
  explicit ChainRoles(std::span<const ChainedConv> layers) {
    const size_t index = layers[0].filter->is_depthwise() ? 0 : 1;
    middle = &layers[index];
    if (index > 0) before = layers.data();
    if (index + 1 < layers.size()) after = &layers.back();
  }

  // The bytes of one row of the images before and after the middle layer, if they are in scratch.
  size_t InputRowBytes() const {
    return before ? RowBytes(*before, middle->window.width().input) : 0;
  }
  size_t OutputRowBytes() const {
    return after ? RowBytes(*middle, middle->window.width().output) : 0;
  }
  static size_t RowBytes(const ChainedConv& layer, int64_t width) {
    return static_cast<size_t>(width) * layer.filter->outputs() * sizeof(float);
  }

  const ChainedConv* before = nullptr;
  const ChainedConv* middle;
  const ChainedConv* after = nullptr;
};

// Computes strips of an image on one thread.
class ChainRunner {
 public:
  ChainRunner(Device& device, const ChainRoles& roles, const Tensor& input, void* output)
      : device_(device),
        roles_(roles),
        height_(roles.middle->window.axes[1]),
        width_(roles.middle->window.width()),
        input_(input),
        input_channels_(static_cast<size_t>(input.shape().back())),
        output_(output) {
    const size_t line_bytes =
        static_cast<size_t>(height_.stride) * roles.InputRowBytes() + roles.OutputRowBytes();
    // A product needs some tens of rows to run at full speed.
    constexpr size_t kLeastPixels = 96;
    band_ =
        static_cast<int64_t>(std::max(L2CacheBytes() / 4 / line_bytes,
                                      DivideUp(kLeastPixels, static_cast<size_t>(width_.output))));
    const auto lines = static_cast<size_t>(height_.Span(band_));
    const size_t wide_bytes = RoundUp(lines * roles.InputRowBytes(), kAlignment);
    wide_ = scratch_.Reserve(wide_bytes + static_cast<size_t>(band_) * roles.OutputRowBytes());
    filtered_ = AddBytes(wide_, wide_bytes);
  }

  void Run(int64_t image, Interval lines) {
    held_ = {0, 0};
    for (int64_t line = lines.first; line < lines.last; line += band_) {
      RunBand(image, {line, std::min(line + band_, lines.last)});
      CheckInterruption();
    }
  }

 private:
  const void* InputRow(int64_t image, int64_t line) const {
    const auto pixel = static_cast<size_t>((image * height_.input + line) * width_.input);
    return AddBytes(input_.data(), pixel * input_channels_ * sizeof(float));
  }

  // Applies a layer to the part of an image that `window` describes.
  void Apply(const ChainedConv& layer, const Window& window, const void* from, size_t channels,
             const Epilogue& epilogue, void* to) const {
    const auto view = [&](int64_t WindowAxis::* extent, size_t count, void* data) {
      return TensorInternals::Over(
          data, ElementType::kFloat32,
          {1, window.axes[1].*extent, window.width().*extent, static_cast<int64_t>(count)});
    };
    Tensor result = view(&WindowAxis::output, layer.filter->outputs(), to);
    layer.filter->Convolve(device_, window,
                           view(&WindowAxis::input, channels, const_cast<void*>(from)), epilogue,
                           result);
  }

  static Window Pointwise(int64_t lines, int64_t width) {
    return {1, {WindowAxis(), WindowAxis{lines, lines}, WindowAxis{width, width}}};
  }

  // Brings these lines of the first layer's output into scratch.
  void Widen(int64_t image, Interval lines) {
    const size_t row_bytes = roles_.InputRowBytes();
    const int64_t kept = (held_ & lines).size();
    if (kept != 0) {
      std::memmove(wide_,
                   AddBytes(wide_, static_cast<size_t>(lines.first - held_.first) * row_bytes),
                   static_cast<size_t>(kept) * row_bytes);
    }
    held_ = lines;
    Apply(*roles_.before, Pointwise(lines.size() - kept, width_.input),
          InputRow(image, lines.first + kept), input_channels_, roles_.before->epilogue,
          AddBytes(wide_, static_cast<size_t>(kept) * row_bytes));
  }

  void RunBand(int64_t image, Interval lines) {
    const Interval read = Interval{0, height_.input} &
                          Interval{height_.Position(lines.first, 0),
                                   height_.Position(lines.last - 1, height_.taps - 1) + 1};
    if (roles_.before != nullptr) Widen(image, read);
    Window window = roles_.middle->window;
    window.batch = 1;
    window.axes[1].input = read.size();
    window.axes[1].output = lines.size();
    window.axes[1].pad_before = read.first - height_.Position(lines.first, 0);

    const ChainedConv& last = roles_.after != nullptr ? *roles_.after : *roles_.middle;
    const size_t offset =
        static_cast<size_t>((image * height_.output + lines.first) * width_.output) *
        last.filter->outputs();
    const Epilogue finish = last.epilogue.At(offset, 0, ElementType::kFloat32);
    void* output = AddBytes(output_, offset * sizeof(float));
    Apply(*roles_.middle, window, roles_.before != nullptr ? wide_ : InputRow(image, read.first),
          roles_.before != nullptr ? roles_.before->filter->outputs() : input_channels_,
          roles_.after != nullptr ? roles_.middle->epilogue : finish,
          roles_.after != nullptr ? filtered_ : output);
    if (roles_.after != nullptr) {
      Apply(last, Pointwise(lines.size(), width_.output), filtered_,
            roles_.middle->filter->outputs(), finish, output);
    }
  }

  Device& device_;
  const ChainRoles& roles_;
  const WindowAxis& height_;
  const WindowAxis& width_;
  const Tensor& input_;
  size_t input_channels_;
  void* output_;
  // The output lines of a band.
  int64_t band_;
  Scratch scratch_{device_};
  // The input of the middle layer, of which it has the lines `held_`, and that layer's output.
  void* wide_;
  Interval held_{};
  void* filtered_;
};

// Whether to give each thread a strip of an image that fits in L2. The threads then neither wait
// nor swap rows between layers, but compute the overlap of the strips twice, so it must be small.
bool SuitsThreads(const ChainedConv& middle, size_t threads) {
  const WindowAxis& height = middle.window.axes[1];
  const auto shared = static_cast<size_t>(std::max<int64_t>(height.taps - 1, 2));
  return threads > 1 && middle.window.batch == 1 && middle.filter->is_depthwise() &&
         2 * static_cast<size_t>(height.output) >= 7 * shared * threads;
}

}  // namespace

bool ChainPays(const Device& device, std::span<const ChainedConv> layers) {
  size_t weight_bytes = 0;
  for (const ChainedConv& layer : layers) {
    if (!layer.filter->is_depthwise() && !layer.window.is_pointwise()) return false;
    // Few channels may take ConvolvePlanes. That choice depends on the image's size, so a band
    // could choose otherwise than the whole image.
    if (layer.filter->outputs() < 8) return false;
    weight_bytes += layer.filter->byte_size();
  }
  const ChainRoles roles(layers);
  const WindowAxis& height = roles.middle->window.axes[1];
  const size_t image_bytes = std::max(static_cast<size_t>(height.input) * roles.InputRowBytes(),
                                      static_cast<size_t>(height.output) * roles.OutputRowBytes());
  // Each band reads all the weights, and some of the image.
  const bool pays =
      image_bytes >= L2CacheBytes()
          ? weight_bytes <= L2CacheBytes() / 3
          : image_bytes >= size_t{128} << 10 && SuitsThreads(*roles.middle, device.threads());
  return pays && height.output >= 8 && height.dilation == 1 && height.stride <= height.taps &&
         height.pad_before < height.taps && height.Position(height.output - 1, 0) < height.input &&
         height.taps <= height.input;
}

void ConvolveChain(Device& device, std::span<const ChainedConv> layers, const Tensor& input,
                   Tensor& output) {
  const ChainRoles roles(layers);
  const Window& window = roles.middle->window;
  const auto lines = static_cast<size_t>(window.axes[1].output);
  // Each strip computes again the rows that it shares with the one before, so strips are few.
  const size_t wanted = device.threads() == 1 ? 1 : DivideUp(2 * device.threads(), window.batch);
  const size_t rounds = std::max<size_t>(lines / 12 / device.threads(), 1);
  const EvenParts strips(lines, 1, std::min(wanted, rounds * device.threads()));
  void* results = output.mutable_data();
  device.ParallelFor(
      window.batch * strips.count(), Device::kLeastParallelWork, [&](size_t begin, size_t end) {
        ChainRunner runner(device, roles, input, results);
        for (size_t task = begin; task < end; ++task) {
          const size_t strip = task % strips.count();
          runner.Run(
              static_cast<int64_t>(task / strips.count()),
              {static_cast<int64_t>(strips.Start(strip)), static_cast<int64_t>(strips.End(strip))});
        }
      });
}

}  // namespace lanewise
