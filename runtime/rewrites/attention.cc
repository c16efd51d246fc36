// MatMul, elementwise steps on the scores, Softmax, perhaps a guard against NaN, and MatMul.
#include <optional>
#include <utility>
#include <vector>

#include "dispatch/elementwise/elementwise.h"
#include "opset/fused/attention.h"
#include "runtime/rewrites/kernel_sequence.h"
#include "runtime/rewrites/rewrites.h"

namespace lanewise {
namespace {

class AttentionMatcher {
 public:
  AttentionMatcher(Editor& editor, FlatNode& first) : editor_(editor), members_{&first} {}

  bool Rewrite() {
    FlatNode& first = *members_[0];
    if (!IsProductOfVariables(&first) || !editor_.IsWideFloat(first.outputs[0])) return false;
    TakeScoring();
    FlatNode* softmax = Next();
    if (!Matches(softmax, "Softmax", {"axis"})) return false;
    const std::optional<int64_t> axis =
        AttributeOf<int64_t>(*softmax, "axis", softmax->opset < 13 ? 1 : -1);
    members_.push_back(softmax);
    TakeGuard();
    FlatNode* second = Next();
    if (!axis || !IsProductOfVariables(second) || second->inputs[0] != result() ||
        !PermutationBefore(*second, 0).empty())
      return false;
    attention_.softmax_axis = *axis;
    members_.push_back(second);
    if (Permutation order = PermutationOf(Next());
        !order.empty() && order.back() == std::ssize(order) - 1) {
      attention_.output_permutation = std::move(order);
      members_.push_back(Next());
    }
    Replace(first, *second);
    return true;
  }

 private:
  ValueId result() const { return members_.back()->outputs[0]; }
  FlatNode* Next() const { return editor_.SoleReader(result()); }

  // A constant second operand would be packed, and out of reach.
  bool IsProductOfVariables(const FlatNode* node) const {
    return Matches(node, "MatMul") && !editor_.Constant(node->inputs[1]).defined();
  }

  static Permutation PermutationBefore(const FlatNode& product, size_t i) {
    return product.fusion ? product.fusion->permutations[i] : Permutation();
  }

  void TakeScoring() {
    constexpr size_t kMostSteps = 6;
    TileBuilder builder(editor_.device().kernels());
    TileBuilder::Value scores = builder.Input(editor_.TypeOf(result()));
    while (members_.size() <= kMostSteps && Next() != nullptr && !Next()->Is("CastLike")) {
      FlatNode& step = *Next();
      const auto work = editor_.WorkOf(step);
      if (!work || work->one_way || editor_.TypeOf(step.outputs[0]) != scores.type ||
          others_.size() + work->operands.size() > Attention::kMostOthers)
        break;
      std::vector<TileBuilder::Value> operands;
      for (const size_t operand : work->operands) {
        const ValueId value = step.inputs[operand];
        if (value != result()) others_.push_back(value);
        operands.push_back(value == result() ? scores : builder.Input(editor_.TypeOf(value)));
      }
      scores = builder.Inline(work->program, operands).front();
      members_.push_back(&step);
    }
    if (members_.size() > 1) attention_.scoring = builder.Finish(scores);
  }

  // Where(IsNaN(weights), 0, weights).
  void TakeGuard() {
    FlatNode* where = editor_.ReadCount(result()) == 2 ? editor_.LastReader(result()) : nullptr;
    if (!Matches(where, "Where") || where->inputs[2] != result()) return;
    FlatNode* is_nan = editor_.Producer(where->inputs[0], "IsNaN");
    const Tensor zero = editor_.Constant(where->inputs[1]);
    if (is_nan == nullptr || is_nan->inputs[0] != result() ||
        editor_.ReadCount(where->inputs[0]) != 1 || zero.size() != 1 || zero.rank() > 2 ||
        ScalarValue(editor_.device(), zero) != 0)
      return;
    members_.insert(members_.end(), {is_nan, where});
    attention_.clears_nan = true;
  }

  void Replace(const FlatNode& first, const FlatNode& second) {
    const std::vector<const FlatNode*> nodes(members_.begin(), members_.end());
    KernelSequence sequence(editor_, nodes);
    const auto operand = [&](const FlatNode& product, size_t i) {
      return Attention::Operand{sequence.SlotOfInput(product.inputs[i]),
                                PermutationBefore(product, i)};
    };
    attention_.qkv = {operand(first, 0), operand(first, 1), operand(second, 1)};
    for (const ValueId other : others_) attention_.others.push_back(sequence.SlotOfInput(other));
    std::vector<ValueId> inputs = sequence.inputs();
    const auto run = [attention = std::move(attention_),
                      sequence = std::move(sequence)](const KernelCall& call) {
      if (attention.TryRun(call)) return;
      KernelSequence::Slots slots(call);
      for (size_t i = 0; i < sequence.members().size(); ++i)
        sequence.RunMember(call.device(), i, slots);
      call.Forward(0, slots.result(sequence.members().size() - 1));
    };
    *members_.back() = KernelSequence::MakeFusedNode(nodes, std::move(inputs), {result()},
                                                     {run, nullptr, "attention, head by head"});
    for (size_t i = 0; i + 1 < members_.size(); ++i) *members_[i] = {};
  }

  Editor& editor_;
  std::vector<FlatNode*> members_;
  std::vector<ValueId> others_;
  Attention attention_;
};

}  // namespace

bool FuseAttention(FlatModel& model, Device& device) {
  Editor editor(model, device);
  return editor.ForEachNode([&](FlatNode& node) {
    return node.Is("MatMul") && AttentionMatcher(editor, node).Rewrite();
  });
}

}  // namespace lanewise
