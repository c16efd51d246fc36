#include "dispatch/line/line_blocks.h"

#include <bit>

namespace lanewise {

LineBlocks::LineBlocks(const AxisSplit& split, size_t element_size, size_t most_elements,
                       size_t most_lines)
    : split_(split),
      outer_stride_(split.outer_stride != 0 ? split.outer_stride : split.length * split.inner),
      length_stride_(split.length_stride != 0 ? split.length_stride : split.inner),
      element_size_(element_size),
      piece_length_(split.length) {
  transposes_ = are_rows() && split.length > 0 && split.length <= kLongestTransposedRow;
  size_t longest = most_elements;
  if (are_rows()) {
    const size_t fitting = kRowBlockBytes / element_size / std::max<size_t>(split.length, 1);
    width_ = std::clamp<size_t>(transposes_ ? fitting / 16 * 16 : fitting, 1, most_lines);
  } else {
    const size_t strips = DivideUp(split.inner, most_lines);
    width_ = std::min(split.inner, RoundUp(DivideUp(split.inner, strips), 16));
    // A narrow block costs as much as one of whole vectors.
    longest /= RoundUp(width_, 16);
  }
  if (split.length <= longest) return;
  piece_length_ = std::bit_floor(longest);
  pieces_ = DivideUp(split.length, piece_length_);
}

size_t LineBlocks::groups() const {
  return are_rows() ? DivideUp(split_.outer, width_)
                    : split_.outer * DivideUp(split_.inner, width_);
}

LineBlock LineBlocks::At(size_t group, size_t piece) const {
  const size_t start = piece * piece_length_;
  const size_t length = std::min(piece_length_, split_.length - start);
  // Columns are neighbours only within one step of the outer axis.
  const size_t neighbours = are_rows() ? split_.outer : split_.inner;
  if (neighbours <= width_) return {group * neighbours, neighbours, start, length};
  const size_t strips = DivideUp(neighbours, width_);
  const size_t first = group % strips * width_;
  return {group / strips * neighbours + first, std::min(width_, neighbours - first), start, length};
}

LineBlock LineBlocks::InStoredOrder(size_t number) const {
  if (pieces_ == 1) return At(number, 0);
  const size_t strips = are_rows() ? 1 : DivideUp(split_.inner, width_);
  return At(number / strips / pieces_ * strips + number % strips, number / strips % pieces_);
}

void CombinePieces(const KernelTable& kernels, Reduction reduction, ElementType type, size_t pieces,
                   size_t lines, void* partials) {
  const auto combine = kernels.reduce.For(ReductionOfPartials(reduction), type).each_column;
  for (size_t distance = 1; distance < pieces; distance *= 2) {
    for (size_t piece = 0; piece + distance < pieces; piece += 2 * distance) {
      void* first = AddBytes(partials, piece * lines * ElementSize(type));
      combine({first, 2, lines, distance * lines}, first);
    }
  }
}

}  // namespace lanewise
