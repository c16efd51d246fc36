#include "dispatch/product/scaled_multiplier.h"

#include <algorithm>

#include "dispatch/cpu.h"
#include "dispatch/product/scaled_rows.h"

namespace lanewise {

ScaledMultiplier::ScaledMultiplier(Device& device)
    : device_(device),
      kernels_(device.kernels().scaled),
      multiply_(device.has_dot_products() ? kernels_.multiply_with_dot_products
                                          : kernels_.multiply) {}

// The block of B in use and the one being fetched take a quarter of L2, which leaves room for the
// block of A, and for C to pass through. A shallow product's width is limited by its block of C.
size_t ScaledMultiplier::BlockColumns(const Product& p) const {
  const size_t fitting = L2CacheBytes() / 8 / ScaledColumnBytes(BlockDepth(p.depth));
  return RoundUp(std::min<size_t>(fitting, 384), kernels_.panel_width);
}

void ScaledMultiplier::Run(const Product& p, size_t first_row, size_t last_row, size_t first_column,
                           size_t last_column) {
  const size_t all_rows = last_row - first_row;
  if (all_rows == 0) return;
  // Each block of rows reads all of B, and its converted rows stay in L2.
  constexpr size_t kMostRows = 264;
  const size_t rows =
      all_rows <= kMostRows
          ? all_rows
          : RoundUp(DivideUp(all_rows, DivideUp(all_rows, kMostRows)), kernels_.tile_rows);
  // Sums that pass through scratch must be finished before those of further columns begin.
  const size_t span = p.types.c == ElementType::kFloat32 || p.depth == BlockDepth(p.depth)
                          ? p.columns
                          : 4 * BlockColumns(p);
  for (size_t row = first_row; row < last_row; row += rows) {
    for (size_t column = first_column; column < last_column; column += span)
      RunAllDepths(p, row, std::min(rows, last_row - row), column,
                   std::min(column + span, last_column));
  }
}

void ScaledMultiplier::RunAllDepths(const Product& p, size_t row, size_t rows, size_t first_column,
                                    size_t last_column) {
  const size_t block_depth = BlockDepth(p.depth);
  const size_t block_columns = BlockColumns(p);
  const size_t padded_columns = RoundUp(p.columns, kernels_.lanes);
  const size_t activation_work = p.epilogue.activation != nullptr ? p.epilogue.activation->work : 0;
  const auto b_at = [&](size_t k, size_t column) {
    return AddBytes(p.b.data, k / block_depth * padded_columns * ScaledColumnBytes(block_depth) +
                                  column * ScaledColumnBytes(std::min(block_depth, p.depth - k)));
  };
  const bool is_deep = p.depth > block_depth;
  const ResultWriter::Block whole =
      BlockOfC(p, row, rows, first_column, last_column - first_column);
  const ResultWriter::Sums all_sums =
      is_deep ? writer_.Begin(whole, p.accumulate) : ResultWriter::Sums{};
  for (size_t k = 0; k < p.depth; k += block_depth) {
    const size_t depth = std::min(block_depth, p.depth - k);
    const bool is_last = k + depth == p.depth;
    const bool converts = p.types.a != kScaledType;
    const ScaledRows a = converts ? RoomForA(rows, depth)
                                  : ScaledRowLayout(p.depth).Block(p.a, k / block_depth).From(row);
    for (size_t column = first_column; column < last_column; column += block_columns) {
      const size_t columns = std::min(block_columns, last_column - column);
      const ResultWriter::Block c = BlockOfC(p, row, rows, column, columns);
      const ResultWriter::Sums sums =
          is_deep ? all_sums.FromColumn(column - first_column) : writer_.Begin(c, p.accumulate);
      // What lies after the last block is fetched too, since that is often the next product's B.
      const void* b = b_at(k, column);
      const void* ahead =
          column + columns < last_column || is_last
              ? AddBytes(b, RoundUp(columns, kernels_.lanes) * ScaledColumnBytes(depth))
              : b_at(k + depth, first_column);
      multiply_(
          {.rows = rows,
           .columns = columns,
           .depth = RoundUp(depth, kScaledDepthUnit),
           .a = a,
           .unconverted = converts && column == first_column
                              ? reader_.Read(p.a.From(row, k, p.types.a), p.types.a, rows, depth)
                              : MatrixView{},
           .b = b,
           .ahead = ahead,
           .ahead_bytes = std::min(block_columns, padded_columns) * ScaledColumnBytes(depth),
           .c = static_cast<float*>(sums.data),
           .c_stride = sums.stride,
           .accumulate = p.accumulate || k != 0,
           .finishing = is_last ? sums.finishing : Finishing{}});
      if (is_last) writer_.End(c, sums);
      // Reading B counts as 16 more rows, and storing C to fresh pages as 64 more depths.
      meter_.Add((rows + 16) * (depth + 64 + 16 * activation_work) * columns / kernels_.lanes * 2);
      // With huge pages, the first stores to these rows may have made the OS zero all of them.
      if (k == 0 && column == first_column) meter_.Add(rows * p.c_stride * ElementSize(p.types.c));
    }
  }
}

ScaledRows ScaledMultiplier::RoomForA(size_t rows, size_t depth) {
  const ScaledRowLayout layout(depth);
  return layout.Block(
      {scaled_a_.Reserve(kScaledType, rows * layout.row_length()), layout.row_length()}, 0);
}

}  // namespace lanewise
