// Recognises attention: MatMul, elementwise steps on the scores, Softmax, perhaps a guard against
// NaN, and MatMul. It also takes the nodes that pick Q, K and V from one tensor, and those that
// scale Q and K. Views may regroup the heads anywhere between the two products.
#include <array>
#include <utility>

#include "dispatch/attention/attention.h"
#include "dispatch/elementwise/elementwise.h"
#include "opset/fused/attention.h"
#include "runtime/rewrites/fused_node.h"
#include "runtime/rewrites/rewrites.h"

namespace lanewise {
namespace {

class AttentionMatcher {
 public:
  AttentionMatcher(Editor& editor, FlatNode& first)
      : editor_(editor), members_{&first}, type_(editor.TypeOf(first.outputs[0])) {}

  bool Rewrite() {
    const FlatNode& first = *members_[0];
    if (!IsProductOfVariables(&first) || !kFloatTypes.contains(type_)) return false;
    TakeScoring();
    if (!TakeSoftmax()) return false;
    while (members_.size() < kMostBeforeSecondProduct &&
           (TakeView() || TakeGuard() || TakeCastBack())) {
    }
    FlatNode* second = Next();
    if (!IsProductOfVariables(second) || second->inputs[0] != result() ||
        !PermutationBefore(*second, 0).empty() || editor_.TypeOf(result()) != type_)
      return false;
    members_.push_back(second);
    if (Permutation order = PermutationOf(Next());
        !order.empty() && order.back() == std::ssize(order) - 1) {
      pattern_.output_permutation = std::move(order);
      members_.push_back(Next());
    }
    Replace(first, *second);
    return true;
  }

 private:
  // The nodes that cut out and scale the operands come first among the members.
  static constexpr size_t kMostPreparing = 5;
  // Limits on the other members, which keep the fused node within those of RoutineSequence.
  static constexpr size_t kMostBeforeSoftmax = 9;
  static constexpr size_t kMostBeforeSecondProduct = 14;
  static_assert(kMostPreparing + kMostBeforeSecondProduct + 3 <= RoutineSequence::kMostMembers);

  // The value that the members so far give, and the node that alone reads it.
  ValueId result() const { return members_.back()->outputs[0]; }
  FlatNode* Next() const { return editor_.SoleReader(result()); }

  // A constant second operand would be packed, in a form that the driver does not read.
  bool IsProductOfVariables(const FlatNode* node) const {
    return Matches(node, "MatMul") && !editor_.Constant(node->inputs[1]).defined();
  }

  static Permutation PermutationBefore(const FlatNode& product, size_t i) {
    return product.fusion ? product.fusion->permutations[i] : Permutation();
  }

  AttentionPattern::Step& AddStep(FlatNode* node) {
    members_.push_back(node);
    return pattern_.steps.emplace_back(AttentionPattern::Step{members_.size() - 1});
  }

  // 16-bit scores may pass through float32, in which the driver holds them anyway.
  bool IsScoreType(ElementType type) const { return type == type_ || type == ComputeType(type_); }

  bool HasRoomForInput() const { return input_count_ < RoutineSequence::kMostInputs; }

  bool TakeView() {
    FlatNode* next = Next();
    if (next == nullptr || !next->traits().view || next->inputs[0] != result() ||
        next->inputs.size() > 2 || next->outputs.size() != 1 || !HasRoomForInput())
      return false;
    ++input_count_;
    AddStep(next).is_view = true;
    return true;
  }

  // 1 / divisor, if the node divides float32 scores by a positive constant far from overflow. A Mul
  // by that is four times as fast as the Div.
  std::optional<double> ReciprocalOfDivisor(const FlatNode& node) const {
    if (!node.Is("Div") || editor_.TypeOf(result()) != ElementType::kFloat32) return std::nullopt;
    const double divisor = editor_.Scalar(node.inputs[1]).value_or(0);
    return divisor >= 0x1p-60 && divisor <= 0x1p60 ? std::optional(1 / divisor) : std::nullopt;
  }

  // The constant by which the node multiplies float32 scores, if that is all that it does.
  std::optional<double> FactorOf(const FlatNode& node) const {
    if (Matches(&node, "Div")) return ReciprocalOfDivisor(node);
    if (!Matches(&node, "Mul") || type_ != ElementType::kFloat32) return std::nullopt;
    return editor_.Scalar(node.inputs[node.inputs[0] == result() ? 1 : 0]);
  }

  // Takes a next node that shrinks the scores, as the division by the root of the head size does. Q
  // is scaled in its place, which costs nothing.
  bool TakeShrinking() {
    const double factor = FactorOf(*Next()).value_or(0);
    if (!(pattern_.scale * factor >= 0x1p-10 && factor <= 1) || !HasRoomForInput()) return false;
    ++input_count_;
    pattern_.scale *= factor;
    AddStep(Next());
    return true;
  }

  void TakeScoring() {
    ProgramBuilder builder(editor_.device().kernels());
    ProgramBuilder::Value scores = builder.Cast(builder.Input(ComputeType(type_)), type_);
    bool computes = false;
    size_t other_count = 0;
    while (members_.size() < kMostBeforeSoftmax && Next() != nullptr) {
      if (TakeView() || (!computes && TakeShrinking())) continue;
      FlatNode& node = *Next();
      const auto work =
          node.traits().reads.inputs == kAllInputs.inputs ? editor_.WorkOf(node) : nullptr;
      if (!work || work->one_way || !IsScoreType(editor_.TypeOf(node.outputs[0])) ||
          other_count + work->operands.size() > Attention::kMostOthers)
        break;
      std::vector<ProgramBuilder::Value> operands;
      std::vector<size_t> others;
      for (const size_t operand : work->operands) {
        const ValueId value = node.inputs[operand];
        if (value != result()) others.push_back(value);
        operands.push_back(value == result() ? scores : builder.Input(editor_.TypeOf(value)));
      }
      const std::optional<double> factor = ReciprocalOfDivisor(node);
      scores = factor ? builder.Apply("Mul", {scores, builder.Constant(*factor, scores.type)})
                      : builder.Inline(work->program, operands).front();
      other_count += others.size();
      AddStep(&node).others = std::move(others);
      computes = true;
    }
    if (computes) pattern_.scoring = builder.Finish(builder.Cast(scores, ComputeType(type_)));
  }

