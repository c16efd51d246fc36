// The attention driver. For each head:
//
//   result = softmax(f(scale Q K, others...)) V
//
// Q is [queries, depth], K is [depth, keys] and V is [keys, width]. The softmax runs along the keys
// that a query sees, and the others cost no work. The scores, [queries, keys], exist only a few at
// a time, in the compute type of Q. So memory is linear in the number of keys.
//
// Terms:
//   group     neighbouring heads that share their K and V
//   sequence  neighbouring heads that see the same keys: one member of a batch
//   sink      a further score of each query in a head, which takes weight but has no value
// kernels/attention/attention_kernels.h defines score, weight and totals.
//
// The axes before the last two of each view number the heads, in row-major order. Those of K
// broadcast to Q's, and those of V to the result's. Q and the result have as many heads as each
// other, perhaps in different axes.
//
// The caller has checked those shapes, and that neither Q nor the result is empty. Each matrix has
// its rows or its columns contiguous, and the result its rows. The result has the type of Q, and
// may lie exactly where Q does.
#ifndef LANEWISE_DISPATCH_ATTENTION_ATTENTION_H_
#define LANEWISE_DISPATCH_ATTENTION_ATTENTION_H_

#include <array>
#include <span>

#include "core/view.h"
#include "dispatch/device.h"
#include "dispatch/elementwise/program.h"
#include "kernels/attention/attention_kernels.h"

namespace lanewise {

struct Attention {
  static constexpr size_t kMostOthers = 8;
  // Further than any key, and small enough to add to a position.
  static constexpr int64_t kUnbounded = int64_t{1} << 60;

  struct Operand {
    ElementType type;
    const void* data;
    View view;
  };

  // A further operand of f, such as a mask. It has a column for each key that any query sees, or
  // one for all.
  struct Other {
    const Tensor* tensor;
    // What it broadcasts to: the heads in any grouping, and then [queries, keys].
    Shape scores;
  };

  struct Sequence {
    // The keys from this one on are never read.
    int64_t keys;
    // The first query's position among the keys. It may lie outside them.
    int64_t position;
  };

  Operand q;
  Operand k;
  Operand v;
  double scale = 1;
  // f, or null. It takes the scores and then the others, and gives scores.
  const ElementwiseProgram* scoring = nullptr;
  size_t other_count = 0;
  std::array<Other, kMostOthers> others;
  // They divide the heads evenly. An empty list means one sequence with all keys, at position 0.
  std::span<const Sequence> sequences;
  // The query at position p sees the keys from p - before to p + after. Neither is below 0.
  int64_t before = kUnbounded;
  int64_t after = kUnbounded;
  // Empty, or head h has sinks[h % sinks.size()]. Only for the compute type float32.
  std::span<const float> sinks;
  EmptyRows empty_rows = EmptyRows::kZeros;
};

// Writes the result through the view `result` of `output`.
void Attend(Device& device, const Attention& attention, const View& result, void* output);

enum class ScoreStage : uint8_t { kBeforeSoftmax, kAfterSoftmax };

// Writes all heads' scores, which are -infinity before the softmax for a key that is not seen.
// `scores` is dense, and not empty. V plays no part.
void WriteScores(Device& device, const Attention& attention, ScoreStage stage, Tensor& scores);

}  // namespace lanewise

#endif  // LANEWISE_DISPATCH_ATTENTION_ATTENTION_H_
