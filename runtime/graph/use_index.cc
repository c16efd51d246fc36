#include "runtime/graph/use_index.h"

#include <algorithm>
#include <utility>

namespace lanewise {

UseIndex::UseIndex(FlatModel& model) : values_(model.values.size()) {
  links_.reserve(2 * model.values.size());
  for (FlatGraph& graph : model.graphs) {
    for (FlatNode& node : graph.nodes) {
      for (size_t i = 0; i < node.inputs.size(); ++i) {
        if (node.inputs[i] != kNoValue) AddRead({&graph, &node, i});
      }
      for (const ValueId output : node.outputs) SetOrigin(output, {&graph, &node});
    }
    for (size_t i = 0; i < graph.outputs.size(); ++i) AddRead({&graph, nullptr, i});
  }
}

std::vector<UseIndex::Use> UseIndex::UsesOf(ValueId value) const {
  std::vector<Use> uses;
  if (ReadCount(value) == 0) return uses;
  for (size_t link = values_[value].first_link; link != kEnd; link = links_[link].next) {
    const Use& use = links_[link].use;
    if ((use.reader == nullptr || use.position < use.reader->inputs.size()) && use.value() == value)
      uses.push_back(use);
  }
  // A read that was dropped and then made again is listed twice.
  if (uses.size() > ReadCount(value)) {
    const auto place = [](const Use& use) { return &use.value(); };
    std::ranges::sort(uses, {}, place);
    uses.erase(std::ranges::unique(uses, {}, place).begin(), uses.end());
  }
  return uses;
}

void UseIndex::AddRead(const Use& use) {
  Entry& entry = At(use.value());
  ++entry.reads;
  links_.push_back({use, std::exchange(entry.first_link, links_.size())});
}

UseIndex::Entry& UseIndex::At(ValueId value) {
  if (value >= values_.size()) values_.resize(value + 1);
  return values_[value];
}

}  // namespace lanewise
