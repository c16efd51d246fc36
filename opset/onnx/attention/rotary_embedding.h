#ifndef LANEWISE_OPSET_ONNX_ATTENTION_ROTARY_EMBEDDING_H_
#define LANEWISE_OPSET_ONNX_ATTENTION_ROTARY_EMBEDDING_H_

#include "dispatch/attention/rotary.h"
#include "opset/onnx/attention/attention_node.h"

namespace lanewise {

// Checks that the inputs cos_cache and sin_cache have one shape of that rank. Returns the number of
// pairs that a head of `size` elements turns: half of `turned`, or if that is 0, the tables' width.
size_t CountRotaryPairs(const Tensor& cos, const Tensor& sin, size_t rank, int64_t size,
                        int64_t turned);

// Reads the attribute rotary_embedding_dim, which is 0 if all of a head turns.
int64_t ReadRotaryDim(NodeSetup& node);

}  // namespace lanewise

#endif  // LANEWISE_OPSET_ONNX_ATTENTION_ROTARY_EMBEDDING_H_
