#include "dispatch/window/conv_transpose.h"

#include <algorithm>
#include <cstring>

#include "core/memory.h"
#include "dispatch/even_parts.h"
#include "dispatch/movement/copy.h"
#include "dispatch/product/matmul.h"
#include "dispatch/product/scaled_rows.h"
#include "dispatch/window/image_order.h"
#include "dispatch/window/narrow_conv_transpose.h"

namespace lanewise {
namespace {

// The taps that take some input pixel to `targets`, or would if the stride were no obstacle.
Interval TapsReaching(const WindowAxis& axis, Interval targets) {
  const int64_t reach = (axis.output - 1) * axis.stride;
  return StepsWithin(axis.Position(0, 0) + reach - targets.first, axis.dilation, axis.taps,
                     targets.size() + reach);
}

// The input pixels that `tap` takes to `targets`.
Interval SourcesOf(const WindowAxis& axis, int64_t tap, Interval targets) {
  return StepsWithin(axis.Position(0, tap) - targets.first, axis.stride, axis.output,
                     targets.size());
}

}  // namespace

TransposedConvFilter::TransposedConvFilter(Device& device, const Tensor& weights, size_t groups,
                                           PackedMatrices::Use use)
    : groups_(groups),
      group_inputs_(static_cast<size_t>(weights.shape()[0]) / groups),
      group_outputs_(static_cast<size_t>(weights.shape()[1])),
      sum_type_(ComputeType(weights.type())) {
  const auto taps = static_cast<size_t>(weights.shape().Product(2, weights.rank()));
  constexpr size_t kMostNarrowOutputs = 8;
  if (group_outputs_ <= kMostNarrowOutputs && weights.size() != 0) {
    const Shape shape{static_cast<int64_t>(groups), static_cast<int64_t>(group_outputs_),
                      static_cast<int64_t>(taps), static_cast<int64_t>(group_inputs_)};
    by_output_ = use == PackedMatrices::Use::kOnce
                     ? device.cache().Allocate(weights.type(), shape)
                     : device.weights().Allocate(weights.type(), shape);
    TransposeMatrices(device, weights, group_inputs_, group_outputs_ * taps, by_output_);
    return;
  }
  packed_ = PackedMatrices(device, use,
                           {weights.type(),
                            {weights.data(), group_outputs_ * taps, taps},
                            group_inputs_,
                            group_outputs_},
                           groups * taps, [&](size_t i) {
                             return i / taps * group_inputs_ * group_outputs_ * taps + i % taps;
                           });
}

// Computes parts of output rows on one thread. A part gets all of its taps before it is rounded.
class TransposedConvFilter::Worker {
 public:
  Worker(const TransposedConvFilter& filter, const PackedMatrices& matrices, Device& device,
         const Window& window, const Tensor& input, const void* bias)
      : filter_(filter),
        matrices_(matrices),
        device_(device),
        window_(window),
        input_(input),
        bias_(bias),
        types_(input.type(), matrices.type(), filter.sum_type_),
        channels_(filter.groups_ * filter.group_outputs_),
        multiplier_(device, types_),
        writer_(device, types_.c) {}

  void Run(int64_t row, Interval columns, ElementType output_type, void* output) {
    const size_t offset =
        static_cast<size_t>(row * window_.width().input + columns.first) * channels_;
    const ResultWriter::Block block{output_type,
                                    AddBytes(output, offset * ElementSize(output_type)),
                                    static_cast<size_t>(columns.size()), channels_, channels_};
    const ResultWriter::Sums sums = writer_.Begin(block);
    const size_t pixel_bytes = channels_ * ElementSize(types_.c);
    if (bias_ != nullptr) {
      device_.kernels().movement.copy_runs(
          {bias_, 0, sums.data, static_cast<ptrdiff_t>(pixel_bytes), block.rows, pixel_bytes});
    } else {
      std::memset(sums.data, 0, block.rows * pixel_bytes);
    }
    if (input_.size() != 0) AddAllTaps(row, columns, sums.data);
    writer_.End(block, sums);
    meter_.Add(kTapWork + 2 * block.rows * (pixel_bytes + 8));
  }

 private:
  // Finding what a tap reads, in Device's units.
  static constexpr size_t kTapWork = 200;

  void AddAllTaps(int64_t row, Interval columns, void* sums) {
    const auto& [depth, height, width] = window_.axes;
    const int64_t image = row / height.input / depth.input;
    const int64_t z = row / height.input % depth.input;
    const int64_t y = row % height.input;
    const Interval planes = TapsReaching(depth, {z, z + 1});
    const Interval lines = TapsReaching(height, {y, y + 1});
    const Interval taps = TapsReaching(width, columns);
    for (int64_t plane = planes.first; plane < planes.last; ++plane) {
      meter_.Add(kTapWork);
      const Interval from_z = SourcesOf(depth, plane, {z, z + 1});
      for (int64_t line = lines.first; line < lines.last && from_z.size() > 0; ++line) {
        meter_.Add(kTapWork);
        const Interval from_y = SourcesOf(height, line, {y, y + 1});
        for (int64_t tap = taps.first; tap < taps.last && from_y.size() > 0; ++tap) {
          meter_.Add(kTapWork);
          AddTap((image * depth.output + from_z.first) * height.output + from_y.first,
                 plane * height.taps + line, tap, columns, sums);
        }
      }
    }
  }

