#ifndef LANEWISE_RUNTIME_GRAPH_USE_INDEX_H_
#define LANEWISE_RUNTIME_GRAPH_USE_INDEX_H_

#include <vector>

#include "runtime/graph/flat_model.h"

namespace lanewise {

// The producer and the readers of each value of a model. Nodes must not move while it is in use.
class UseIndex {
 public:
  // One read of a value: as that input of a node, or as that output of a graph if `reader` is null.
  struct Use {
    FlatGraph* graph;
    FlatNode* reader;
    size_t position;

    ValueId& value() const {
      return (reader != nullptr ? reader->inputs : graph->outputs)[position];
    }
  };

  struct Origin {
    FlatGraph* graph = nullptr;
    FlatNode* node = nullptr;
  };

  explicit UseIndex(FlatModel& model);

  size_t ReadCount(ValueId value) const {
    return value < values_.size() ? values_[value].reads : 0;
  }
  // Both members are null unless a node makes the value.
  Origin OriginOf(ValueId value) const {
    return value < values_.size() ? values_[value].origin : Origin();
  }
  // In no particular order.
  std::vector<Use> UsesOf(ValueId value) const;

  // These record a change already made to the model. DropRead returns how many reads are left.
  void AddRead(const Use& use);
  size_t DropRead(ValueId value) { return --values_[value].reads; }
  void SetOrigin(ValueId value, Origin origin) { At(value).origin = origin; }

 private:
  static constexpr size_t kEnd = SIZE_MAX;

  struct Entry {
    Origin origin;
    size_t reads = 0;
    size_t first_link = kEnd;
  };

  // A dropped read stays in its value's list, where UsesOf sees that it no longer holds.
  struct Link {
    Use use;
    size_t next;
  };

  Entry& At(ValueId value);

  std::vector<Entry> values_;
  std::vector<Link> links_;
};

}  // namespace lanewise

#endif  // LANEWISE_RUNTIME_GRAPH_USE_INDEX_H_
