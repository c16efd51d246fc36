#include "dispatch/window/conv.h"

#include <algorithm>

#include "core/memory.h"
#include "dispatch/cpu.h"
#include "dispatch/movement/copy.h"
#include "dispatch/product/matmul.h"
#include "dispatch/window/conv_operands.h"
#include "dispatch/window/patches.h"
#include "dispatch/window/slide.h"

namespace lanewise {
namespace {

// How many pixels' patches are written at a time. They stay in L2, unless so few would fit that the
// weights are read too often. Huge patches are taken in fewer still, to bound memory and time.
size_t PixelsPerBlock(size_t pixels, size_t patch_bytes, size_t tile_rows) {
  constexpr size_t kMostBytes = size_t{32} << 20;
  const size_t bytes = std::max<size_t>(patch_bytes, 1);
  const size_t most = std::clamp<size_t>(L2CacheBytes() / 4 / bytes, 96, 264);
  const size_t even = RoundUp(DivideUp(pixels, DivideUp(pixels, most)), tile_rows);
  return std::clamp<size_t>(kMostBytes / bytes, 1, std::min(pixels, even));
}

// Fills `by_tap`, which is [taps, outputs] in the compute type, from depthwise weights.
void TransposeAndWiden(Device& device, const Tensor& weights, Tensor& by_tap) {
  const Strides strides{1, by_tap.shape()[0]};
  if (weights.type() == by_tap.type()) return CopyView(device, weights.data(), strides, by_tap);
  Tensor narrow = device.cache().Allocate(weights.type(), by_tap.shape());
  CopyView(device, weights.data(), strides, narrow);
  const BlockCaster widen(device.kernels(), narrow.type(), by_tap.type());
  float* wide = by_tap.mutable_values<float>().data();
  device.ParallelFor(narrow.size(), 2, [&](size_t begin, size_t end) {
    widen(AddBytes(narrow.data(), begin * ElementSize(narrow.type())), end - begin, wide + begin);
  });
}

}  // namespace

ConvFilter::ConvFilter(Device& device, const Tensor& weights, size_t groups, Use use)
    : groups_(groups),
      group_inputs_(static_cast<size_t>(weights.shape()[1])),
      group_outputs_(static_cast<size_t>(weights.shape()[0]) / groups) {
  const ElementType type = weights.type();
  const ElementType packed_type = ComputeType(type);
  const auto allocate = [&](const Shape& shape) {
    return use == Use::kOnce ? device.cache().Allocate(packed_type, shape)
                             : device.weights().Allocate(packed_type, shape);
  };
  const int64_t outputs = weights.shape()[0];
  const int64_t taps = weights.shape().Product(2, weights.rank());

  if (is_depthwise()) {
    packed_ = allocate({taps, outputs});
    TransposeAndWiden(device, weights, packed_);
    return;
  }
  const Tensor reordered = InOrderOfPatches(device, weights);
  const auto depth = static_cast<size_t>(taps) * group_inputs_;
  const size_t count = PackedSize(device, type, depth, group_outputs_);
  packed_ = allocate({static_cast<int64_t>(groups), static_cast<int64_t>(count)});
  WorkMeter meter;
  for (size_t group = 0; group < groups && count != 0; ++group) {
    PackMatrix(device, type,
               Matrix{reordered.data(), 1, depth}.From(0, group * group_outputs_, type), depth,
               group_outputs_,
               AddBytes(packed_.mutable_data(), group * count * ElementSize(packed_type)));
    meter.Add(PackingWork(depth, group_outputs_));
  }
  if (use == Use::kConstantWithUnitStride && groups == 1 && device.allows_winograd() &&
      WinogradFilter::Suits(device, weights))
    winograd_.emplace(device, reordered);
}

void ConvFilter::Convolve(Device& device, const Window& window, const Tensor& input,
                          const Epilogue& epilogue, Tensor& output) const {
  if (output.size() == 0) return;
  if (is_depthwise()) return ConvolveDepthwise(device, window, input, epilogue, output);
  if (winograd_ && winograd_->Convolve(device, window, input, epilogue, output)) return;
  if (groups_ > 1 || !window.is_pointwise())
    return ConvolvePatches(device, window, input, epilogue, output);
  Multiply(device, {.types = {input.type(), packed_.type(), output.type()},
                    .rows = window.output_pixels(),
                    .depth = group_inputs_,
                    .columns = group_outputs_,
                    .a = {input.data(), group_inputs_},
                    .b = {.data = packed_.data(), .packed = true},
                    .c = output.mutable_data(),
                    .c_stride = group_outputs_,
                    .epilogue = epilogue});
}

void ConvFilter::ConvolveDepthwise(Device& device, const Window& window, const Tensor& input,
                                   const Epilogue& epilogue, Tensor& output) const {
  Slide(device, device.kernels().window.depthwise[TypeIndex(packed_.type())], window,
        {packed_.type(), packed_.data(), epilogue},
        WithChannelsRepeated(device, input, group_outputs_), output);
}

void ConvFilter::ConvolvePatches(Device& device, const Window& window, const Tensor& input,
                                 const Epilogue& epilogue, Tensor& output) const {
  const ProductTypes types{input.type(), packed_.type(), output.type()};
  const ProductKernel kernel = ChooseProductKernel(device, types);
  const size_t depth = window.taps() * group_inputs_;
  const size_t pixels = window.output_pixels();
  const size_t channels = groups_ * group_outputs_;
  const size_t block = PixelsPerBlock(pixels, depth * ElementSize(types.a), kernel.tile_rows());
  const size_t blocks = DivideUp(pixels, block) * groups_;
  // Where blocks are too few to share evenly, each thread takes some of the output channels, and
  // writes its own copy of the patches.
  const size_t cuts =
      blocks >= 4 * device.threads() || blocks % device.threads() == 0 ? 1 : device.threads();
  const size_t columns = RoundUp(DivideUp(group_outputs_, cuts), kernel.panel_width());
  const size_t parts = DivideUp(group_outputs_, columns);
  void* results = output.mutable_data();
  device.ParallelFor(
      blocks * parts, ProductWork(types.c, block, depth, columns), [&](size_t begin, size_t end) {
        Tensor patches = device.cache().Allocate(
            types.a, {static_cast<int64_t>(block), static_cast<int64_t>(depth)});
        PatchWriter writer(device, window, input, group_inputs_);
        Multiplier multiplier(device, types);
        for (size_t task = begin; task < end; ++task) {
          const size_t group = task % blocks % groups_;
          const size_t first = task % blocks / groups_ * block;
          const size_t rows = std::min(block, pixels - first);
          const size_t offset = first * channels + group * group_outputs_;
          const size_t column = task / blocks * columns;
          if (depth != 0) writer.Write(group, first, rows, patches.mutable_data());
          const Matrix weights{
              .data = AddBytes(packed_.data(), group * packed_.byte_size() / groups_),
              .packed = true};
          multiplier.Run({.types = types,
                          .rows = rows,
                          .depth = depth,
                          .columns = group_outputs_,
                          .a = {patches.data(), depth},
                          .b = weights,
                          .c = AddBytes(results, offset * ElementSize(types.c)),
                          .c_stride = channels,
                          .epilogue = epilogue.At(offset, group * group_outputs_, types.c)},
                         0, rows, column, std::min(column + columns, group_outputs_));
        }
      });
}

}  // namespace lanewise
