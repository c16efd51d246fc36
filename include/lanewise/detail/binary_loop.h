// The part of elementwise_helpers.h that is compiled with a host's function. Not for direct use.
#ifndef LANEWISE_DETAIL_BINARY_LOOP_H_
#define LANEWISE_DETAIL_BINARY_LOOP_H_

#include <cstddef>
#include <cstdint>

#include "lanewise/export.h"
#include "lanewise/tensor.h"

namespace lanewise::detail {

// `rows` runs of `length` results. Within a run an operand is either dense or one repeated element.
struct BinaryBlock {
  struct Operand {
    const void* data;
    size_t row_stride;
    bool repeats;
  };

  Operand x;
  Operand y;
  void* output;
  size_t rows;
  size_t length;
};

// The output never overlaps an operand: BinaryCall goes through a buffer where it would.
template <size_t kStepX, size_t kStepY, typename TIn, typename TOut, typename Op>
[[gnu::noinline]] void BinaryRuns(const BinaryBlock& block, const TIn* __restrict x,
                                  const TIn* __restrict y, TOut* __restrict output, Op& op) {
  const size_t length = block.length;
  for (size_t row = 0; row < block.rows; ++row, output += length) {
    // At -O2, GCC vectorises only a loop that needs neither a remainder nor a test for overlap.
    constexpr size_t kChunk = 64;
    size_t done = 0;
    for (; done + kChunk <= length; done += kChunk) {
#pragma GCC unroll 4
      for (size_t i = 0; i < kChunk; ++i) {
        output[done + i] = static_cast<TOut>(op(x[(done + i) * kStepX], y[(done + i) * kStepY]));
      }
    }
    for (; done < length; ++done)
      output[done] = static_cast<TOut>(op(x[done * kStepX], y[done * kStepY]));
    x += block.x.row_stride;
    y += block.y.row_stride;
  }
}

template <typename TIn, typename TOut, typename Op>
void BinaryRows(const BinaryBlock& block, void* function) {
  Op& op = *static_cast<Op*>(function);
  const auto* x = static_cast<const TIn*>(block.x.data);
  const auto* y = static_cast<const TIn*>(block.y.data);
  auto* output = static_cast<TOut*>(block.output);
  if (block.x.repeats) return BinaryRuns<0, 1>(block, x, y, output, op);
  if (block.y.repeats) return BinaryRuns<1, 0>(block, x, y, output, op);
  BinaryRuns<1, 1>(block, x, y, output, op);
}

struct LANEWISE_API BinaryCall {
  struct Type {
    const char* name;
    int32_t code;
    size_t size;
  };

  Tensor AllocateOutput() const;
  // Checks everything, then calls rows(block, function) on blocks that cover the output.
  void Into(Tensor& output, void (*rows)(const BinaryBlock&, void*), void* function) const;

  const char* op_name;
  Type in;
  Type out;
  const Tensor& x;
  const Tensor& y;
};

}  // namespace lanewise::detail

#endif  // LANEWISE_DETAIL_BINARY_LOOP_H_
