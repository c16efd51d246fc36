// What rewrites have changed about a node, beyond anything that a file could say.
#ifndef LANEWISE_OPSET_SCHEMA_FUSION_H_
#define LANEWISE_OPSET_SCHEMA_FUSION_H_

#include <array>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "core/view.h"
#include "dispatch/elementwise/program.h"

namespace lanewise {

class RoutineSequence;
struct AttentionPattern;

struct Fusion {
  // For MatMul: the Transposes before each operand.
  std::array<Permutation, 2> permutations{};
  // For MatMul and Gemm: the position of a further input, which is A as ScaleRows converts it.
  std::optional<size_t> scaled_a{};
  // For a product of blockwise weights: an RMS normalisation of A's rows, with its epsilon and the
  // position of the further input that holds its scale.
  struct RowNorm {
    size_t scale;
    float epsilon;
  };
  std::optional<RowNorm> row_norm{};
  // For the same: a program of two inputs and one output. It combines the product with a second one
  // of the same A, as a gated activation does.
  std::shared_ptr<const ElementwiseProgram> gate{};
  // The node's images, in and out, are stored with their channels last.
  bool channels_last = false;
  // Exceptions to that, where the node has taken in the Transpose before or after it.
  bool input_first = false;
  bool output_first = false;
  // For the normalisations: the input may stretch to the scale, as it would in a Mul.
  bool broadcasts_both_ways = false;

  // The epilogue, applied in this order. The addends are the positions of further inputs: at most a
  // bias and a residual.
  static constexpr size_t kMostAddends = 2;
  std::vector<size_t> addends{};
  std::optional<std::pair<double, double>> clamp{};
  // A program of one input and one output, both of the result's type.
  std::shared_ptr<const ElementwiseProgram> activation{};

  // For a result of bytes: the lowest and the highest code, which a Relu or a Clip has set.
  std::optional<std::pair<int32_t, int32_t>> code_range{};

  // For the operators in opset/fused: the nodes that the node stands for, and their roles.
  std::shared_ptr<const RoutineSequence> members{};
  std::vector<size_t> output_members{};
  std::shared_ptr<const AttentionPattern> attention{};
};

}  // namespace lanewise

#endif  // LANEWISE_OPSET_SCHEMA_FUSION_H_
