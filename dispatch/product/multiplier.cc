// One thread's product. The names are the literature's: a block of B, kc deep and nc wide, stays in
// L2 while it meets mc rows of A.
#include <algorithm>

#include "core/memory.h"
#include "dispatch/cpu.h"
#include "dispatch/elementwise/elementwise.h"
#include "dispatch/product/matmul.h"

namespace lanewise {
namespace {

// kc. It fixes the order of additions, so it follows from the depth alone.
size_t DepthBlock(size_t depth) {
  constexpr size_t kLongest = 512;
  return depth <= kLongest ? std::max<size_t>(depth, 1)
                           : RoundUp(DivideUp(depth, DivideUp(depth, kLongest)), 16);
}

// A narrow B has one narrow panel.
size_t PackedWidth(const MatMulKernel& kernel, size_t columns) {
  return std::min(kernel.panel_width(), RoundUp(columns, kernel.lanes()));
}

// A matrix times a vector would fill one lane of each tile.
bool IsDotProducts(const Product& p) {
  return p.columns == 1 && p.depth >= 16 && p.a.column_stride == 1 && !p.b.packed &&
         p.b.row_stride == 1 && p.c_stride == 1 && !p.accumulate;
}

}  // namespace

Epilogue Epilogue::At(size_t offset, size_t column, size_t element_size) const {
  Epilogue part = *this;
  if (finishing.bias != nullptr)
    part.finishing.bias = AddBytes(finishing.bias, column * element_size);
  if (finishing.residual != nullptr)
    part.finishing.residual = AddBytes(finishing.residual, offset * element_size);
  return part;
}

Multiplier::Multiplier(Device& device, ElementType type)
    : device_(device),
      kernel_(device.kernels().matmul[TypeIndex(type)]),
      type_(type),
      size_(ElementSize(type)),
      lanes_(kernel_.lanes()),
      panel_width_(kernel_.panel_width()) {}

void Multiplier::Run(const Product& p, size_t first_row, size_t last_row, size_t first_column,
                     size_t last_column) {
  size_t depth = p.depth;
  bool accumulate = p.accumulate;
  if (IsDotProducts(p)) {
    device_.kernels().reduce.dot[TypeIndex(type_)](
        {AddBytes(p.a.data, first_row * p.a.row_stride * size_), last_row - first_row, depth,
         p.a.row_stride},
        p.b.data, 0, AddBytes(p.c, first_row * size_));
    const Finishing& finishing = p.epilogue.finishing;
    if (finishing.bias == nullptr && finishing.residual == nullptr && !finishing.clamps &&
        p.epilogue.activation == nullptr)
      return;
    depth = 0;
    accumulate = true;
  }
  const size_t kc = DepthBlock(depth);
  // The block in use and the one being fetched leave room for A and C to pass through.

  const size_t nc = std::max<size_t>(L2CacheBytes() / 4 / (kc * size_) / (2 * panel_width_), 1) *
                    2 * panel_width_;
  // B is packed anew for each mc rows, unless it came packed.
  const size_t most_rows = p.b.packed ? 264 : 1056;
  const size_t rows = last_row - first_row;
  const size_t mc = rows <= most_rows
                        ? rows
                        : RoundUp(DivideUp(rows, DivideUp(rows, most_rows)), kernel_.tile_rows);

  BlockProduct block{
      .a_row_stride = p.a.row_stride, .a_depth_stride = p.a.column_stride, .c_stride = p.c_stride};
  for (size_t row = first_row; row < last_row; row += mc) {
    block.rows = std::min(mc, last_row - row);
    // A B that one tile reads once is best read in the order that it lies in.
    size_t step = nc;
    if (block.rows <= kernel_.tile_rows) {
      if (!p.b.packed && p.b.column_stride == 1) step = std::max<size_t>(nc, 1024);
      if (p.b.packed && block.rows > 3 && depth > kc) step = panel_width_;
    }
    for (size_t column = first_column; column < last_column; column += step) {
      const size_t offset = row * p.c_stride + column;
      block.columns = std::min(step, last_column - column);
      block.c = AddBytes(p.c, offset * size_);
      // One pass even at depth 0, which writes the zeros and the bias.
      for (size_t k = 0; k == 0 || k < depth; k += kc) {
        block.a = AddBytes(p.a.data, (row * p.a.row_stride + k * p.a.column_stride) * size_);
        block.depth = std::min(kc, depth - k);
        block.accumulate = accumulate || k != 0;
        block.finishing =
            k + kc >= depth ? p.epilogue.At(offset, column, size_).finishing : Finishing{};
        RunBlock(p, block, k, column);
      }
      if (p.epilogue.activation != nullptr) Activate(*p.epilogue.activation, block);
    }
  }
}

void Multiplier::RunBlock(const Product& p, BlockProduct& block, size_t k, size_t column) {
  block.b_ahead = 0;
  if (p.b.packed) {
    block.b_depth_stride = PackedWidth(kernel_, p.columns);
    block.b_panel_stride = p.depth * block.b_depth_stride;
    const size_t at = column * p.depth + k * block.b_depth_stride;
    // After the last block comes whatever follows, often the next product's B.
    const size_t next = k + block.depth < p.depth
                            ? at + block.depth * block.b_depth_stride
                            : RoundUp(column + block.columns, block.b_depth_stride) * p.depth;
    block.b = AddBytes(p.b.data, at * size_);
    // One tile reads B once, as a stream that needs only a short lead.
    constexpr size_t kStreamLead = 2048;
    block.b_ahead =
        static_cast<ptrdiff_t>(block.rows <= kernel_.tile_rows ? kStreamLead : (next - at) * size_);
    return kernel_.multiply(block);
  }
  const void* corner =
      AddBytes(p.b.data, (k * p.b.row_stride + column * p.b.column_stride) * size_);
  // Packing cannot pay for a block that is read once, or that sits in L1 as it is.
  const bool is_compact = block.depth * p.b.row_stride * size_ <= size_t{16} << 10;
  if (p.b.column_stride == 1 && block.columns % lanes_ == 0 &&
      (block.rows <= kernel_.tile_rows || is_compact)) {
    block.b = corner;
    block.b_depth_stride = p.b.row_stride;
    block.b_panel_stride = panel_width_;
    return is_compact || block.columns <= 2 * panel_width_ ? kernel_.multiply(block)
                                                           : RunInPlace(block);
  }
  block.b_depth_stride = PackedWidth(kernel_, block.columns);
  block.b_panel_stride = block.depth * block.b_depth_stride;
  void* packed = Scratch(RoundUp(block.columns, block.b_depth_stride) * block.depth);
  kernel_.pack({block.depth, block.columns, corner, p.b.row_stride, p.b.column_stride, packed,
                block.b_depth_stride, block.b_panel_stride});
  block.b = packed;
  kernel_.multiply(block);
}

// As many rows of B at a time as the prefetcher can follow. The chains carry on through scratch.
void Multiplier::RunInPlace(const BlockProduct& whole) {
  constexpr size_t kRows = 8;
  void* sums = Scratch(whole.rows * whole.columns);
  for (size_t k = 0; k < whole.depth; k += kRows) {
    BlockProduct part = whole;
    part.a = AddBytes(whole.a, k * whole.a_depth_stride * size_);
    part.b = AddBytes(whole.b, k * whole.b_depth_stride * size_);
    part.depth = std::min(kRows, whole.depth - k);
    part.start = k == 0 ? nullptr : sums;
    part.start_stride = whole.columns;
    if (k + kRows < whole.depth) {
      part.c = sums;
      part.c_stride = whole.columns;
      part.accumulate = false;
      part.finishing = {};
    }
    kernel_.multiply(part);
  }
}

void Multiplier::Activate(const TileProgram& activation, const BlockProduct& block) const {
  const size_t calls = block.columns == block.c_stride ? 1 : block.rows;
  for (size_t row = 0; row < calls; ++row) {
    TransformInPlace(device_.kernels(), activation, AddBytes(block.c, row * block.c_stride * size_),
                     block.rows / calls * block.columns);
  }
}

void* Multiplier::Scratch(size_t count) {
  if (!scratch_.defined() || scratch_.size() < count)
    device_.cache().Allocate(scratch_, type_, {static_cast<int64_t>(count)});
  return scratch_.mutable_data();
}

size_t PackedSize(const Device& device, ElementType type, size_t depth, size_t columns) {
  return columns == 0
             ? 0
             : depth *
                   RoundUp(columns, PackedWidth(device.kernels().matmul[TypeIndex(type)], columns));
}

void PackMatrix(const Device& device, ElementType type, const Matrix& b, size_t depth,
                size_t columns, void* packed) {
  if (depth == 0 || columns == 0) return;
  const MatMulKernel& kernel = device.kernels().matmul[TypeIndex(type)];
  const size_t width = PackedWidth(kernel, columns);
  // In strips, so that the panels being written are few.
  const size_t strip = 16 * width;
  const size_t size = ElementSize(type);
  for (size_t column = 0; column < columns; column += strip) {
    kernel.pack({depth, std::min(strip, columns - column),
                 AddBytes(b.data, column * b.column_stride * size), b.row_stride, b.column_stride,
                 AddBytes(packed, column * depth * size), width, depth * width});
  }
}

}  // namespace lanewise
