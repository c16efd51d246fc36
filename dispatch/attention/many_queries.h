// Attention for so many queries that its time is that of the arithmetic, as for a prompt.
//
// K and V are packed once for each group, in blocks of keys. A task takes some queries of all heads
// in a group through the blocks, so that a block stays in L2 while they read it. Within a block it
// goes by bands of so few queries that their scores stay in L1, and skips the keys that a band does
// not see.
#ifndef LANEWISE_DISPATCH_ATTENTION_MANY_QUERIES_H_
#define LANEWISE_DISPATCH_ATTENTION_MANY_QUERIES_H_

#include "dispatch/attention/layout.h"

namespace lanewise {

void AttendWithManyQueries(Device& device, const AttentionLayout& layout);

}  // namespace lanewise

#endif  // LANEWISE_DISPATCH_ATTENTION_MANY_QUERIES_H_
