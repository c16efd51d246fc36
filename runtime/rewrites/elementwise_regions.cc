// A region grows while nothing outside it has read one of its values. All its members can then wait
// for the last, whose place the fused node takes.
#include <algorithm>
#include <memory>
#include <unordered_map>
#include <utility>
#include <vector>

#include "runtime/graph/node_order.h"
#include "runtime/rewrites/region_kernel.h"
#include "runtime/rewrites/rewrites.h"

namespace lanewise {
namespace {

struct Region {
  // Positions in the graph.
  std::vector<size_t> members;
  // No fewer than it has.
  size_t inputs = 0;
  bool open = true;
};

class RegionFinder {
 public:
  RegionFinder(Editor& editor, FlatGraph& graph) : editor_(editor), nodes_(graph.nodes) {}

  std::vector<Region> Run() {
    for (size_t position = 0; position < nodes_.size(); ++position) {
      const FlatNode& node = nodes_[position];
      // A second input of CastLike is read, but is no operand.
      const auto work = node.Is("CastLike") ? nullptr : editor_.WorkOf(node);
      const size_t joined = work ? Join(position, *work) : SIZE_MAX;
      ForEachRead(node, [&](ValueId value) {
        if (const auto found = region_of_.find(value);
            found != region_of_.end() && found->second != joined)
          regions_[found->second].open = false;
      });
    }
    return std::move(regions_);
  }

 private:
  // Starts a region with the node, and merges into it the open ones that the node reads.
  size_t Join(size_t position, const ElementwiseWork& work) {
    const FlatNode& node = nodes_[position];
    Region merged{{position}, work.operands.size()};
    for (const size_t operand : work.operands) {
      const auto found = region_of_.find(node.inputs[operand]);
      if (found == region_of_.end()) continue;
      Region& region = regions_[found->second];
      if (region.members.empty()) --merged.inputs;
      if (!region.open || region.members.empty() ||
          nodes_[region.members[0]].once_per_shape != node.once_per_shape ||
          merged.members.size() + region.members.size() > KernelSequence::kMostMembers ||
          merged.inputs + region.inputs > KernelSequence::kMostInputs) {
        continue;
      }
      merged.inputs += region.inputs - 1;
      merged.members.insert(merged.members.end(), region.members.begin(), region.members.end());
      region.members = std::vector<size_t>();
    }

    for (const size_t member : merged.members)
      region_of_[nodes_[member].outputs[0]] = regions_.size();
    regions_.push_back(std::move(merged));
    return regions_.size() - 1;
  }

  Editor& editor_;
  const std::vector<FlatNode>& nodes_;
  std::vector<Region> regions_;
  std::unordered_map<ValueId, size_t> region_of_;
};

void FuseRegion(Editor& editor, std::vector<FlatNode>& nodes, std::vector<size_t> positions) {
  std::ranges::sort(positions);
  std::vector<const FlatNode*> members;
  members.reserve(positions.size());
  for (const size_t position : positions) members.push_back(&nodes[position]);
  KernelSequence sequence(editor, members);
  std::vector<ValueId> inputs = sequence.inputs();
  std::vector<ElementType> slot_types;
  slot_types.reserve(inputs.size() + members.size());
  for (const ValueId input : inputs) slot_types.push_back(editor.TypeOf(input));
  std::vector<ValueId> outputs;
  std::vector<size_t> output_members;
  for (size_t i = 0; i < members.size(); ++i) {
    const ValueId value = members[i]->outputs[0];
    slot_types.push_back(editor.TypeOf(value));
    size_t reads = 0;
    for (const FlatNode* member : members)
      reads += static_cast<size_t>(std::ranges::count(member->inputs, value));
    if (reads == editor.ReadCount(value)) continue;
    outputs.push_back(value);
    output_members.push_back(i);
  }
  const auto region =
      std::make_shared<const RegionKernel>(editor.device().kernels(), std::move(sequence),
                                           std::move(slot_types), std::move(output_members));
  FlatNode fused = KernelSequence::MakeFusedNode(
      members, std::move(inputs), std::move(outputs),
      {[region](const KernelCall& call) { region->Run(call); }, nullptr, "tile by tile"});
  for (const size_t position : positions) nodes[position] = {};
  nodes[positions.back()] = std::move(fused);
}

}  // namespace

bool FuseElementwiseRegions(FlatModel& model, Device& device) {
  Editor editor(model, device);
  bool changed = false;
  for (FlatGraph& graph : model.graphs) {
    for (Region& region : RegionFinder(editor, graph).Run()) {
      if (region.members.size() < 2) continue;
      FuseRegion(editor, graph.nodes, std::move(region.members));
      changed = true;
    }
  }
  return changed;
}

}  // namespace lanewise
