#ifndef LANEWISE_OPSET_FUSED_ATTENTION_H_
#define LANEWISE_OPSET_FUSED_ATTENTION_H_

#include <array>
#include <optional>
#include <vector>

#include "core/view.h"
#include "dispatch/elementwise/program.h"

namespace lanewise {

// The part that each member of a fused Attention node plays. The first and the last product are
// among them, and so is all that lies between. Before those come the nodes that cut out and scale
// Q, K and V. Operands are positions among the node's inputs.
struct AttentionPattern {
  struct Pick {
    size_t axis;
    int64_t index;
  };

  struct Operand {
    size_t input;
    // The Gather of one index that cuts the operand out of that input, if any. Exporters keep Q, K
    // and V in one tensor.
    std::optional<Pick> pick;
    // The Transpose that was folded into the product, if any.
    Permutation permutation;
  };

  // A member between the two products, each of which reads the scores from the one before.
  struct Step {
    size_t member;
    // Whether it gives the scores another shape.
    bool is_view = false;
    // Its operands beside the scores, in the order in which `scoring` takes them.
    std::vector<size_t> others{};
    // Set for the Softmax.
    std::optional<int64_t> softmax_axis{};
  };

  // K is as the first product takes it: [..., depth, keys].
  std::array<Operand, 3> qkv;
  // The product of the constants that Q and K are multiplied by.
  double scale = 1;
  std::vector<Step> steps;
  // See Attention in the driver's header.
  std::optional<ElementwiseProgram> scoring;
  bool clears_nan = false;
  // The Transpose of the result, which keeps the last axis last.
  Permutation output_permutation;
};

}  // namespace lanewise

#endif  // LANEWISE_OPSET_FUSED_ATTENTION_H_
