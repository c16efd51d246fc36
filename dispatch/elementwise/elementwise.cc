#include "dispatch/elementwise/elementwise.h"

#include <hwy/cache_control.h>

#include <algorithm>
#include <cstring>
#include <numeric>

#include "core/broadcast.h"
#include "core/fail.h"
#include "core/memory.h"
#include "core/tensor_internals.h"

namespace lanewise {
namespace {

// All buffers of a tile together. They stay in L1 beside the operands that stream through.
constexpr size_t kArenaBytes = size_t{32} << 10;
constexpr size_t kLongestTile = 1024;
// Where no buffer is needed, tiles only serve to share out the work.
constexpr size_t kLongestUnbufferedTile = 16384;

// For each instruction. From here on, a call for each row costs less than writing out a column.
constexpr size_t kLeastLoneRow = 128;
// An output this large will have left the caches before it is read, so it is better written past
// them, which spares reading its old contents.
constexpr size_t kLeastStreamedBytes = size_t{24} << 20;

// With several outputs, one may be read again for another.
bool Streams(const TileProgram& program, std::span<const Tensor* const> inputs,
             const Tensor& output) {
  return output.byte_size() >= kLeastStreamedBytes && program.output_types.size() == 1 &&
         std::ranges::find(inputs, output.data(), &Tensor::data) == inputs.end();
}

void Call(const TileProgram::Instruction& instruction, const ElementwiseArgs& args) {
  if (!instruction.kernel(args)) [[unlikely]]
    FailArgument(instruction.fault);
}

// How the merged shape is cut up. A tile is up to `block` steps along `axis`, with all of the axes
// after it.
struct Tiling {
  Shape shape;
  std::array<AxisMask, TileProgram::kMaxOperands> masks;
  size_t axis;
  size_t block;
  size_t inner;
  size_t blocks_per_axis;

  bool streams;

  size_t count() const { return static_cast<size_t>(shape.Product(0, axis)) * blocks_per_axis; }
  AxisMask TileAxes(size_t input) const { return masks[input] >> axis; }
  bool Repeats(size_t input) const { return TileAxes(input) == 0; }
  bool IsDense(size_t input) const { return TileAxes(input) == AxesBelow(shape.rank() - axis); }
};

// The elements that fit when each of `buffers` buffers, `bytes` to an element in all, has its
// slack.
size_t TileCapacity(size_t bytes, size_t buffers) {
  if (bytes == 0) return kLongestUnbufferedTile;
  return std::min(kLongestTile, (kArenaBytes - buffers * 2 * kRepeatSlack) / bytes / 16 * 16);
}

Tiling PlanTiles(const TileProgram& program, std::span<const Tensor* const> inputs,
                 std::span<Tensor* const> outputs) {
  const Shape& result = outputs[0]->shape();
  Tiling tiling;
  tiling.streams = Streams(program, inputs, *outputs[0]);
  for (size_t i = 0; i < inputs.size(); ++i)
    tiling.masks[i] = VaryingAxes(inputs[i]->shape(), result);
  tiling.shape = MergeAxes(result, std::span(tiling.masks).first(inputs.size()));
  const size_t rank = tiling.shape.rank();

  size_t buffers = program.sizes.size() - program.first_temporary();
  size_t bytes = std::accumulate(program.sizes.end() - static_cast<ptrdiff_t>(buffers),
                                 program.sizes.end(), size_t{0});

  const size_t row_capacity = TileCapacity(bytes, buffers);
  // Short rows share a tile. An operand that partly repeats in it is then written out in full, with
  // one more buffer for the stages of that.
  bool has_column = false;
  size_t widest = 0;
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (tiling.masks[i] == 0 || tiling.masks[i] == AxesBelow(rank)) continue;
    has_column |= !HasAxis(tiling.masks[i], rank - 1);
    widest = std::max<size_t>(widest, program.sizes[i]);
    bytes += program.sizes[i];
    ++buffers;
  }
  size_t capacity = TileCapacity(bytes + widest, buffers + 1);
  const auto row = static_cast<size_t>(tiling.shape.back());
  if (rank == 1 || row * 2 > capacity ||
      (has_column && row >= kLeastLoneRow * program.instructions.size())) {
    capacity = row_capacity;
    tiling.axis = rank - 1;
    tiling.inner = 1;
  } else {
    tiling.axis = rank - 2;
    tiling.inner = static_cast<size_t>(tiling.shape.back());
    while (tiling.axis > 0 &&
           tiling.inner * static_cast<size_t>(tiling.shape[tiling.axis]) * 2 <= capacity) {
      tiling.inner *= static_cast<size_t>(tiling.shape[tiling.axis--]);
    }
  }
  tiling.block = capacity / tiling.inner;
  // Whole vectors keep the next tile aligned.
  const size_t whole = 16 / std::gcd<size_t>(tiling.inner, 16);
  if (tiling.block > whole) tiling.block -= tiling.block % whole;
  tiling.blocks_per_axis = DivideUp(static_cast<size_t>(tiling.shape[tiling.axis]), tiling.block);
  return tiling;
}

// One thread's registers and buffers.
class TileRunner {
 public:
  TileRunner(const KernelTable& kernels, const TileProgram& program, const Tiling& tiling,
             std::span<const Tensor* const> inputs, std::span<Tensor* const> outputs)
      : kernels_(kernels), program_(program), tiling_(tiling), inputs_(inputs), outputs_(outputs) {
    size_t widest = 0;
    for (size_t i = 0; i < inputs.size(); ++i) {
      expanded_from_[i] = nullptr;
      if (tiling.Repeats(i)) {
        repeated_ |= Bit(i);
      } else if (!tiling.IsDense(i)) {
        registers_[i] = TakeBuffer(program.sizes[i]);
        widest = std::max<size_t>(widest, program.sizes[i]);
      }
    }
    if (widest != 0) staging_ = TakeBuffer(widest);

    for (size_t i = 0; i < program.constants.size(); ++i) {
      registers_[program.operand_count() + i] = const_cast<uint64_t*>(&program.constants[i]);
      repeated_ |= Bit(program.operand_count() + i);
    }
    for (size_t i = program.first_temporary(); i < program.sizes.size(); ++i) {
      registers_[i] = TakeBuffer(program.sizes[i]);
    }
  }

