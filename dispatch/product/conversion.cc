#include "dispatch/product/conversion.h"

#include <algorithm>
#include <array>
#include <cstring>

#include "dispatch/elementwise/elementwise.h"

namespace lanewise {

void Conversion::RunRows(const void* from, size_t from_stride, size_t rows, size_t columns,
                         void* to, size_t to_stride) const {
  if (from_stride == columns && to_stride == columns) return Run(from, rows * columns, to);
  for (size_t row = 0; row < rows; ++row) {
    Run(AddBytes(from, row * from_stride * from_size_), columns,
        AddBytes(to, row * to_stride * to_size_));
  }
}

Matrix Conversion::RunMatrix(const Matrix& from, size_t rows, size_t columns, void* to) const {
  if (from.column_stride == 1) {
    RunRows(from.data, from.row_stride, rows, columns, to, columns);
    return {to, columns, 1};
  }
  if (from.row_stride == 1) {
    const size_t run_count = columns;
    const size_t run_length = rows;
    RunRows(from.data, from.column_stride, run_count, run_length, to, run_length);
    return {to, 1, rows};
  }
  // No elements adjoin, so they are gathered into runs first.
  std::array<uint64_t, 256> run;
  for (size_t row = 0; row < rows; ++row) {
    for (size_t first = 0; first < columns; first += run.size()) {
      const size_t count = std::min(run.size(), columns - first);
      const void* source =
          AddBytes(from.data, (row * from.row_stride + first * from.column_stride) * from_size_);
      WithKnownSize(from_size_, [&](auto size) {
        for (size_t i = 0; i < count; ++i) {
          std::memcpy(AddBytes(static_cast<void*>(run.data()), i * size),
                      AddBytes(source, i * from.column_stride * size), size);
        }
      });
      Run(run.data(), count, AddBytes(to, (row * columns + first) * to_size_));
    }
  }
  return {to, columns, 1};
}

ResultWriter::Sums ResultWriter::BeginInScratch(const Block& block, bool accumulates) {
  const size_t count = block.rows * block.columns;
  const void* residual = block.epilogue.finishing.residual;
  Sums sums{scratch_.Reserve(device_, sum_type_, residual != nullptr ? 2 * count : count),
            block.columns, block.epilogue.finishing};
  const Conversion widen(device_.kernels(), block.type, sum_type_);
  if (accumulates)
    widen.RunRows(block.data, block.stride, block.rows, block.columns, sums.data, sums.stride);
  if (residual != nullptr) {
    void* widened = AddBytes(sums.data, count * ElementSize(sum_type_));
    widen.RunRows(residual, block.stride, block.rows, block.columns, widened, sums.stride);
    sums.finishing.residual = widened;
  }
  return sums;
}

void ResultWriter::RoundAndActivate(const Block& block, const Sums& sums) const {
  if (block.type != sum_type_) {
    Conversion(device_.kernels(), sum_type_, block.type)
        .RunRows(sums.data, sums.stride, block.rows, block.columns, block.data, block.stride);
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
