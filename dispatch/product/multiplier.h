// Computes a Product, as product.h defines it, on the calling thread.
//
// The depth is cut into blocks of at most 512. Within a block, an element's sum is one chain of
// multiply-adds, and the blocks' sums are then added in order. A matrix times a dense vector is
// summed like Dot instead, and so are up to four rows times an unpacked B that is stored by
// columns. Either order follows from the shapes and strides alone, so the bits do not depend on
// which rows and columns are computed together, nor on the type an operand is stored in. A long
// product checks the thread's Interruption as it goes. Scaled products are passed on to a
// ScaledMultiplier.
#ifndef LANEWISE_DISPATCH_PRODUCT_MULTIPLIER_H_
#define LANEWISE_DISPATCH_PRODUCT_MULTIPLIER_H_

#include <optional>

#include "dispatch/interruption.h"
#include "dispatch/product/conversion.h"
#include "dispatch/product/product.h"
#include "dispatch/product/scaled_multiplier.h"

namespace lanewise {

// Computes a small float32 product with a packed B, for which setting up a Multiplier would be a
// large part of the time. The bits are a Multiplier's. Returns false for any other product.
bool TryInOneCall(const KernelTable& kernels, const Product& product);

// Keeps its scratch memory from one product to the next. Each thread needs its own.
class Multiplier {
 public:
  // `types` chooses the compute type. Each product may have other types, if they choose the same.
  Multiplier(Device& device, ProductTypes types);

  void Run(const Product& product) { Run(product, 0, product.rows, 0, product.columns); }
  // Computes only these rows and columns of C. `first_column` must be the first of a panel.
  void Run(const Product& product, size_t first_row, size_t last_row, size_t first_column,
           size_t last_column);

 private:
  struct Blocking {
    size_t rows;
    size_t depth;
    size_t columns;
  };

  Blocking ChooseBlocking(const Product& product, size_t rows) const;
  void RunOneBlock(const Product& product, size_t rows, size_t columns);
  void RunInBlocks(const Product& product, size_t first_row, size_t last_row, size_t first_column,
                   size_t last_column);
  Matrix BlockOfA(const Product& product, size_t row, size_t rows, size_t k, size_t depth);
  void RunWithPackedB(const Product& product, BlockProduct& block, size_t k, size_t column);
  void RunWithPlainB(const Matrix& b, BlockProduct block);
  void PackAndRun(const Matrix& b, BlockProduct& block);
  void RunWithNarrowB(ElementType type, BlockProduct block);
  void RunInBands(const BlockProduct& whole);
  void RunDotProducts(const Product& product, size_t first_row, size_t last_row);
  void RunDotsWithColumns(const Product& product, size_t first_row, size_t last_row,
                          size_t first_column, size_t last_column);
  void FinishDots(const Product& product, const ResultWriter::Block& c,
                  const ResultWriter::Sums& sums);
  void Dot(const Product& product, size_t row, size_t rows, size_t k, size_t depth, void* sums);
  void CountWork(const BlockProduct& block, size_t activation_work);
  // `matrix` itself if it is in the type `to` already, or else a converted copy in `scratch`.
  Matrix Converted(const Matrix& matrix, ElementType from, ElementType to, size_t rows,
                   size_t columns, Scratch& scratch);

  Device& device_;
  ProductKernel kernel_;
  size_t lanes_;
  size_t panel_width_;
  // The time of 32 multiply-adds with this kernel, in Device's units.
  size_t work_of_32_;
  WorkMeter meter_;
  ResultWriter writer_;
  // For a packed block of B, or for partial sums.
  Scratch scratch_{device_};
  Scratch converted_a_{device_};
  Scratch converted_b_{device_};
  std::optional<ScaledMultiplier> scaled_;
};

}  // namespace lanewise

#endif  // LANEWISE_DISPATCH_PRODUCT_MULTIPLIER_H_