  void Run(size_t first_tile, size_t last_tile) {
    const auto length = static_cast<size_t>(tiling_.shape[tiling_.axis]);
    size_t outer = first_tile / tiling_.blocks_per_axis;
    size_t step = first_tile % tiling_.blocks_per_axis * tiling_.block;
    for (size_t axis = tiling_.axis, rest = outer; axis-- > 0;) {
      position_[axis] = rest % static_cast<size_t>(tiling_.shape[axis]);
      rest /= static_cast<size_t>(tiling_.shape[axis]);
    }
    for (size_t tile = first_tile; tile < last_tile; ++tile) {
      const size_t steps = std::min(tiling_.block, length - step);
      position_[tiling_.axis] = step;
      for (size_t i = 0; i < inputs_.size(); ++i) BindInput(i, steps);
      for (size_t i = 0; i < outputs_.size(); ++i) {
        const size_t r = inputs_.size() + i;
        registers_[r] = AddBytes(outputs_[i]->mutable_data(),
                                 (outer * length + step) * tiling_.inner * program_.sizes[r]);
      }
      Execute(steps * tiling_.inner);
      // Where the next tiles are a fixed distance apart, they need no binding.
      if (tiling_.inner == 1 && tiling_.axis + 1 == tiling_.shape.rank()) {
        if (steps == length && tiling_.axis > 0) {
          const size_t axis = tiling_.axis - 1;
          const size_t more = std::min(last_tile - tile,
                                       static_cast<size_t>(tiling_.shape[axis]) - position_[axis]) -
                              1;
          ExecuteNext(more, axis, length);
          tile += more;
          outer += more;
          position_[axis] += more;
        } else {
          const size_t more =
              std::min(last_tile - tile - 1, (length - step - steps) / tiling_.block);
          ExecuteNext(more, tiling_.axis, tiling_.block);
          tile += more;
          step += more * tiling_.block;
        }
      }
      step += steps;
      if (step < length) continue;
      step = 0;
      ++outer;
      for (size_t axis = tiling_.axis; axis-- > 0;) {
        if (++position_[axis] < static_cast<size_t>(tiling_.shape[axis])) break;
        position_[axis] = 0;
      }
    }
    if (tiling_.streams) hwy::FlushStream();
  }

 private:
  static uint64_t Bit(size_t r) { return uint64_t{1} << r; }

