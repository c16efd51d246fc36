#include "dispatch/attention/attention.h"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "core/tensor_internals.h"
#include "dispatch/cpu.h"
#include "dispatch/elementwise/elementwise.h"
#include "dispatch/product/matrix_of.h"

namespace lanewise {
namespace {

// An operand as one matrix for each head.
class Heads {
 public:
  // The heads are numbered by the leading axes of `grouping`, to which those of `view` broadcast.
  Heads(const void* data, const View& view, const Shape& grouping, ElementType type)
      : matrix_(MatrixOf(view, data)),
        batch_(grouping.dims().first(grouping.rank() - 2)),
        strides_(view.StridesWithin(batch_, view.shape.rank() - 2)),
        size_(ElementSize(type)) {}

  // That head's matrix, from that row on.
  Matrix At(size_t head, size_t row = 0) const {
    const auto offset =
        static_cast<size_t>(OffsetAt(batch_, batch_.rank(), strides_, static_cast<int64_t>(head)));
    return {AddBytes(matrix_.data, (offset + row * matrix_.row_stride) * size_), matrix_.row_stride,
            matrix_.column_stride};
  }

 private:
  Matrix matrix_;
  Shape batch_;
  Strides strides_;
  size_t size_;
};

// The K or the V of one head at a time, as the B of a product. Under the fast precision it is
// packed once for all blocks of queries that a thread takes in a row.
class HeadOperand {
 public:
  HeadOperand(Device& device, const Heads& heads, ElementType type, size_t depth, size_t columns)
      : heads_(heads),
        stored_{type, {}, depth, columns},
        scales_(ScalesProduct(device, type, depth, columns)),
        packer_(device),
        packed_(device) {}

  void SetAsB(size_t head, Product& product) {
    const Matrix matrix = heads_.At(head);
    if (scales_ && matrix.data != stored_.matrix.data) {
      stored_.matrix = matrix;
      void* packed = packed_.Reserve(packer_.PackedBytes(stored_.depth, stored_.columns));
      scaled_ = packer_.Pack(stored_, packed) ? packed : nullptr;
    }
    product.types.b = scaled_ != nullptr ? kScaledType : stored_.type;
    product.b = scaled_ != nullptr ? Matrix{.data = scaled_, .packed = true} : matrix;
  }

 private:
  const Heads& heads_;
  UnpackedMatrix stored_;
  bool scales_;
  ScaledPacker packer_;
  Scratch packed_;
  // Null if the head's values are out of range for a scaled product.
  const void* scaled_ = nullptr;
};

// Makes `part` the part of an operand that broadcasts to some rows of one head's scores.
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

void Attend(Device& device, const Attention& attention, const View& result, void* output) {
  const ElementType type = attention.type;
  const ElementType wide = ComputeType(type);
  const Shape& q_shape = attention.q.view.shape;
  const Heads q(attention.q.data, attention.q.view, q_shape, type);
  const Heads k(attention.k.data, attention.k.view, q_shape, type);
  const Heads v(attention.v.data, attention.v.view, result.shape, type);
  const Heads results(output, result, result.shape, type);
  const auto head_count = static_cast<size_t>(q_shape.Product(0, q_shape.rank() - 2));
  const auto queries = static_cast<size_t>(q_shape[q_shape.rank() - 2]);
  const auto keys = static_cast<size_t>(attention.k.view.shape.back());
  const auto depth = static_cast<size_t>(q_shape.back());
  const auto width = static_cast<size_t>(result.shape.back());

  // K and V are packed again for each block of queries, so a block has at least this many.
  constexpr size_t kLeastBlock = 96;
  const size_t blocks =
      DivideUp(queries, std::max(L2CacheBytes() / 3 / (keys * ElementSize(wide)), kLeastBlock));
  const size_t block = std::min(
      queries, RoundUp(DivideUp(queries, blocks), ChooseProductKernel(device, type).tile_rows()));
  const size_t per_head = DivideUp(queries, block);
  const size_t work = ProductWork(wide, block, depth + width + 32, keys);
  const ProductTypes to_scores{type, type, wide};
  const ProductTypes to_result{wide, type, type};
  device.ParallelFor(head_count * per_head, work, [&](size_t begin, size_t end) {
    Multiplier multiplier(device, type);
    HeadOperand keys_of(device, k, type, depth, keys);
    HeadOperand values_of(device, v, type, keys, width);
    Tensor scores;
    std::array<Tensor, Attention::kMostOthers> parts;
    std::array<const Tensor*, 1 + Attention::kMostOthers> operands{&scores};
    for (size_t task = begin; task < end; ++task) {
      const size_t head = task / per_head;
      const size_t row = task % per_head * block;
      const size_t rows = std::min(block, queries - row);
      TensorInternals::Clear(scores);
      device.cache().Allocate(scores, wide,
                              {static_cast<int64_t>(rows), static_cast<int64_t>(keys)});
      Product scoring{to_scores, rows, depth, keys, q.At(head, row), {}, scores.mutable_data(),
                      keys};
      keys_of.SetAsB(head, scoring);
      multiplier.Run(scoring);
      for (size_t i = 0; i < attention.other_count; ++i) {
        ViewRows(*attention.others[i].tensor, attention.others[i].scores, head, row, rows,
                 parts[i]);
        operands[1 + i] = &parts[i];
      }
      if (attention.scoring != nullptr)
        RunProgramSerially(device.kernels(), *attention.scoring,
                           {operands.data(), 1 + attention.other_count}, scores);
      device.kernels().normalize.softmax[TypeIndex(wide)].each_row(
          {scores.data(), rows, keys, keys}, {}, scores.mutable_data());
      if (attention.clears_nan) ClearRowsOfNan(device, scores);
      const Matrix into = results.At(head, row);
      Product weighing{to_result,
                       rows,
                       keys,
                       width,
                       {scores.data(), keys},
                       {},
                       const_cast<void*>(into.data),
                       into.row_stride};
      values_of.SetAsB(head, weighing);
      multiplier.Run(weighing);
    }
  });
}

}  // namespace lanewise
