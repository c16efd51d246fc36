#include "dispatch/movement/join.h"

#include <algorithm>

#include "dispatch/interruption.h"
#include "dispatch/movement/copy.h"

namespace lanewise {

void JoinAlong(Device& device, std::span<const Tensor* const> parts, size_t axis, Tensor& whole) {
  constexpr size_t kBandBytes = size_t{16} << 10;
  const auto rows = static_cast<size_t>(whole.shape().Product(0, axis));
  const size_t row_bytes = whole.byte_size() / rows;
  if (8 * row_bytes > kBandBytes) {
    int64_t start = 0;
    for (const Tensor* part : parts) {
      PlaceAlong(device, *part, axis, start, part->shape()[axis], whole);
      start += part->shape()[axis];
    }
    return;
  }
  // Short rows share cache lines, so a band of them gets all its parts while it is in L1.
  const size_t work = row_bytes / 4 + 2 * parts.size();
  void* results = whole.mutable_data();
  ParallelForWithChecks(device, rows, work, work * kUncachedWork, [&](size_t first, size_t end) {
    for (size_t count = 0; first < end; first += count) {
      count = std::min(kBandBytes / row_bytes, end - first);
      void* to = AddBytes(results, first * row_bytes);
      for (const Tensor* part : parts) {
        const size_t bytes = part->byte_size() / rows;
        if (bytes == 0) continue;
        device.kernels().movement.copy_runs({AddBytes(part->data(), first * bytes),
                                             static_cast<ptrdiff_t>(bytes), to,
                                             static_cast<ptrdiff_t>(row_bytes), count, bytes});
        to = AddBytes(to, bytes);
      }
    }
  });
}

}  // namespace lanewise
