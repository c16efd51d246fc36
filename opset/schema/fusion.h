// The work of other nodes that a rewrite has handed to an operator.
#ifndef LANEWISE_OPSET_SCHEMA_FUSION_H_
#define LANEWISE_OPSET_SCHEMA_FUSION_H_

#include <array>
#include <memory>
#include <optional>
#include <utility>

#include "core/view.h"
#include "opset/schema/kernel.h"

namespace lanewise {

struct Fusion {
  // For MatMul: the Transposes before each operand.
  std::array<Permutation, 2> permutations{};
  // For Conv and the pools: the input, the residual and the output have their channels last.
  bool channels_last = false;
  // For the normalisations: the input may stretch to the scale, as it would in a Mul.
  bool broadcasts_both_ways = false;

  // For the products and Conv, in float32 or float64, applied in this order. The first two are the
  // positions of further inputs; the bias is a list with an element for each column.
  std::optional<size_t> bias{};
  std::optional<size_t> residual{};
  std::optional<std::pair<double, double>> clamp{};
  // Of one input and one output, both of the result's type.
  std::shared_ptr<const TileProgram> activation{};
};

}  // namespace lanewise

#endif  // LANEWISE_OPSET_SCHEMA_FUSION_H_