  // `line` numbers the window's lines of taps, and `tap` counts along that line.
  void AddTap(int64_t input_row, int64_t line, int64_t tap, Interval columns, void* sums) {
    const WindowAxis& width = window_.width();
    const Interval sources = SourcesOf(width, tap, columns);
    if (sources.size() <= 0) return;
    // Scaled rows are longer than the channels that they stand for.
    const size_t length =
        types_.a == kScaledType ? static_cast<size_t>(input_.shape()[1]) : filter_.group_inputs_;
    const size_t inputs = filter_.groups_ * length;
    const size_t from = static_cast<size_t>(input_row * width.output + sources.first) * inputs;
    const size_t to =
        static_cast<size_t>(width.Position(sources.first, tap) - columns.first) * channels_;
    for (size_t group = 0; group < filter_.groups_; ++group) {
      const size_t matrix = group * window_.taps() + static_cast<size_t>(line * width.taps + tap);
      multiplier_.Run(
          {.types = types_,
           .rows = static_cast<size_t>(sources.size()),
           .depth = filter_.group_inputs_,
           .columns = filter_.group_outputs_,
           .a = Matrix{input_.data(), inputs}.From(0, from + group * length, types_.a),
           .b = matrices_[matrix],
           .c = AddBytes(sums, (to + group * filter_.group_outputs_) * ElementSize(types_.c)),
           .c_stride = static_cast<size_t>(width.stride) * channels_,
           .accumulate = true});
    }
  }

  const TransposedConvFilter& filter_;
  const PackedMatrices& matrices_;
  Device& device_;
  const Window& window_;
  const Tensor& input_;
  const void* bias_;
  ProductTypes types_;
  size_t channels_;
  Multiplier multiplier_;
  ResultWriter writer_;
  WorkMeter meter_;
};

void TransposedConvFilter::Convolve(Device& device, const Window& window, const Tensor& input,
                                    const void* bias, Tensor& output, ImageOrder order) const {
  if (output.size() == 0) return;
  PackedMatrices repacked;
  if (by_output_.defined()) {
    if (ConvTransposeByFolding(device, window, by_output_, bias, input, order, output)) return;
    const size_t taps = window.taps();
    repacked = PackedMatrices(
        device, PackedMatrices::Use::kOnce,
        {by_output_.type(),
         {by_output_.data(), 1, taps * group_inputs_},
         group_inputs_,
         group_outputs_},
        groups_ * taps,
        [&](size_t i) { return (i / taps * group_outputs_ * taps + i % taps) * group_inputs_; });
  }
  const auto convolve = [&](const Tensor& image, Tensor& result) {
    ConvolveTapByTap(device, window, by_output_.defined() ? repacked : packed_, image, bias,
                     result);
  };
  WithImagesInOrder(device, order, true, input, output, std::cref(convolve));
}

void TransposedConvFilter::ConvolveTapByTap(Device& device, const Window& window,
                                            const PackedMatrices& matrices, const Tensor& input,
                                            const void* bias, Tensor& output) const {
  const size_t channels = groups_ * group_outputs_;
  const auto width = static_cast<size_t>(window.width().input);
  const auto stride = static_cast<size_t>(window.width().stride);
  // A part of a row gives each product a full block of rows, unless it would be too large to stay
  // in the caches from one tap to the next.
  constexpr size_t kProductRows = 264;
  constexpr size_t kMostPartElements = size_t{1} << 19;
  const size_t most = std::clamp<size_t>(kMostPartElements / channels, 1, kProductRows * stride);
  const size_t rows = output.size() / channels / width;
  // With fewer rows than threads, as in a 1-D signal, each row is cut into more parts to share.
  constexpr size_t kLeastProductRows = 12;
  const size_t fewest = DivideUp(width, most);
  const size_t wanted = std::min(RoundUp(fewest, DivideUp(device.threads(), rows)),
                                 width / stride / kLeastProductRows);
  const EvenParts parts(width, 1, std::max(fewest, wanted));
  const size_t part = parts.Longest();
  const size_t work =
      ProductWork(output.type(), DivideUp(part, stride), group_inputs_ * window.taps(), channels) +
      part * channels;
  // Every tap reads the same pixels, so they are converted once.
  const Tensor image = matrices.is_scaled()
                           ? ScaleRows(device, {input.data(), group_inputs_}, input.type(),
                                       input.size() / group_inputs_, group_inputs_)
                           : input;
  void* results = output.mutable_data();
  device.ParallelFor(rows * parts.count(), work, [&](size_t begin, size_t end) {
    Worker worker(*this, matrices, device, window, image, bias);
    for (size_t task = begin; task < end; ++task) {
      const size_t i = task % parts.count();
      worker.Run(static_cast<int64_t>(task / parts.count()),
                 {static_cast<int64_t>(parts.Start(i)), static_cast<int64_t>(parts.End(i))},
                 output.type(), results);
    }
  });
}

}  // namespace lanewise
