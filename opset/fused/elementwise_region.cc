// ElementwiseRegion: connected elementwise nodes, run chunk by chunk as one program. The bits are
// those that the nodes give one by one.
//
// Only the members whose result has the region's full shape are fused. The smaller ones, which a
// fused program would compute again for each place that they broadcast to, run first by themselves.
#include <algorithm>

#include <memory>

#include "core/lazy.h"
#include "dispatch/elementwise/elementwise.h"
#include "opset/fused/routine_sequence.h"
#include "opset/schema/definition.h"

namespace lanewise {
namespace {

class Region {
 public:
  explicit Region(const NodeSetup& node);

  void Run(const RoutineCall& call) const;

 private:
  // A bit for each member.
  using Members = uint32_t;

  // The program for one choice of full members.
  struct Variant {
    Members asked;
    // The same as `asked`, or none if their program would need too many registers.
    Members fused;
    ElementwiseProgram program;
    // The slot of each of the program's inputs.
    std::vector<size_t> inputs;
  };

  // The shape that all members' results share if only scalar inputs broadcast, or else null.
  const Shape* CommonShape(const RoutineCall& call) const;
  // The members whose results have the largest shape, which `full` receives.
  Members FindFullMembers(const RoutineCall& call, Shape& full) const;
  Variant Compile(Members members) const;
  // Compiles each variant once. Null if there is no room to keep another.
  const Variant* VariantFor(Members members) const;
  template <class TensorInSlot>
  void RunFused(const RoutineCall& call, const Variant& variant, const Shape& shape,
                const TensorInSlot& tensor_in) const;

