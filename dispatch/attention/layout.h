#ifndef LANEWISE_DISPATCH_ATTENTION_LAYOUT_H_
#define LANEWISE_DISPATCH_ATTENTION_LAYOUT_H_

#include <algorithm>
#include <array>

#include "dispatch/attention/attention.h"
#include "dispatch/product/product.h"

namespace lanewise {

// An operand of attention as one matrix for each head.
class HeadMatrices {
 public:
  HeadMatrices() {}  // NOLINT(modernize-use-equals-default): that would zero all the axes.
  // The heads are numbered by the leading axes of `grouping`, to which `view` broadcasts.
  HeadMatrices(ElementType type, const void* data, const View& view, const Shape& grouping);

  ElementType type() const { return type_; }
  // How many neighbouring heads have the same matrix.
  size_t sharing() const { return rank_ != 0 && axes_[0].stride == 0 ? axes_[0].count : 1; }

  // That head's matrix, from that row and column on. Along an axis of length 1 its stride is 0.
  Matrix At(size_t head, size_t row = 0, size_t column = 0) const {
    size_t offset = 0;
    for (size_t i = 0; i + 1 < rank_; head /= axes_[i++].count)
      offset += head % axes_[i].count * axes_[i].stride;
    if (rank_ != 0) offset += head * axes_[rank_ - 1].stride;
    offset += row * first_.row_stride + column * first_.column_stride;
    return {AddBytes(first_.data, offset * ElementSize(type_)), first_.row_stride,
            first_.column_stride};
  }
  // The same for an operand that does not broadcast within a head, with one of its strides 1.
  Matrix Contiguous(size_t head, size_t row = 0, size_t column = 0) const {
    Matrix matrix = At(head, row, column);
    if (matrix.column_stride == 0) matrix.column_stride = 1;
    if (matrix.row_stride == 0) matrix.row_stride = 1;
    return matrix;
  }

 private:
  struct Axis {
    size_t count;
    size_t stride;
  };

  ElementType type_;
  Matrix first_;
  // The innermost comes first. Axes are merged where they can be, since each costs a division.
  size_t rank_;
  std::array<Axis, kMaxRank> axes_;
};

// The keys from `first` up to `end`.
struct KeyRange {
  size_t first;
  size_t end;

  size_t size() const { return end - first; }
  // It is empty if the two do not meet.
  KeyRange Within(KeyRange other) const {
    const size_t start = std::max(first, other.first);
    return {start, std::max(start, std::min(end, other.end))};
  }
  KeyRange Part(size_t i, size_t length) const {
    return Within({first + i * length, first + (i + 1) * length});
  }
};

// The sizes of an Attention, and where its heads lie.
struct AttentionLayout {
  AttentionLayout(const Device& device, const Attention& problem, const View& result_view,
                  void* output);

  Attention::Sequence SequenceOf(size_t head) const {
    if (attention.sequences.empty()) return {static_cast<int64_t>(keys), 0};
    return attention.sequences[heads_per_sequence == heads ? 0 : head / heads_per_sequence];
  }
  // The keys that any of `count` queries sees, from `query` on.
  KeyRange SeenBy(const Attention::Sequence& sequence, size_t query, size_t count) const;
  KeyRange SeenByHead(size_t head) const { return SeenBy(SequenceOf(head), 0, queries); }
  // The most keys that the queries of any one head see.
  size_t MostKeysSeen() const;

  const Attention& attention;
  // The compute type, its size, and how many a vector holds.
  ElementType wide;
  size_t wide_size;
  size_t lanes;
  HeadMatrices q;
  HeadMatrices k;
  HeadMatrices v;
  HeadMatrices result;
  std::array<HeadMatrices, Attention::kMostOthers> others;
  size_t heads;
  size_t heads_per_sequence;
  size_t heads_per_group;
  size_t groups;
  size_t queries;
  size_t keys;
  size_t depth;
  size_t width;
  // The length of one query's totals, with room for whole vectors of values.
  size_t totals_stride;
};

}  // namespace lanewise

#endif  // LANEWISE_DISPATCH_ATTENTION_LAYOUT_H_
