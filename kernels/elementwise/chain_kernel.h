// The kernel that runs a chain of cheap float32 operations as one loop.
//
// It is a small interpreter. A tile of elements stays in vector registers, the accumulator, from
// one step to the next, so only values that are needed again later go through memory. All operands
// are read side by side, as a hand-written loop would read them. The bits are those of the
// operations' own kernels. Within a chain, a bool is a lane of all ones or all zeros.
#ifndef LANEWISE_KERNELS_ELEMENTWISE_CHAIN_KERNEL_H_
#define LANEWISE_KERNELS_ELEMENTWISE_CHAIN_KERNEL_H_

#include <array>
#include <cstddef>
#include <cstdint>

namespace lanewise {

// What a step makes of the accumulator `a`, its operand `b`, and the next step's operand `c`.
enum class ChainOp : uint8_t {
  kNone,
  kAdd,
  kSub,
  kMul,
  // b.
  kLoad,
  // b - a.
  kSubFrom,
  kDiv,
  // b / a.
  kDivInto,
  kMax,
  kMin,
  kLess,
  kLessOrEqual,
  kGreater,
  kGreaterOrEqual,
  kEqual,
  kAnd,
  kOr,
  kXor,
  // a ? b : c. It skips the next step.
  kWhere,
  // These ignore `b`.
  kNeg,
  kAbs,
  kRelu,
  kSqrt,
  kNot,
  kBoolToFloat,
  // For these two, `b` holds bytes of 0 and 1.
  kLoadBools,
  kStoreBools,
  kStore,
  // Stores past the caches if the chain says so.
  kStoreResult,
  // Prefetches `b` a few tiles ahead. These come first, and only a chain that streams runs them.
  kFetch,
  // Goes on to the next tile.
  kEnd,
  // The first of the operations that PairOf gives.
  kPairs,
};

// The commonest pairs of steps have code of their own, which halves the jumps. This gives the
// operation that does both and skips the second, or kNone.
constexpr ChainOp PairOf(ChainOp first, ChainOp second) {
  using enum ChainOp;
  if (first < kAdd || first > kLoad || second < kAdd || second > kMul) return kNone;
  const auto index = [](ChainOp op) { return static_cast<int>(op) - static_cast<int>(kAdd); };
  return static_cast<ChainOp>(static_cast<int>(kPairs) + 3 * index(first) + index(second));
}

struct ChainStep {
  ChainOp op;
  // A position in Chain::operands.
  uint8_t operand = 0;
};

struct ChainOperand {
  // The values of `moves`, which masks the position of a tile.
  static constexpr size_t kArray = SIZE_MAX;
  // One tile that serves throughout, and one whose elements are also all equal.
  static constexpr size_t kTile = ~(SIZE_MAX >> 1);
  static constexpr size_t kRepeated = 0;

  void* data;
  size_t moves;
};

// A whole number of tiles on every target.
inline constexpr size_t kChainTile = 128;
// The room for an operand that is one tile. AVX-512 takes tiles this long while they fit.
inline constexpr size_t kLongChainTile = 256;

struct Chain {
  // The last is kEnd.
  const ChainStep* steps;
  const ChainOperand* operands;
  // At least kChainTile. Unless it is a multiple, the last tile overlaps the one before, so the
  // chain may then not write to an array that it reads.
  size_t count;
  // As in ElementwiseArgs. The result must then be aligned to a cache line.
  bool streams;
};

// y[r][c] = (x[r][c] - subtrahend[r]) * factor[r] + addend[r], with each operation rounded. This is
// the commonest chain whose operands are constant along short rows, and it spares writing those
// out. y is dense, and may be x.
struct AffineRows {
  static constexpr size_t kLeastColumns = 16;

  // `step` leads to the next row's elements, and may be 0.
  struct Operand {
    const float* data;
    size_t step;
  };

  size_t rows;
  size_t columns;
  Operand x;
  // The subtrahend, the factor and the addend.
  std::array<Operand, 3> terms;
  float* y;
};

struct ChainKernel {
  void (*run)(const Chain& chain);
  // Fills a tile with one word, for an operand that repeats.
  void (*fill)(uint32_t word, void* tile);
  void (*affine_rows)(const AffineRows& rows);
};

}  // namespace lanewise

#endif  // LANEWISE_KERNELS_ELEMENTWISE_CHAIN_KERNEL_H_
