// The kernels that work on lines. A line is a row of a matrix for `each_row`, and a column for
// `each_column`:
//
//   ReduceKernel, LocateKernel:  results[l]   = f(line l)
//   LineKernel:                  output line l = f(line l)
//
// The order of additions follows from a line's length and direction alone; reduce-inl.h describes
// it. The caller provides room for all results, in the kernel's type unless they are positions.
#ifndef LANEWISE_KERNELS_LINE_AXIS_KERNELS_H_
#define LANEWISE_KERNELS_LINE_AXIS_KERNELS_H_

#include <cstddef>
#include <cstdint>

namespace lanewise {

// A row-major matrix. The stride counts elements.
struct MatrixView {
  const void* data;
  size_t rows;
  size_t columns;
  size_t stride;
};

template <typename... Arguments>
struct AxisKernel {
  void (*each_row)(const MatrixView& matrix, Arguments...);
  void (*each_column)(const MatrixView& matrix, Arguments...);

  auto For(bool rows) const { return rows ? each_row : each_column; }
};

enum class Reduction : uint8_t { kSum, kMax, kMin, kProduct, kSumOfSquares, kSumOfMagnitudes };
inline constexpr size_t kReductionCount = 6;

// Takes (matrix, results). The result for an empty line is the reduction's identity.
using ReduceKernel = AxisKernel<void*>;

// Takes (matrix, targets, last, positions), and finds the first or last position at which each line
// holds its target. Every line must hold its target, and NaN matches NaN. A column has fewer than
// 2^32 elements.
using LocateKernel = AxisKernel<const void*, bool, int64_t*>;

// Finds the position of the first maximum of each row, or minimum unless `largest`, in one pass.
// Returns false if it met a NaN, and the positions are then undefined. Rows have from
// kShortestOnePassRow to 2^31 elements.
using LocateExtremeFn = bool (*)(const MatrixView& matrix, bool largest, int64_t* positions);
inline constexpr size_t kShortestOnePassRow = 64;

// Lets a LineKernel work on lines that are cut into pieces. A piece is one row, or at most
// kMostColumns columns.
//
// The caller makes passes over all the pieces. In each call the kernel runs until it needs a
// reduction over the whole lines that is not known yet, reduces the piece, and sets
// `needs_reduction`. The caller combines the pieces' partial results, appends them to `totals`, and
// starts another pass on the original input. The first pass that needs no reduction gives the
// output. Running sums need one pass, which takes the pieces in the order of summation.
struct LinePiece {
  static constexpr size_t kMostColumns = 256;
  static constexpr size_t kMostReductions = 4;

  size_t line_length;
  size_t known_reductions;
  // [known_reductions][lines]
  const void* totals;
  // Receives a partial result for each line.
  void* partials;
  // Eight bytes for each line, in which a running sum is carried to the next piece.
  void* running_sums;
  // Whether this piece starts a pass.
  bool is_first;

  // Set by the kernel. `reduction` says how the partial results combine.
  bool needs_reduction = false;
  Reduction reduction = Reduction::kSum;
};

struct LineOptions {
  // For normalisation. `scale` and `bias` have an element for each place along the axis, or are
  // null.
  bool subtracts_mean = false;
  double epsilon = 0;
  const void* scale = nullptr;
  const void* bias = nullptr;
  // For running sums.
  bool exclusive = false;
  bool reverse = false;
  // Set by the driver, and null where lines are whole.
  LinePiece* piece = nullptr;

  bool needs_another_pass() const { return piece != nullptr && piece->needs_reduction; }
};

// Takes (matrix, options, output), and makes each line into another of the same length. The output
// is laid out like the input, and may be the input.
using LineKernel = AxisKernel<const LineOptions&, void*>;

// The position of the first of `count` elements that is beyond `*limit` (above it if `largest`,
// else below) or unordered with it, or else `count`.
using FindBeyondFn = size_t (*)(const void* data, size_t count, const void* limit, bool largest);

}  // namespace lanewise

#endif  // LANEWISE_KERNELS_LINE_AXIS_KERNELS_H_