  bool TakeSoftmax() {
    FlatNode* softmax = Next();
    if (!Matches(softmax, "Softmax", {"axis"})) return false;
    const std::optional<int64_t> axis =
        AttributeOr<int64_t>(softmax->attributes, "axis", softmax->opset < 13 ? 1 : -1);
    AddStep(softmax).softmax_axis = axis;
    return axis.has_value();
  }

  bool TakeCastBack() {
    FlatNode* cast = Next();
    if (!Matches(cast, "Cast", {"to"}) || editor_.TypeOf(cast->outputs[0]) != type_) return false;
    AddStep(cast);
    return true;
  }

  // Where(IsNaN(weights), 0, weights).
  bool TakeGuard() {
    if (pattern_.clears_nan) return false;
    for (FlatNode* where : editor_.Readers(result(), 2)) {
      if (!Matches(where, "Where") || where->inputs[2] != result()) continue;
      FlatNode* is_nan = editor_.Producer(where->inputs[0], "IsNaN");
      const Tensor zero = editor_.Constant(where->inputs[1]);
      if (is_nan == nullptr || is_nan->inputs[0] != result() ||
          editor_.ReadCount(where->inputs[0]) != 1 || zero.size() != 1 || zero.rank() > 2 ||
          ScalarValue(editor_.device(), zero) != 0)
        return false;
      members_.insert(members_.end(), {is_nan, where});
      pattern_.clears_nan = true;
      return true;
    }
    return false;
  }

  // Whether the driver can read `source` as an input of the fused node. It cannot read a constant,
  // which a member may absorb.
  bool CanReadDirectly(ValueId source) const {
    return HasRoomForInput() && !editor_.Constant(source).defined();
  }

  // If `value` is a Mul by a constant between 2^-10 and 2^10, makes that Mul a member and returns
  // its other operand. Otherwise returns `value`.
  ValueId TakeScale(ValueId value) {
    FlatNode* mul = editor_.ReadCount(value) == 1 ? editor_.Producer(value, "Mul") : nullptr;
    for (size_t i = 0; mul != nullptr && i < 2; ++i) {
      const double factor = editor_.Scalar(mul->inputs[i]).value_or(0);
      if (!(factor >= 0x1p-10 && factor <= 0x1p10) || !CanReadDirectly(mul->inputs[1 - i]))
        continue;
      ++input_count_;
      pattern_.scale *= factor;
      preparing_.insert(preparing_.begin(), mul);
      return mul->inputs[1 - i];
    }
    return value;
  }

  // The same for a Gather of one index.
  ValueId TakePick(ValueId value, AttentionPattern::Operand& operand) {
    FlatNode* gather =
        editor_.ReadCount(value) == 1 ? editor_.Producer(value, "Gather", {"axis"}) : nullptr;
    if (gather == nullptr || !CanReadDirectly(gather->inputs[0])) return value;
    const int64_t axis = AttributeOr<int64_t>(gather->attributes, "axis", 0).value_or(-1);
    const double index = editor_.Scalar(gather->inputs[1]).value_or(-1);
    if (axis < 0 || index < 0 || index > INT32_MAX) return value;
    ++input_count_;
    operand.pick = {static_cast<size_t>(axis), static_cast<int64_t>(index)};
    preparing_.insert(preparing_.begin(), gather);
    return gather->inputs[0];
  }

  void Replace(const FlatNode& first, const FlatNode& second) {
    std::array sources{TakeScale(first.inputs[0]), TakeScale(first.inputs[1]), second.inputs[1]};
    for (size_t i = 0; i < sources.size(); ++i) sources[i] = TakePick(sources[i], pattern_.qkv[i]);
    members_.insert(members_.begin(), preparing_.begin(), preparing_.end());
    FusedNodeBuilder builder(editor_, members_);
    for (size_t i = 0; i < sources.size(); ++i) {
      pattern_.qkv[i].input = builder.PositionOf(sources[i]);
      pattern_.qkv[i].permutation =
          i < 2 ? PermutationBefore(first, i) : PermutationBefore(second, 1);
    }
    // The steps have listed their other operands as value ids, which become positions among the
    // fused node's inputs.
    for (AttentionPattern::Step& step : pattern_.steps) {
      step.member += preparing_.size();
      for (size_t& other : step.others) other = builder.PositionOf(other);
    }
    builder.Replace("Attention",
                    {.output_members = {members_.size() - 1},
                     .attention = std::make_shared<const AttentionPattern>(std::move(pattern_))});
  }

  Editor& editor_;
  std::vector<FlatNode*> members_;
  std::vector<FlatNode*> preparing_;
  ElementType type_;
  // An upper bound: Q, K, V, the guard's zero, the other operands, and one for each view, scale and
  // pick so far.
  size_t input_count_ = 4 + Attention::kMostOthers;
  AttentionPattern pattern_;
};

}  // namespace

bool FuseAttention(Editor& editor) {
  return editor.ForEachNode([&](FlatNode& node) {
    return node.Is("MatMul") && AttentionMatcher(editor, node).Rewrite();
  });
}

}  // namespace lanewise
