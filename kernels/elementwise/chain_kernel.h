// The kernel that runs a chain of float32 operations as one loop.
//
// It is a small interpreter. A tile of elements stays in vector registers, the accumulator, from
// one step to the next. Values that are needed again later wait in banks of further registers, or
// else in memory. All operands are read side by side, as a hand-written loop would read them. The
// bits are those of the operations' own kernels. Within a chain, a bool is a lane of all ones or
// all zeros.
#ifndef LANEWISE_KERNELS_ELEMENTWISE_CHAIN_KERNEL_H_
#define LANEWISE_KERNELS_ELEMENTWISE_CHAIN_KERNEL_H_

#include <array>
#include <cstddef>
#include <cstdint>

namespace lanewise {

// What a step makes of the accumulator `a`, its operand `b`, and the next step's operand `c`.
enum class ChainOp : uint8_t {
  kNone,
  // These ignore `b`.
  kNeg,
  kAbs,
  kRelu,
  kSqrt,
  kNot,
  kBoolToFloat,
  // Sigmoid and Tanh are called gates, as in an LSTM. They need ChainKernel::has_banks.
  kSigmoid,
  kTanh,
  // For these two, `b` holds bytes of 0 and 1.
  kLoadBools,
  kStoreBools,
  // Stores past the caches if the chain says so.
  kStoreResult,
  // Prefetches `b` a few tiles ahead. Such steps come first in a chain.
  kFetch,
  // Goes on to the next tile.
  kEnd,

  // The rest have their `b` in memory. At() gives the same operations for the other places.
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
  // a ? b : c. It skips the next step, which is a kLoad of `c`.
  kWhere,
  kStore,
  // Exchanges a bank with `a`.
  kExchange,
  // Copies the step's operand from memory to a bank.
  kFill,
};

constexpr bool IsGate(ChainOp op) { return op == ChainOp::kSigmoid || op == ChainOp::kTanh; }

// Where a step finds `b`. kRepeated is in memory too, but only its first element is read.
enum class ChainPlace : uint8_t { kMemory, kRepeated, kFirstBank, kSecondBank };

constexpr ChainOp At(ChainOp op, ChainPlace place) {
  constexpr int kCount = static_cast<int>(ChainOp::kFill) - static_cast<int>(ChainOp::kEnd);
  return static_cast<ChainOp>(static_cast<int>(op) + static_cast<int>(place) * kCount);
}

struct ChainOperand {
  void* data;
  // Masks the tile's position: all ones for an array, or 0 for one tile that serves throughout.
  size_t moves;
};

struct ChainStep {
  ChainOp op;
  ChainOperand operand;
};

// A whole number of tiles on every target.
inline constexpr size_t kChainTile = 128;

struct Chain {
  // The last is kEnd.
  const ChainStep* steps;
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

  // The steps lead to the next row's elements and to the next matrix's. They may be 0.
  struct Operand {
    const float* data;
    size_t row_step;
    size_t matrix_step;

    const float* At(size_t matrix, size_t row) const {
      return data + matrix * matrix_step + row * row_step;
    }
  };

  size_t matrices;
  size_t rows;
  size_t columns;
  Operand x;
  // The subtrahend, the factor and the addend.
  std::array<Operand, 3> terms;
  float* y;
};

struct ChainKernel {
  // Whether the target has enough registers for the two banks and the gates.
  bool has_banks;
  void (*run)(const Chain& chain);
  // Fills a tile with one word, for an operand that repeats.
  void (*fill)(uint32_t word, void* tile);
  void (*affine_rows)(const AffineRows& rows);
};

}  // namespace lanewise

#endif  // LANEWISE_KERNELS_ELEMENTWISE_CHAIN_KERNEL_H_
