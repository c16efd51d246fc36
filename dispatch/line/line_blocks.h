// How the drivers in this folder cut lines into blocks, and hand a block to a kernel.
//
// A block is a matrix of neighbouring lines: its rows if inner is 1, and else its columns. Lines
// too long for one block are cut into pieces. The kernels add pairwise, so a piece whose length is
// a large enough power of two is one subtree of its line's sum. Combining the pieces' results
// pairwise therefore gives the bits of the uncut line.
#ifndef LANEWISE_DISPATCH_LINE_LINE_BLOCKS_H_
#define LANEWISE_DISPATCH_LINE_LINE_BLOCKS_H_

#include <algorithm>

#include "core/memory.h"
#include "dispatch/elementwise/block_caster.h"
#include "dispatch/interruption.h"
#include "dispatch/line/lines.h"
#include "dispatch/scratch.h"

namespace lanewise {

// Not a power of two, at which transposed rows would compete for the same sets of the cache.
inline constexpr size_t kMostLinesInBlock = 496;
// The elements of a block that is converted, which then stays in L2.
inline constexpr size_t kConvertedBlockElements = size_t{64} << 10;
// The fewest elements in a block of columns. The kernels add 32 terms of a column in order, so a
// shorter piece would change the sum.
inline constexpr size_t kLeastColumnBlockElements = size_t{16} << 10;
static_assert(kLeastColumnBlockElements / kMostLinesInBlock >= 32);
// A block that is read in place is limited only so that a run can stop after it.
inline constexpr size_t kLargestBlockElements = size_t{8} << 20;

// The type that the kernels for searching, which have no narrow lanes, compare `type` in.
constexpr ElementType SearchType(ElementType type) {
  return ElementSize(type) < 4 && !kFloatTypes.contains(type) ? ElementType::kInt32
                                                              : ComputeType(type);
}

// The positions from `start` to start + length, of `lines` lines from `first_line` on.
struct LineBlock {
  size_t first_line;
  size_t lines;
  size_t start;
  size_t length;
};

class LineBlocks {
 public:
  static constexpr size_t kLongestTransposedRow = 24;

  // `element_size` is that of the kernel's type. `most_elements` is a power of two, and no less
  // than kConvertedBlockElements for rows, or kLeastColumnBlockElements for columns.
  LineBlocks(const AxisSplit& split, size_t element_size, size_t most_elements,
             size_t most_lines = kMostLinesInBlock);

  const AxisSplit& split() const { return split_; }
  bool are_rows() const { return split_.inner == 1; }
  // The number of pieces in a line, which is 1 if lines are whole.
  size_t pieces() const { return pieces_; }
  bool AreWholeRowsInPlace() const { return are_rows() && pieces_ == 1 && !transposes_; }
  size_t PieceOf(const LineBlock& block) const {
    return pieces_ == 1 ? 0 : block.start / piece_length_;
  }
  // A group is the lines that share their blocks.
  size_t groups() const;
  LineBlock At(size_t group, size_t piece) const;

  // Where the block lies in a tensor's data.
  MatrixView In(const void* data, size_t element_size, const LineBlock& block) const {
    if (are_rows()) {
      const size_t first = block.first_line * outer_stride_ + block.start;
      return {AddBytes(data, first * element_size), block.lines, block.length, outer_stride_};
    }
    const size_t first = block.first_line / split_.inner * outer_stride_ +
                         block.start * length_stride_ + block.first_line % split_.inner;
    return {AddBytes(data, first * element_size), block.length, block.lines, length_stride_};
  }

  // The block of `tensor` as `caster` converts it: in `scratch`, or in place if no bits change.
  MatrixView Read(const Tensor& tensor, const LineBlock& block, const BlockCaster& caster,
                  Scratch& scratch) const {
    const MatrixView source = In(tensor.data(), ElementSize(tensor.type()), block);
    if (!caster.changes_bits()) return source;
    void* converted = scratch.Reserve(source.rows * source.columns * element_size_);
    caster(source, converted, source.columns);
    return {converted, source.rows, source.columns, source.columns};
  }

  // Calls body(block, scratch) for every block. `work_each` is the usual cost of an element.
  template <class Body>
  void ForEach(Device& device, size_t work_each, const Body& body) const {
    // Threads share out whole rows one by one, which is finer than by blocks.
    const bool by_rows = are_rows() && pieces_ == 1;
    const size_t elements = (piece_length_ + 1) * (by_rows ? 1 : width_);
    const size_t lanes = are_rows() ? elements : (piece_length_ + 1) * RoundUp(width_, 16);
    ParallelForWithChecks(device, by_rows ? split_.outer : groups() * pieces_, elements * work_each,
                          lanes * (kUncachedWork + 10 * work_each), [&](size_t begin, size_t end) {
                            Scratch scratch(device);
                            for (size_t i = begin; i < end; i += by_rows ? width_ : 1) {
                              body(by_rows
                                       ? LineBlock{i, std::min(width_, end - i), 0, split_.length}
                                       : InStoredOrder(i),
                                   scratch);
                            }
                          });
  }

  // Calls body(matrix, is_by_rows, results) to have a kernel work on the block in `matrix`.
  // `output` is null, or laid out like `matrix` and filled from `results`. Short rows are passed as
  // the columns of a transposed copy, so that each lane has a line of its own.
  template <class Body>
  void Present(const KernelTable& kernels, const MatrixView& matrix, void* output,
               const Body& body) const {
    if (!transposes_) return body(matrix, are_rows(), output);
    // A single row already has the layout of its transpose, so it needs no copy.
    if (matrix.rows == 1) return body(MatrixView{matrix.data, matrix.columns, 1, 1}, false, output);
    alignas(kAlignment) std::byte buffer[kRowBlockBytes];
    const auto transpose = kernels.transpose[element_size_];
    const MatrixView columns{buffer, matrix.columns, matrix.rows, width_};
    transpose(matrix, buffer, width_);
    body(columns, false, buffer);
    if (output != nullptr) transpose(columns, output, matrix.stride);
  }

 private:
  // The blocks are numbered as they lie in memory, so a thread gets those that it has just written.
  LineBlock InStoredOrder(size_t number) const;

  // Rows share a block up to this size, which stays in L1.
  static constexpr size_t kRowBlockBytes = size_t{16} << 10;

  AxisSplit split_;
  size_t outer_stride_;
  size_t length_stride_;
  size_t element_size_;
  bool transposes_;
  // The lines in a full block.
  size_t width_;
  size_t piece_length_;
  size_t pieces_ = 1;
};

// The reduction that combines results of `reduction` over parts of a line.
constexpr Reduction ReductionOfPartials(Reduction reduction) {
  const bool is_sum =
      reduction == Reduction::kSumOfSquares || reduction == Reduction::kSumOfMagnitudes;
  return is_sum ? Reduction::kSum : reduction;
}

// Given partials[piece][line], leaves the result of each whole line in partials[0][line].
void CombinePieces(const KernelTable& kernels, Reduction reduction, ElementType type, size_t pieces,
                   size_t lines, void* partials);

}  // namespace lanewise

#endif  // LANEWISE_DISPATCH_LINE_LINE_BLOCKS_H_
