// Lets kernels work on tensors of a type that they do not compute in, such as float16. A driver
// converts one block at a time, through scratch memory that belongs to one thread, so no tensor is
// ever held whole in the wider type.
#ifndef LANEWISE_DISPATCH_PRODUCT_CONVERSION_H_
#define LANEWISE_DISPATCH_PRODUCT_CONVERSION_H_

#include "dispatch/device.h"
#include "dispatch/elementwise/block_caster.h"
#include "dispatch/product/epilogue.h"
#include "dispatch/product/product.h"
#include "dispatch/scratch.h"
#include "lanewise/tensor.h"

namespace lanewise {

// Converts a matrix of any strides to a dense one at `destination`, and returns that. A matrix that
// is stored by columns stays so.
Matrix CastMatrix(const BlockCaster& cast, const Matrix& source, size_t rows, size_t columns,
                  void* destination);

// Copies a matrix of any strides to rows that are `stride` elements apart.
void CopyMatrix(const KernelTable& kernels, ElementType type, const Matrix& source, size_t rows,
                size_t columns, void* destination, size_t stride);

// Gives blocks of a matrix as rows of float32, through scratch unless they are stored so.
class RowReader {
 public:
  explicit RowReader(Device& device) : device_(device) {}

  // The result is valid until the next call.
  MatrixView Read(const Matrix& matrix, ElementType type, size_t rows, size_t columns) {
    return type == ElementType::kFloat32 && matrix.column_stride == 1
               ? MatrixView{matrix.data, rows, columns, matrix.row_stride}
               : ReadIntoScratch(matrix, type, rows, columns);
  }

 private:
  MatrixView ReadIntoScratch(Matrix matrix, ElementType type, size_t rows, size_t columns);

  Device& device_;
  Scratch scratch_{device_};
};

// Takes a result block by block from a kernel, and completes its epilogue. The kernel writes
// straight to the result if that has the type of the sums, and to scratch otherwise. For each
// block, call Begin, have kernels fill the Sums that it returns, and call End.
class ResultWriter {
 public:
  // A part of the result, with rows `stride` elements apart, and the epilogue of that part.
  struct Block {
    ElementType type;
    void* data;
    size_t rows;
    size_t columns;
    size_t stride;
    Epilogue epilogue{};
  };
  // What to give the kernel in place of the block. All of it is in the type of the sums.
  struct Sums {
    void* data;
    size_t stride;
    Finishing finishing;

    // The same from that column on. The sums must be float32.
    Sums FromColumn(size_t column) const {
      return {AddBytes(data, column * sizeof(float)), stride,
              Epilogue{finishing}.At(column, column, ElementType::kFloat32).finishing};
    }
  };

  ResultWriter(Device& device, ElementType sum_type) : device_(device), sum_type_(sum_type) {}

  // With `accumulates`, the sums start as what the block holds. Otherwise they are undefined.
  Sums Begin(const Block& block, bool accumulates = false) {
    return block.type == sum_type_ ? Sums{block.data, block.stride, block.epilogue.finishing}
                                   : BeginInScratch(block, accumulates);
  }
  void End(const Block& block, const Sums& sums) const {
    if (block.type != sum_type_ || block.epilogue.activation != nullptr)
      RoundAndActivate(block, sums);
  }

 private:
  Sums BeginInScratch(const Block& block, bool accumulates);
  void RoundAndActivate(const Block& block, const Sums& sums) const;

  Device& device_;
  ElementType sum_type_;
  Scratch scratch_{device_};
};

inline ResultWriter::Block BlockOfC(const Product& p, size_t row, size_t rows, size_t column,
                                    size_t columns) {
  const size_t offset = row * p.c_stride + column;
  return {p.types.c,  AddBytes(p.c, offset * ElementSize(p.types.c)), rows, columns,
          p.c_stride, p.epilogue.At(offset, column, p.types.c)};
}

}  // namespace lanewise

#endif  // LANEWISE_DISPATCH_PRODUCT_CONVERSION_H_
