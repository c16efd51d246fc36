#include "dispatch/elementwise/elementwise.h"

#include <hwy/cache_control.h>

#include <algorithm>
#include <bit>

#include "core/broadcast.h"
#include "core/memory.h"
#include "core/tensor_internals.h"
#include "core/type_sets.h"
#include "dispatch/elementwise/affine_rows.h"
#include "dispatch/elementwise/chains.h"
#include "dispatch/elementwise/chunking.h"
#include "dispatch/elementwise/unchunked.h"
#include "dispatch/interruption.h"

namespace lanewise {
namespace {

// One thread's registers and buffers.
class ChunkRunner {
 public:
  ChunkRunner(const KernelTable& kernels, const ElementwiseProgram& program,
              const Chunking& chunking, std::span<const Tensor* const> inputs,
              std::span<Tensor* const> outputs)
      : kernels_(kernels),
        program_(program),
        chunking_(chunking),
        inputs_(inputs),
        outputs_(outputs),
        tiles_may_overlap_(IsOneChain(program) &&
                           std::ranges::find(inputs, outputs[0]->data(), &Tensor::data) ==
                               inputs.end()) {
    const size_t length = chunking.steps * chunking.inner;
    size_t widest = 0;
    for (size_t i = 0; i < inputs.size(); ++i) {
      expanded_from_[i] = nullptr;
      if (chunking.Repeats(i)) {
        repeated_ |= Bit(i);
      } else if (!chunking.IsDense(i)) {
        registers_[i] = TakeBuffer(length * program.sizes[i]);
        widest = std::max<size_t>(widest, program.sizes[i]);
      }
    }
    if (widest != 0) staging_ = TakeBuffer(length * widest);

    for (size_t i = 0; i < program.constants.size(); ++i) {
      registers_[program.operand_count() + i] = const_cast<uint64_t*>(&program.constants[i]);
      repeated_ |= Bit(program.operand_count() + i);
    }
    const size_t held = IsOneChain(program) ? std::min(length, kChainTile) : length;
    for (size_t i = program.first_temporary(); i < program.sizes.size(); ++i)
      registers_[i] = TakeBuffer(held * program.sizes[i]);
  }

  void Run(size_t first_chunk, size_t last_chunk) {
    const auto length = static_cast<size_t>(chunking_.shape[chunking_.axis]);
    size_t outer = first_chunk / chunking_.chunks_per_axis;
    size_t step = first_chunk % chunking_.chunks_per_axis * chunking_.steps;
    for (size_t axis = chunking_.axis, rest = outer; axis-- > 0;) {
      position_[axis] = rest % static_cast<size_t>(chunking_.shape[axis]);
      rest /= static_cast<size_t>(chunking_.shape[axis]);
    }
    for (size_t chunk = first_chunk; chunk < last_chunk; ++chunk) {
      const size_t steps = std::min(chunking_.steps, length - step);
      position_[chunking_.axis] = step;
      for (size_t i = 0; i < inputs_.size(); ++i) BindInput(i, steps);
      for (size_t i = 0; i < outputs_.size(); ++i) {
        const size_t r = inputs_.size() + i;
        registers_[r] = AddBytes(outputs_[i]->mutable_data(),
                                 (outer * length + step) * chunking_.inner * program_.sizes[r]);
      }
      Execute(steps * chunking_.inner);
      // Chunks that follow at a fixed distance need only their pointers advanced, not BindInput.
      if (chunking_.inner == 1 && chunking_.axis + 1 == chunking_.shape.rank()) {
        if (steps == length && chunking_.axis > 0) {
          const size_t axis = chunking_.axis - 1;
          const size_t more =
              std::min(last_chunk - chunk,
                       static_cast<size_t>(chunking_.shape[axis]) - position_[axis]) -
              1;
          ExecuteNext(more, axis, length);
          chunk += more;
          outer += more;
          position_[axis] += more;
        } else {
          const size_t more =
              std::min(last_chunk - chunk - 1, (length - step - steps) / chunking_.steps);
          ExecuteNext(more, chunking_.axis, chunking_.steps);
          chunk += more;
          step += more * chunking_.steps;
        }
      }
      step += steps;
      if (step < length) continue;
      step = 0;
      ++outer;
      for (size_t axis = chunking_.axis; axis-- > 0;) {
        if (++position_[axis] < static_cast<size_t>(chunking_.shape[axis])) break;
        position_[axis] = 0;
      }
    }
    if (chunking_.streams) hwy::FlushStream();
  }

