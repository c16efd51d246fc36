#include "dispatch/blockwise/blockwise_gather.h"

#include <algorithm>
#include <array>
#include <cstring>

#include "core/view.h"
#include "dispatch/elementwise/block_caster.h"
#include "dispatch/interruption.h"
#include "dispatch/scratch.h"

namespace lanewise {
namespace {

constexpr size_t kWorkPerCode = 20;
// The most codes between two chances to stop the run.
constexpr size_t kLongestRun = size_t{1} << 16;

// Dequantises `count` neighbours along the last axis, from the code at `first` on. `scales` has
// room for as many floats.
void DequantizeLine(const BlockwiseGather& g, const BlockCaster& widen, size_t first, size_t count,
                    float* scales, float* line, WorkMeter& meter) {
  const Shape& blocks = g.scales.shape();
  const size_t last = g.shape.rank() - 1;
  // The line's first scale, by its row among the scales and by its place in that row.
  size_t row = 0;
  size_t column = 0;
  for (size_t axis = last + 1, rest = first, stride = 1; axis-- > 0;) {
    const auto length = static_cast<size_t>(g.shape[axis]);
    const size_t block =
        blocks[axis] == 1 ? 0 : rest % length / (axis == g.block_axis ? g.block_length : 1);
    rest /= length;
    if (axis == last) {
      column = block;
    } else {
      row += block * stride;
      stride *= static_cast<size_t>(blocks[axis]);
    }
  }
  const size_t sharing = blocks[last] == 1 ? count : last == g.block_axis ? g.block_length : 1;
  const size_t first_scale = row * static_cast<size_t>(blocks[last]) + column;
  widen(AddBytes(g.scales.data(), first_scale * widen.source_element_size()),
        DivideUp(count, sharing), scales);
  const auto value_at = [&, mask = (1U << g.bits) - 1](const uint8_t* stream, size_t i) {
    return g.values[(stream[i * g.bits / 8] >> (i * g.bits % 8)) & mask];
  };
  for (size_t i = 0, block = 0, block_end = sharing; i < count;) {
    if (i == block_end) {
      ++block;
      block_end += sharing;
    }
    const float zero_point =
        g.zero_points != nullptr
            ? value_at(g.zero_points, row * g.zero_point_stride + column + block)
            : g.shared_zero_point;
    const float scale = scales[block];
    const size_t end = std::min({block_end, count, i + kLongestRun});
    meter.Add(kWorkPerCode * (end - i));
    if (g.bits == 4 && end - i >= 16 && (first + i) % 2 == 0) {
      // A block of 4-bit codes has only 16 results, which are looked up a byte at a time.
      std::array<float, 16> results;
      for (size_t code = 0; code < results.size(); ++code)
        results[code] = (g.values[code] - zero_point) * scale;
      for (const uint8_t* byte = g.codes + (first + i) / 2; i + 2 <= end; i += 2, ++byte) {
        const uint8_t pair = *byte;
        line[i] = results[pair & 15];
        line[i + 1] = results[pair >> 4];
      }
    }
    for (; i < end; ++i) line[i] = (value_at(g.codes, first + i) - zero_point) * scale;
  }
}

}  // namespace

void GatherBlockwise(Device& device, const BlockwiseGather& g, Tensor& output) {
  if (output.size() == 0) return;
  const int64_t slices = g.shape[g.axis];
  const auto inner = static_cast<size_t>(g.shape.Product(g.axis + 1, g.shape.rank()));
  const size_t length = g.axis + 1 == g.shape.rank() ? 1 : static_cast<size_t>(g.shape.back());
  const BlockCaster widen(device.kernels(), output.type(), ElementType::kFloat32);
  const BlockCaster narrow(device.kernels(), ElementType::kFloat32, output.type());
  const size_t size = ElementSize(output.type());
  device.ParallelFor(
      output.size() / length, kWorkPerCode * (length + 30), [&](size_t begin, size_t end) {
        Scratch scratch(device);
        WorkMeter meter;
        auto* line = static_cast<float*>(scratch.Reserve(ElementType::kFloat32, 2 * length));
        for (size_t at = begin * length; at < end * length; at += length) {
          const size_t j = at / inner % g.indices.size();
          int64_t index = g.indices.type() == ElementType::kInt32 ? g.indices.values<int32_t>()[j]
                                                                  : g.indices.values<int64_t>()[j];
          if (index < 0) index += slices;
          void* result = AddBytes(output.mutable_data(), at * size);
          if (index < 0 || index >= slices) {
            std::memset(result, 0, length * size);
            continue;
          }
          const size_t slice = at / inner / g.indices.size() * static_cast<size_t>(slices) +
                               static_cast<size_t>(index);
          DequantizeLine(g, widen, slice * inner + at % inner, length, line + length, line, meter);
          narrow(line, length, result);
        }
      });
}

}  // namespace lanewise
