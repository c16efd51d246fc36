#include "runtime/rewrites/region_kernel.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <memory>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "dispatch/elementwise/elementwise.h"

namespace lanewise {

RegionKernel::RegionKernel(const KernelTable& kernels, KernelSequence sequence,
                           std::vector<ElementType> slot_types, std::vector<size_t> outputs)
    : kernels_(kernels),
      sequence_(std::move(sequence)),
      slot_types_(std::move(slot_types)),
      outputs_(std::move(outputs)) {}

RegionKernel::~RegionKernel() {
  for (const auto& variant : variants_) delete variant.load();
}

RegionKernel::Members RegionKernel::FindFullMembers(const KernelCall& call, Shape& full) const {
  const size_t input_count = call.inputs().size();
  const size_t count = sequence_.members().size();
  std::array<const Shape*, KernelSequence::kMostSlots> shapes;
  std::array<Shape, KernelSequence::kMostMembers> widened;
  for (size_t i = 0; i < input_count; ++i) shapes[i] = &call.input(i).shape();
  const Shape* largest = nullptr;
  for (size_t i = 0; i < count; ++i) {
    const KernelSequence::Member& member = sequence_.members()[i];
    const ElementwiseWork& work = *member.kernel.elementwise;
    const Shape* shape = shapes[member.inputs[work.operands[0]]];
    try {
      for (const size_t operand : std::span(work.operands).subspan(1)) {
        const Shape& other = *shapes[member.inputs[operand]];
        if (&other == shape || other == *shape) continue;
        work.CheckOneWay(other, *shape);
        if (!work.one_way) shape = &(widened[i] = BroadcastShapes(*shape, other));
      }
    } catch (const Error&) {
      RethrowAt(member.label);
    }
    shapes[input_count + i] = shape;
    if (largest == nullptr || std::pair(shape->element_count(), shape->rank()) >
                                  std::pair(largest->element_count(), largest->rank()))
      largest = shape;
  }
  Members members = 0;
  for (size_t i = 0; i < count; ++i) {
    const Shape* shape = shapes[input_count + i];
    const auto is_fused = [&](size_t slot) {
      return slot != KernelSequence::kNoSlot && slot >= input_count &&
             HasAxis(members, slot - input_count);
    };
    if (shape == largest || *shape == *largest) {
      members |= Members{1} << i;
    } else if (std::ranges::any_of(sequence_.members()[i].inputs, is_fused)) {
      // Only an empty result can be smaller than its operand.
      return 0;
    }
  }
  full = *largest;
  return members;
}

RegionKernel::Variant RegionKernel::Compile(Members members) const {
  Variant variant{members, members};
  const size_t input_count = sequence_.inputs().size();
  TileBuilder builder(kernels_);
  std::array<std::optional<TileBuilder::Value>, KernelSequence::kMostSlots> values;
  for (size_t i = 0; i < sequence_.members().size(); ++i) {
    if (!HasAxis(members, i)) continue;
    const KernelSequence::Member& member = sequence_.members()[i];
    std::vector<TileBuilder::Value> operands;
    for (const size_t operand : member.kernel.elementwise->operands) {
      const size_t slot = member.inputs[operand];
      std::optional<TileBuilder::Value>& value = values[slot];
      if (!value) {
        variant.inputs.push_back(slot);
        value = builder.Input(slot_types_[slot]);
      }
      operands.push_back(*value);
    }
    values[input_count + i] = builder.Inline(member.kernel.elementwise->program, operands).front();
  }
  std::vector<TileBuilder::Value> results;
  for (const size_t member : outputs_) {
    if (const auto& value = values[input_count + member]; value && HasAxis(members, member))
      results.push_back(*value);
  }
  try {
    variant.program = builder.Finish(results);
  } catch (const Error&) {
    variant.fused = 0;
  }
  return variant;
}

const RegionKernel::Variant* RegionKernel::VariantFor(Members members) const {
  for (std::atomic<const Variant*>& kept : variants_) {
    const Variant* variant = kept.load(std::memory_order_acquire);
    if (variant == nullptr) {
      auto made = std::make_unique<const Variant>(Compile(members));
      if (kept.compare_exchange_strong(variant, made.get())) return made.release();
    }
    if (variant->asked == members) return variant;
  }
  return nullptr;
}

void RegionKernel::Run(const KernelCall& call) const {
  Shape shape;
  const Members full = FindFullMembers(call, shape);
  const Variant* variant = full == 0 ? nullptr : VariantFor(full);
  const Members fused = variant == nullptr ? 0 : variant->fused;
  KernelSequence::Slots slots(call);
  for (size_t i = 0; i < sequence_.members().size(); ++i) {
    if (!HasAxis(fused, i)) sequence_.RunMember(call.device(), i, slots);
  }
  std::array<Tensor*, TileProgram::kMaxOperands> results;
  size_t result_count = 0;
  for (size_t i = 0; i < outputs_.size(); ++i) {
    const ElementType type = slot_types_[call.inputs().size() + outputs_[i]];
    if (HasAxis(fused, outputs_[i])) {
      results[result_count++] =
          outputs_.size() == 1 ? &call.OutputInPlace(type, shape) : &call.Output(i, type, shape);
    } else {
      call.Forward(i, slots.result(outputs_[i]));
    }
  }
  if (fused == 0) return;
  std::array<const Tensor*, TileProgram::kMaxOperands> operands;
  for (size_t i = 0; i < variant->inputs.size(); ++i) operands[i] = &slots[variant->inputs[i]];
  RunTileProgram(call.device(), variant->program, {operands.data(), variant->inputs.size()},
                 {results.data(), result_count});
}

}  // namespace lanewise
