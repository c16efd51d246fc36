#ifndef LANEWISE_RUNTIME_REWRITES_FUSED_NODE_H_
#define LANEWISE_RUNTIME_REWRITES_FUSED_NODE_H_

#include <algorithm>
#include <vector>

#include "opset/fused/routine_sequence.h"
#include "runtime/rewrites/editor.h"

namespace lanewise {

// Makes one node of an operator in opset/fused from several.
class FusedNodeBuilder {
 public:
  // `members` are in running order, each with one output, and within the limits of RoutineSequence.
  // `prepared` has their routines, or is empty.
  FusedNodeBuilder(Editor& editor, std::vector<FlatNode*> members,
                   std::vector<PreparedNode> prepared = {});

  // The position of a value from outside among the fused node's inputs.
  size_t PositionOf(ValueId input) const {
    return static_cast<size_t>(std::ranges::find(inputs_, input) - inputs_.begin());
  }

  // Puts the fused node in the last member's place, and erases the other members. Its outputs are
  // the results of the members listed in fusion.output_members.
  void Replace(std::string_view fused_operator, Fusion fusion);

 private:
  Editor& editor_;
  std::vector<FlatNode*> members_;
  std::vector<ValueId> inputs_;
  std::vector<RoutineSequence::Member> routines_;
};

}  // namespace lanewise

#endif  // LANEWISE_RUNTIME_REWRITES_FUSED_NODE_H_
