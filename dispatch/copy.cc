#include "dispatch/copy.h"

#include <algorithm>
#include <cstring>

#include "core/memory.h"
#include "core/strided_copy.h"

namespace lanewise {
namespace {

size_t CopyWork(size_t bytes) { return bytes / 4 + 4; }

template <typename Index>
void GatherBy(Device& device, const Tensor& data, const AxisSplit& split,
              std::span<const Index> indices, void* output) {
  const size_t slice_bytes = split.inner * ElementSize(data.type());
  const auto length = static_cast<int64_t>(split.length);
  device.ParallelFor(
      split.outer * indices.size(), CopyWork(slice_bytes), [&](size_t begin, size_t end) {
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

void CopyView(Device&, const void* source, const Strides& strides, Tensor& output) {
  StridedCopy(source, output.shape(), strides, ElementSize(output.type()), output.mutable_data());
}

void CopyRows(Device& device, const void* source, size_t rows, size_t row_bytes, void* destination,
              size_t destination_stride) {
  if (row_bytes == 0) return;
  device.ParallelFor(rows, CopyWork(row_bytes), [&](size_t begin, size_t end) {
    WithKnownSize(row_bytes, [=](auto bytes) {
      for (size_t row = begin; row < end; ++row) {
        std::memcpy(AddBytes(destination, row * destination_stride), AddBytes(source, row * bytes),
                    bytes);
      }
    });
  });
}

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
