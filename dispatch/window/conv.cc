#include "dispatch/window/conv.h"

#include <algorithm>
#include <cstring>

#include "core/memory.h"
#include "dispatch/cpu.h"
#include "dispatch/movement/copy.h"

namespace lanewise {
namespace {

// Writes what each of some output pixels reads as one row of a matrix: [taps, channels of a group].
class PatchWriter {
 public:
  PatchWriter(const Device& device, const Window& window, const Tensor& input,
              size_t group_channels)
      : kernels_(device.kernels().movement),
        window_(window),
        input_(input.data()),
        pixel_bytes_(static_cast<size_t>(input.shape().back()) * ElementSize(input.type())),
        tap_bytes_(group_channels * ElementSize(input.type())),
        patch_bytes_(window.taps() * tap_bytes_) {}

  void Write(size_t group, size_t first_pixel, size_t count, void* patches) const {
    const auto width = static_cast<size_t>(window_.width().output);
    while (count != 0) {
      const size_t column = first_pixel % width;
      const size_t length = std::min(count, width - column);
      WriteRow(group, window_.OutputRow(first_pixel / width),
               {static_cast<int64_t>(column), static_cast<int64_t>(column + length)}, patches);
      patches = AddBytes(patches, length * patch_bytes_);
      first_pixel += length;
      count -= length;
    }
  }

 private:
  void WriteRow(size_t group, const Window::Row& row, Interval columns, void* patches) const {
    const WindowAxis& width = window_.width();
    const Interval planes = window_.axes[0].TapsOf(row.plane);
    const Interval lines = window_.axes[1].TapsOf(row.line);
    Interval inside = width.Interior() & columns;
    if (inside.size() == 0) inside = {columns.first, columns.first};
    const auto patch_at = [&](int64_t column) {
      return AddBytes(patches, static_cast<size_t>(column - columns.first) * patch_bytes_);
    };
    const auto clear = [&](Interval part) {
      std::memset(patch_at(part.first), 0, static_cast<size_t>(part.size()) * patch_bytes_);
    };
    if (planes.size() < window_.axes[0].taps || lines.size() < window_.axes[1].taps) {
      clear(columns);
    } else {
      clear({columns.first, inside.first});
      clear({inside.last, columns.last});
    }
    // Where taps adjoin in the input, a whole line of them is one run.
    const bool adjoin = width.dilation == 1 && tap_bytes_ == pixel_bytes_;
    for (int64_t plane = planes.first; plane < planes.last; ++plane) {
      for (int64_t line = lines.first; line < lines.last; ++line) {
        const void* source = AddBytes(
            input_, window_.InputPixel(row, plane, line) * pixel_bytes_ + group * tap_bytes_);
        const auto copy = [&](Interval part, Interval taps) {
          if (part.size() == 0 || taps.size() == 0) return;
          const int64_t tap = (plane * window_.axes[1].taps + line) * width.taps + taps.first;
          kernels_.copy_runs(
              {AddBytes(source,
                        static_cast<size_t>(width.Position(part.first, taps.first)) * pixel_bytes_),
               width.stride * static_cast<ptrdiff_t>(pixel_bytes_),
               AddBytes(patch_at(part.first), static_cast<size_t>(tap) * tap_bytes_),
               static_cast<ptrdiff_t>(patch_bytes_), static_cast<size_t>(part.size()),
               static_cast<size_t>(taps.size()) * tap_bytes_});
        };
        if (!adjoin) {
          for (int64_t tap = 0; tap < width.taps; ++tap)
            copy(width.OutputsOf(tap) & columns, {tap, tap + 1});
          continue;
        }
        for (int64_t column = columns.first; column < inside.first; ++column)
          copy({column, column + 1}, width.TapsOf(column));
        copy(inside, {0, width.taps});
        for (int64_t column = inside.last; column < columns.last; ++column)
          copy({column, column + 1}, width.TapsOf(column));
      }
    }
  }

