#include "dispatch/product/conversion.h"

#include <algorithm>
#include <array>
#include <cstring>

#include "dispatch/elementwise/elementwise.h"

namespace lanewise {
namespace {

// Copies `count` elements that lie `stride` elements apart.
void GatherRun(const void* source, size_t stride, size_t element_size, size_t count, void* run) {
  WithKnownSize(element_size, [&](auto size) {
    for (size_t i = 0; i < count; ++i)
      std::memcpy(AddBytes(run, i * size), AddBytes(source, i * stride * size), size);
  });
}

}  // namespace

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
  const size_t size = cast.source_element_size();
  for (size_t row = 0; row < rows; ++row) {
    for (size_t first = 0; first < columns; first += run.size()) {
      const size_t count = std::min(run.size(), columns - first);
      GatherRun(
          AddBytes(source.data, (row * source.row_stride + first * source.column_stride) * size),
          source.column_stride, size, count, run.data());
      cast(run.data(), count,
           AddBytes(destination, (row * columns + first) * cast.destination_element_size()));
    }
  }
  return {destination, columns, 1};
}

void CopyMatrix(const KernelTable& kernels, ElementType type, const Matrix& source, size_t rows,
                size_t columns, void* destination, size_t stride) {
  const size_t size = ElementSize(type);
  if (source.column_stride == 1) {
    kernels.movement.copy_runs({source.data, static_cast<ptrdiff_t>(source.row_stride * size),
                                destination, static_cast<ptrdiff_t>(stride * size), rows,
                                columns * size});
  } else if (source.row_stride == 1) {
    kernels.transpose[size]({source.data, columns, rows, source.column_stride}, destination,
                            stride);
  } else {
    for (size_t row = 0; row < rows; ++row)
      GatherRun(source.From(row, 0, type).data, source.column_stride, size, columns,
                AddBytes(destination, row * stride * size));
  }
}

MatrixView RowReader::ReadIntoScratch(Matrix matrix, ElementType type, size_t rows,
                                      size_t columns) {
  const size_t count = rows * columns;
  const bool widens = type != ElementType::kFloat32;
  auto* wide =
      static_cast<float*>(scratch_.Reserve(ElementType::kFloat32, widens ? 2 * count : count));
  if (matrix.column_stride != 1) {
    float* copy = widens ? wide + count : wide;
    CopyMatrix(device_.kernels(), type, matrix, rows, columns, copy, columns);
    matrix = {copy, columns};
  }
  if (widens)
    CastMatrix({device_.kernels(), type, ElementType::kFloat32}, matrix, rows, columns, wide);
  return {wide, rows, columns, columns};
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
