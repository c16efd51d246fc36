#include "dispatch/product/conversion.h"

#include <algorithm>
#include <array>
#include <cstring>

#include "dispatch/elementwise/elementwise.h"

namespace lanewise {

Matrix CastMatrix(const BlockCaster& cast, const Matrix& source, size_t rows, size_t columns,
                  void* destination) {
  if (source.column_stride == 1) {
    cast({source.data, rows, columns, source.row_stride}, destination, columns);
    return {destination, columns, 1};
  }
  if (source.row_stride == 1) {
    cast({source.data, columns, rows, source.column_stride}, destination, rows);
    return {destination, 1, rows};
  }
  // No elements adjoin, so they are gathered into runs first.
  std::array<uint64_t, 256> run;
  for (size_t row = 0; row < rows; ++row) {
    for (size_t first = 0; first < columns; first += run.size()) {
      const size_t count = std::min(run.size(), columns - first);
      const size_t start = row * source.row_stride + first * source.column_stride;
      WithKnownSize(cast.source_element_size(), [&](auto size) {
        for (size_t i = 0; i < count; ++i) {
          std::memcpy(AddBytes(static_cast<void*>(run.data()), i * size),
                      AddBytes(source.data, (start + i * source.column_stride) * size), size);
        }
      });
      cast(run.data(), count,
           AddBytes(destination, (row * columns + first) * cast.destination_element_size()));
    }
  }
  return {destination, columns, 1};
}

ResultWriter::Sums ResultWriter::BeginInScratch(const Block& block, bool accumulates) {
  const size_t count = block.rows * block.columns;
  const void* residual = block.epilogue.finishing.residual;
  Sums sums{scratch_.Reserve(sum_type_, residual != nullptr ? 2 * count : count), block.columns,
            block.epilogue.finishing};
  const BlockCaster widen(device_.kernels(), block.type, sum_type_);
  if (accumulates)
    widen({block.data, block.rows, block.columns, block.stride}, sums.data, sums.stride);
  if (residual != nullptr) {
    void* widened = AddBytes(sums.data, count * ElementSize(sum_type_));
    widen({residual, block.rows, block.columns, block.stride}, widened, sums.stride);
    sums.finishing.residual = widened;
  }
  return sums;
}

void ResultWriter::RoundAndActivate(const Block& block, const Sums& sums) const {
  if (block.type != sum_type_) {
    const BlockCaster round(device_.kernels(), sum_type_, block.type);
    round({sums.data, block.rows, block.columns, sums.stride}, block.data, block.stride);
  }
  if (block.epilogue.activation == nullptr) return;
  const bool is_dense = block.columns == block.stride;
  const size_t runs = is_dense ? 1 : block.rows;
  for (size_t run = 0; run < runs; ++run) {
    TransformInPlace(device_.kernels(), *block.epilogue.activation,
                     AddBytes(block.data, run * block.stride * ElementSize(block.type)),
                     is_dense ? block.rows * block.columns : block.columns);
  }
}

}  // namespace lanewise
