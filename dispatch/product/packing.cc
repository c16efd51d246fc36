#include "dispatch/product/packing.h"

#include <array>

#include "dispatch/interruption.h"
#include "dispatch/product/conversion.h"

namespace lanewise {

size_t PackedSize(const Device& device, ElementType type, size_t depth, size_t columns) {
  if (columns == 0) return 0;
  const MatMulKernel& kernel = ChooseProductKernel(device, type).functions;
  return depth * RoundUp(columns, PackedWidth(kernel.lanes(), kernel.panel_width(), columns));
}

void PackMatrix(const Device& device, ElementType type, const Matrix& b, size_t depth,
                size_t columns, void* packed) {
  if (depth == 0 || columns == 0) return;
  const ProductKernel kernel = ChooseProductKernel(device, type);
  const size_t width = PackedWidth(kernel.functions.lanes(), kernel.panel_width(), columns);
  const size_t size = ElementSize(kernel.types.b);
  const bool converts = type != kernel.types.b;
  alignas(kAlignment) std::array<std::byte, size_t{32} << 10> converted;
  // A block spans few panels, so that few streams are written at once. One that is converted is
  // longest in the direction that B is stored in.
  const size_t panels = !converts ? 16 : b.column_stride == 1 ? 4 : 1;
  const size_t block_columns = panels * width;
  const size_t block_depth = converts ? converted.size() / size / block_columns : 4096;
  WorkMeter meter;
  for (size_t column = 0; column < columns; column += block_columns) {
    const size_t count = std::min(block_columns, columns - column);
    for (size_t k = 0; k < depth; k += block_depth) {
      const size_t rows = std::min(block_depth, depth - k);
      Matrix block = b.From(k, column, type);
      if (converts) {
        block = CastMatrix({device.kernels(), type, kernel.types.b}, block, rows, count,
                           converted.data());
      }
      kernel.functions.pack({rows, count, block.data, block.row_stride, block.column_stride,
                             AddBytes(packed, (column * depth + k * width) * size), width,
                             depth * width});
      meter.Add(PackingWork(rows, count));
    }
  }
}

}  // namespace lanewise