 private:
  static uint64_t Bit(size_t r) { return uint64_t{1} << r; }

  void* TakeBuffer(size_t bytes) {
    void* buffer = arena_ + arena_used_;
    arena_used_ += RoundUp(bytes + kRepeatSlack, kAlignment);
    LANEWISE_ASSERT(arena_used_ <= kArenaBytes);
    return buffer;
  }

  void BindInput(size_t i, size_t steps) {
    size_t offset = 0;
    for (size_t axis = 0; axis < chunking_.shape.rank(); ++axis) {
      if (!HasAxis(chunking_.masks[i], axis)) continue;
      offset = offset * static_cast<size_t>(chunking_.shape[axis]) +
               (axis <= chunking_.axis ? position_[axis] : 0);
    }
    const void* source = AddBytes(inputs_[i]->data(), offset * program_.sizes[i]);
    if (chunking_.Repeats(i) || chunking_.IsDense(i)) {
      registers_[i] = const_cast<void*>(source);
    } else if (source != expanded_from_[i]) {
      // If the input repeats along the axis that is cut, the expansion for a full chunk also serves
      // the shorter last chunk.
      const size_t full =
          std::min(chunking_.steps, static_cast<size_t>(chunking_.shape[chunking_.axis]));
      Expand(i, source, HasAxis(chunking_.masks[i], chunking_.axis) ? steps : full);
      expanded_from_[i] = source;
    }
  }

  // Writes out the repeats of input i, one run of repeating axes at a time, from the innermost.
  void Expand(size_t i, const void* source, size_t steps) {
    const AxisMask varying = chunking_.ChunkAxes(i);
    const size_t rank = chunking_.shape.rank() - chunking_.axis;
    const auto dim = [&](size_t axis) {
      return axis == 0 ? steps : static_cast<size_t>(chunking_.shape[chunking_.axis + axis]);
    };
    // A run starts at each repeating axis that does not follow another.
    const AxisMask repeating = ~varying & AxesBelow(rank);
    const AxisMask run_starts = repeating & ~(repeating << 1);
    int stages = std::popcount(run_starts);
    size_t unit_bytes = program_.sizes[i];
    size_t repeats = 1;
    for (size_t axis = rank; stages > 0 && axis-- > 0;) {
      (HasAxis(varying, axis) ? unit_bytes : repeats) *= dim(axis);
      if (!HasAxis(run_starts, axis)) continue;
      size_t units = 1;
      for (size_t outer = 0; outer < axis; ++outer)
        units *= HasAxis(varying, outer) ? dim(outer) : 1;
      // The buffers alternate, so that the last stage lands in the register.
      void* target = --stages % 2 == 0 ? registers_[i] : staging_;
      kernels_.movement.repeat_runs(source, units, unit_bytes, repeats, target);
      source = target;
      unit_bytes *= std::exchange(repeats, 1);
    }
  }

  // Runs `chunks` more chunks of `count` elements, each a step further along `axis`.
  void ExecuteNext(size_t chunks, size_t axis, size_t count) {
    const size_t operands = program_.operand_count();
    std::array<size_t, ElementwiseProgram::kMaxOperands> advances;
    for (size_t r = 0; r < operands; ++r) {
      const bool is_output = r >= inputs_.size();
      const bool moves = is_output || HasAxis(chunking_.masks[r], axis);
      advances[r] =
          moves ? program_.sizes[r] * (is_output || !chunking_.Repeats(r) ? count : 1) : 0;
    }
    if (program_.instructions.size() == 1) return RepeatOnlyInstruction(chunks, advances, count);
    for (; chunks != 0; --chunks) {
      for (size_t r = 0; r < operands; ++r) registers_[r] = AddBytes(registers_[r], advances[r]);
      Execute(count);
    }
  }

  // Rows can be so short that making the arguments anew for each would take as long as the kernel.
  void RepeatOnlyInstruction(size_t chunks, std::span<const size_t> advances, size_t count) {
    const ElementwiseProgram::Instruction& instruction = program_.instructions.front();
    ElementwiseArgs args = ArgumentsOf(instruction, count);
    std::array<size_t, 3> steps{};
    for (size_t i = 0; i < instruction.input_count; ++i)
      steps[i] = instruction.inputs[i] < inputs_.size() ? advances[instruction.inputs[i]] : 0;
    for (; chunks != 0; --chunks) {
      for (size_t i = 0; i < steps.size(); ++i) args.inputs[i] = AddBytes(args.inputs[i], steps[i]);
      args.output = AddBytes(args.output, advances[instruction.output]);
      CallInstruction(instruction, args);
    }
  }

