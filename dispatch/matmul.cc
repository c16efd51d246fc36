// The names are the literature's: a kc-deep slice of one panel of B meets mc rows of A.
#include "dispatch/matmul.h"

#include <algorithm>
#include <cstring>

#include "core/memory.h"

namespace lanewise {
namespace {

// kc. It fixes the order of additions, so it is the same on every target.
constexpr size_t kDepthBlock = 256;
// mc. That many rows of A, kc deep, take a third of a 1 MiB L2.
constexpr size_t kRowBlock = 336;

class BlockedProduct {
 public:
  BlockedProduct(Device& device, const MatrixProduct& product)
      : device_(device),
        p_(product),
        kernel_(device.kernels().matmul[TypeIndex(product.type)]),
        size_(ElementSize(product.type)),
        lanes_(kernel_.lanes()),
        panel_width_(kernel_.panel_width()),
        panels_(DivideUp(product.columns, panel_width_)),
        rows_(product.rows),
        batches_(static_cast<size_t>(product.batch.element_count())) {
    // With one B for all, the batch is just more rows.
    if (p_.b.batch_axes == 0 && !p_.a.transposed) rows_ *= std::exchange(batches_, 1);
    size_t blocks = DivideUp(rows_, kRowBlock);
    // Too few panels to share out call for more blocks of rows.
    if (device.threads() > 1)
      blocks = std::max(blocks, DivideUp(4 * device.threads(), batches_ * panels_));
    block_rows_ = RoundUp(DivideUp(rows_, blocks), kernel_.tile_rows);
    row_blocks_ = DivideUp(rows_, block_rows_);
  }

  void Run() const {
    // A core does about 8 float32 multiply-adds in the time that Add takes for an element.
    const size_t work = (std::min(block_rows_, rows_) + 8) * p_.depth *
                            std::min(panel_width_, p_.columns) * size_ / 32 +
                        1;
    device_.ParallelFor(batches_ * row_blocks_ * panels_, work, [&](size_t begin, size_t end) {
      Tensor scratch;
      while (begin < end) {
        const size_t first_panel = begin % panels_;
        const size_t count = std::min(end - begin, panels_ - first_panel);
        RunBlock(begin / panels_, first_panel, first_panel + count, scratch);
        begin += count;
      }
    });
  }

 private:
  const void* MatrixAt(const MatrixOperand& operand, size_t batch, size_t elements) const {
    if (batch == 0) return operand.data;
    const int64_t index =
        OffsetAt(p_.batch, p_.batch.rank(), StridesOf(p_.batch, operand.batch_axes),
                 static_cast<int64_t>(batch));
    return AddBytes(operand.data, static_cast<size_t>(index) * elements * size_);
  }

  void RunBlock(size_t block, size_t first_panel, size_t last_panel, Tensor& scratch) const {
    const size_t batch = block / row_blocks_;
    const size_t row = block % row_blocks_ * block_rows_;
    const void* a = MatrixAt(p_.a, batch, rows_ * p_.depth);
    const void* b = MatrixAt(p_.b, batch, p_.depth * p_.columns);
    PanelProduct panel{};
    panel.a_row_stride = p_.a.transposed ? 1 : p_.depth;
    panel.a_depth_stride = p_.a.transposed ? rows_ : 1;
    panel.c_stride = p_.columns;
    panel.rows = std::min(block_rows_, rows_ - row);
    // One pass even at depth 0, which writes the zeros and the bias.
    for (size_t k = 0; k == 0 || k < p_.depth; k += kDepthBlock) {
      panel.a = AddBytes(a, (row * panel.a_row_stride + k * panel.a_depth_stride) * size_);
      panel.depth = std::min(kDepthBlock, p_.depth - k);
      panel.accumulate = k != 0;
      const bool adds_bias = p_.bias != nullptr && k + panel.depth == p_.depth;
      for (size_t column = first_panel * panel_width_; column < last_panel * panel_width_;
           column += panel_width_) {
        panel.columns = std::min(panel_width_, p_.columns - column);
        panel.c = AddBytes(p_.c, ((batch * rows_ + row) * p_.columns + column) * size_);
        panel.bias = adds_bias ? AddBytes(p_.bias, column * size_) : nullptr;
        BindPanel(b, k, column, scratch, panel);
        kernel_.multiply(panel);
      }
    }
  }

  void BindPanel(const void* b, size_t k, size_t column, Tensor& scratch,
                 PanelProduct& panel) const {
    panel.b_stride = RoundUp(panel.columns, lanes_);
    if (p_.b.packed) {
      panel.b = AddBytes(b, (column * p_.depth + k * panel.b_stride) * size_);
      return;
    }
    const size_t depth_stride = p_.b.transposed ? 1 : p_.columns;
    const size_t column_stride = p_.b.transposed ? p_.depth : 1;
    const void* corner = AddBytes(b, (k * depth_stride + column * column_stride) * size_);
    // Packing cannot pay for a panel that is read once.
    if (!p_.b.transposed && panel.b_stride == panel.columns && panel.rows <= kernel_.tile_rows) {
      panel.b = corner;
      panel.b_stride = p_.columns;
      return;
    }
    if (!scratch.defined()) {
      device_.cache().Allocate(
          scratch, p_.type, {static_cast<int64_t>(std::min(kDepthBlock, p_.depth) * panel_width_)});
    }
    kernel_.pack(corner, depth_stride, column_stride, panel.depth, panel.columns,
                 scratch.mutable_data());
    panel.b = scratch.data();
  }

  Device& device_;
  const MatrixProduct& p_;
  const MatMulKernel& kernel_;
  size_t size_;
  size_t lanes_;
  size_t panel_width_;
  size_t panels_;
  size_t rows_;
  size_t batches_;
  size_t block_rows_;
  size_t row_blocks_;
};

}  // namespace

void Multiply(Device& device, const MatrixProduct& product) {
  if (product.rows == 0 || product.columns == 0 || product.batch.element_count() == 0) return;
  BlockedProduct(device, product).Run();
}

Tensor PackMatrix(const Device& device, const Tensor& b, bool transposed) {
  const MatMulKernel& kernel = device.kernels().matmul[TypeIndex(b.type())];
  const size_t size = ElementSize(b.type());
  const auto depth = static_cast<size_t>(b.shape()[transposed ? 1 : 0]);
  const auto columns = static_cast<size_t>(b.shape()[transposed ? 0 : 1]);
  Tensor packed(b.type(), {static_cast<int64_t>(RoundUp(columns, kernel.lanes())),
                           static_cast<int64_t>(depth)});
  const size_t column_stride = transposed ? depth : 1;
  for (size_t column = 0; column < columns && depth != 0; column += kernel.panel_width()) {
    kernel.pack(AddBytes(b.data(), column * column_stride * size), transposed ? 1 : columns,
                column_stride, depth, std::min(kernel.panel_width(), columns - column),
                AddBytes(packed.mutable_data(), column * depth * size));
  }
  return packed;
}

}  // namespace lanewise
