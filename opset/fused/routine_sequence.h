#ifndef LANEWISE_OPSET_FUSED_ROUTINE_SEQUENCE_H_
#define LANEWISE_OPSET_FUSED_ROUTINE_SEQUENCE_H_

#include <array>
#include <string>
#include <utility>
#include <vector>

#include "opset/schema/routine.h"

namespace lanewise {

// The routines of the nodes that a fused operator stands for, each with one output. The operator
// runs some of them one by one where it cannot do better.
//
// Values are numbered as slots: first the fused node's inputs, then each member's result.
class RoutineSequence {
 public:
  static constexpr size_t kMostMembers = 24;
  static constexpr size_t kMostInputs = 20;
  static constexpr size_t kMostSlots = kMostInputs + kMostMembers;
  static constexpr size_t kNoSlot = SIZE_MAX;

  struct Member {
    // Names the node in errors.
    std::string label;
    Routine routine;
    // Slots, with kNoSlot for what is omitted or absorbed.
    std::vector<size_t> inputs;
    ElementType output_type;
  };

  // The values of one run.
  class Slots {
   public:
    explicit Slots(const RoutineCall& call) : inputs_(call.inputs()) {}
    const Tensor& operator[](size_t slot) const {
      return slot < inputs_.size() ? *inputs_[slot] : results_[slot - inputs_.size()];
    }
    Tensor& result(size_t member) { return results_[member]; }

   private:
    std::span<const Tensor* const> inputs_;
    std::array<Tensor, kMostMembers> results_;
  };

  // The members are in running order, and within the limits above.
  explicit RoutineSequence(std::vector<Member> members) : members_(std::move(members)) {}

  const std::vector<Member>& members() const { return members_; }

  // Its errors name the member.
  void RunMember(Device& device, size_t member, Slots& slots) const;

 private:
  std::vector<Member> members_;
};

}  // namespace lanewise

#endif  // LANEWISE_OPSET_FUSED_ROUTINE_SEQUENCE_H_
