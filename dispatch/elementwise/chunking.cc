#include "dispatch/elementwise/chunking.h"

#include <algorithm>
#include <numeric>

#include "core/memory.h"
#include "dispatch/elementwise/unchunked.h"

namespace lanewise {
namespace {

constexpr size_t kLongestChunk = 1024;
// A chunk whose successor is prefetched shares L1 with it.
constexpr size_t kLongestFetchingChunk = 768;
// Where no buffer is needed, chunks only serve to share out the work.
constexpr size_t kLongestUnbufferedChunk = 16384;

// An operand that is constant along each row is either expanded, or passed as a scalar in a call
// for each row. The calls cost less once a row has this many elements for each instruction.
constexpr size_t kLeastRowForOwnCall = 128;
// The least size of all operands together for non-temporal stores. The output would then leave the
// caches before it is read, and those stores spare reading its old contents.
constexpr size_t kLeastStreamedTraffic = size_t{32} << 20;

// Whether to write past the caches. Not with several outputs, as an instruction may read one back.
bool Streams(const ElementwiseProgram& program, std::span<const Tensor* const> inputs,
             const Tensor& output) {
  size_t traffic = output.byte_size();
  if (traffic < kLeastStreamedBytes || program.output_types.size() != 1) return false;
  for (const Tensor* input : inputs) {
    if (input->data() == output.data()) return false;
    traffic += input->byte_size();
  }
  return traffic >= kLeastStreamedTraffic;
}

// How many instructions share the prefetching of the next chunk: all that are outside chains, if
// the operands outgrow the caches. Memory would otherwise idle while they work on buffers in L1.
size_t FetchingInstructions(const ElementwiseProgram& program, const Tensor& output) {
  size_t count = program.instructions.size();
  if (count == 1 || output.byte_size() < kLeastStreamedBytes) return 0;
  for (const auto& chain : program.chains) count -= chain.last - chain.first;
  return count;
}

// The longest chunk for which `buffers` buffers fit in the arena, each with slack at its end.
// `bytes` is the sum of their element sizes.
size_t ChunkCapacity(size_t bytes, size_t buffers) {
  if (bytes == 0) return kLongestUnbufferedChunk;
  // Buffers of up to 8 bytes for each element leave room in L1 for chunks of twice the length.
  return std::min(bytes <= 8 ? 2 * kLongestChunk : kLongestChunk,
                  (kArenaBytes - buffers * 2 * kRepeatSlack) / bytes / 16 * 16);
}

}  // namespace

Chunking PlanChunks(const ElementwiseProgram& program, std::span<const Tensor* const> inputs,
                    std::span<Tensor* const> outputs) {
  const Shape& result = outputs[0]->shape();
  Chunking chunking;
  chunking.streams = Streams(program, inputs, *outputs[0]);
  chunking.fetching_instructions = FetchingInstructions(program, *outputs[0]);
  for (size_t i = 0; i < inputs.size(); ++i)
    chunking.masks[i] = VaryingAxes(inputs[i]->shape(), result);
  chunking.shape = MergeAxes(result, std::span(chunking.masks).first(inputs.size()));
  const size_t rank = chunking.shape.rank();

  const bool is_one_chain = IsOneChain(program);
  size_t buffers = program.sizes.size() - program.first_temporary();
  size_t bytes = std::accumulate(program.sizes.end() - static_cast<ptrdiff_t>(buffers),
                                 program.sizes.end(), size_t{0});

  const size_t row_capacity = ChunkCapacity(is_one_chain ? 0 : bytes, buffers);
  // Short rows share a chunk. An operand that repeats along only some of the chunk's axes is then
  // expanded into a buffer, by way of one staging buffer that all such operands share.
  bool has_column = false;
  size_t widest = 0;
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (chunking.masks[i] == 0 || chunking.masks[i] == AxesBelow(rank)) continue;
    has_column |= !HasAxis(chunking.masks[i], rank - 1);
    widest = std::max<size_t>(widest, program.sizes[i]);
    bytes += program.sizes[i];
    ++buffers;
  }
  size_t capacity = ChunkCapacity(bytes + widest, buffers + 1);
  const auto row = static_cast<size_t>(chunking.shape.back());
  if (rank == 1 || row * 2 > capacity ||
      (has_column && row >= kLeastRowForOwnCall * program.instructions.size())) {
    capacity = row_capacity;
    chunking.axis = rank - 1;
    chunking.inner = 1;
  } else {
    chunking.axis = rank - 2;
    chunking.inner = static_cast<size_t>(chunking.shape.back());
    while (chunking.axis > 0 &&
           chunking.inner * static_cast<size_t>(chunking.shape[chunking.axis]) * 2 <= capacity) {
      chunking.inner *= static_cast<size_t>(chunking.shape[chunking.axis--]);
    }
  }
  if (chunking.fetching_instructions != 0)
    capacity = std::min(capacity, std::max(kLongestFetchingChunk, chunking.inner));
  chunking.steps = capacity / chunking.inner;
  // Whole vectors keep the next chunk aligned, and whole tiles suit the chains.
  for (const size_t unit : {size_t{16}, program.chains.empty() ? 16 : kChainTile}) {
    const size_t whole = unit / std::gcd(chunking.inner, unit);
    if (chunking.steps > whole) chunking.steps -= chunking.steps % whole;
  }
  chunking.chunks_per_axis =
      DivideUp(static_cast<size_t>(chunking.shape[chunking.axis]), chunking.steps);
  return chunking;
}

}  // namespace lanewise
