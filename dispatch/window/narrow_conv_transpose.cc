#include "dispatch/window/narrow_conv_transpose.h"

#include <algorithm>

#include "dispatch/movement/copy.h"
#include "dispatch/product/multiplier.h"
#include "dispatch/window/fold_patches.h"
#include "dispatch/window/image_order.h"

namespace lanewise {
namespace {

// The window is that of the opposite convolution, so its `input` extents are those of the result.
class FoldingConvTranspose {
 public:
  FoldingConvTranspose(Device& device, const Window& window, const Tensor& weights,
                       const void* bias)
      : device_(device),
        window_(window),
        weights_(weights),
        bias_(bias),
        type_(ComputeType(weights.type())),
        groups_(static_cast<size_t>(weights.shape()[0])),
        outputs_(static_cast<size_t>(weights.shape()[1])),
        inputs_(static_cast<size_t>(weights.shape()[3])),
        add_(device.kernels().FindElementwise("Add", type_)) {
    while (axis_ + 1 < Window::kAxes && IsTrivial(window.axes[axis_])) ++axis_;
    const WindowAxis& axis = window.axes[axis_];
    input_step_ = window.Product(&WindowAxis::output) / static_cast<size_t>(axis.output);
    output_step_ = window.Product(&WindowAxis::input) / static_cast<size_t>(axis.input);
    // A band's patches stay in L2, unless most of them would then be computed for its neighbours
    // too.
    constexpr size_t kBandElements = size_t{48} << 10;
    const size_t each = outputs_ * window.taps();
    const int64_t overlap = axis.reach() / axis.stride;
    size_t fitting = DivideUp(kBandElements / each + 1, input_step_);
    // Each thread gets a band of an image. A 1-D signal is cut by shape alone, since a band of one
    // pixel is summed in another order, and the thread count must not change any bit.
    if (input_step_ > 1) {
      const size_t wanted = DivideUp(device.threads(), window.batch * groups_);
      fitting = std::min(fitting, DivideUp(static_cast<size_t>(axis.input),
                                           wanted * static_cast<size_t>(axis.stride)));
    }
    const int64_t sources = std::max(static_cast<int64_t>(fitting), 6 * overlap);
    band_ = std::min(std::min(sources, axis.input) * axis.stride, axis.input);
    band_elements_ = static_cast<double>(each) * static_cast<double>(input_step_) *
                     static_cast<double>(std::min(sources + overlap + 1, axis.output));
  }

  bool fits() const { return band_elements_ <= 16 << 20; }

  void Run(const Tensor& input, ImageOrder order, Tensor& output) const {
    const int64_t length = window_.axes[axis_].input;
    const size_t bands = DivideUp(static_cast<size_t>(length), static_cast<size_t>(band_));
    const size_t work = static_cast<size_t>(band_elements_) * (inputs_ / 8 + 4);
    void* results = output.mutable_data();
    device_.ParallelFor(window_.batch * groups_ * bands, work, [&](size_t begin, size_t end) {
      Workspace space{Multiplier(device_, type_), Scratch(device_), Scratch(device_)};
      for (size_t task = begin; task < end; ++task) {
        const int64_t first = static_cast<int64_t>(task % bands) * band_;
        const Interval band{first, std::min(first + band_, length)};
        Tensor sums = SumBand(input, order.input_last, task / bands, band, space);
        WriteBand(sums, task / bands, band, output.type(), order.output_last, results, space);
      }
    });
  }

 private:
  struct Workspace {
    Multiplier multiplier;
    Scratch patches;
    Scratch sums;
  };

  static bool IsTrivial(const WindowAxis& axis) {
    return axis.input == 1 && axis.output == 1 && axis.taps == 1;
  }

