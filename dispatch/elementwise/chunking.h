// Cuts the work of an elementwise program into chunks whose buffers fit in L1.
#ifndef LANEWISE_DISPATCH_ELEMENTWISE_CHUNKING_H_
#define LANEWISE_DISPATCH_ELEMENTWISE_CHUNKING_H_

#include <array>
#include <span>

#include "core/broadcast.h"
#include "dispatch/elementwise/program.h"

namespace lanewise {

// A program that is one chain needs its temporaries only for the few elements after the last whole
// tile.
inline bool IsOneChain(const ElementwiseProgram& program) {
  return program.chains.size() == 1 && program.chains[0].first == 0 &&
         program.chains[0].last == program.instructions.size() &&
         program.sizes.size() - program.first_temporary() <= 8;
}

// How the merged shape is cut up. A chunk is up to `steps` steps along `axis`, with all of the axes
// after it, which hold `inner` elements. masks[i] has the axes along which input i varies.
struct Chunking {
  Shape shape;
  std::array<AxisMask, ElementwiseProgram::kMaxOperands> masks;
  size_t axis;
  size_t steps;
  size_t inner;
  size_t chunks_per_axis;

  // Whether the output is written past the caches.
  bool streams;
  // How many instructions share the prefetching of the next chunk. 0 for no prefetching.
  size_t fetching_instructions;

  size_t count() const { return static_cast<size_t>(shape.Product(0, axis)) * chunks_per_axis; }
  AxisMask ChunkAxes(size_t input) const { return masks[input] >> axis; }
  bool Repeats(size_t input) const { return ChunkAxes(input) == 0; }
  bool IsDense(size_t input) const { return ChunkAxes(input) == AxesBelow(shape.rank() - axis); }
};

Chunking PlanChunks(const ElementwiseProgram& program, std::span<const Tensor* const> inputs,
                    std::span<Tensor* const> outputs);

}  // namespace lanewise

#endif  // LANEWISE_DISPATCH_ELEMENTWISE_CHUNKING_H_
