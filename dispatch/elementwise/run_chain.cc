// RunChain has its own file because chains.cc, which runs only at load, is compiled for size.
#include <algorithm>
#include <array>
#include <cstring>

#include "core/memory.h"
#include "dispatch/elementwise/chains.h"

namespace lanewise {

void RunChain(const KernelTable& kernels, const ElementwiseProgram& program,
              const ElementwiseProgram::ChainOfInstructions& chain, void* const* registers,
              uint64_t& repeated, size_t count, bool streams) {
  using enum ElementwiseProgram::ChainOfInstructions::Use;
  alignas(kAlignment) std::array<std::array<uint32_t, kChainTile>, kMostChainOperands> tiles;
  std::array<ChainOperand, kMostChainOperands> operands;
  uint64_t repeating_operands = 0;
  uint64_t written = 0;
  for (size_t i = 0; i < chain.operands.size(); ++i) {
    const auto [r, use] = chain.operands[i];
    const bool repeats = use == kRead && ((repeated >> r) & 1) != 0;
    const bool is_array = !repeats && use != kWithinChain;
    operands[i] = {is_array ? registers[r] : tiles[i].data(), is_array ? SIZE_MAX : 0};
    if (repeats) {
      repeating_operands |= uint64_t{1} << i;
      uint32_t word = 0x0101'0101 * uint32_t{*static_cast<const uint8_t*>(registers[r])};
      if (program.sizes[r] != 1) std::memcpy(&word, registers[r], sizeof(word));
      kernels.chain.fill(word, tiles[i].data());
    }
    if (use != kWritten) continue;
    written |= uint64_t{1} << r;
    if (r < program.operand_count())
      streams &= reinterpret_cast<uintptr_t>(registers[r]) % kAlignment == 0;
  }
  repeated &= ~written;
  std::array<ChainStep, kMostChainSteps> steps;
  // Prefetching pays for arrays that outgrow the caches, or if Sigmoid or Tanh keeps the CPU from
  // looking ahead.
  auto first = chain.steps.begin();
  while (!streams && !chain.has_gate && first->op == ChainOp::kFetch) ++first;
  std::transform(first, chain.steps.end(), steps.begin(), [&](const auto& step) {
    const auto [op, i] = step;
    const bool repeats =
        ((repeating_operands >> i) & 1) != 0 && op >= ChainOp::kAdd && op <= ChainOp::kWhere;
    return ChainStep{repeats ? At(op, ChainPlace::kRepeated) : op, operands[i]};
  });
  kernels.chain.run({steps.data(), count, streams});
}

}  // namespace lanewise