  const KernelTable& kernels_;
  std::shared_ptr<const RoutineSequence> sequence_;
  size_t input_count_;
  std::vector<ElementType> slot_types_;
  // The members whose results are the node's outputs.
  std::vector<size_t> outputs_;
  // For each member, a bit for each of the node's inputs that its result takes its shape from.
  std::vector<uint64_t> sources_;
  std::array<Lazy<Variant>, 8> variants_;
};

Region::Region(const NodeSetup& node)
    : kernels_(node.kernels()),
      sequence_(node.fusion().members),
      input_count_(node.input_count()),
      outputs_(node.fusion().output_members) {
  for (size_t i = 0; i < input_count_; ++i) slot_types_.push_back(node.input_type(i));
  static_assert(RoutineSequence::kMostSlots <= 64);
  for (const RoutineSequence::Member& member : sequence_->members()) {
    slot_types_.push_back(member.output_type);
    uint64_t sources = 0;
    const ElementwiseWork& work = *member.routine.elementwise;
    for (const size_t operand :
         std::span(work.operands).first(work.one_way ? 1 : work.operands.size())) {
      const size_t slot = member.inputs[operand];
      sources |= slot < input_count_ ? uint64_t{1} << slot : sources_[slot - input_count_];
    }
    sources_.push_back(sources);
  }
}

const Shape* Region::CommonShape(const RoutineCall& call) const {
  const Shape* common = nullptr;
  uint64_t full_inputs = 0;
  for (size_t i = 0; i < input_count_; ++i) {
    const Shape& shape = call.input(i).shape();
    if (shape.rank() == 0) continue;
    if (common != nullptr && shape != *common) return nullptr;
    common = &shape;
    full_inputs |= uint64_t{1} << i;
  }
  for (const uint64_t sources : sources_) {
    if ((sources & full_inputs) == 0) return nullptr;
  }
  return common;
}

Region::Members Region::FindFullMembers(const RoutineCall& call, Shape& full) const {
  const size_t count = sequence_->members().size();
  std::array<const Shape*, RoutineSequence::kMostSlots> shapes;
  std::array<Shape, RoutineSequence::kMostMembers> widened;
  for (size_t i = 0; i < input_count_; ++i) shapes[i] = &call.input(i).shape();
  const Shape* largest = nullptr;
  for (size_t i = 0; i < count; ++i) {
    const RoutineSequence::Member& member = sequence_->members()[i];
    const ElementwiseWork& work = *member.routine.elementwise;
    const Shape* shape = shapes[member.inputs[work.operands[0]]];
    try {
      for (const size_t operand : std::span(work.operands).subspan(1)) {
        const Shape& other = *shapes[member.inputs[operand]];
        if (&other == shape || other.rank() == 0 || other == *shape) continue;
        shape = &(widened[i] = work.ResultShape(std::array{shape, &other}));
      }
    } catch (const Error&) {
      RethrowAt(member.label);
    }
    shapes[input_count_ + i] = shape;
    if (largest == nullptr || std::pair(shape->element_count(), shape->rank()) >
                                  std::pair(largest->element_count(), largest->rank()))
      largest = shape;
  }
  Members members = 0;
  for (size_t i = 0; i < count; ++i) {
    const Shape* shape = shapes[input_count_ + i];
    const auto is_fused = [&](size_t slot) {
      return slot != RoutineSequence::kNoSlot && slot >= input_count_ &&
             HasAxis(members, slot - input_count_);
    };
    if (shape == largest || *shape == *largest) {
      members |= Members{1} << i;
    } else if (std::ranges::any_of(sequence_->members()[i].inputs, is_fused)) {
      // Only an empty result can be smaller than its operand.
      return 0;
    }
  }
  full = *largest;
  return members;
}

Region::Variant Region::Compile(Members members) const {
  Variant variant{members, members};

  ProgramBuilder builder(kernels_);
  std::array<std::optional<ProgramBuilder::Value>, RoutineSequence::kMostSlots> values;
  for (size_t i = 0; i < sequence_->members().size(); ++i) {
    if (!HasAxis(members, i)) continue;
    const RoutineSequence::Member& member = sequence_->members()[i];
    std::vector<ProgramBuilder::Value> operands;
    for (const size_t operand : member.routine.elementwise->operands) {
      const size_t slot = member.inputs[operand];
      std::optional<ProgramBuilder::Value>& value = values[slot];
      if (!value) {
        variant.inputs.push_back(slot);
        value = builder.Input(slot_types_[slot]);
      }
      operands.push_back(*value);
    }
    values[input_count_ + i] =
        builder.Inline(member.routine.elementwise->program, operands).front();
  }
  std::vector<ProgramBuilder::Value> results;
  for (const size_t member : outputs_) {
    if (const auto& value = values[input_count_ + member]; value && HasAxis(members, member))
      results.push_back(*value);
  }
  try {
    variant.program = builder.Finish(results);
  } catch (const Error&) {
    variant.fused = 0;
  }
  return variant;
}

const Region::Variant* Region::VariantFor(Members members) const {
  for (const Lazy<Variant>& kept : variants_) {
    const Variant& variant = kept.Get([&] { return Compile(members); });
    if (variant.asked == members) return &variant;
  }
  return nullptr;
}

void Region::Run(const RoutineCall& call) const {
  const Members all = AxesBelow(sources_.size());
  const Shape* common = CommonShape(call);
  Shape largest;
  const Members full = common != nullptr ? all : FindFullMembers(call, largest);
  const Shape& shape = common != nullptr ? *common : largest;
  const Variant* variant = full == 0 ? nullptr : VariantFor(full);
  const Members fused = variant == nullptr ? 0 : variant->fused;
  if (fused == all) {
    return RunFused(call, *variant, shape,
                    [&](size_t slot) -> const Tensor& { return call.input(slot); });
  }
  RoutineSequence::Slots slots(call);
  for (size_t i = 0; i < sequence_->members().size(); ++i) {
    if (!HasAxis(fused, i)) sequence_->RunMember(call.device(), i, slots);
  }
  for (size_t i = 0; i < outputs_.size(); ++i) {
    if (!HasAxis(fused, outputs_[i])) call.Forward(i, slots.result(outputs_[i]));
  }
  if (fused != 0)
    RunFused(call, *variant, shape, [&](size_t slot) -> const Tensor& { return slots[slot]; });
}

template <class TensorInSlot>
void Region::RunFused(const RoutineCall& call, const Variant& variant, const Shape& shape,
                      const TensorInSlot& tensor_in) const {
  std::array<Tensor*, ElementwiseProgram::kMaxOperands> results;
  size_t result_count = 0;
  for (size_t i = 0; i < outputs_.size(); ++i) {
    if (!HasAxis(variant.fused, outputs_[i])) continue;
    const ElementType type = slot_types_[input_count_ + outputs_[i]];
    results[result_count++] =
        outputs_.size() == 1 ? &call.OutputInPlace(type, shape) : &call.Output(i, type, shape);
  }
  std::array<const Tensor*, ElementwiseProgram::kMaxOperands> operands;
  for (size_t i = 0; i < variant.inputs.size(); ++i) operands[i] = &tensor_in(variant.inputs[i]);
  RunProgram(call.device(), variant.program, {operands.data(), variant.inputs.size()},
             {results.data(), result_count});
}

Routine PrepareRegion(NodeSetup& node) {
  return {[region = std::make_shared<const Region>(node)](const RoutineCall& call) {
            region->Run(call);
          },
          nullptr, "chunk by chunk"};
}

}  // namespace

OperatorList RegionOperators() {
  return {
      {.declaration = {"ElementwiseRegion", kAllTypes},
       .traits = kPure,
       .prepare = PrepareRegion,
       .domain = kFusedDomain},
  };
}

}  // namespace lanewise
