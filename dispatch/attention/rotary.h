// The driver of rotary embedding, which turns pairs of each token's elements by angles that depend
// on its position p:
//
//   (x, y) -> (x cos[p][i] - y sin[p][i], x sin[p][i] + y cos[p][i])
//
// Pair i is the elements 2 i and 2 i + 1 of a head if `interleaved`, and else i and i + pairs. The
// elements after the pairs are copied. The 16-bit floats are computed in float32.
//
// The caller has checked that the tables have the tokens' type, one shape, and at least `pairs`
// columns, and that a head holds all the pairs. The driver checks the positions.
#ifndef LANEWISE_DISPATCH_ATTENTION_ROTARY_H_
#define LANEWISE_DISPATCH_ATTENTION_ROTARY_H_

#include "dispatch/attention/token_heads.h"

namespace lanewise {

struct Rotary {
  // Each has a row for each position, in all its axes but the last.
  const Tensor& cos;
  const Tensor& sin;
  size_t pairs;
  bool interleaved;
};

// The position of token t in member b of the batch, where i = first + b * batch_step + t.
struct TokenPositions {
  // The position is list[i], or i itself if this is null.
  const int64_t* list = nullptr;
  int64_t first = 0;
  int64_t batch_step = 0;
};

// `from` and `to` have one type and one shape. Throws Error for a position outside the tables.
void RotateHeads(Device& device, const Rotary& rotary, const TokenPositions& positions,
                 const TokenHeads& from, const TokenHeads& to);

}  // namespace lanewise

#endif  // LANEWISE_DISPATCH_ATTENTION_ROTARY_H_
