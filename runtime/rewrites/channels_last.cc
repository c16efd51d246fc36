// Keeps images channels last between the operators that prefer that.
//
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

void MarkChannelsLast(FlatNode& node) {
  EditFusion(node, [](Fusion& fusion) { fusion.channels_last = true; });
}

class LayoutMover {
 public:
  explicit LayoutMover(Editor& editor) : editor_(editor) {}

  void Rewrite(FlatGraph& graph) {
    for (FlatNode& node : graph.nodes) {
      const Permutation order = PermutationOf(&node);
      if (order.size() >= 3 && order == ToChannelsFirst(order.size()))
        twins_[node.outputs[0]] = {node.inputs[0], order.size()};
      if (!Move(node)) nodes_.push_back(std::move(node));
    }
    graph.nodes = std::move(nodes_);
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

  // Adds a node whose inputs are twins already. Its outputs become twins too, each followed by a
  // Transpose that restores the original value.
  bool Emit(FlatNode node, size_t rank) {
    MarkChannelsLast(node);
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

  bool Move(FlatNode& node) {
    const Traits traits = node.traits();
    if (traits.prefers_channels_last) TransposeImage(node);
    if (std::ranges::none_of(node.inputs, [&](ValueId input) { return twins_.contains(input); }))
      return false;
    if (traits.elementwise) return MoveElementwise(node);
    const size_t rank = TwinOf(node.inputs[0]).rank;
    if (rank == 0) return false;
    if (traits.images.inputs != 0) return MoveImages(node, rank);
    if (node.Is("ReduceMean")) return MoveMean(node, rank);
    return node.Is("BatchNormalization") && MoveBatchNormalization(node, rank);
  }

  // A convolution's weights: the first input after the image that has a rank of 2 or more.
  ValueId WeightsOf(const FlatNode& node) const {
    const auto found = std::find_if(node.inputs.begin() + 1, node.inputs.end(), [&](ValueId input) {
      return editor_.ShapeOf(input).value_or(Dims()).rank() > 1;
    });
    return found != node.inputs.end() ? *found : kNoValue;
  }

  // Gives the node's first input a twin if its rank is known, or follows from that of the weights.
  void TransposeImage(const FlatNode& node) {
    const ValueId image = node.inputs[0];
    const PartialShape own = editor_.ShapeOf(image);
    const PartialShape shape = own ? own : editor_.ShapeOf(WeightsOf(node));
    if (!shape || shape->rank() < 3 || twins_.contains(image)) return;
    nodes_.push_back(MakeNode(node, "Transpose", {image}, NewTwin(image, shape->rank()),
                              {{"perm", ToChannelsLast(shape->rank())}}));
  }

  bool MoveImages(FlatNode& node, size_t rank) {
    const Traits traits = node.traits();
    // Further outputs, such as a pool's indices, go by the model's order.
    if (traits.optional_outputs && node.outputs.size() > 1) return false;
    // A node with a `channels_last` attribute of its own already takes its images in that order.
    if (AttributeOr<int64_t>(node.attributes, "channels_last", 0) != 0) return false;
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      if (traits.images.has_input(i) && TwinOf(node.inputs[i]).rank != rank) return false;
    }
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      if (traits.images.has_input(i)) node.inputs[i] = TwinOf(node.inputs[i]).value;
    }
    return Emit(std::move(node), rank);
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

  // Only the mean over all spatial axes, as a global pool is often written.
  bool MoveMean(FlatNode& node, size_t rank) {
    std::vector<int64_t> axes = editor_.ReducedAxes(node);
    for (int64_t& axis : axes) axis = MovedAxis(axis, rank).value_or(0);
    std::vector<int64_t> spatial(rank - 2);
    std::iota(spatial.begin(), spatial.end(), 1);
    const std::optional<int64_t> keep_dims = AttributeOr<int64_t>(node.attributes, "keepdims", 1);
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

  // Replaces the node by Sub, Mul and Add on the twin, which can then fuse with their neighbours.
  bool MoveBatchNormalization(const FlatNode& node, size_t rank) {
    const std::optional<ChannelAffine> affine = AffineOfBatchNormalization(editor_, node);
    // Mul would broadcast a count of channels that the node itself refuses.
    const PartialShape image = editor_.ShapeOf(node.inputs[0]);
    if (!affine || (image && image->rank() > 1 && Differ((*image)[1], affine->factor.shape()[0])))
      return false;
    const ElementType type = editor_.TypeOf(node.outputs[0]);
    const ElementType wide = ComputeType(type);
    ValueId value = TwinOf(node.inputs[0]).value;
    std::vector<FlatNode> steps;
    const auto add_step = [&](std::string_view op, std::vector<ValueId> inputs,
                              Attributes attributes = {}) {
      value = editor_.NewValue("", wide);
      MarkChannelsLast(
          steps.emplace_back(MakeNode(node, op, std::move(inputs), value, std::move(attributes))));
    };
    const auto cast_to = [&](ElementType to) {
      if (type != wide) add_step("Cast", {value}, {{"to", static_cast<int64_t>(to)}});
    };
    std::vector<int64_t> by_channel(rank, 1);
    by_channel.back() = affine->factor.shape()[0];
    cast_to(wide);
    for (const auto& [op, operand] :
         {std::pair{"Sub", affine->mean}, {"Mul", affine->factor}, {"Add", affine->shift}})
      add_step(op, {value, editor_.NewConstant(operand.Reshaped(by_channel))});
    cast_to(type);
    steps.back().outputs = node.outputs;
    std::move(steps.begin(), steps.end() - 1, std::back_inserter(nodes_));
    return Emit(std::move(steps.back()), rank);
  }

  Editor& editor_;
  std::unordered_map<ValueId, Twin> twins_;
  std::vector<FlatNode> nodes_;
};

}  // namespace

bool FoldTransposesIntoConvolutions(Editor& editor) {
  const auto mixes_orders = [](const FlatNode* node) {
    return node != nullptr && node->traits().mixes_orders && node->fusion != nullptr &&
           node->fusion->channels_last;
  };
  return editor.ForEachNode([&](FlatNode& transpose) {
    const Permutation order = PermutationOf(&transpose);
    if (order.size() < 3) return false;
    FlatNode* before = editor.Producer(transpose.inputs[0]);
    if (order == ToChannelsFirst(order.size()) && mixes_orders(before) &&
        !before->fusion->output_first && before->fusion->addends.empty() &&
        editor.SoleReader(transpose.inputs[0]) == &transpose) {
      FlatNode fused = *before;
      fused.outputs = transpose.outputs;
      EditFusion(fused, [](Fusion& fusion) { fusion.output_first = true; });
      editor.Replace(transpose, std::move(fused));
      return true;
    }
    FlatNode* after = editor.SoleReader(transpose.outputs[0]);
    if (order != ToChannelsLast(order.size()) || !mixes_orders(after) ||
        after->inputs[0] != transpose.outputs[0] || after->fusion->input_first)
      return false;
    FlatNode fused = *after;
    fused.inputs[0] = transpose.inputs[0];
    EditFusion(fused, [](Fusion& fusion) { fusion.input_first = true; });
    editor.Replace(*after, std::move(fused));
    return true;
  });
}

bool MoveChannelsLast(Editor& editor) {
  bool changed = false;
  for (FlatGraph& graph : editor.model().graphs) {
    const auto gains = [](const FlatNode& node) { return node.traits().prefers_channels_last; };
    if (std::ranges::none_of(graph.nodes, gains)) continue;
    LayoutMover(editor).Rewrite(graph);
    changed = true;
  }
  return changed;
}

}  // namespace lanewise