  // Prefetches the next share of the `count` elements that follow this chunk in each dense input.
  void FetchAhead(size_t count) {
    const size_t share = DivideUp(count, chunking_.fetching_instructions);
    for (size_t i = 0; i < inputs_.size(); ++i) {
      if (!chunking_.IsDense(i)) continue;
      const size_t size = program_.sizes[i];
      // An integer, since the address may lie past the end of the input.
      const uintptr_t ahead =
          reinterpret_cast<uintptr_t>(registers_[i]) + (count + fetched_) * size;
      for (size_t at = 0; at < share * size; at += kAlignment)
        __builtin_prefetch(std::bit_cast<const void*>(ahead + at));
    }
    fetched_ += share;
  }

  void Execute(size_t count) {
    fetched_ = 0;
    const size_t rest = program_.chains.empty()                     ? count
                        : tiles_may_overlap_ && count >= kChainTile ? 0
                                                                    : count % kChainTile;
    if (rest == count) return ExecuteInstructions(0, program_.instructions.size(), count);
    const size_t tiled = count - rest;
    size_t done = 0;
    for (const ElementwiseProgram::ChainOfInstructions& chain : program_.chains) {
      ExecuteInstructions(std::exchange(done, chain.last), chain.first, tiled);
      RunChain(kernels_, program_, chain, registers_.data(), repeated_, tiled, chunking_.streams);
    }
    ExecuteInstructions(done, program_.instructions.size(), tiled);
    if (rest == 0) return;
    const auto move_operands = [&](ptrdiff_t elements) {
      for (size_t r = 0; r < program_.operand_count(); ++r) {
        if ((repeated_ & Bit(r)) == 0)
          registers_[r] = AddBytes(registers_[r], elements * program_.sizes[r]);
      }
    };
    move_operands(static_cast<ptrdiff_t>(tiled));
    ExecuteInstructions(0, program_.instructions.size(), rest);
    move_operands(-static_cast<ptrdiff_t>(tiled));
  }

  ElementwiseArgs ArgumentsOf(const ElementwiseProgram::Instruction& instruction,
                              size_t count) const {
    ElementwiseArgs args{{},
                         registers_[instruction.output],
                         count,
                         0,
                         instruction.parameters,
                         chunking_.streams && instruction.output == inputs_.size(),
                         instruction.attachment.get()};
    for (size_t i = 0; i < instruction.input_count; ++i) {
      args.inputs[i] = registers_[instruction.inputs[i]];
      args.repeated |= static_cast<uint32_t>((repeated_ >> instruction.inputs[i]) & 1) << i;
    }
    return args;
  }

  void ExecuteInstructions(size_t first, size_t last, size_t count) {
    for (size_t i = first; i < last; ++i) {
      const ElementwiseProgram::Instruction& instruction = program_.instructions[i];
      if (chunking_.fetching_instructions != 0) FetchAhead(count);
      ElementwiseArgs args = ArgumentsOf(instruction, count);
      // If all inputs are repeated scalars, so is the result, and it is computed once.
      repeated_ &= ~Bit(instruction.output);
      if (args.repeated == AxesBelow(instruction.input_count) &&
          instruction.output >= program_.first_temporary()) {
        repeated_ |= Bit(instruction.output);
        args.count = 1;
      }
      CallInstruction(instruction, args);
    }
  }

  alignas(kAlignment) std::byte arena_[kArenaBytes];
  const KernelTable& kernels_;
  const ElementwiseProgram& program_;
  const Chunking& chunking_;
  std::span<const Tensor* const> inputs_;
  std::span<Tensor* const> outputs_;
  bool tiles_may_overlap_;
  size_t arena_used_ = 0;
  void* staging_ = nullptr;
  // The elements of the next chunk that are already prefetched.
  size_t fetched_ = 0;

