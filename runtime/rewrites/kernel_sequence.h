#ifndef LANEWISE_RUNTIME_REWRITES_KERNEL_SEQUENCE_H_
#define LANEWISE_RUNTIME_REWRITES_KERNEL_SEQUENCE_H_

#include <algorithm>
#include <array>
#include <span>
#include <string>
#include <vector>

#include "runtime/rewrites/editor.h"

namespace lanewise {

// The kernels of some nodes, each of one output, for a fused kernel to fall back on. Their values
// are numbered as slots: the inputs from outside, and then each member's result.
class KernelSequence {
 public:
  static constexpr size_t kMostMembers = 24;
  static constexpr size_t kMostInputs = 20;
  static constexpr size_t kMostSlots = kMostInputs + kMostMembers;
  static constexpr size_t kNoSlot = SIZE_MAX;

  struct Member {
    std::string label;
    Kernel kernel;
    // Slots, with kNoSlot for what is omitted or absorbed.
    std::vector<size_t> inputs;
  };

  // The values of one run.
  class Slots {
   public:
    explicit Slots(const KernelCall& call) : inputs_(call.inputs()) {}
    const Tensor& operator[](size_t slot) const {
      return slot < inputs_.size() ? *inputs_[slot] : results_[slot - inputs_.size()];
    }
    Tensor& result(size_t member) { return results_[member]; }

   private:
    std::span<const Tensor* const> inputs_;
    std::array<Tensor, kMostMembers> results_;
  };

  // `nodes` are in order, and within the limits above.
  KernelSequence(Editor& editor, std::span<const FlatNode* const> nodes);

  const std::vector<ValueId>& inputs() const { return inputs_; }
  const std::vector<Member>& members() const { return members_; }
  size_t SlotOfInput(ValueId value) const {
    return static_cast<size_t>(std::ranges::find(inputs_, value) - inputs_.begin());
  }

  void RunMember(Device& device, size_t member, Slots& slots) const;

  // A node that stands for all of them.
  static FlatNode MakeFusedNode(std::span<const FlatNode* const> nodes, std::vector<ValueId> inputs,
                                std::vector<ValueId> outputs, Kernel kernel);

 private:
  std::vector<ValueId> inputs_;
  std::vector<Member> members_;
};

}  // namespace lanewise

#endif  // LANEWISE_RUNTIME_REWRITES_KERNEL_SEQUENCE_H_
