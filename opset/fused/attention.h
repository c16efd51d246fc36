// softmax(f(Q K)) V, head by head, so that the scores never leave the caches.
#ifndef LANEWISE_OPSET_FUSED_ATTENTION_H_
#define LANEWISE_OPSET_FUSED_ATTENTION_H_

#include <array>
#include <optional>
#include <vector>

#include "core/view.h"
#include "opset/schema/kernel.h"

namespace lanewise {

struct Attention {
  static constexpr size_t kMostOthers = 8;

  // Positions among the call's inputs.
  struct Operand {
    size_t input;
    Permutation permutation;
  };
  // K is as the first product takes it: [..., depth, keys].
  std::array<Operand, 3> qkv;
  // f, if any: its inputs are the scores and then `others`, such as a mask.
  std::optional<TileProgram> scoring;
  std::vector<size_t> others;
  int64_t softmax_axis = -1;
  // Whether a row of NaN, which a row of -inf gives, becomes zeros.
  bool clears_nan = false;
  // The Transpose of the result, which keeps the last axis last.
  Permutation output_permutation;

  // Returns false, having done nothing, unless the shapes are those of attention.
  bool TryRun(const KernelCall& call) const;
};

}  // namespace lanewise

#endif  // LANEWISE_OPSET_FUSED_ATTENTION_H_
