#include "dispatch/window/conv_operands.h"

#include <algorithm>

#include "dispatch/interruption.h"
#include "dispatch/movement/copy.h"

namespace lanewise {

Tensor InOrderOfPatches(Device& device, const Tensor& weights) {
  const int64_t outputs = weights.shape()[0];
  const int64_t inputs = weights.shape()[1];
  const int64_t taps = weights.shape().Product(2, weights.rank());
  if (taps <= 1 || inputs <= 1) return weights;
  Tensor reordered = device.cache().Allocate(weights.type(), {outputs, taps, inputs});
  const size_t size = ElementSize(weights.type());
  const auto length = static_cast<size_t>(taps * inputs);
  // Transposing such narrow matrices to fresh pages is far slower than CopyNest estimates, so it
  // gets a few filters at a time.
  constexpr size_t kElementWork = 20;
  const auto most = static_cast<int64_t>(DivideUp(Device::kSliceWork / kElementWork, length));
  WorkMeter meter;
  for (int64_t first = 0; first < outputs; first += most) {
    const int64_t count = std::min(most, outputs - first);
    const size_t offset = static_cast<size_t>(first) * length * size;
    CopyNest(size)
        .Axes({count, taps, inputs}, {taps * inputs, 1, taps}, {taps * inputs, inputs, 1})
        .Run(device, AddBytes(weights.data(), offset), AddBytes(reordered.mutable_data(), offset));
    meter.Add(kElementWork * static_cast<size_t>(count) * length);
  }
  return reordered;
}

Tensor WithChannelsRepeated(Device& device, const Tensor& input, size_t repeats) {
  if (repeats == 1) return input;
  Tensor repeated = device.cache().Allocate(
      input.type(), {static_cast<int64_t>(input.size()), static_cast<int64_t>(repeats)});
  CopyView(device, input.data(), {1, 0}, repeated);
  return repeated;
}

}  // namespace lanewise
