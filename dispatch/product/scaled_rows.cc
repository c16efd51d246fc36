#include "dispatch/product/scaled_rows.h"

#include <algorithm>

#include "dispatch/product/conversion.h"

namespace lanewise {

Tensor ScaleRows(Device& device, const Matrix& a, ElementType type, size_t rows, size_t depth) {
  const ScaledRowLayout layout(depth);
  const size_t block_depth = BlockDepth(depth);
  Tensor scaled = device.cache().Allocate(
      kScaledType, {static_cast<int64_t>(rows), static_cast<int64_t>(layout.row_length())});
  const Matrix all{scaled.mutable_data(), layout.row_length()};
  constexpr size_t kBand = 16;
  device.ParallelFor(
      DivideUp(rows, kBand), kBand * 2 * (depth + 32), [&](size_t begin, size_t end) {
        RowReader reader(device);
        for (size_t row = begin * kBand; row < std::min(end * kBand, rows); row += kBand) {
          for (size_t k = 0; k < depth; k += block_depth) {
            device.kernels().scaled.convert(
                reader.Read(a.From(row, k, type), type, std::min(kBand, rows - row),
                            std::min(block_depth, depth - k)),
                layout.Block(all, k / block_depth).From(row));
          }
        }
      });
  return scaled;
}

}  // namespace lanewise
