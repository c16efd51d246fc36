#ifndef LANEWISE_OPSET_MICROSOFT_BLOCKWISE_OPERAND_H_
#define LANEWISE_OPSET_MICROSOFT_BLOCKWISE_OPERAND_H_

#include <memory>
#include <vector>

#include "dispatch/blockwise/blockwise_weights.h"
#include "opset/schema/node_setup.h"
#include "opset/schema/routine.h"

namespace lanewise {

// The positions of MatMulNBits's inputs. The fused operators that stand for it keep them.
struct NBitsInputs {
  static constexpr size_t kCodes = 1;
  static constexpr size_t kScales = 2;
  static constexpr size_t kZeroPoints = 3;
  static constexpr size_t kBlockOfDepth = 4;
  static constexpr size_t kBias = 5;
  // A gated product has the second product's inputs after the first's, each this much later.
  static constexpr size_t kSecond = 5;
};

// Reads the attributes K, N, bits and block_size, and throws Error if they are wrong.
BlockwiseShape ReadBlockwiseShape(NodeSetup& node);

// The weights of a MatMulNBits. Constant ones are packed once, however many nodes read them.
class BlockwiseOperand {
 public:
  struct Packed {
    BlockwiseShape declared;
    // Of depth 0 where the codes are empty, which stands for a product that is left out.
    BlockwiseWeights weights;
    // Empty unless `g_idx` has reordered the depths. Then depth k of `weights` is order[k] of A.
    std::vector<uint32_t> order;
  };

  // The inputs lie `shift` later than NBitsInputs says.
  explicit BlockwiseOperand(NodeSetup& node, size_t shift = 0);

  const BlockwiseShape& shape() const { return shape_; }
  // Weights that are fed are packed into `fed`.
  const Packed& Get(const RoutineCall& call, std::optional<Packed>& fed) const;

 private:
  BlockwiseShape shape_;
  size_t shift_;
  std::shared_ptr<const Packed> constant_;
};

}  // namespace lanewise

#endif  // LANEWISE_OPSET_MICROSOFT_BLOCKWISE_OPERAND_H_
