// An image may have a twin: the same elements with the channels last. A node that can work on twins
// does, and a Transpose gives its original output to whoever still reads that.
#include <algorithm>
#include <numeric>
#include <optional>
#include <span>
#include <unordered_map>
#include <utility>
#include <vector>

#include "runtime/rewrites/channel_affine.h"
#include "runtime/rewrites/rewrites.h"

namespace lanewise {
namespace {

// The perm that takes channels to the end, and the one that takes them back.
Permutation ToChannelsLast(size_t rank) {
  Permutation order(rank);
  std::iota(order.begin(), order.end(), 0);
  std::rotate(order.begin() + 1, order.begin() + 2, order.end());
  return order;
}

Permutation ToChannelsFirst(size_t rank) {
  Permutation order(rank);
  std::iota(order.begin(), order.end(), 0);
  std::rotate(order.begin() + 1, order.end() - 1, order.end());
  return order;
}

class LayoutMover {
 public:
  explicit LayoutMover(Editor& editor) : editor_(editor) {}

  bool Rewrite(FlatGraph& graph) {
    bool changed = false;
    for (FlatNode& node : graph.nodes) {
      const Permutation order = PermutationOf(&node);
      if (order.size() >= 3 && order == ToChannelsFirst(order.size()))
        twins_[node.outputs[0]] = {node.inputs[0], order.size()};
      if (Move(node)) {
        changed = true;
      } else {
        nodes_.push_back(std::move(node));
      }
    }
    graph.nodes.swap(nodes_);
    return changed;
  }

 private:
  struct Twin {
    ValueId value = kNoValue;
    size_t rank = 0;
  };

  Twin TwinOf(ValueId value) const {
    const auto found = twins_.find(value);
    return found == twins_.end() ? Twin() : found->second;
  }

  ValueId NewTwin(ValueId value, size_t rank) {
    const ValueId twin = editor_.NewValue(editor_.model().values[value].name + " (channels last)",
                                          editor_.TypeOf(value));
    twins_[value] = {twin, rank};
    return twin;
  }

  // Adds a node that reads twins already, and has it make them too.
  bool Emit(FlatNode node, size_t rank) {
    std::vector<FlatNode> restorers;
    for (ValueId& output : node.outputs) {
      const ValueId original = std::exchange(output, NewTwin(output, rank));
      restorers.push_back(
          MakeNode(node, "Transpose", {output}, original, {{"perm", ToChannelsFirst(rank)}}));
    }
    nodes_.push_back(std::move(node));
    std::ranges::move(restorers, std::back_inserter(nodes_));
    return true;
  }

  bool EmitAsImage(FlatNode& node, size_t rank) {
    node.inputs[0] = TwinOf(node.inputs[0]).value;
    EditFusion(node, [](Fusion& fusion) { fusion.channels_last = true; });
    return Emit(std::move(node), rank);
  }

  bool Move(FlatNode& node) {
    if (node.Is("Conv") || node.Is("ConvTranspose")) return MoveConv(node);
    if (node.definition == nullptr ||
        std::ranges::none_of(node.inputs, [&](ValueId input) { return twins_.contains(input); }))
      return false;
    const size_t rank = TwinOf(node.inputs[0]).rank;
    if (rank == 0) return MoveElementwise(node);
    if (node.Is("MaxPool") || node.Is("AveragePool") || node.Is("GlobalAveragePool") ||
        node.Is("GlobalMaxPool"))
      return node.outputs.size() == 1 && EmitAsImage(node, rank);
    if (node.Is("Concat") || node.Is("Split")) return MoveAlongAxis(node, rank);
    if (node.Is("Resize") || node.Is("Pad")) return MoveByNamingAxes(node, rank);
    if (node.Is("ReduceMean")) return MoveMean(node, rank);
    if (node.Is("BatchNormalization")) return MoveBatchNormalization(node, rank);
    return MoveElementwise(node);
  }

  bool MoveConv(FlatNode& node) {
    const size_t rank = editor_.Constant(node.inputs[1]).rank();
    const ValueId input = node.inputs[0];
    if (rank < 3 || (twins_.contains(input) && TwinOf(input).rank != rank)) return false;
    if (!twins_.contains(input))
      nodes_.push_back(MakeNode(node, "Transpose", {input}, NewTwin(input, rank),
                                {{"perm", ToChannelsLast(rank)}}));
    return EmitAsImage(node, rank);
  }

