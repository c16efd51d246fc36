// Attention: MatMul, steps on the scores, Softmax and MatMul. Whether the shapes are really those
// of attention shows only in a run. If they are not, the members run one by one.
#include "opset/fused/attention.h"

#include <algorithm>
#include <utility>

#include "core/tensor_internals.h"
#include "dispatch/attention/attention.h"
#include "opset/fused/routine_sequence.h"
#include "opset/schema/definition.h"

namespace lanewise {
namespace {

Shape BatchOf(const Shape& matrices) { return matrices.dims().first(matrices.rank() - 2); }

// Follows the shape of the scores through the steps, and notes each operand that they meet. Returns
// false if a step does more than regroup the heads, or work within one.
bool TraceScores(const RoutineCall& call, const AttentionPattern& pattern,
                 const RoutineSequence& sequence, Shape& scores, Attention& attention) {
  for (const AttentionPattern::Step& step : pattern.steps) {
    const size_t rank = scores.rank();
    if (step.softmax_axis && *step.softmax_axis != -1 &&
        std::cmp_not_equal(*step.softmax_axis, rank - 1))
      return false;
    for (const size_t input : step.others) {
      if (!BroadcastsTo(call.input(input).shape(), scores)) return false;
      attention.others[attention.other_count++] = {&call.input(input), scores};
    }
    if (!step.is_view) continue;
    // A view reads no element, so it can run on scores that have only a shape.
    RoutineSequence::Slots slots(call);
    TensorInternals::Assign(slots.result(step.member - 1),
                            sequence.members()[step.member - 1].output_type, scores, nullptr, {});
    sequence.RunMember(call.device(), step.member, slots);
    const Shape& viewed = slots.result(step.member).shape();
    if (viewed.rank() < 2 || !std::ranges::equal(viewed.dims().last(2), scores.dims().last(2)))
      return false;
    scores = viewed;
  }
  return true;
}

bool Fits(const Permutation& order, size_t rank) { return order.empty() || order.size() == rank; }

// Absent unless the operand is a batch of matrices, whose last axis is that of its input.
std::optional<Attention::Operand> FindOperand(const RoutineCall& call,
                                              const AttentionPattern::Operand& operand) {
  const Tensor& tensor = call.input(operand.input);
  const auto& pick = operand.pick;
  if (pick && (pick->axis + 1 >= tensor.rank() || pick->index >= tensor.shape()[pick->axis]))
    return std::nullopt;
  const Shape shape = pick ? WithoutAxis(tensor.shape(), pick->axis) : tensor.shape();
  if (shape.rank() < 2 || tensor.size() == 0 || !Fits(operand.permutation, shape.rank()))
    return std::nullopt;
  Attention::Operand found{tensor.type(), tensor.data(), View(shape, operand.permutation)};
  if (!pick) return found;
  const int64_t offset = pick->index * DenseStrides(tensor.shape())[pick->axis];
  found.data = AddBytes(found.data, static_cast<size_t>(offset) * ElementSize(found.type));
  // A step along an outer axis passes over the parts that are not picked too.
  for (size_t axis = 0; axis < shape.rank(); ++axis) {
    const size_t stored =
        operand.permutation.empty() ? axis : static_cast<size_t>(operand.permutation[axis]);
    if (stored < pick->axis) found.view.strides[axis] *= tensor.shape()[pick->axis];
  }
  return found;
}

// Returns false, having done nothing, unless the shapes are those of attention.
bool TryAttention(const RoutineCall& call, const AttentionPattern& pattern,
                  const RoutineSequence& sequence) {
  const auto queries = FindOperand(call, pattern.qkv[0]);
  const auto keys = FindOperand(call, pattern.qkv[1]);
  const auto values = FindOperand(call, pattern.qkv[2]);
  if (!queries || !keys || !values) return false;
  Attention attention{
      .q = *queries,
      .k = *keys,
      .v = *values,
      .scale = pattern.scale,
      .scoring = pattern.scoring ? &*pattern.scoring : nullptr,
      .empty_rows = pattern.clears_nan ? EmptyRows::kZerosAlsoForNan : EmptyRows::kNotANumber};
  const Shape& q = attention.q.view.shape;
  const Shape& k = attention.k.view.shape;
  const Shape& v = attention.v.view.shape;
  if (q.back() != k[k.rank() - 2] || k.back() != v[v.rank() - 2] ||
      !BroadcastsTo(BatchOf(k), BatchOf(q)))
    return false;
  Shape scores = WithDim(q, q.rank() - 1, k.back());
  if (!TraceScores(call, pattern, sequence, scores, attention) ||
      !BroadcastsTo(BatchOf(v), BatchOf(scores)) ||
      !Fits(pattern.output_permutation, scores.rank()))
    return false;

  View result(WithDim(scores, scores.rank() - 1, v.back()));
  Tensor& output =
      call.Output(0, attention.q.type, View(result.shape, pattern.output_permutation).shape);
  const Strides stored = DenseStrides(output.shape());
  for (size_t axis = 0; axis < pattern.output_permutation.size(); ++axis)
    result.strides[static_cast<size_t>(pattern.output_permutation[axis])] = stored[axis];
  Attend(call.device(), attention, result, output.mutable_data());
  return true;
}

Routine PrepareAttention(NodeSetup& node) {
  return {[pattern = node.fusion().attention,
           sequence = node.fusion().members](const RoutineCall& call) {
            if (TryAttention(call, *pattern, *sequence)) return;
            RoutineSequence::Slots slots(call);
            const size_t count = sequence->members().size();
            for (size_t i = 0; i < count; ++i) sequence->RunMember(call.device(), i, slots);
            call.Forward(0, slots.result(count - 1));
          },
          nullptr, "attention, head by head"};
}

}  // namespace

OperatorList FusedAttentionOperators() {
  return {
      {.declaration = {"Attention", kFloatTypes},
       .traits = kPure.ShapedBy(kAllInputs),
       .prepare = PrepareAttention,
       .domain = kFusedDomain},
  };
}

}  // namespace lanewise
