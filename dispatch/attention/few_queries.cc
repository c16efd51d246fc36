#include "dispatch/attention/few_queries.h"

#include <algorithm>

#include "dispatch/attention/online_softmax.h"

namespace lanewise {
namespace {

// Pieces have some 512 keys, since memory is read fastest in long streams. Their number is even, so
// that two threads get equal shares.
size_t PieceCount(size_t keys) {
  return keys <= 64 ? 1 : 2 * std::max<size_t>((keys + 512) / 1024, 1);
}

void MultiplyThin(const Device& device, ThinProduct product, ElementType type, const Matrix& b) {
  const ThinKernels& kernels = device.kernels().attention.thin[TypeIndex(type)];
  const bool by_rows = b.column_stride == 1;
  product.b = b.data;
  product.prefetches = device.prefetches_far();
  product.b_stride = by_rows ? b.row_stride : b.column_stride;
  (by_rows ? kernels.by_rows : kernels.by_columns)(product);
}

class PieceTotals {
 public:
  PieceTotals(Device& device, const AttentionLayout& layout)
      : device_(device),
        layout_(layout),
        rows_(layout.heads_per_group * layout.queries),
        pieces_(PieceCount(layout.MostKeysSeen())),
        piece_keys_(DivideUp(layout.MostKeysSeen(), pieces_)),
        // Each piece's memory has cache lines of its own.
        piece_stride_(rows_ * layout.totals_stride + RoundUp(rows_, kWeightSums)),
        memory_(device.cache().Allocate(
            ElementType::kFloat32,
            {static_cast<int64_t>(layout.groups), static_cast<int64_t>(pieces_),
             static_cast<int64_t>(piece_stride_)})),
        data_(static_cast<float*>(memory_.mutable_data())) {}

  size_t pieces() const { return pieces_; }
  size_t piece_keys() const { return piece_keys_; }

  // Computes these pieces, counting through all groups.
  void Compute(size_t begin, size_t end) const {
    const AttentionLayout& l = layout_;
    OnlineSoftmax softmax(device_, l);
    SmallScratch<8192> scratch(device_);
    const size_t room = rows_ * RoundUp(piece_keys_, l.lanes);
    auto* scores = static_cast<float*>(scratch.Reserve(l.wide, room + rows_ * l.depth));
    float* q = scores + room;
    for (size_t group = begin / pieces_; begin < end; ++group) {
      const size_t head = group * l.heads_per_group;
      for (size_t i = 0; i < l.heads_per_group; ++i)
        softmax.LoadQueries({head + i, 0, l.queries}, q + i * l.queries * l.depth);
      const KeyRange seen = l.SeenByHead(head);
      const Matrix k = l.k.Contiguous(head);
      const Matrix v = l.v.Contiguous(head);
      for (; begin < std::min(end, (group + 1) * pieces_); ++begin) {
        const size_t piece = begin - group * pieces_;
        const KeyRange keys = seen.Part(piece, piece_keys_);
        const RunningTotals running = TotalsOf(begin);
        for (size_t i = 0; i < l.heads_per_group; ++i)
          softmax.Start({head + i, 0, l.queries}, softmax.From(running, i * l.queries), piece == 0);
        if (keys.size() == 0) continue;
        const size_t stride = RoundUp(keys.size(), l.lanes);
        const Matrix values = v.From(keys.first, 0, l.v.type());
        MultiplyThin(
            device_,
            {rows_, l.depth, keys.size(), q, l.depth, nullptr, 0, scores, stride, values.data},
            l.k.type(), k.From(0, keys.first, l.k.type()));
        for (size_t i = 0; i < l.heads_per_group; ++i) {
          const size_t row = i * l.queries;
          softmax.kernels().weigh(
              softmax.Adjust({head + i, 0, l.queries}, keys, scores + row * stride, stride),
              softmax.From(running, row));
        }
        MultiplyThin(device_,
                     {rows_, keys.size(), l.width, scores, stride, nullptr, 0,
                      static_cast<float*>(softmax.ValuesOf(running)), running.stride,
                      begin + 1 < end ? FirstKeyOf(begin + 1) : nullptr},
                     l.v.type(), values);
      }
    }
  }

  // Writes the results of these groups.
  void Merge(size_t begin, size_t end) const {
    const AttentionLayout& l = layout_;
    OnlineSoftmax softmax(device_, l);
    SmallScratch<1024> scratch(device_);
    const size_t stride = RoundUp(pieces_, l.lanes);
    auto* weights = static_cast<float*>(scratch.Reserve(l.wide, stride + l.totals_stride));
    float maximum = 0;
    const RunningTotals merged{&maximum, weights + stride, l.totals_stride};
    for (size_t group = begin; group < end; ++group) {
      const RunningTotals first = TotalsOf(group * pieces_);
      for (size_t row = 0; row < rows_; ++row) {
        const RunningTotals own = softmax.From(first, row);
        for (size_t piece = 0; piece < pieces_; ++piece)
          weights[piece] = static_cast<const float*>(own.maxima)[piece * piece_stride_];
        const QueryBand query{group * l.heads_per_group + row / l.queries, row % l.queries, 1};
        softmax.Start(query, merged, false);
        softmax.kernels().weigh({weights, 1, pieces_, stride, 0, Attention::kUnbounded}, merged);
        MultiplyThin(device_,
                     {1, pieces_, l.totals_stride, weights, stride, nullptr, 0,
                      static_cast<float*>(merged.totals), merged.stride},
                     l.wide, {own.totals, piece_stride_});
        softmax.Finish(query, merged);
      }
    }
  }

 private:
  // Null for an empty piece.
  const void* FirstKeyOf(size_t piece) const {
    const size_t head = piece / pieces_ * layout_.heads_per_group;
    const KeyRange keys = layout_.SeenByHead(head).Part(piece % pieces_, piece_keys_);
    if (keys.size() == 0) return nullptr;
    return layout_.k.Contiguous(head).From(0, keys.first, layout_.k.type()).data;
  }

  RunningTotals TotalsOf(size_t piece) const {
    float* totals = data_ + piece * piece_stride_;
    return {totals + rows_ * layout_.totals_stride, totals, layout_.totals_stride};
  }

  Device& device_;
  const AttentionLayout& layout_;
  // The queries of a group.
  size_t rows_;
  // The number of pieces in a group. It is at least 1, since the first piece holds the sink.
  size_t pieces_;
  size_t piece_keys_;
  size_t piece_stride_;
  Tensor memory_;
  float* data_;
};

}  // namespace

void AttendWithFewQueries(Device& device, const AttentionLayout& layout) {
  const PieceTotals totals(device, layout);
  const size_t rows = layout.heads_per_group * layout.queries;
  // K and V come from memory, which takes as long as the arithmetic for a dozen rows or more.
  const size_t work =
      (totals.piece_keys() + 8) * (layout.depth + layout.width + 16) * (rows + 16) / 2;
  device.ParallelFor(layout.groups * totals.pieces(), work,
                     [&](size_t begin, size_t end) { totals.Compute(begin, end); });
  device.ParallelFor(layout.groups, rows * (totals.pieces() + 8) * layout.totals_stride,
                     [&](size_t begin, size_t end) { totals.Merge(begin, end); });
}

}  // namespace lanewise
