#include "dispatch/attention/key_blocks.h"

#include <algorithm>

#include "dispatch/product/scaled_rows.h"

namespace lanewise {

KeyBlocks::KeyBlocks(Device& device, const AttentionLayout& layout)
    : device_(device),
      layout_(layout),
      plain_(device.kernels().matmul[TypeIndex(layout.wide)]),
      scaled_(device.kernels().scaled),
      panel_width_(plain_.panel_width()),
      values_width_(PackedWidth(layout.lanes, panel_width_, layout.width)),
      scaled_keys_(std::min(layout.attention.before, layout.attention.after) < Attention::kUnbounded
                       ? 128
                       : kKeys) {
  // A block is sized for floats, since the operands of a scaled product take less room.
  const size_t keys = std::min(kKeys, layout.keys);
  values_offset_ =
      kAlignment +
      RoundUp(RoundUp(keys, panel_width_) * layout.depth * layout.wide_size, kAlignment);
  values_bytes_ =
      RoundUp(keys * RoundUp(layout.width, values_width_) * layout.wide_size, kAlignment);
}

void KeyBlocks::Pack(size_t head, const Block& block) {
  const AttentionLayout& l = layout_;
  const size_t count = block.keys.size();
  const size_t all = l.SeenByHead(head).size();
  Header& header = *static_cast<Header*>(block.memory);

  const UnpackedMatrix k{l.k.type(), l.k.Contiguous(head, 0, block.keys.first), l.depth, count};
  void* keys = AddBytes(block.memory, kAlignment);
  header.scaled_keys = l.depth <= kMostScaledDepth &&
                       ScalesProduct(device_, l.wide, l.depth, all) && packer_.Pack(k, keys);
  if (!header.scaled_keys) PackPlain(k, panel_width_, l.depth * panel_width_, keys);

  const UnpackedMatrix v{l.v.type(), l.v.Contiguous(head, block.keys.first), count, l.width};
  void* values = AddBytes(block.memory, values_offset_);
  header.scaled_values =
      ComputeType(v.type) == l.wide && ScalesProduct(device_, l.wide, all, l.width);
  void* part = values;
  for (size_t key = 0; key < count && header.scaled_values; key += scaled_keys_) {
    const size_t depth = std::min(scaled_keys_, count - key);
    header.scaled_values =
        packer_.Pack({v.type, v.matrix.From(key, 0, v.type), depth, l.width}, part);
    part = AddBytes(part, packer_.PackedBytes(depth, l.width));
  }
  if (!header.scaled_values) PackPlain(v, values_width_, count * values_width_, values);
}

void KeyBlocks::PackPlain(UnpackedMatrix b, size_t panel_width, size_t panel_stride, void* packed) {
  if (b.type != layout_.wide) {
    b.matrix = CastMatrix({device_.kernels(), b.type, layout_.wide}, b.matrix, b.depth, b.columns,
                          scratch_.Reserve(layout_.wide, b.depth * b.columns));
  }
  plain_.pack({b.depth, b.columns, b.matrix.data, b.matrix.row_stride, b.matrix.column_stride,
               packed, panel_width, panel_stride});
}

KeyRange KeyBlocks::Covering(const Block& block, KeyRange seen) const {
  const Header& header = HeaderOf(block);
  // All these are powers of two. A product starts at a panel, and a scaled one also ends with one.
  // Starting at a multiple of kWeightSums keeps the width of a panel from changing any bit.
  const size_t end_unit = std::max(header.scaled_keys ? scaled_.panel_width : 1,
                                   header.scaled_values ? scaled_keys_ : 1);
  const size_t first_unit = std::max({end_unit, panel_width_, kWeightSums});
  const size_t origin = block.keys.first;
  return block.keys.Within({origin + ((seen.first - origin) & ~(first_unit - 1)),
                            origin + ((seen.end - origin + end_unit - 1) & ~(end_unit - 1))});
}

void KeyBlocks::Score(const Block& block, KeyRange keys, const void* q, size_t rows,
                      const void* bias, void* scores, size_t stride,
                      const std::array<RowsAhead, 2>* ahead) {
  const size_t depth = layout_.depth;
  const size_t skipped = keys.first - block.keys.first;
  const void* packed = AddBytes(block.memory, kAlignment);
  if (HeaderOf(block).scaled_keys) {
    return MultiplyScaled({q, rows, depth, depth},
                          AddBytes(packed, skipped * ScaledColumnBytes(depth)), keys.size(), scores,
                          stride, false, bias);
  }
  plain_.multiply({.rows = rows,
                   .columns = stride,
                   .depth = depth,
                   .a = q,
                   .a_row_stride = depth,
                   .a_depth_stride = 1,
                   .b = AddBytes(packed, skipped * depth * layout_.wide_size),
                   .b_depth_stride = panel_width_,
                   .b_panel_stride = depth * panel_width_,
                   .c = scores,
                   .c_stride = stride,
                   .finishing = {bias},
                   .rows_ahead = ahead});
}

void KeyBlocks::AddValues(const Block& block, KeyRange keys, KeyRange seen, const void* weights,
                          size_t rows, size_t stride, void* values) {
  const AttentionLayout& l = layout_;
  const void* packed = AddBytes(block.memory, values_offset_);
  if (HeaderOf(block).scaled_values) {
    const size_t part_bytes = packer_.PackedBytes(scaled_keys_, l.width);
    for (size_t i = (seen.first - block.keys.first) / scaled_keys_;; ++i) {
      const KeyRange part = block.keys.Part(i, scaled_keys_);
      MultiplyScaled(
          {AddBytes(weights, (part.first - keys.first) * l.wide_size), rows, part.size(), stride},
          AddBytes(packed, i * part_bytes), l.width, values, l.totals_stride, true);
      if (part.end >= seen.end) return;
    }
  }
  plain_.multiply(
      {.rows = rows,
       .columns = RoundUp(l.width, l.lanes),
       .depth = seen.size(),
       .a = AddBytes(weights, (seen.first - keys.first) * l.wide_size),
       .a_row_stride = stride,
       .a_depth_stride = 1,
       .b = AddBytes(packed, (seen.first - block.keys.first) * values_width_ * l.wide_size),
       .b_depth_stride = values_width_,
       .b_panel_stride = block.keys.size() * values_width_,
       .c = values,
       .c_stride = l.totals_stride,
       .accumulate = true});
}

void KeyBlocks::MultiplyScaled(const MatrixView& a, const void* b, size_t columns, void* c,
                               size_t c_stride, bool accumulate, const void* bias) {
  const ScaledRowLayout rows(a.columns);
  void* converted = scratch_.Reserve(kScaledType, a.rows * rows.row_length());
  (device_.has_dot_products() ? scaled_.multiply_with_dot_products : scaled_.multiply)(
      {.rows = a.rows,
       .columns = RoundUp(columns, scaled_.lanes),
       .depth = RoundUp(a.columns, kScaledDepthUnit),
       .a = rows.Block({converted, rows.row_length()}, 0),
       .unconverted = a,
       .b = b,
       .ahead = b,
       .c = static_cast<float*>(c),
       .c_stride = c_stride,
       .accumulate = accumulate,
       .finishing = {bias}});
}

}  // namespace lanewise
