#include "dispatch/attention/online_softmax.h"

#include <algorithm>
#include <cstring>
#include <limits>
#include <utility>

#include "core/tensor_internals.h"
#include "dispatch/elementwise/elementwise.h"
#include "dispatch/product/conversion.h"
#include "dispatch/product/multiplier.h"

namespace lanewise {
namespace {

// Copies `count` elements of each row, and repeats the last of them up to `stride`. Padding with a
// made-up value, such as a zero divisor, could make Attention::scoring fail.
void CopyPadded(const Matrix& from, size_t rows, size_t count, size_t element_size, void* to,
                size_t stride) {
  WithKnownSize(element_size, [&](auto size) {
    for (size_t row = 0; row < rows; ++row, to = AddBytes(to, stride * size)) {
      const void* source = AddBytes(from.data, row * from.row_stride * size);
      std::memcpy(to, source, count * size);
      for (size_t i = count; i < stride; ++i)
        std::memcpy(AddBytes(to, i * size), AddBytes(source, (count - 1) * size), size);
    }
  });
}

// Whether a program of two inputs is their sum in float32.
bool OnlyAddsItsInputs(const ElementwiseProgram& program) {
  const ElementwiseProgram::Instruction& first = program.instructions.front();
  return program.instructions.size() == 1 && first.chain_op == ChainOp::kAdd &&
         std::minmax({first.inputs[0], first.inputs[1]}) == std::pair<uint8_t, uint8_t>(0, 1);
}

}  // namespace

void OnlineSoftmax::LoadQueries(QueryBand band, void* rows) {
  const size_t depth = layout_.depth;
  Matrix q = layout_.q.Contiguous(band.head, band.first);
  if (layout_.q.type() != layout_.wide) {
    q = CastMatrix(
        {device_.kernels(), layout_.q.type(), layout_.wide}, q, band.count, depth,
        q.column_stride == 1 ? rows : scratch_.Reserve(layout_.wide, band.count * depth));
  }
  if (q.column_stride != 1) {
    CopyMatrix(device_.kernels(), layout_.wide, q, band.count, depth, rows, depth);
    q = {rows, depth};
  }
  kernels_.scale({q.data, band.count, depth, q.row_stride}, layout_.attention.scale, rows, depth);
}

void OnlineSoftmax::Start(QueryBand band, const RunningTotals& running, bool with_sink) const {
  std::memset(running.totals, 0, band.count * running.stride * layout_.wide_size);
  const std::span<const float> sinks = layout_.attention.sinks;
  constexpr float kNone = -std::numeric_limits<float>::infinity();
  const float sink = sinks.empty() || !with_sink ? kNone : sinks[band.head % sinks.size()];
  if (layout_.wide == ElementType::kFloat64) {
    std::fill_n(static_cast<double*>(running.maxima), band.count, kNone);
    return;
  }
  std::fill_n(static_cast<float*>(running.maxima), band.count, sink);
  // The sink's own weight is 1, or NaN if the sink is NaN or +infinity.
  for (size_t row = 0; row < band.count && sink != kNone; ++row)
    static_cast<float*>(running.totals)[row * running.stride] = 1 + sink * 0;
}

ScoreBand OnlineSoftmax::BandOf(QueryBand band, KeyRange keys, void* scores, size_t stride) const {
  const Attention& attention = layout_.attention;
  const int64_t own = layout_.SequenceOf(band.head).position + static_cast<int64_t>(band.first) -
                      static_cast<int64_t>(keys.first);
  return {
      scores, band.count, keys.size(), stride, own - attention.before, own + attention.after + 1};
}

ScoreBand OnlineSoftmax::Adjust(QueryBand band, KeyRange keys, void* scores, size_t stride) {
  if (layout_.attention.scoring != nullptr && keys.size() != 0)
    RunScoring(band, keys, scores, stride);
  return BandOf(band, keys, scores, stride);
}

const void* OnlineSoftmax::AddedRow(QueryBand band, KeyRange keys, size_t stride) {
  if (layout_.attention.other_count != 1 || !OnlyAddsItsInputs(*layout_.attention.scoring))
    return nullptr;
  const Matrix row = layout_.others[0].At(band.head, band.first, keys.first);
  if (row.row_stride != 0 || row.column_stride == 0) return nullptr;
  if (keys.size() == stride) return row.data;
  void* padded = scratch_.Reserve(layout_.wide, stride);
  CopyPadded(row, 1, keys.size(), layout_.wide_size, padded, stride);
  return padded;
}

void OnlineSoftmax::RunScoring(QueryBand band, KeyRange keys, void* scores, size_t stride) {
  const size_t count = layout_.attention.other_count;
  std::array<Tensor, 1 + Attention::kMostOthers> parts;
  std::array<const Tensor*, 1 + Attention::kMostOthers> operands;
  const auto set = [&](size_t i, ElementType type, size_t rows, size_t columns, const void* data) {
    TensorInternals::Assign(parts[i], type,
                            {static_cast<int64_t>(rows), static_cast<int64_t>(columns)},
                            const_cast<void*>(data), {});
    operands[i] = &parts[i];
  };
  set(0, layout_.wide, band.count, stride, scores);
  const size_t room = band.count * stride * sizeof(double);
  for (size_t i = 0; i < count; ++i) {
    const ElementType type = layout_.others[i].type();
    Matrix part = layout_.others[i].At(band.head, band.first, keys.first);
    const size_t rows = part.row_stride != 0 ? band.count : 1;
    const size_t columns = part.column_stride != 0 ? stride : 1;
    // A program takes dense tensors.
    if (columns != 1 && (keys.size() != stride || (rows != 1 && part.row_stride != stride))) {
      void* copy = AddBytes(scratch_.Reserve(count * room), i * room);
      CopyPadded(part, rows, keys.size(), ElementSize(type), copy, stride);
      part.data = copy;
    }
    set(1 + i, type, rows, columns, part.data);
  }
  RunProgramSerially(device_.kernels(), *layout_.attention.scoring, {operands.data(), 1 + count},
                     parts[0]);
}

const void* OnlineSoftmax::ResultWithoutWeights(size_t head) {
  const AttentionLayout& l = layout_;
  const size_t keys = l.attention.empty_rows == EmptyRows::kZerosAlsoForNan ? l.keys : 0;
  const size_t bytes = (l.width + keys) * l.wide_size;
  void* result = std::memset(scratch_.Reserve(bytes), 0, bytes);
  if (keys != 0) {
    Multiplier(device_, l.wide)
        .Run({{l.wide, l.v.type(), l.wide},
              1,
              keys,
              l.width,
              {AddBytes(result, l.width * l.wide_size), keys},
              l.v.Contiguous(head),
              result,
              l.width});
  }
  return result;
}

void OnlineSoftmax::Finish(QueryBand band, const RunningTotals& running, void* values,
                           size_t values_stride) {
  const size_t width = layout_.width;
  const Matrix result = layout_.result.At(band.head, band.first);
  const bool narrows = layout_.result.type() != layout_.wide;
  void* quotients = narrows ? values : const_cast<void*>(result.data);
  const size_t stride = narrows ? values_stride : result.row_stride;
  const size_t size = layout_.wide_size;
  const void* empty = nullptr;
  for (size_t row = 0; row < band.count; ++row) {
    row += kernels_.divide(
        {{AddBytes(values, row * values_stride * size), band.count - row, width, values_stride},
         From(running, row).totals,
         running.stride,
         layout_.attention.empty_rows,
         AddBytes(quotients, row * stride * size),
         stride});
    if (row == band.count) break;
    if (empty == nullptr) empty = ResultWithoutWeights(band.head);
    std::memcpy(AddBytes(quotients, row * stride * size), empty, width * size);
  }
  if (narrows) {
    BlockCaster(device_.kernels(), layout_.wide, layout_.result.type())(
        {quotients, band.count, width, values_stride}, const_cast<void*>(result.data),
        result.row_stride);
  }
}

}  // namespace lanewise
