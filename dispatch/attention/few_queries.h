// Attention for so few queries that its time is that of reading K and V, as in decoding a token.
//
// K and V are read where they lie, once for all heads of a group. The number of keys alone decides
// how they are cut into pieces, which threads take in any order. Each piece gives totals of its
// own, and a second softmax, over the pieces' maxima, merges those.
#ifndef LANEWISE_DISPATCH_ATTENTION_FEW_QUERIES_H_
#define LANEWISE_DISPATCH_ATTENTION_FEW_QUERIES_H_

#include "dispatch/attention/layout.h"

namespace lanewise {

// Q, K and V must have the compute type float32.
void AttendWithFewQueries(Device& device, const AttentionLayout& layout);

}  // namespace lanewise

#endif  // LANEWISE_DISPATCH_ATTENTION_FEW_QUERIES_H_