  void* TakeBuffer(size_t element_size) {
    void* buffer = arena_ + arena_used_;
    arena_used_ += RoundUp(tiling_.block * tiling_.inner * element_size + kRepeatSlack, kAlignment);
    return buffer;
  }

  void BindInput(size_t i, size_t steps) {
    size_t offset = 0;
    for (size_t axis = 0; axis < tiling_.shape.rank(); ++axis) {
      if (!HasAxis(tiling_.masks[i], axis)) continue;
      offset = offset * static_cast<size_t>(tiling_.shape[axis]) +
               (axis <= tiling_.axis ? position_[axis] : 0);
    }
    const void* source = AddBytes(inputs_[i]->data(), offset * program_.sizes[i]);
    if (tiling_.Repeats(i) || tiling_.IsDense(i)) {
      registers_[i] = const_cast<void*>(source);
    } else if (source != expanded_from_[i]) {
      // Where the tile's own axis repeats, a full block serves for the shorter last one too.
      const size_t full = std::min(tiling_.block, static_cast<size_t>(tiling_.shape[tiling_.axis]));
      Expand(i, source, HasAxis(tiling_.masks[i], tiling_.axis) ? steps : full);
      expanded_from_[i] = source;
    }
  }

  // Writes out the repeats of input i, one run of repeating axes at a time, from the innermost.
  void Expand(size_t i, const void* source, size_t steps) {
    const AxisMask varying = tiling_.TileAxes(i);
    const size_t rank = tiling_.shape.rank() - tiling_.axis;
    const auto dim = [&](size_t axis) {
      return axis == 0 ? steps : static_cast<size_t>(tiling_.shape[tiling_.axis + axis]);
    };
    // A run starts at each repeating axis that does not follow another.
    const AxisMask repeating = ~varying & AxesBelow(rank);
    const AxisMask run_starts = repeating & ~(repeating << 1);
    int stages = std::popcount(run_starts);
    size_t chunk_bytes = program_.sizes[i];
    size_t repeats = 1;
    for (size_t axis = rank; stages > 0 && axis-- > 0;) {
      (HasAxis(varying, axis) ? chunk_bytes : repeats) *= dim(axis);
      if (!HasAxis(run_starts, axis)) continue;
      size_t chunks = 1;
      for (size_t outer = 0; outer < axis; ++outer)
        chunks *= HasAxis(varying, outer) ? dim(outer) : 1;
      // The buffers alternate, so that the last stage lands in the register.
      void* target = --stages % 2 == 0 ? registers_[i] : staging_;
      kernels_.movement.repeat_chunks(source, chunks, chunk_bytes, repeats, target);
      source = target;
      chunk_bytes *= std::exchange(repeats, 1);
    }
  }

  // Runs `tiles` more tiles of `count` elements, each a step further along `axis`.
  void ExecuteNext(size_t tiles, size_t axis, size_t count) {
    const size_t operands = program_.operand_count();
    std::array<size_t, TileProgram::kMaxOperands> advances;
    for (size_t r = 0; r < operands; ++r) {
      const bool is_output = r >= inputs_.size();
      const bool moves = is_output || HasAxis(tiling_.masks[r], axis);
      advances[r] = moves ? program_.sizes[r] * (is_output || !tiling_.Repeats(r) ? count : 1) : 0;
    }
    for (; tiles != 0; --tiles) {
      for (size_t r = 0; r < operands; ++r) registers_[r] = AddBytes(registers_[r], advances[r]);
      Execute(count);
    }
  }

  void Execute(size_t count) {
    for (const TileProgram::Instruction& instruction : program_.instructions) {
      ElementwiseArgs args{{},
                           registers_[instruction.output],
                           count,
                           0,
                           instruction.parameters,
                           tiling_.streams && instruction.output == inputs_.size()};
      for (size_t i = 0; i < instruction.input_count; ++i) {
        args.inputs[i] = registers_[instruction.inputs[i]];
        args.repeated |= static_cast<uint32_t>((repeated_ >> instruction.inputs[i]) & 1) << i;
      }
      // A function of repeated elements is itself one.
      repeated_ &= ~Bit(instruction.output);
      if (args.repeated == AxesBelow(instruction.input_count) &&
          instruction.output >= program_.first_temporary()) {
        repeated_ |= Bit(instruction.output);
        args.count = 1;
      }
      Call(instruction, args);
    }
  }