  uint64_t repeated_ = 0;
  std::array<size_t, kMaxRank> position_;
  std::array<void*, ElementwiseProgram::kMaxRegisters> registers_;
  // For each input, the address of the elements that are now expanded in its buffer.
  std::array<const void*, ElementwiseProgram::kMaxOperands> expanded_from_;
};

[[gnu::noinline]] void RunInChunks(Device& device, const ElementwiseProgram& program,
                                   std::span<const Tensor* const> inputs,
                                   std::span<Tensor* const> outputs) {
  const Chunking chunking = PlanChunks(program, inputs, outputs);
  if (!chunking.streams &&
      TryAffineRows(device, program, chunking.shape, chunking.masks, inputs, *outputs[0]))
    return;
  const size_t chunks = chunking.count();
  const size_t elements = outputs[0]->size() / chunks;
  ParallelForWithChecks(
      device, chunks, elements * program.work, elements * program.worst_work,
      [&](size_t begin, size_t end) {
        ChunkRunner(device.kernels(), program, chunking, inputs, outputs).Run(begin, end);
      });
}

}  // namespace

void RunProgram(Device& device, const ElementwiseProgram& program,
                std::span<const Tensor* const> inputs, std::span<Tensor* const> outputs) {
  LANEWISE_ASSERT(inputs.size() == program.input_count);
  LANEWISE_ASSERT(outputs.size() == program.output_types.size());
  const size_t count = outputs[0]->size();
  if (count == 0) return;
  const bool is_brief = !device.WorthThreads(count, program.work) &&
                        !Device::Exceeds(count, program.worst_work, kWorkBetweenChecks);
  if (is_brief &&
      (RunDirectly(program, inputs, *outputs[0]) || RunIfShort(program, inputs, outputs)))
    return;
  RunInChunks(device, program, inputs, outputs);
}

void RunProgramSerially(const KernelTable& kernels, const ElementwiseProgram& program,
                        std::span<const Tensor* const> inputs, Tensor& output) {
  if (output.size() == 0 || RunDirectly(program, inputs, output)) return;
  const std::array outputs{&output};
  const Chunking chunking = PlanChunks(program, inputs, outputs);
  ChunkRunner(kernels, program, chunking, inputs, outputs).Run(0, chunking.count());
}

ElementwiseArgs SoleInstructionArgs(const ElementwiseProgram& program, void* const* arrays,
                                    uint32_t repeated, size_t count) {
  const ElementwiseProgram::Instruction& only = program.instructions.front();
  ElementwiseArgs args{.output = arrays[program.input_count],
                       .count = count,
                       .parameters = only.parameters,
                       .attachment = only.attachment.get()};
  for (size_t i = 0; i < only.input_count; ++i) {
    const size_t r = only.inputs[i];
    const bool is_constant = r >= program.operand_count();
    args.inputs[i] = is_constant ? &program.constants[r - program.operand_count()]
                                 : static_cast<const void*>(arrays[r]);
    args.repeated |= uint32_t{is_constant || HasAxis(repeated, r)} << i;
  }
  return args;
}

void RunProgramOnBlock(const KernelTable& kernels, const ElementwiseProgram& program,
                       void* const* arrays, uint32_t repeated, size_t count) {
  if (program.instructions.size() == 1)
    return CallInstruction(program.instructions.front(),
                           SoleInstructionArgs(program, arrays, repeated, count));
  const auto tensor_of = [&](size_t i) {
    return TensorInternals::Over(arrays[i], UnsignedOfSize(program.sizes[i]),
                                 {HasAxis(repeated, i) ? 1 : static_cast<int64_t>(count)});
  };
  std::array<Tensor, ElementwiseProgram::kMaxOperands> tensors;
  std::array<const Tensor*, ElementwiseProgram::kMaxOperands> inputs;
  for (size_t i = 0; i <= program.input_count; ++i) inputs[i] = &(tensors[i] = tensor_of(i));
  RunProgramSerially(kernels, program, {inputs.data(), program.input_count},
                     tensors[program.input_count]);
}

void Transform(const KernelTable& kernels, const ElementwiseProgram& program, ElementType type,
               const void* source, size_t count, void* destination) {
  // Most activations are one kernel, and come a short row at a time.
  if (const auto& only = program.instructions.front();
      program.instructions.size() == 1 && only.input_count == 1 && program.constants.empty())
    return CallInstruction(
        only, {{source}, destination, count, 0, only.parameters, false, only.attachment.get()});
  const Shape shape{static_cast<int64_t>(count)};
  const Tensor input = TensorInternals::Over(const_cast<void*>(source), type, shape);
  Tensor output = TensorInternals::Over(destination, program.output_types.front(), shape);
  RunProgramSerially(kernels, program, std::array<const Tensor*, 1>{&input}, output);
}

}  // namespace lanewise
