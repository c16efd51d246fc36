// Each tap is one product, whose rows land a stride apart in the output.

#include "core/memory.h"
#include "dispatch/window/conv.h"

namespace lanewise {

TransposedConvFilter::TransposedConvFilter(Device& device, const Tensor& weights, size_t groups)
    : groups_(groups),
      group_inputs_(static_cast<size_t>(weights.shape()[0]) / groups),
      group_outputs_(static_cast<size_t>(weights.shape()[1])) {
  const size_t size = ElementSize(weights.type());
  const auto taps = static_cast<size_t>(weights.shape().Product(2, weights.rank()));
  const size_t count = PackedSize(device, weights.type(), group_inputs_, group_outputs_);
  device.cache().Allocate(
      packed_, weights.type(),
      {static_cast<int64_t>(groups), static_cast<int64_t>(taps), static_cast<int64_t>(count)});
  for (size_t i = 0; i < groups * taps && count != 0; ++i) {
    const size_t first = i / taps * group_inputs_ * group_outputs_ * taps + i % taps;
    PackMatrix(device, weights.type(),
               {AddBytes(weights.data(), first * size), group_outputs_ * taps, taps}, group_inputs_,
               group_outputs_, AddBytes(packed_.mutable_data(), i * count * size));
  }
}

void TransposedConvFilter::Accumulate(Device& device, const Window& window, const Tensor& input,
                                      Tensor& output) const {
  if (output.size() == 0 || input.size() == 0) return;
  const ElementType type = output.type();
  const size_t size = ElementSize(type);
  const WindowAxis& depth = window.axes[0];
  const WindowAxis& height = window.axes[1];
  const WindowAxis& width = window.axes[2];
  const size_t inputs = groups_ * group_inputs_;
  const size_t outputs = groups_ * group_outputs_;
  const size_t matrix_bytes = packed_.byte_size() / groups_ / window.taps();
  void* results = output.mutable_data();
  // Where along `axis` the input lies that this tap takes to `position`, or -1.
  const auto origin = [](const WindowAxis& axis, int64_t position, int64_t tap) {
    const int64_t distance = position - axis.Position(0, tap);
    return distance >= 0 && distance % axis.stride == 0 && distance / axis.stride < axis.output
               ? distance / axis.stride
               : -1;
  };
  const auto add_line = [&](Multiplier& multiplier, int64_t from_row, int64_t first_tap,
                            int64_t to_row) {
    for (int64_t tap = 0; tap < width.taps; ++tap) {
      const Interval columns = width.OutputsOf(tap);
      for (size_t group = 0; group < groups_ && columns.size() > 0; ++group) {
        const size_t from = static_cast<size_t>(from_row * width.output + columns.first) * inputs +
                            group * group_inputs_;
        const size_t to =
            static_cast<size_t>(to_row * width.input + width.Position(columns.first, tap)) *
                outputs +
            group * group_outputs_;
        const Matrix weights{
            .data = AddBytes(
                packed_.data(),
                (group * window.taps() + static_cast<size_t>(first_tap + tap)) * matrix_bytes),
            .packed = true};
        multiplier.Run({type,
                        static_cast<size_t>(columns.size()),
                        group_inputs_,
                        group_outputs_,
                        {AddBytes(input.data(), from * size), inputs},
                        weights,
                        AddBytes(results, to * size),
                        static_cast<size_t>(width.stride) * outputs,
                        true});
      }
    }
  };
  const size_t work = ProductWork(type, static_cast<size_t>(width.output),
                                  group_inputs_ * static_cast<size_t>(width.taps), outputs);
  device.ParallelFor(
      window.batch * static_cast<size_t>(depth.input * height.input), work,
      [&](size_t begin, size_t end) {
        Multiplier multiplier(device, type);
        for (auto row = static_cast<int64_t>(begin); row < static_cast<int64_t>(end); ++row) {
          for (int64_t tap = 0; tap < depth.taps * height.taps; ++tap) {
            const int64_t plane =
                origin(depth, row / height.input % depth.input, tap / height.taps);
            const int64_t line = origin(height, row % height.input, tap % height.taps);
            if (plane >= 0 && line >= 0)
              add_line(
                  multiplier,
                  (row / height.input / depth.input * depth.output + plane) * height.output + line,
                  tap * width.taps, row);
          }
        }
      });
}

}  // namespace lanewise