  alignas(kAlignment) std::byte arena_[kArenaBytes];
  const KernelTable& kernels_;
  const TileProgram& program_;
  const Tiling& tiling_;
  std::span<const Tensor* const> inputs_;
  std::span<Tensor* const> outputs_;
  size_t arena_used_ = 0;
  void* staging_ = nullptr;

  uint64_t repeated_ = 0;
  std::array<size_t, kMaxRank> position_;
  std::array<void*, TileProgram::kMaxRegisters> registers_;
  // What each input's buffer holds the expansion of.
  std::array<const void*, TileProgram::kMaxOperands> expanded_from_;
};

// One kernel on equal shapes and scalars needs no tiles. Returns false for anything else.
bool RunDirectly(const TileProgram& program, std::span<const Tensor* const> inputs,
                 Tensor& output) {
  if (program.instructions.size() != 1 || output.byte_size() >= kLeastStreamedBytes) return false;
  const TileProgram::Instruction& instruction = program.instructions.front();
  ElementwiseArgs args{{}, output.mutable_data(), output.size(), 0, instruction.parameters};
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
  Call(instruction, args);
  return true;
}

[[gnu::noinline]] void RunTiled(Device& device, const TileProgram& program,
                                std::span<const Tensor* const> inputs,
                                std::span<Tensor* const> outputs) {
  const Tiling tiling = PlanTiles(program, inputs, outputs);
  const size_t tiles = tiling.count();
  device.ParallelFor(
      tiles, outputs[0]->size() / tiles * program.work, [&](size_t begin, size_t end) {
        TileRunner(device.kernels(), program, tiling, inputs, outputs).Run(begin, end);
      });
}

}  // namespace

void RunTileProgram(Device& device, const TileProgram& program,
                    std::span<const Tensor* const> inputs, std::span<Tensor* const> outputs) {
  const size_t count = outputs[0]->size();
  if (count == 0) return;
  if (!device.WorthThreads(count, program.work) && RunDirectly(program, inputs, *outputs[0]))
    return;
  RunTiled(device, program, inputs, outputs);
}

void RunTileProgramSerially(const KernelTable& kernels, const TileProgram& program,
                            std::span<const Tensor* const> inputs, Tensor& output) {
  if (output.size() == 0 || RunDirectly(program, inputs, output)) return;
  const std::array outputs{&output};
  const Tiling tiling = PlanTiles(program, inputs, outputs);
  TileRunner(kernels, program, tiling, inputs, outputs).Run(0, tiling.count());
}

void TransformInPlace(const KernelTable& kernels, const TileProgram& program, void* data,
                      size_t count) {
  Tensor view;
  TensorInternals::Assign(view, program.output_types.front(), {static_cast<int64_t>(count)}, data,
                          {});
  RunTileProgramSerially(kernels, program, std::array<const Tensor*, 1>{&view}, view);
}

double ScalarValue(const Device& device, const Tensor& tensor, size_t index) {
  ElementType type = tensor.type() == ElementType::kBool ? ElementType::kUint8 : tensor.type();
  uint64_t bits = 0;
  std::memcpy(&bits, AddBytes(tensor.data(), index * ElementSize(type)), ElementSize(type));
  for (const ElementType wider : {ComputeType(type), ElementType::kFloat64}) {
    const uint64_t source = bits;
    if (wider != type)
      device.kernels().cast.direct[TypeIndex(std::exchange(type, wider))][TypeIndex(wider)](
          {{&source}, &bits, 1, 0, {}});
  }
  return std::bit_cast<double>(bits);
}

Tensor ScalarTensor(Device& device, double value, ElementType type) {
  TileBuilder builder(device.kernels());
  Tensor scalar(type, {});
  RunTileProgram(device, builder.Finish(builder.Constant(value, type)), {}, scalar);
  return scalar;
}

Converter::Converter(const KernelTable& kernels, ElementType from, ElementType to) : from_(from) {
  if (from == to) return;
  TileBuilder builder(kernels);
  program_ = builder.Finish(builder.Cast(builder.Input(from), to));
}

const Tensor& Converter::operator()(Device& device, const Tensor& input, Tensor& scratch) const {
  if (!needed()) return input;
  device.cache().Allocate(scratch, program_.output_types.front(), input.shape());
  RunTileProgram(device, program_, {&input}, scratch);
  return scratch;
}

}  // namespace lanewise