  bool MoveElementwise(FlatNode& node) {
    size_t rank = 0;
    for (const ValueId input : node.inputs) rank = std::max(rank, TwinOf(input).rank);
    const auto can_move = [&](ValueId input) {
      return input == kNoValue || TwinOf(input).rank == rank ||
             (editor_.Constant(input).defined() && editor_.Constant(input).rank() <= rank);
    };
    const auto work = std::ranges::all_of(node.inputs, can_move) ? editor_.WorkOf(node) : nullptr;
    // The result must have the rank of a twin.
    if (!work || ((work->one_way || work->operands.size() == 1) &&
                  TwinOf(node.inputs[work->operands[0]]).rank != rank))
      return false;
    for (ValueId& input : node.inputs) {
      const Tensor constant = editor_.Constant(input);
      if (TwinOf(input).rank == rank) {
        input = TwinOf(input).value;
      } else if (constant.defined() && constant.rank() > 0) {
        std::vector<int64_t> dims(rank - constant.rank(), 1);
        dims.insert(dims.end(), constant.shape().begin(), constant.shape().end());
        input = editor_.NewConstant(editor_.Evaluate("Transpose", {constant.Reshaped(dims)},
                                                     {{"perm", ToChannelsLast(rank)}}));
      }
    }
    return Emit(std::move(node), rank);
  }

  static std::optional<int64_t> MovedAxis(int64_t axis, size_t rank) {
    const auto count = static_cast<int64_t>(rank);
    if (axis < -count || axis >= count) return std::nullopt;
    return ToChannelsFirst(rank)[static_cast<size_t>((axis + count) % count)];
  }

  bool MoveAlongAxis(FlatNode& node, size_t rank) {
    const std::span images =
        std::span(node.inputs).first(node.Is("Concat") ? node.inputs.size() : 1);
    const std::optional<int64_t> axis =
        MovedAxis(AttributeOf<int64_t>(node, "axis", INT64_MAX).value_or(INT64_MAX), rank);
    if (!axis ||
        std::ranges::any_of(images, [&](ValueId input) { return TwinOf(input).rank != rank; }))
      return false;
    for (ValueId& input : images) input = TwinOf(input).value;
    node.attributes["axis"] = *axis;
    return Emit(std::move(node), rank);
  }

  // From opset 18 these two can say which axis each of their numbers is for.
  bool MoveByNamingAxes(FlatNode& node, size_t rank) {
    const bool is_pad = node.Is("Pad");
    if (node.opset < 11 || node.attributes.contains("axes") ||
        (is_pad && node.inputs.size() != 2 && node.inputs.size() != 3))
      return false;
    const Permutation axes = ToChannelsFirst(rank);
    if (is_pad) {
      node.inputs.resize(3, kNoValue);
      node.inputs.push_back(editor_.NewConstant(Tensor::From<int64_t>({std::ssize(axes)}, axes)));
    } else {
      node.attributes["axes"] = axes;
    }
    node.opset = std::max<int64_t>(node.opset, 18);
    node.inputs[0] = TwinOf(node.inputs[0]).value;
    return Emit(std::move(node), rank);
  }

  // Only the mean over all spatial axes, as a global pool is often written.
  bool MoveMean(FlatNode& node, size_t rank) {
    std::vector<int64_t> axes = editor_.Axes(node);
    for (int64_t& axis : axes) axis = MovedAxis(axis, rank).value_or(0);
    std::vector<int64_t> spatial(rank - 2);
    std::iota(spatial.begin(), spatial.end(), 1);
    const std::optional<int64_t> keep_dims = AttributeOf<int64_t>(node, "keepdims", 1);
    if (!std::ranges::is_permutation(axes, spatial) || !keep_dims) return false;
    node.inputs[0] = TwinOf(node.inputs[0]).value;
    if (node.inputs.size() > 1) {
      node.inputs[1] = editor_.NewConstant(Tensor::From<int64_t>({std::ssize(spatial)}, spatial));
    } else {
      node.attributes["axes"] = spatial;
    }
    if (*keep_dims != 0) return Emit(std::move(node), rank);
    nodes_.push_back(std::move(node));
    return true;
  }

  bool MoveBatchNormalization(const FlatNode& node, size_t rank) {
    const std::optional<ChannelAffine> affine = AffineOfBatchNormalization(editor_, node);
    if (!affine) return false;
    ValueId value = TwinOf(node.inputs[0]).value;
    for (const auto& [op, operand] : {std::pair{"Sub", affine->mean}, {"Mul", affine->factor}}) {
      nodes_.push_back(MakeNode(node, op, {value, editor_.NewConstant(operand)},
                                editor_.NewValue("", operand.type())));
      value = nodes_.back().outputs[0];
    }
    return Emit(MakeNode(node, "Add", {value, editor_.NewConstant(affine->shift)}, node.outputs[0]),
                rank);
  }

  Editor& editor_;
  std::unordered_map<ValueId, Twin> twins_;
  std::vector<FlatNode> nodes_;
};

}  // namespace

bool MoveChannelsLast(FlatModel& model, Device& device) {
  Editor editor(model, device);
  bool changed = false;
  for (FlatGraph& graph : model.graphs) {
    const auto convolves = [](const FlatNode& node) {
      return node.Is("Conv") || node.Is("ConvTranspose");
    };
    if (std::ranges::any_of(graph.nodes, convolves)) changed |= LayoutMover(editor).Rewrite(graph);
  }
  return changed;
}

}  // namespace lanewise
