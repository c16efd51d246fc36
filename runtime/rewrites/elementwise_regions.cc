// Fuses connected elementwise nodes into regions.
//
// A region may grow until a node outside it reads one of its values. Every member can therefore be
// delayed to the position of the last one, where the fused node goes.
#include <algorithm>
#include <memory>
#include <unordered_map>
#include <utility>
#include <vector>

#include "runtime/graph/node_order.h"
#include "runtime/rewrites/fused_node.h"
#include "runtime/rewrites/rewrites.h"

namespace lanewise {
namespace {

struct Region {
  // Positions in the graph.
  std::vector<size_t> members;
  // An upper bound on the number of values that it reads from outside.
  size_t inputs = 0;
  bool open = true;
};

class RegionFinder {
 public:
  // `prepared` receives the routine of each node that is in a region.
  RegionFinder(Editor& editor, FlatGraph& graph, std::span<PreparedNode> prepared)
      : editor_(editor), nodes_(graph.nodes), prepared_(prepared) {}

  std::vector<Region> Run() {
    for (size_t position = 0; position < nodes_.size(); ++position) {
      const FlatNode& node = nodes_[position];
      // A region's members must read nothing but their operands.
      const bool reads_all = node.traits().reads.inputs == kAllInputs.inputs;
      if (reads_all) prepared_[position] = editor_.PrepareElementwise(node);
      const auto& work = prepared_[position].routine.elementwise;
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
          merged.members.size() + region.members.size() > RoutineSequence::kMostMembers ||
          merged.inputs + region.inputs > RoutineSequence::kMostInputs) {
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
  std::span<PreparedNode> prepared_;
  std::vector<Region> regions_;
  std::unordered_map<ValueId, size_t> region_of_;
};

void FuseRegion(Editor& editor, std::vector<FlatNode>& nodes, std::span<PreparedNode> prepared,
                std::vector<size_t> positions) {
  std::ranges::sort(positions);
  std::vector<FlatNode*> members;
  std::vector<PreparedNode> routines;
  members.reserve(positions.size());
  routines.reserve(positions.size());
  for (const size_t position : positions) {
    members.push_back(&nodes[position]);
    routines.push_back(std::move(prepared[position]));
  }
  Fusion fusion;
  for (size_t i = 0; i < members.size(); ++i) {
    const ValueId value = members[i]->outputs[0];
    size_t inner_reads = 0;
    for (const FlatNode* member : members)
      inner_reads += static_cast<size_t>(std::ranges::count(member->inputs, value));
    if (inner_reads != editor.ReadCount(value)) fusion.output_members.push_back(i);
  }
  FusedNodeBuilder(editor, std::move(members), std::move(routines))
      .Replace("ElementwiseRegion", std::move(fusion));
}

}  // namespace

bool FuseElementwiseRegions(Editor& editor) {
  bool changed = false;
  for (FlatGraph& graph : editor.model().graphs) {
    std::vector<PreparedNode> prepared(graph.nodes.size());
    for (Region& region : RegionFinder(editor, graph, prepared).Run()) {
      if (region.members.size() < 2) continue;
      FuseRegion(editor, graph.nodes, prepared, std::move(region.members));
      changed = true;
    }
  }
  return changed;
}

}  // namespace lanewise
