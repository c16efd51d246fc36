// The kernels of attention, apart from its large products. Strides count elements.
//
// Terms:
//   score   the product of a query and a key
//   weight  e^(score - the row's maximum), which is yet to be divided by the sum of the weights
//   totals  for one query, kWeightSums partial sums of its weights, and then the weighted sum of
//           the values
//
// A row of scores may come in several parts. The maximum and the totals carry from one to the next,
// which the literature calls an online softmax.
#ifndef LANEWISE_KERNELS_ATTENTION_ATTENTION_KERNELS_H_
#define LANEWISE_KERNELS_ATTENTION_ATTENTION_KERNELS_H_

#include <cstddef>
#include <cstdint>

#include "kernels/elementwise/elementwise_kernels.h"
#include "kernels/line/axis_kernels.h"

namespace lanewise {

// The weight in column c goes to partial sum c % kWeightSums, whatever the width of a vector.
inline constexpr size_t kWeightSums = 16;

// Scores of neighbouring queries. Row r sees column c if c < columns and first <= c - r < end.
struct ScoreBand {
  void* scores;
  size_t rows;
  size_t columns;
  // A whole number of vectors, all of which are overwritten.
  size_t stride;
  int64_t first;
  int64_t end;
};

// The state of the online softmax for some queries, after the scores so far.
struct RunningTotals {
  // One for each row: -infinity at the start.
  void* maxima;
  void* totals;
  // A multiple of kWeightSums.
  size_t stride;
};

// The result of a query that gives no key any weight.
enum class EmptyRows : uint8_t {
  kNotANumber,
  kZeros,
  // Such a query, or one with a NaN among its weights, gets weights of 0. Its result is 0 times V,
  // which is NaN wherever a column of V is not finite.
  kZerosAlsoForNan,
};

// result[r][c] = values[r][c] / the sum of the kWeightSums elements at sums + r * sums_stride.
struct WeightDivision {
  MatrixView values;
  const void* sums;
  size_t sums_stride;
  EmptyRows empty_rows;
  void* result;
  size_t result_stride;
};

struct SoftmaxKernels {
  // `result` may be the matrix itself.
  void (*scale)(const MatrixView& matrix, double factor, void* result, size_t result_stride);
  // Writes -infinity over the scores that are not seen.
  void (*hide)(const ScoreBand& band);
  // Raises the maxima to cover these scores, and shrinks the totals to match. It then replaces the
  // scores with their weights, and adds those to the partial sums. The caller adds the values.
  void (*weigh)(const ScoreBand& band, const RunningTotals& running);
  // Stops at the first row that `empty_rows` makes zeros, and returns how many it has written.
  size_t (*divide)(const WeightDivision& division);
};

// C = A B, for a float32 A of few rows and a B that is read once, as it lies in memory.
struct ThinProduct {
  size_t rows;
  size_t depth;
  size_t columns;
  const float* a;
  size_t a_stride;
  const void* b;
  // From one row of B to the next, or from column to column if it is stored by columns.
  size_t b_stride;
  // Each row may be overwritten up to a whole number of vectors.
  float* c;
  size_t c_stride;
  // Null, or the B of the product that follows, which is prefetched as if it had this one's shape.
  const void* next_b = nullptr;
  // Software prefetches help only a core that can wait for many lines at once, and slow the others.
  bool prefetches = false;
};

struct ThinKernels {
  // Each sum is one chain of multiply-adds, which takes a depth from each quarter in turn.
  void (*by_rows)(const ThinProduct& product);
  // Each sum is eight chains, which take the depths in turn and are then added in pairs. Depths
  // that are left over follow one at a time.
  void (*by_columns)(const ThinProduct& product);
};

// Turns pairs of elements in each row of a float32 matrix, and copies the elements after them:
//
//   (x, y) -> (x cos[i] - y sin[i], x sin[i] + y cos[i])
//
// Pair i is the elements 2 i and 2 i + 1 if `interleaved`, and else i and i + pairs.
struct PairRotation {
  MatrixView rows;
  size_t pairs;
  bool interleaved;
  const float* cos;
  const float* sin;
  // It may be the matrix itself.
  float* result;
  size_t result_stride;
};

struct AttentionKernels {
  // For float32 and float64.
  ByType<SoftmaxKernels> softmax;
  // By the type of B: float32, float16 or bfloat16.
  ByType<ThinKernels> thin;
  void (*rotate)(const PairRotation& rotation);
};

}  // namespace lanewise

#endif  // LANEWISE_KERNELS_ATTENTION_ATTENTION_KERNELS_H_
