#include <algorithm>
#include <utility>

#include "core/tensor_internals.h"
#include "dispatch/interruption.h"
#include "runtime/graph/infer_shapes.h"
#include "runtime/graph/prepare_node.h"
#include "runtime/rewrites/rewrites.h"

namespace lanewise {
namespace {

// A folded result may take kWidening times the bytes of its inputs, plus kMostGrowthOfNode. All
// results together may take kWidening times the model's weights, plus kMostGrowthOfModel.
constexpr size_t kWidening = 4;
constexpr size_t kMostGrowthOfNode = size_t{1} << 20;
constexpr size_t kMostGrowthOfModel = size_t{256} << 20;
// Folding stops after handling this many times the model's weights, so that the time to load stays
// in proportion to the model.
constexpr size_t kMostPasses = 32;
// Enough for biases and scales. Larger tensors are weights, which stay as they are stored.
constexpr int64_t kMostDequantized = 1 << 14;

class Folder {
 public:
  // A node that dequantises more than `most_dequantized` elements is not folded.
  Folder(Editor& editor, int64_t most_dequantized)
      : editor_(editor), most_dequantized_(most_dequantized) {
    for (const FlatValue& value : editor.model().values)
      weight_bytes_ += value.constant.byte_size();
  }

  bool Fold(FlatNode& node) {
    if (!node.traits().deterministic || !node.subgraphs.empty() ||
        bytes_handled_ > kMostPasses * weight_bytes_ + kMostGrowthOfModel)
      return false;
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      if (!IsSettled(node, i)) return false;
    }
    if (node.traits().dequantizes &&
        std::cmp_greater(editor_.Constant(node.inputs[0]).size(), most_dequantized_))
      return false;
    std::vector<Tensor> results(node.outputs.size());
    const bool computed = Compute(node, results);
    for (const Tensor& result : results) bytes_handled_ += result.byte_size();
    if (!computed) return false;
    for (size_t i = 0; i < results.size(); ++i) {
      FlatValue& value = editor_.model().values[node.outputs[i]];
      value.shape = results[i].shape();
      value.constant = std::move(results[i]);
    }
    editor_.Erase(node);
    return true;
  }

 private:
  // Whether all that the node needs of input i is known: its elements, or only its shape.
  bool IsSettled(const FlatNode& node, size_t i) const {
    if (node.inputs[i] == kNoValue) return true;
    const FlatValue& value = editor_.model().values[node.inputs[i]];
    return value.constant.defined() ||
           (!node.traits().reads.has_input(i) && value.shape && value.shape->all_known());
  }

  bool Compute(const FlatNode& node, std::vector<Tensor>& results) {
    if (!bounded_) {
      const Device& device = editor_.device();
      bounded_.emplace(Options{
          .isa = device.isa(),
          .threads = 1,
          .cache_bytes = 0,
          .memory_limit =
              std::min(device.memory_limit(), kWidening * weight_bytes_ + kMostGrowthOfModel),
          .precision = Precision::kExact});
    }
    const Routine routine = PrepareNode(editor_.model(), *bounded_, node, false).routine;
    size_t allowed = kMostGrowthOfNode;
    try {
      std::vector<Tensor> operands(node.inputs.size());
      std::vector<const Tensor*> inputs;
      for (size_t i = 0; i < operands.size(); ++i) {
        operands[i] = editor_.Constant(node.inputs[i]);
        allowed += kWidening * operands[i].byte_size();
        bytes_handled_ += operands[i].byte_size();
        if (node.inputs[i] != kNoValue && !operands[i].defined())
          TensorInternals::Assign(operands[i], editor_.TypeOf(node.inputs[i]),
                                  ShapeOf(editor_.ShapeOf(node.inputs[i])), nullptr, {});
        inputs.push_back(&operands[i]);
      }
      std::vector<Tensor*> outputs;
      outputs.reserve(results.size());
      for (Tensor& result : results) outputs.push_back(&result);
      // Drivers look for a cancellation after each slice of work, so this stops a long node.
      constexpr int kMostSlices = 20;
      const RunOptions never_long{
          .is_cancelled = [slices = 0]() mutable { return ++slices > kMostSlices; }};
      const Interruption interruption(never_long);
      routine.run(RoutineCall(*bounded_, inputs, outputs));
    } catch (const Error&) {
      // The node stays, and a run that reaches it gives the result or the error.
      return false;
    }
    return std::ranges::all_of(results,
                               [&](const Tensor& result) { return result.byte_size() <= allowed; });
  }

  Editor& editor_;
  int64_t most_dequantized_;
  size_t weight_bytes_ = 0;
  size_t bytes_handled_ = 0;
  // The device that folded nodes run on, which has a memory limit of its own.
  std::optional<Device> bounded_;
};

bool FoldWith(Editor& editor, Folder folder) {
  bool changed = false;
  InferShapes(editor.model(), editor.device(),
              [&](FlatNode& node) { changed |= folder.Fold(node); });
  return changed;
}

}  // namespace

bool FoldConstants(Editor& editor) { return FoldWith(editor, {editor, -1}); }

bool FoldSmallDequantizations(Editor& editor) {
  return FoldWith(editor, {editor, kMostDequantized});
}

}  // namespace lanewise
