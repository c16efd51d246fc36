// What the operators of attention share, in both domains.
#ifndef LANEWISE_OPSET_ONNX_ATTENTION_ATTENTION_NODE_H_
#define LANEWISE_OPSET_ONNX_ATTENTION_ATTENTION_NODE_H_

#include <optional>
#include <span>
#include <string_view>

#include "dispatch/attention/token_heads.h"
#include "opset/schema/definition.h"

namespace lanewise {

// Null if input i is omitted.
inline const Tensor* InputIfGiven(const RoutineCall& call, size_t i) {
  return call.has_input(i) ? &call.input(i) : nullptr;
}

// Throws Error if input i is given with another shape.
void RequireShape(const ShapeCall& call, size_t i, std::string_view name, const Dims& expected);
// Throws Error if one of the two inputs is given without the other.
void RequireTogether(const NodeSetup& node, size_t first, size_t second, std::string_view names);

// Reads an attribute that counts heads. It is 0 if it is neither required nor given.
int64_t ReadHeadCount(NodeSetup& node, std::string_view name, bool is_required = true);

// Input i as [batch, heads, tokens, size]. It is stored like that, or as [batch, tokens, heads *
// size]. A `heads` of 0 allows any number in the first form.
Dims HeadDims(const ShapeCall& call, size_t i, std::string_view name, int64_t heads);
// The same for a tensor whose shape HeadDims has checked.
TokenHeads HeadsOf(const Tensor& tensor, int64_t heads);

// Output i, or memory in its place if the node does not have it.
Tensor OutputOrScratch(const RoutineCall& call, size_t i, ElementType type, const Shape& shape);

// The steps from the product of Q and K to the softmax: a scale, a soft cap, and then masks.
class ScoreSteps {
 public:
  struct Options {
    // 0 stands for 1 / sqrt(the heads' size).
    float scale = 0;
    // If above 0, a score s becomes softcap * tanh(s / softcap).
    float softcap = 0;
    // A mask of bool hides scores, and any other is added to them. kUndefined stands for none.
    std::array<ElementType, 2> masks{};
  };

  // `type` is that of the queries.
  ScoreSteps(const KernelTable& kernels, ElementType type, const Options& options);

  // The attention of these, with a mask for each type in the options. The caller has checked that
  // the masks suit [batch, q's heads, queries, keys].
  Attention Of(const TokenHeads& q, const TokenHeads& k, const TokenHeads& v,
               const std::array<const Tensor*, 2>& masks = {}) const;

 private:
  float scale_;
  std::optional<ElementwiseProgram> program_;
};

inline ElementType TypeIfGiven(const NodeSetup& node, size_t i) {
  return node.has_input(i) ? node.input_type(i) : ElementType::kUndefined;
}

}  // namespace lanewise

#endif  // LANEWISE_OPSET_ONNX_ATTENTION_ATTENTION_NODE_H_
