// The attention driver. For each head:
//
//   result = softmax(f(Q K, others...)) V
//
// Q is [queries, depth], K is [depth, keys] and V is [keys, width]. The scores, [queries, keys],
// are made for a block of queries at a time, so that they never leave the caches. They are in the
// compute type, and the Softmax runs along the keys.
//
// The axes before the last two of each view number the heads, in row-major order. Those of K
// broadcast to Q's, and those of V to the result's. Q and the result have as many heads as each
// other, perhaps in different axes.
//
// The caller has checked those shapes, and that no operand is empty. Each matrix has its rows or
// its columns contiguous, and the result its rows.
#ifndef LANEWISE_DISPATCH_ATTENTION_ATTENTION_H_
#define LANEWISE_DISPATCH_ATTENTION_ATTENTION_H_

#include <array>

#include "core/view.h"
#include "dispatch/device.h"
#include "dispatch/elementwise/program.h"

namespace lanewise {

struct Attention {
  static constexpr size_t kMostOthers = 8;

  struct Operand {
    const void* data;
    View view;
  };

  // A further operand of f, such as a mask.
  struct Other {
    const Tensor* tensor;
    // What it broadcasts to: the heads in any grouping, and then [queries, keys].
    Shape scores;
  };

  // Of Q, K, V and the result.
  ElementType type;
  Operand q;
  Operand k;
  Operand v;
  // f, or null. It takes the scores and then the others, and gives scores.
  const ElementwiseProgram* scoring = nullptr;
  // Whether a row of NaN weights, which a row of -inf scores gives, becomes zeros.
  bool clears_nan = false;
  size_t other_count = 0;
  std::array<Other, kMostOthers> others;
};

// Writes the result through the view `result` of `output`.
void Attend(Device& device, const Attention& attention, const View& result, void* output);

}  // namespace lanewise

#endif  // LANEWISE_DISPATCH_ATTENTION_ATTENTION_H_
