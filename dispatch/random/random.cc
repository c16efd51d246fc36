#include "dispatch/random/random.h"

#include <algorithm>
#include <bit>
#include <numbers>
#include <random>

#include "dispatch/elementwise/elementwise.h"
#include "dispatch/interruption.h"
#include "kernels/random/random_kernels.h"

namespace lanewise {
namespace {

uint64_t FirstKey(std::optional<float> seed) {
  if (seed) return uint64_t{std::bit_cast<uint32_t>(*seed)} << 32;
  std::random_device system;
  return std::uniform_int_distribution<uint64_t>()(system);
}

bool Reads(const ElementwiseProgram& program, uint8_t input) {
  return std::ranges::any_of(program.instructions, [&](const auto& instruction) {
    return std::count(instruction.inputs.begin(),
                      instruction.inputs.begin() + instruction.input_count, input) != 0;
  });
}

}  // namespace

RandomKeys::RandomKeys(std::optional<float> seed)
    : next_(std::make_shared<std::atomic<uint64_t>>(FirstKey(seed))) {}

RandomProgram::RandomProgram(const KernelTable& kernels, ElementType type, ElementType extra_type)
    : ProgramBuilder(kernels),
      type_(type),
      bits_{Input(UnsignedOfSize(ElementSize(type))), Input(UnsignedOfSize(ElementSize(type)))},
      extra_(Input(extra_type)) {}

ProgramBuilder::Value RandomProgram::Uniform(size_t which) {
  using enum ElementType;
  const bool is_wide = type_ == kFloat64;
  const Value top =
      Apply("ShiftRight", {bits_[which], Constant(is_wide ? 11 : 8, bits_[which].type)});
  return Apply("Mul", {Cast(Reinterpret(top, is_wide ? kInt64 : kInt32), type_),
                       Number(is_wide ? 0x1p-53 : 0x1p-24)});
}

ProgramBuilder::Value RandomProgram::Normal() {
  const Value above_zero = Apply("Sub", {Number(1), Uniform(0)});
  const Value radius = Apply("Sqrt", {Apply("Mul", {Apply("Log", {above_zero}), Number(-2)})});
  const Value angle = Apply("Mul", {Uniform(1), Number(2 * std::numbers::pi)});
  return Apply("Mul", {radius, Apply("Cos", {angle})});
}

void FillRandomly(Device& device, uint64_t key, const ElementwiseProgram& program,
                  const Tensor* extra, Tensor& output) {
  // A power of two, so that no chunk's counters span a multiple of 2^32.
  static constexpr size_t kChunk = 512;
  const size_t streams = Reads(program, 1) ? 2 : 1;
  const size_t bytes = program.sizes[0];
  const size_t work = program.work + 4 * streams;
  void* results = output.mutable_data();
  device.ParallelFor(DivideUp(output.size(), kChunk), kChunk * work, [&](size_t begin, size_t end) {
    alignas(kAlignment) uint32_t words[2][2 * kChunk];
    for (size_t first = begin * kChunk; first < end * kChunk; first += kChunk) {
      const size_t count = std::min(kChunk, output.size() - first);
      // A counter gives 8 bytes, and its top bit tells the two streams apart.
      for (uint64_t stream = 0; stream < streams; ++stream)
        device.kernels().random.draw(key, (stream << 63) + first * bytes / 8,
                                     DivideUp(count * bytes, 8), words[stream]);
      RunProgramOnArrays(
          program,
          {words[0], words[1],
           extra != nullptr ? AddBytes(extra->data(), first * program.sizes[2]) : words[0]},
          {AddBytes(results, first * program.sizes[3])}, count);
    }
  });
}

}  // namespace lanewise
