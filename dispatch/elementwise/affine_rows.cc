#include "dispatch/elementwise/affine_rows.h"

#include <algorithm>
#include <array>
#include <optional>
#include <utility>

#include "dispatch/interruption.h"

namespace lanewise {
namespace {

// Threads share out whole rows, so rows must not be long. A kernel call may get only one matrix, so
// a matrix must have several rows.
constexpr int64_t kMostAffineColumns = 16384;
constexpr int64_t kLeastAffineRows = 8;

// An operand, and the axes along which it varies.
struct AffineOperand {
  const float* data;
  AxisMask axes = 0;

  // From that row on, counting the rows of all matrices.
  AffineRows::Operand From(const Shape& shape, size_t row) const {
    const size_t last = shape.rank() - 1;
    const auto row_length = static_cast<size_t>(HasAxis(axes, last) ? shape.back() : 1);
    size_t offset = 0;
    for (size_t axis = last, stride = row_length; axis-- > 0;) {
      const auto dim = static_cast<size_t>(shape[axis]);
      if (HasAxis(axes, axis)) offset += row % dim * std::exchange(stride, stride * dim);
      row /= dim;
    }
    return {data + offset, HasAxis(axes, last - 1) ? row_length : 0, MatrixStep(shape)};
  }

  // The elements between two matrices that are neighbours along the third axis from the end.
  size_t MatrixStep(const Shape& shape) const {
    const size_t rank = shape.rank();
    if (rank < 3 || !HasAxis(axes, rank - 3)) return 0;
    const auto extent = [&](size_t axis) { return HasAxis(axes, axis) ? shape[axis] : 1; };
    return static_cast<size_t>(extent(rank - 2) * extent(rank - 1));
  }
};

// x, and then the terms.
using AffineOperands = std::array<AffineOperand, 4>;

std::optional<AffineOperands> MatchAffine(const ElementwiseProgram& program, size_t last_axis,
                                          std::span<const AxisMask> masks,
                                          std::span<const Tensor* const> inputs) {
  static constexpr std::array kOrder{ChainOp::kSub, ChainOp::kMul, ChainOp::kAdd};
  // The operands for a missing Sub, Mul or Add. They change no number, and no zero's sign.
  static constexpr std::array kIdentities{0.0f, 1.0f, -0.0f};
  AffineOperands operands{{{}, {kIdentities.data()}, {&kIdentities[1]}, {&kIdentities[2]}}};
  const auto operand_in = [&](size_t r) -> AffineOperand {
    if (r < inputs.size()) return {static_cast<const float*>(inputs[r]->data()), masks[r]};
    if (r < program.operand_count() || r >= program.first_temporary()) return {};
    return {reinterpret_cast<const float*>(&program.constants[r - program.operand_count()])};
  };
  const auto* next = kOrder.begin();
  std::optional<size_t> result;
  for (const ElementwiseProgram::Instruction& instruction : program.instructions) {
    const auto* found = std::find(next, kOrder.end(), instruction.chain_op);
    if (found == kOrder.end()) return std::nullopt;
    next = found + 1;
    const auto is_running = [&](size_t r) {
      return result ? r == *result : HasAxis(operand_in(r).axes, last_axis);
    };
    auto [running, other, unused] = instruction.inputs;
    if (*found != ChainOp::kSub && !is_running(running)) std::swap(running, other);
    const AffineOperand term = operand_in(other);
    if (!is_running(running) || term.data == nullptr || HasAxis(term.axes, last_axis))
      return std::nullopt;
    if (!result) operands[0] = operand_in(running);
    operands[static_cast<size_t>(next - kOrder.begin())] = term;
    result = instruction.output;
  }
  return result == inputs.size() ? std::optional(operands) : std::nullopt;
}

}  // namespace

bool TryAffineRows(Device& device, const ElementwiseProgram& program, const Shape& shape,
                   std::span<const AxisMask> masks, std::span<const Tensor* const> inputs,
                   Tensor& output) {
  if (shape.rank() < 2 || program.output_types.size() != 1 || shape.back() > kMostAffineColumns ||
      std::cmp_less(shape.back(), AffineRows::kLeastColumns) ||
      shape[shape.rank() - 2] < kLeastAffineRows)
    return false;
  const std::optional<AffineOperands> operands =
      MatchAffine(program, shape.rank() - 1, masks, inputs);
  if (!operands) return false;
  const auto rows = static_cast<size_t>(shape[shape.rank() - 2]);
  const auto columns = static_cast<size_t>(shape.back());
  const auto stack = static_cast<size_t>(shape.rank() > 2 ? shape[shape.rank() - 3] : 1);
  auto* y = static_cast<float*>(output.mutable_data());
  ParallelForWithChecks(
      device, output.size() / columns, columns, columns * program.worst_work,
      [&](size_t row, size_t end) {
        while (row < end) {
          // Finding a row takes divisions, so one call takes all the whole matrices that it can.
          const size_t count = std::min(end - row, rows - row % rows);
          const size_t matrices =
              count < rows ? 1 : std::min((end - row) / rows, stack - row / rows % stack);
          const auto from = [&](size_t i) { return (*operands)[i].From(shape, row); };
          device.kernels().chain.affine_rows(
              {matrices, count, columns, from(0), {from(1), from(2), from(3)}, y + row * columns});
          row += matrices * count;
        }
      });
  return true;
}

}  // namespace lanewise
