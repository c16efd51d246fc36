#include "opset/fused/attention.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <utility>

#include "core/tensor_internals.h"
#include "dispatch/cpu.h"
#include "dispatch/elementwise/elementwise.h"
#include "opset/onnx/product/product_shapes.h"

namespace lanewise {
namespace {

// An operand as a batch of matrices.
struct Heads {
  Matrix matrix;
  Strides batch_strides;

  Heads(const View& view, const void* data, const Shape& batch)
      : matrix(MatrixOf(view, data)),
        batch_strides(view.StridesWithin(batch, view.shape.rank() - 2)) {}

  Matrix At(const Shape& batch, size_t head, size_t row, size_t size) const {
    const auto offset = static_cast<size_t>(
        OffsetAt(batch, batch.rank(), batch_strides, static_cast<int64_t>(head)));
    return {AddBytes(matrix.data, (offset + row * matrix.row_stride) * size), matrix.row_stride,
            matrix.column_stride};
  }
};

// The part of an operand that broadcasts to some rows of one head's scores.
void ViewRows(const Tensor& operand, const Shape& scores, size_t head, size_t row, size_t rows,
              Tensor& part) {
  const size_t rank = scores.rank();
  const Strides strides = View(operand.shape()).StridesWithin(scores, operand.rank());
  const int64_t offset = OffsetAt(scores, rank - 2, strides, static_cast<int64_t>(head)) +
                         static_cast<int64_t>(row) * strides[rank - 2];
  TensorInternals::Assign(
      part, operand.type(),
      {strides[rank - 2] != 0 ? static_cast<int64_t>(rows) : 1,
       strides[rank - 1] != 0 ? scores.back() : 1},
      const_cast<void*>(
          AddBytes(operand.data(), static_cast<size_t>(offset) * ElementSize(operand.type()))),
      {});
}

// Softmax gives a NaN to all of a row or to none.
void ClearRowsOfNan(const Device& device, Tensor& weights) {
  const auto columns = static_cast<size_t>(weights.shape().back());
  const size_t size = ElementSize(weights.type());
  for (size_t first = 0; first < weights.size(); first += columns) {
    if (std::isnan(ScalarValue(device, weights, first)))
      std::memset(AddBytes(weights.mutable_data(), first * size), 0, columns * size);
  }
}

}  // namespace

bool Attention::TryRun(const KernelCall& call) const {
  const size_t rank = call.input(qkv[0].input).rank();
  const auto fits = [&](const Permutation& order) { return order.empty() || order.size() == rank; };
  const auto is_usable = [&](const Operand& operand) {
    return call.input(operand.input).rank() == rank && call.input(operand.input).size() != 0 &&
           fits(operand.permutation);
  };
  if (rank < 2 || !std::ranges::all_of(qkv, is_usable) || !fits(output_permutation) ||
      (softmax_axis != -1 && std::cmp_not_equal(softmax_axis, rank - 1)))
    return false;
  const auto view_of = [&](size_t i) {
    return View(call.input(qkv[i].input).shape(), qkv[i].permutation);
  };
  const std::array views = {view_of(0), view_of(1), view_of(2)};
  const Shape batch = BatchOf(views[0].shape);
  const Shape scores_shape = WithDim(views[0].shape, rank - 1, views[1].shape.back());
  if (views[0].shape.back() != views[1].shape[rank - 2] ||
      views[1].shape.back() != views[2].shape[rank - 2] ||
      !BroadcastsTo(BatchOf(views[1].shape), batch) ||
      !BroadcastsTo(BatchOf(views[2].shape), batch) ||
      std::ranges::any_of(others, [&](size_t input) {
        return !BroadcastsTo(call.input(input).shape(), scores_shape);
      })) {
    return false;
  }

  Device& device = call.device();
  const ElementType type = call.input(qkv[0].input).type();
  const size_t size = ElementSize(type);
  View result(WithDim(views[0].shape, rank - 1, views[2].shape.back()));
  Tensor& output = call.Output(0, type, View(result.shape, output_permutation).shape);
  const Strides stored = DenseStrides(output.shape());
  for (size_t axis = 0; axis < output_permutation.size(); ++axis)
    result.strides[static_cast<size_t>(output_permutation[axis])] = stored[axis];
  const auto heads_of = [&](size_t i) {
    return Heads(views[i], call.input(qkv[i].input).data(), batch);
  };
  const std::array heads = {heads_of(0), heads_of(1), heads_of(2),
                            Heads(result, output.mutable_data(), batch)};

  const auto queries = static_cast<size_t>(scores_shape[rank - 2]);
  const auto keys = static_cast<size_t>(scores_shape.back());
  const auto depth = static_cast<size_t>(views[0].shape.back());
  const auto width = static_cast<size_t>(result.shape.back());
  // K and V are packed for each block of queries, so it is no smaller than this.
  const size_t blocks = DivideUp(queries, std::max<size_t>(L2CacheBytes() / 3 / (keys * size), 96));
  const size_t block = std::min(queries, RoundUp(DivideUp(queries, blocks), 6));
  const size_t per_head = DivideUp(queries, block);
  const size_t work = ProductWork(type, block, depth + width + 32, keys);
  device.ParallelFor(
      static_cast<size_t>(batch.element_count()) * per_head, work, [&](size_t begin, size_t end) {
        Multiplier multiplier(device, type);
        Tensor scores;
        std::array<Tensor, kMostOthers> parts;
        std::array<const Tensor*, 1 + kMostOthers> operands{&scores};
        for (size_t task = begin; task < end; ++task) {
          const size_t head = task / per_head;
          const size_t row = task % per_head * block;
          const size_t rows = std::min(block, queries - row);
          TensorInternals::Clear(scores);
          device.cache().Allocate(scores, type, {static_cast<int64_t>(rows), scores_shape.back()});
          multiplier.Run({type, rows, depth, keys, heads[0].At(batch, head, row, size),
                          heads[1].At(batch, head, 0, size), scores.mutable_data(), keys});
          for (size_t i = 0; i < others.size(); ++i) {
            ViewRows(call.input(others[i]), scores_shape, head, row, rows, parts[i]);
            operands[1 + i] = &parts[i];
          }
          if (scoring)
            RunTileProgramSerially(device.kernels(), *scoring, {operands.data(), 1 + others.size()},
                                   scores);
          device.kernels().normalize.softmax[TypeIndex(type)].each_row(
              {scores.data(), rows, keys, keys}, {}, scores.mutable_data());
          if (clears_nan) ClearRowsOfNan(device, scores);
          const Matrix into = heads[3].At(batch, head, row, size);
          multiplier.Run({type,
                          rows,
                          keys,
                          width,
                          {scores.data(), keys},
                          heads[2].At(batch, head, 0, size),
                          const_cast<void*>(into.data),
                          into.row_stride});
        }
      });
  return true;
}

}  // namespace lanewise
