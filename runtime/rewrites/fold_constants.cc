#include <algorithm>
#include <optional>
#include <utility>
#include <vector>

#include "dispatch/interruption.h"
#include "runtime/graph/prepare_node.h"
#include "runtime/rewrites/rewrites.h"

namespace lanewise {
namespace {

// How much folding may add to a model, beyond widening its weights.
constexpr size_t kMostGrowthOfNode = size_t{1} << 20;
constexpr size_t kMostGrowthOfModel = size_t{256} << 20;
constexpr size_t kWidening = 4;
constexpr size_t kMostPasses = 32;

class Folder {
 public:
  Folder(FlatModel& model, Device& device)
      : model_(model), device_(device), reads_(model.values.size()) {
    for (const FlatGraph& graph : model.graphs) {
      for (const ValueId output : graph.outputs) ++reads_[output];
      for (const FlatNode& node : graph.nodes) {
        for (const ValueId input : node.inputs) {
          if (input != kNoValue) ++reads_[input];
        }
      }
    }
    for (const FlatValue& value : model.values) weight_bytes_ += value.constant.byte_size();
  }

  bool Fold(FlatNode& node) {
    const auto is_known = [&](ValueId value) {
      return value == kNoValue || model_.values[value].constant.defined();
    };
    if (node.definition == nullptr || !node.subgraphs.empty() ||
        !std::ranges::all_of(node.inputs, is_known))
      return false;
    std::vector<Tensor> results(node.outputs.size());
    // So that the time to load stays in proportion to the model.
    if (bytes_handled_ > kMostPasses * weight_bytes_ + kMostGrowthOfModel && !node.Is("Constant"))
      return false;
    const bool computed = Compute(node, results);
    for (const Tensor& result : results)
      (node.Is("Constant") ? weight_bytes_ : bytes_handled_) += result.byte_size();
    if (!computed) return false;
    for (size_t i = 0; i < results.size(); ++i)
      model_.values[node.outputs[i]].constant = std::move(results[i]);
    for (const ValueId input : node.inputs) {
      if (input != kNoValue && --reads_[input] == 0) model_.values[input].constant = {};
    }
    node = {};
    return true;
  }

 private:
  bool Compute(const FlatNode& node, std::vector<Tensor>& results) {
    std::vector<const Tensor*> inputs;
    size_t allowed = kMostGrowthOfNode;
    for (const ValueId input : node.inputs) {
      inputs.push_back(input == kNoValue ? nullptr : &model_.values[input].constant);
      if (input == kNoValue) continue;
      allowed += kWidening * inputs.back()->byte_size();
      bytes_handled_ += inputs.back()->byte_size();
    }
    std::vector<Tensor*> outputs;
    outputs.reserve(results.size());
    for (Tensor& result : results) outputs.push_back(&result);
    if (!bounded_)
      bounded_.emplace(Options{
          .isa = device_.isa(),
          .threads = 1,
          .cache_bytes = 0,
          .memory_limit =
              std::min(device_.memory_limit(), kWidening * weight_bytes_ + kMostGrowthOfModel)});
    const Kernel kernel = PrepareNode(model_, *bounded_, node, false).kernel;
    try {
      // It is checked only within long work.
      const RunOptions never_long{.is_cancelled = [] { return true; }};
      const Interruption interruption(never_long);
      kernel.run(KernelCall(*bounded_, inputs, outputs));
    } catch (const Error&) {
      // If a run ever reaches the node, it gives the result or the error.
      return false;
    }
    return node.Is("Constant") || std::ranges::all_of(results, [&](const Tensor& result) {
             return result.byte_size() <= allowed;
           });
  }

  FlatModel& model_;
  Device& device_;
  std::vector<size_t> reads_;
  size_t weight_bytes_ = 0;
  size_t bytes_handled_ = 0;
  std::optional<Device> bounded_;
};

}  // namespace

bool FoldConstants(FlatModel& model, Device& device) {
  Folder folder(model, device);
  bool changed = false;
  // A graph comes before those within it.
  for (FlatGraph& graph : model.graphs) {
    for (FlatNode& node : graph.nodes) changed |= folder.Fold(node);
  }
  return changed;
}

}  // namespace lanewise
