#include "dispatch/vision/deform_conv.h"

#include <algorithm>
#include <cstring>

#include "dispatch/movement/copy.h"
#include "dispatch/product/multiplier.h"
#include "dispatch/vision/tap_table.h"

namespace lanewise {
namespace {

// Computes blocks of output pixels on one thread. A patch is [group][tap][channel of the group].
template <typename T>
class DeformedConvolver {
 public:
  // `pixels` is the image with its channels last.
  DeformedConvolver(Device& device, const DeformedConv& conv, const Tensor& pixels, Tensor& output)
      : kernels_(device.kernels()),
        conv_(conv),
        pixels_(pixels),
        output_(output.mutable_values<T>().data()),
        axes_(std::span(conv.window.axes).last(output.rank() - 2)),
        channels_(static_cast<size_t>(conv.image.shape()[1])),
        maps_(static_cast<size_t>(output.shape()[1])),
        taps_(conv.window.taps()),
        points_(conv.window.Product(&WindowAxis::output)),
        table_(device, kType, Interpolation::kLinear, axes_.size()),
        multiplier_(device, kType),
        scratch_(device) {}

  void Run(size_t image, size_t first, size_t count) {
    const size_t depth = taps_ * channels_ / conv_.groups;
    const size_t columns = maps_ / conv_.groups;
    auto* patches = static_cast<T*>(scratch_.Reserve(kType, count * (taps_ * channels_ + maps_)));
    T* sums = patches + count * taps_ * channels_;
    pixels_.size() == 0 ? static_cast<void>(std::fill(patches, sums, 0))
                        : WritePatches(image, first, count, patches);
    for (size_t group = 0; group < conv_.groups; ++group) {
      multiplier_.Run({.types = {kType, conv_.weights.type(), kType},
                       .rows = count,
                       .depth = depth,
                       .columns = columns,
                       .a = {patches + group * depth, taps_ * channels_},
                       .b = conv_.weights[group],
                       .c = sums + group * columns,
                       .c_stride = maps_,
                       .epilogue = Epilogue{{conv_.bias.data()}}.At(0, group * columns, kType)});
    }
    kernels_.transpose[sizeof(T)]({sums, count, maps_, maps_},
                                  output_ + image * maps_ * points_ + first, points_);
  }

 private:
  static constexpr ElementType kType = ElementTypeOf<T>();

  void WritePatches(size_t image, size_t first, size_t count, T* patches) {
    for (size_t i = 0; i < count; ++i) {
      auto rest = static_cast<int64_t>(first + i);
      for (size_t axis = axes_.size(); axis-- > 0; rest /= axes_[axis].output)
        origins_[axis][i] = static_cast<T>(axes_[axis].Position(rest % axes_[axis].output, 0));
    }
    const T* pixels =
        pixels_.values<T>().data() + image * conv_.window.Product(&WindowAxis::input) * channels_;
    const size_t in_group = channels_ / conv_.groups;
    const size_t in_offset_group = channels_ / conv_.offset_groups;
    for (size_t offset_group = 0; offset_group < conv_.offset_groups; ++offset_group) {
      for (size_t tap = 0; tap < taps_; ++tap) {
        Locate((image * conv_.offset_groups + offset_group) * taps_ + tap, tap, first, count);
        const size_t end = (offset_group + 1) * in_offset_group;
        for (size_t channel = end - in_offset_group; channel < end;) {
          const size_t group = channel / in_group;
          const size_t length = std::min(end, (group + 1) * in_group) - channel;
          kernels_.vision.sum_pixels[TypeIndex(kType)](
              table_.taps(),
              {pixels + channel, length, channels_,
               patches + (group * taps_ + tap) * in_group + channel % in_group, taps_ * channels_});
          channel += length;
        }
        meter_.Add(count * (in_offset_group + 16) * kUncachedWork);
      }
    }
  }

  // Fills the table for one tap. `plane` counts the planes of the mask.
  void Locate(size_t plane, size_t tap, size_t first, size_t count) {
    auto rest = static_cast<int64_t>(tap);
    for (size_t axis = axes_.size(); axis-- > 0; rest /= axes_[axis].taps) {
      const T* offsets =
          conv_.offsets.values<T>().data() + (plane * axes_.size() + axis) * points_ + first;
      const auto reach = static_cast<T>(rest % axes_[axis].taps * axes_[axis].dilation);
      auto* coordinates = static_cast<T*>(table_.coordinates(axis));
      for (size_t i = 0; i < count; ++i) coordinates[i] = origins_[axis][i] + reach + offsets[i];
    }
    table_.Begin(count, conv_.mask.defined()
                            ? conv_.mask.values<T>().data() + plane * points_ + first
                            : nullptr);
    for (size_t axis = 0; axis < axes_.size(); ++axis)
      table_.AddAxis(
          {axes_[axis].input, SampledAxis::Unit::kPixels, Interpolation::kLinear, Border::kZeros},
          table_.coordinates(axis));
  }

  const KernelTable& kernels_;
  const DeformedConv& conv_;
  const Tensor& pixels_;
  T* output_;
  std::span<const WindowAxis> axes_;
  size_t channels_;
  size_t maps_;
  size_t taps_;
  size_t points_;
  // Where the first tap of each pixel in the block would read without an offset.
  std::array<std::array<T, TapTable::kPoints>, Window::kAxes> origins_;
  TapTable table_;
  Multiplier multiplier_;
  Scratch scratch_;
  WorkMeter meter_;
};

}  // namespace

PackedMatrices PackDeformedWeights(Device& device, PackedMatrices::Use use, const Tensor& weights,
                                   size_t groups) {
  const Shape& shape = weights.shape();
  const Tensor by_tap = Permuted(
      device, weights.Reshaped({shape[0], shape[1], shape.Product(2, shape.rank())}), {0, 2, 1});
  const auto depth = static_cast<size_t>(shape.Product(1, shape.rank()));
  const size_t columns = static_cast<size_t>(shape[0]) / groups;
  return {device,
          use,
          {weights.type(), {by_tap.data(), 1, depth}, depth, columns},
          groups,
          [&](size_t group) { return group * columns * depth; }};
}

void ConvolveDeformed(Device& device, const DeformedConv& conv, Tensor& output) {
  const Shape& shape = conv.image.shape();
  const Tensor pixels = Permuted(
      device, conv.image.Reshaped({shape[0], shape[1], shape.Product(2, shape.rank())}), {0, 2, 1});
  // Whole tiles of the product, and whole vectors of points.
  constexpr size_t kBlock = 96;
  const size_t points = conv.window.Product(&WindowAxis::output);
  const size_t blocks = DivideUp(points, kBlock);
  const size_t work =
      ProductWork(output.type(), kBlock, conv.window.taps() * static_cast<size_t>(shape[1]),
                  static_cast<size_t>(output.shape()[1]) / conv.groups + 32);
  device.ParallelFor(conv.window.batch * blocks, work, [&](size_t begin, size_t end) {
    const auto run = [&](auto convolver) {
      for (size_t task = begin; task < end; ++task)
        convolver.Run(task / blocks, task % blocks * kBlock,
                      std::min(kBlock, points - task % blocks * kBlock));
    };
    output.type() == ElementType::kFloat32
        ? run(DeformedConvolver<float>(device, conv, pixels, output))
        : run(DeformedConvolver<double>(device, conv, pixels, output));
  });
}

}  // namespace lanewise
