#include "dispatch/elementwise/unchunked.h"

#include <algorithm>
#include <array>

#include "core/memory.h"
#include "dispatch/elementwise/elementwise.h"

namespace lanewise {
namespace {

using Registers = std::array<const void*, ElementwiseProgram::kMaxRegisters>;

// Runs the instructions one by one. `registers` starts with the operands, which are dense arrays of
// `count` elements, or one element where `repeated` has their bit.
void RunOnRegisters(const ElementwiseProgram& program, Registers& registers, uint64_t repeated,
                    size_t count) {
  constexpr size_t kChunkBytes = kArenaBytes / ElementwiseProgram::kMaxRegisters;
  alignas(kAlignment) std::byte arena[kArenaBytes];
  const size_t operands = program.operand_count();
  const size_t first_temporary = program.first_temporary();
  const size_t temporaries = program.sizes.size() - first_temporary;
  // Few temporaries leave room for longer chunks.
  const size_t chunk_bytes = temporaries <= 8 ? 8 * kChunkBytes : kChunkBytes;
  for (size_t r = operands; r < first_temporary; ++r) {
    registers[r] = &program.constants[r - operands];
    repeated |= uint64_t{1} << r;
  }
  for (size_t i = 0; i < temporaries; ++i) registers[first_temporary + i] = arena + i * chunk_bytes;
  for (size_t left = count; left != 0;) {
    const size_t length = std::min(left, chunk_bytes / sizeof(double));
    for (const ElementwiseProgram::Instruction& instruction : program.instructions) {
      ElementwiseArgs args{{},
                           const_cast<void*>(registers[instruction.output]),
                           length,
                           0,
                           instruction.parameters,
                           false,
                           instruction.attachment.get()};
      for (size_t i = 0; i < instruction.input_count; ++i) {
        args.inputs[i] = registers[instruction.inputs[i]];
        args.repeated |= static_cast<uint32_t>((repeated >> instruction.inputs[i]) & 1) << i;
      }
      CallInstruction(instruction, args);
    }
    left -= length;
    for (size_t r = 0; r < operands && left != 0; ++r) {
      if (((repeated >> r) & 1) == 0)
        registers[r] = AddBytes(registers[r], length * program.sizes[r]);
    }
  }
}

}  // namespace

bool RunDirectly(const ElementwiseProgram& program, std::span<const Tensor* const> inputs,
                 Tensor& output) {
  if (program.instructions.size() != 1 || output.byte_size() >= kLeastStreamedBytes) return false;
  const ElementwiseProgram::Instruction& instruction = program.instructions.front();
  ElementwiseArgs args{{},    output.mutable_data(),       output.size(), 0, instruction.parameters,
                       false, instruction.attachment.get()};
  for (size_t i = 0; i < instruction.input_count; ++i) {
    if (instruction.inputs[i] >= program.operand_count()) {
      args.inputs[i] = &program.constants[instruction.inputs[i] - program.operand_count()];
      args.repeated |= uint32_t{1} << i;
      continue;
    }
    const Tensor& input = *inputs[instruction.inputs[i]];
    args.inputs[i] = input.data();
    if (input.size() == args.count) continue;
    if (input.size() != 1) return false;
    args.repeated |= uint32_t{1} << i;
  }
  CallInstruction(instruction, args);
  return true;
}

bool RunIfShort(const ElementwiseProgram& program, std::span<const Tensor* const> inputs,
                std::span<Tensor* const> outputs) {
  const size_t count = outputs[0]->size();
  if (count > 2 * kChainTile) return false;
  Registers registers;
  uint64_t repeated = 0;
  for (size_t i = 0; i < inputs.size(); ++i) {
    registers[i] = inputs[i]->data();
    if (inputs[i]->size() == count) continue;
    if (inputs[i]->size() != 1) return false;
    repeated |= uint64_t{1} << i;
  }
  for (size_t i = 0; i < outputs.size(); ++i)
    registers[inputs.size() + i] = outputs[i]->mutable_data();
  RunOnRegisters(program, registers, repeated, count);
  return true;
}

void RunProgramOnArrays(const ElementwiseProgram& program,
                        std::initializer_list<const void*> inputs,
                        std::initializer_list<void*> outputs, size_t count) {
  Registers registers;
  std::ranges::copy(outputs, std::ranges::copy(inputs, registers.begin()).out);
  RunOnRegisters(program, registers, 0, count);
}

}  // namespace lanewise