  const MovementKernels& kernels_;
  const Window& window_;
  const void* input_;
  size_t pixel_bytes_;
  size_t tap_bytes_;
  size_t patch_bytes_;
};

bool IsPointwise(const Window& window) {
  return std::ranges::all_of(window.axes, [](const WindowAxis& axis) {
    return axis.taps == 1 && axis.stride == 1 && axis.pad_before == 0 && axis.input == axis.output;
  });
}

}  // namespace

ConvFilter::ConvFilter(Device& device, const Tensor& weights, size_t groups, Use use)
    : groups_(groups),
      group_inputs_(static_cast<size_t>(weights.shape()[1])),
      group_outputs_(static_cast<size_t>(weights.shape()[0]) / groups) {
  const ElementType type = weights.type();
  const size_t size = ElementSize(type);
  const auto allocate = [&](const Shape& shape) {
    return use == Use::kOnce ? device.cache().Allocate(type, shape)
                             : device.weights().Allocate(type, shape);
  };
  const int64_t outputs = weights.shape()[0];
  const int64_t inputs = weights.shape()[1];
  const int64_t taps = weights.shape().Product(2, weights.rank());

  Tensor by_output = device.cache().Allocate(type, {outputs, taps, inputs});
  CopyView(device, weights.data(), {taps * inputs, 1, taps}, by_output);
  if (is_depthwise()) {
    packed_ = allocate({taps, outputs});
    CopyView(device, by_output.data(), {1, taps}, packed_);
    return;
  }
  const auto depth = static_cast<size_t>(taps * inputs);
  const size_t count = PackedSize(device, type, depth, group_outputs_);
  packed_ = allocate({static_cast<int64_t>(groups), static_cast<int64_t>(count)});
  for (size_t group = 0; group < groups && count != 0; ++group) {
    PackMatrix(device, type,
               {AddBytes(by_output.data(), group * group_outputs_ * depth * size), 1, depth}, depth,
               group_outputs_, AddBytes(packed_.mutable_data(), group * count * size));
  }
  if (use == Use::kOftenAtEveryPixel && groups == 1 && device.allows_winograd() &&
      WinogradFilter::Suits(weights))
    winograd_.emplace(device, by_output);
}

void ConvFilter::Convolve(Device& device, const Window& window, const Tensor& input,
                          const Epilogue& epilogue, Tensor& output) const {
  if (output.size() == 0) return;
  if (is_depthwise()) return ConvolveDepthwise(device, window, input, epilogue, output);
  if (winograd_ && winograd_->Convolve(device, window, input, epilogue, output)) return;
  if (groups_ > 1 || !IsPointwise(window))
    return ConvolvePatches(device, window, input, epilogue, output);
  Multiply(device, {output.type(),
                    window.output_pixels(),
                    group_inputs_,
                    group_outputs_,
                    {input.data(), group_inputs_},
                    {.data = packed_.data(), .packed = true},
                    output.mutable_data(),
                    group_outputs_,
                    false,
                    epilogue});
}

void ConvFilter::ConvolveDepthwise(Device& device, const Window& window, const Tensor& input,
                                   const Epilogue& epilogue, Tensor& output) const {
  Tensor repeated = input;
  if (group_outputs_ > 1) {
    device.cache().Allocate(
        repeated, input.type(),
        {static_cast<int64_t>(input.size()), static_cast<int64_t>(group_outputs_)});
    CopyView(device, input.data(), {1, 0}, repeated);
  }
  Slide(device, device.kernels().window.depthwise[TypeIndex(input.type())], window,
        {packed_.data(), epilogue}, repeated, output);
}

void ConvFilter::ConvolvePatches(Device& device, const Window& window, const Tensor& input,
                                 const Epilogue& epilogue, Tensor& output) const {
  const ElementType type = output.type();
  const size_t size = ElementSize(type);
  const size_t depth = window.taps() * group_inputs_;
  const size_t pixels = window.output_pixels();
  const size_t channels = groups_ * group_outputs_;
  // Patches stay in L2, unless so few would fit that the weights are read too often.
  const size_t most =
      std::clamp<size_t>(L2CacheBytes() / 4 / std::max<size_t>(depth * size, 1), 96, 264);
  const size_t block = std::min(pixels, RoundUp(DivideUp(pixels, DivideUp(pixels, most)), 6));
  const size_t blocks = DivideUp(pixels, block) * groups_;
  // Where blocks are too few to share, each thread takes some outputs, and writes patches of its
  // own.
  const size_t cuts =
      blocks >= 4 * device.threads() || blocks % device.threads() == 0 ? 1 : device.threads();
  const size_t columns = RoundUp(DivideUp(group_outputs_, cuts),
                                 device.kernels().matmul[TypeIndex(type)].panel_width());
  const size_t parts = DivideUp(group_outputs_, columns);
  const PatchWriter writer(device, window, input, group_inputs_);
  void* results = output.mutable_data();
  device.ParallelFor(
      blocks * parts, ProductWork(type, block, depth, columns), [&](size_t begin, size_t end) {
        Tensor patches = device.cache().Allocate(
            type, {static_cast<int64_t>(block), static_cast<int64_t>(depth)});
        Multiplier multiplier(device, type);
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
          multiplier.Run({type,
                          rows,
                          depth,
                          group_outputs_,
                          {patches.data(), depth},
                          weights,
                          AddBytes(results, offset * size),
                          channels,
                          false,
                          epilogue.At(offset, group * group_outputs_, size)},
                         0, rows, column, std::min(column + columns, group_outputs_));
        }
      });
}

}  // namespace lanewise
