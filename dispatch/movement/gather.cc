#include <algorithm>
#include <cstring>
#include <span>

#include "core/memory.h"
#include "dispatch/movement/copy.h"

namespace lanewise {
namespace {

template <typename Index>
void GatherBy(Device& device, const Tensor& data, const AxisSplit& split,
              std::span<const Index> indices, void* output) {
  const size_t slice_bytes = split.inner * ElementSize(data.type());
  const auto length = static_cast<int64_t>(split.length);
  device.ParallelFor(
      split.outer * indices.size(), slice_bytes / 4 + 4, [&](size_t begin, size_t end) {
        WithKnownSize(slice_bytes, [&](auto bytes) {
          void* to = AddBytes(output, begin * bytes);
          for (size_t outer = begin / indices.size(); begin < end; ++outer) {
            const void* from = AddBytes(data.data(), outer * split.length * bytes);
            const size_t first = begin - outer * indices.size();
            const size_t count = std::min(end - begin, indices.size() - first);
            for (const int64_t index : indices.subspan(first, count)) {
              std::memcpy(
                  to,
                  AddBytes(from, static_cast<size_t>(index < 0 ? index + length : index) * bytes),
                  bytes);
              to = AddBytes(to, size_t{bytes});
            }
            begin += count;
          }
        });
      });
}

}  // namespace

void GatherSlices(Device& device, const Tensor& data, const AxisSplit& split, const Tensor& indices,
                  Tensor& output) {
  if (output.size() == 0) return;
  if (indices.type() == ElementType::kInt32) {
    GatherBy(device, data, split, indices.values<int32_t>(), output.mutable_data());
  } else {
    GatherBy(device, data, split, indices.values<int64_t>(), output.mutable_data());
  }
}

}  // namespace lanewise