  // `part` counts the groups of all images. The result has a plane for each output.
  Tensor SumBand(const Tensor& input, bool channels_last, size_t part, Interval band,
                 Workspace& space) const {
    const WindowAxis& axis = window_.axes[axis_];
    const int64_t reach = axis.reach();
    const Interval sources = StepsWithin(axis.Position(0, 0) + reach - band.first, axis.stride,
                                         axis.output, band.size() + reach);
    const size_t pixels = static_cast<size_t>(sources.size()) * input_step_;
    const size_t plane = window_.Product(&WindowAxis::output);
    const size_t rows = outputs_ * window_.taps();
    const Matrix image{AddBytes(input.data(), part * inputs_ * plane * ElementSize(input.type())),
                       channels_last ? 1 : plane, channels_last ? inputs_ : 1};
    Tensor patches = space.patches.ReserveTensor(type_, rows * pixels);
    space.multiplier.Run(
        {{weights_.type(), input.type(), type_},
         rows,
         inputs_,
         pixels,
         Matrix{weights_.data(), inputs_}.From(part % groups_ * rows, 0, weights_.type()),
         image.From(0, static_cast<size_t>(sources.first) * input_step_, input.type()),
         patches.mutable_data(),
         pixels});

    Window folded = window_;
    folded.axes[axis_].input = band.size();
    folded.axes[axis_].output = sources.size();
    folded.axes[axis_].pad_before = band.first - axis.Position(sources.first, 0);
    Tensor sums =
        space.sums.ReserveTensor(type_, outputs_ * static_cast<size_t>(band.size()) * output_step_);
    FoldPatches(device_, folded, patches, sums);
    return sums;
  }

  void WriteBand(Tensor& sums, size_t part, Interval band, ElementType type, bool channels_last,
                 void* output, Workspace& space) const {
    const size_t pixels = sums.size() / outputs_;
    for (size_t o = 0; o < outputs_ && bias_ != nullptr; ++o) {
      void* plane = AddBytes(sums.mutable_data(), o * pixels * ElementSize(type_));
      const void* shift = AddBytes(bias_, (part % groups_ * outputs_ + o) * ElementSize(type_));
      add_({{plane, shift}, plane, pixels, 0b10, {}});
    }
    const void* results = sums.data();
    if (type != type_) {
      void* rounded = space.patches.Reserve(type, sums.size());
      BlockCaster(device_.kernels(), type_, type)(results, sums.size(), rounded);
      results = rounded;
    }
    const auto count = static_cast<int64_t>(pixels);
    const auto channels = static_cast<int64_t>(outputs_);
    const size_t plane = window_.Product(&WindowAxis::input);
    const size_t first = static_cast<size_t>(band.first) * output_step_;
    CopyNest nest(ElementSize(type));
    channels_last ? nest.Axis(count, 1, channels).Axis(channels, count, 1)
                  : nest.Axis(channels, count, static_cast<int64_t>(plane)).Axis(count, 1, 1);
    const size_t offset = part * outputs_ * plane + first * (channels_last ? outputs_ : 1);
    nest.Run(device_, results, AddBytes(output, offset * ElementSize(type)));
  }

  Device& device_;
  const Window& window_;
  const Tensor& weights_;
  const void* bias_;
  ElementType type_;
  size_t groups_;
  size_t outputs_;
  size_t inputs_;
  ElementwiseFn add_;
  // The axis that is cut, and the pixels of one step along it.
  size_t axis_ = 0;
  size_t input_step_;
  size_t output_step_;
  int64_t band_;
  double band_elements_;
};

}  // namespace

bool ConvTransposeByFolding(Device& device, const Window& window, const Tensor& weights,
                            const void* bias, const Tensor& input, ImageOrder order,
                            Tensor& output) {
  if (input.size() == 0) return false;
  const FoldingConvTranspose method(device, window, weights, bias);
  if (!method.fits()) return false;
  if (weights.shape()[0] == 1) {
    method.Run(input, order, output);
  } else {
    // With channels last, each group would use only a little of every cache line.
    const auto as_image = [&](const Tensor& tensor, int64_t WindowAxis::* extent, bool is_last) {
      const auto batch = static_cast<int64_t>(window.batch);
      const auto pixels = static_cast<int64_t>(window.Product(extent));
      const int64_t channels = tensor.shape().element_count() / batch / pixels;
      return tensor.Reshaped({batch, is_last ? pixels : channels, is_last ? channels : pixels});
    };
    Tensor results = as_image(output, &WindowAxis::input, order.output_last);
    const auto run = [&](const Tensor& image, Tensor& planes) {
      method.Run(image, {false, false}, planes);
    };
    WithImagesInOrder(device, order, false, as_image(input, &WindowAxis::output, order.input_last),
                      results, std::cref(run));
  }
  return true;
}

}  // namespace lanewise
