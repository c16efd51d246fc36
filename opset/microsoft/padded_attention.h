// What Microsoft's Attention and MultiHeadAttention share: masks of padding, and caches.
#ifndef LANEWISE_OPSET_MICROSOFT_PADDED_ATTENTION_H_
#define LANEWISE_OPSET_MICROSOFT_PADDED_ATTENTION_H_

#include "opset/onnx/attention/attention_node.h"

namespace lanewise {

class PaddedAttention {
 public:
  // The positions of the node's optional inputs.
  struct Inputs {
    size_t padding_mask;
    size_t bias;
    // Given only if the caches have a fixed length, of which it says how much is in use.
    size_t past_length;
  };

  PaddedAttention(NodeSetup& node, const Inputs& inputs);

  // The length of the present, for a past of `past` tokens and `fresh` new ones.
  static int64_t PresentLength(bool is_fixed, int64_t past, int64_t fresh) {
    return is_fixed ? past : DimSum(past, fresh);
  }

  // How many tokens of a past of that length come before the `fresh` new ones.
  int64_t CountPast(const RoutineCall& call, int64_t length, int64_t fresh) const;

  // Writes output 0, and the scores before the softmax unless `scores` is null. The first query has
  // the position `past`.
  void Run(const RoutineCall& call, const TokenHeads& q, const TokenHeads& k, const TokenHeads& v,
           int64_t past, Tensor* scores = nullptr) const;

 private:
  // What the mask adds to the scores, as [batch, 1, queries or 1, keys].
  Tensor PenaltiesOf(const RoutineCall& call, const Dims& scores) const;

  Inputs inputs_;
  ScoreSteps steps_;
  float penalty_;
  bool is_causal_;
};

}  // namespace lanewise

#endif  // LANEWISE_OPSET_MICROSOFT_PADDED_ATTENTION_H_
