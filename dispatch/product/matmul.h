// The matrix product's drivers: blocking, packing, batches and threads.
#ifndef LANEWISE_DISPATCH_PRODUCT_MATMUL_H_
#define LANEWISE_DISPATCH_PRODUCT_MATMUL_H_

#include "core/broadcast.h"
#include "dispatch/device.h"
#include "dispatch/elementwise/tile_program.h"
#include "lanewise/tensor.h"

namespace lanewise {

// Strides count elements.
struct Matrix {
  const void* data = nullptr;
  size_t row_stride = 0;
  size_t column_stride = 1;
  // In the layout of PackMatrix, which makes the strides moot.
  bool packed = false;
};

// What follows a product or a convolution while the result is still in the caches.
struct Epilogue {
  Finishing finishing{};
  // Null, or a program of one input and one output, applied last.
  const TileProgram* activation = nullptr;

  // For the part of the result that starts `offset` elements in, at `column`.
  Epilogue At(size_t offset, size_t column, size_t element_size) const;
};

// C = A B or C += A B, with A of rows x depth and B of depth x columns.
struct Product {
  ElementType type;
  size_t rows;
  size_t depth;
  size_t columns;
  Matrix a;
  Matrix b;
  void* c;
  size_t c_stride;
  bool accumulate = false;
  Epilogue epilogue{};
};

// Computes products on the calling thread, and keeps its scratch memory from one to the next.
class Multiplier {
 public:
  Multiplier(Device& device, ElementType type);

  void Run(const Product& product) { Run(product, 0, product.rows, 0, product.columns); }
  // Only these rows and columns. The first column starts a panel.
  void Run(const Product& product, size_t first_row, size_t last_row, size_t first_column,
           size_t last_column);

 private:
  void RunBlock(const Product& product, BlockProduct& block, size_t k, size_t column);
  void RunInPlace(const BlockProduct& whole);
  void Activate(const TileProgram& activation, const BlockProduct& block) const;
  void* Scratch(size_t count);

  Device& device_;
  const MatMulKernel& kernel_;
  ElementType type_;
  size_t size_;
  size_t lanes_;
  size_t panel_width_;
  Tensor scratch_;
};

// Several products of one shape. The results follow one another.
struct Batch {
  Shape shape;
  Strides a_strides{};
  Strides b_strides{};
};

// With the device's threads.
void Multiply(Device& device, const Product& product, const Batch& batch = {});

// In the units of Device::ParallelFor.
size_t ProductWork(ElementType type, size_t rows, size_t depth, size_t columns);

// How many elements PackMatrix writes.
size_t PackedSize(const Device& device, ElementType type, size_t depth, size_t columns);

// Rearranges a constant B into the panels that this device's kernel reads.
void PackMatrix(const Device& device, ElementType type, const Matrix& b, size_t depth,
                size_t columns, void* packed);

}  // namespace lanewise

#endif  // LANEWISE_DISPATCH_PRODUCT_MATMUL_H_
