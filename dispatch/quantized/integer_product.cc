#include "dispatch/quantized/integer_product.h"

#include <algorithm>
#include <array>
#include <optional>

#include "dispatch/cpu.h"
#include "dispatch/interruption.h"
#include "dispatch/product/conversion.h"
#include "dispatch/scratch.h"

namespace lanewise {

namespace {

// The height of a block of A: a whole number of tiles for every method.
constexpr size_t kMostIntegerRows = 270;

// Some rows and columns of one group.
struct IntegerPart {
  size_t group;
  size_t first_row;
  size_t last_row;
  size_t first_column;
  size_t last_column;
};

// Computes parts of one product on one thread. A block of rows meets one block of B after another,
// each of which stays in L2 while the next is fetched.
class IntegerMultiplier {
 public:
  IntegerMultiplier(Device& device, const IntegerProduct& product)
      : device_(device),
        p_(product),
        method_(product.b.method()),
        stride_(product.b.groups() * product.b.columns()),
        panel_width_(method_.tile_vectors * method_.lanes()) {
    if (p_.terms.b_zero_points() != nullptr) ones_.emplace(p_.b.Ones(device));

    const size_t column_bytes = (p_.b.padded_depth() + 1) * method_.element_size();
    // An activation reads the block of the result again, so that must stay in L2 as well.
    const size_t most = p_.epilogue.activation != nullptr ? 768 : 4096;
    most_columns_ =
        std::max(std::min(L2CacheBytes() / 4 / column_bytes, most) / panel_width_, size_t{1}) *
        panel_width_;
  }

  void Run(const IntegerPart& part) {
    const size_t rows = part.last_row - part.first_row;
    const size_t block_rows =
        RoundUp(DivideUp(rows, DivideUp(rows, kMostIntegerRows)), method_.tile_rows);
    // Blocks are equally wide, so that each has the time to fetch the next.
    const size_t columns = part.last_column - part.first_column;
    const size_t block_columns =
        RoundUp(DivideUp(columns, DivideUp(columns, most_columns_)), panel_width_);
    for (size_t row = part.first_row; row < part.last_row; row += block_rows) {
      IntegerBlock block = BlockOfRows(part.group, row, std::min(block_rows, part.last_row - row));
      if (ones_) SumRows(*ones_, block);
      for (size_t column = part.first_column; column < part.last_column; column += block_columns) {
        block.columns = std::min(block_columns, part.last_column - column);
        // After the last block come the next product's weights, which the arena keeps in order.
        const bool starts_over =
            column + block.columns == part.last_column && row + block_rows < part.last_row;
        block.ahead =
            p_.b.PanelsFrom(part.group, starts_over ? part.first_column : column + block.columns);
        block.ahead_bytes =
            starts_over && column == part.first_column ? 0 : block.columns * p_.b.padded_depth();
        RunBlock(block, part.group, row, column);
      }
    }
  }

 private:
  // A block with only its rows of A filled in.
  IntegerBlock BlockOfRows(size_t group, size_t first, size_t count) {
    static constexpr size_t kOneSegment[] = {0};
    const size_t size = method_.element_size();
    IntegerBlock block{
        .rows = count,
        .a = static_cast<const uint8_t*>(p_.a),
        .segment_offsets = std::span(kOneSegment, p_.scattered != nullptr ? 0 : p_.b.segments()),
        .segment_bytes = p_.b.padded_segment_depth() * size};
    if (p_.scattered != nullptr) {
      p_.scattered->locate(first, count, row_offsets_.data());
      block.a += group * p_.scattered->group_offset;
      block.row_offsets = row_offsets_.data();
      block.segment_offsets = std::span(p_.scattered->segment_offsets).first(p_.b.segments());
      return block;
    }

    const size_t depth = p_.b.segment_depth();
    block.a += first * depth;
    block.a_stride = depth * size;
    const uint8_t flip = method_.FlipOf(p_.a_type);
    // A padded row runs on into the next ones, so the last rows need room after them.
    const size_t overrun = p_.b.padded_segment_depth() - depth;
    if (size == 1 && flip == 0 && overrun <= (p_.rows - first - count) * depth) return block;
    auto* converted = static_cast<uint8_t*>(converted_a_.Reserve((count * depth + overrun) * size));
    method_.convert(block.a, count * depth, flip, converted);
    std::fill_n(converted + count * depth * size, overrun * size, 0);
    block.a = converted;
    return block;
  }

  const void* Panels(const IntegerWeights& weights, size_t group, size_t column, size_t columns) {
    const int8_t* bytes = weights.PanelsFrom(group, column);
    if (method_.element_size() == 1) return bytes;
    const size_t count = RoundUp(columns, method_.lanes()) * weights.padded_depth();
    void* widened = widened_b_.Reserve(ElementType::kInt16, count);
    BlockCaster(device_.kernels(), ElementType::kInt8, ElementType::kInt16)(bytes, count, widened);
    return widened;
  }

  void SumRows(const IntegerWeights& ones, IntegerBlock block) {
    static constexpr std::array<int32_t, kMostLanes> kNoOffsets{};
    block.columns = 1;
    block.b = Panels(ones, 0, 0, 1);
    block.c = row_sums_.data();
    block.c_stride = 1;
    block.finishing = {.offsets = kNoOffsets.data()};
    method_.multiply(block);
  }

  void RunBlock(IntegerBlock block, size_t group, size_t row, size_t column_in_group) {
    const size_t column = group * p_.b.columns() + column_in_group;
    const size_t offset = row * stride_ + column;
    block.b = Panels(p_.b, group, column_in_group, block.columns);
    block.extras = p_.b.ExtrasFrom(group, column_in_group);
    block.finishing = p_.terms.FinishingAt(column, offset, p_.epilogue);
    block.c = AddBytes(p_.result, offset * ElementSize(block.finishing.type));
    block.c_stride = stride_;

    RowTerms terms;
    if (ones_) terms.corrections[0] = {row_sums_.data(), p_.terms.b_zero_points() + column};
    const RowTerms::Correction by_row = p_.terms.row_zero_points();
    if (by_row.rows != nullptr) terms.corrections[1] = {by_row.rows + row, by_row.columns + column};
    if (p_.addend != nullptr) terms.addend = p_.addend + offset;
    if (p_.terms.row_scales() != nullptr) terms.scales = p_.terms.row_scales() + row;
    if (ones_ || by_row.rows != nullptr || terms.addend != nullptr || terms.scales != nullptr)
      block.row_terms = &terms;

    method_.multiply(block);
    if (p_.epilogue.activation != nullptr) {
      ResultWriter(device_, ElementType::kFloat32)
          .End({ElementType::kFloat32, block.c, block.rows, block.columns, stride_, p_.epilogue},
               {});
    }
    meter_.Add(IntegerProductWork(device_, block.rows, p_.b.padded_depth(), block.columns));
  }

  Device& device_;
  const IntegerProduct& p_;
  const IntegerMethod& method_;
  // Between the rows of the result.
  size_t stride_;
  size_t panel_width_;
  size_t most_columns_;
  std::optional<IntegerWeights> ones_;
  Scratch converted_a_{device_};
  Scratch widened_b_{device_};
  WorkMeter meter_;
  std::array<size_t, kMostIntegerRows> row_offsets_;
  std::array<int32_t, kMostIntegerRows> row_sums_;
};

}  // namespace

size_t IntegerProductWork(const Device& device, size_t rows, size_t depth, size_t columns) {
  // Reading B costs as much as 8 more rows, and finishing a sum as much as 32 more depths. The
  // result is about twice the true time: networks of bytes have many short steps, and one that
  // stays on one thread has to fetch its operands from the caches of the others.
  const size_t lanes = device.kernels().integer.wide->lanes();
  const double vectors = static_cast<double>(rows + 8) * static_cast<double>(depth + 32) *
                         static_cast<double>(DivideUp(columns, lanes));
  return static_cast<size_t>(std::min(vectors * (device.has_dot_products() ? 1.5 : 2.5), 1e12));
}

void MultiplySerially(Device& device, const IntegerProduct& product) {
  if (product.rows == 0 || product.b.columns() == 0) return;
  IntegerMultiplier multiplier(device, product);
  for (size_t group = 0; group < product.b.groups(); ++group)
    multiplier.Run({group, 0, product.rows, 0, product.b.columns()});
}

void Multiply(Device& device, const IntegerProduct& product) {
  const IntegerWeights& b = product.b;
  const size_t work = IntegerProductWork(device, product.rows, b.padded_depth(), b.columns());
  if (product.rows == 0 || b.columns() == 0 || !device.WorthThreads(2 * b.groups(), work / 2))
    return MultiplySerially(device, product);

  // Threads that share the rows read all of B, and the other way round, so the longer side is cut.
  constexpr size_t kWorkOfPart = 300'000;
  const size_t each_thread =
      std::clamp<size_t>(b.groups() * work / kWorkOfPart / device.threads(), 2, 8);
  const size_t wanted = DivideUp(each_thread * device.threads(), b.groups());
  const size_t panel = b.method().tile_vectors * b.method().lanes();
  const size_t panels = DivideUp(b.columns(), panel);
  const size_t across = product.rows >= b.columns() ? 1 : std::min(wanted, panels);
  const size_t tiles = DivideUp(product.rows, b.method().tile_rows);
  // Small parts let a fast thread make up for a slow one, but each has to fetch or widen its
  // weights.
  const size_t least_tiles = 4 * b.method().element_size() * b.method().element_size();
  const size_t enough = std::max(
      tiles / least_tiles, across % device.threads() == 0 ? 1 : std::min(device.threads(), tiles));
  const size_t down = std::min(DivideUp(wanted, across), enough);
  const auto row_at = [&](size_t part) {
    return std::min(tiles * part / down * b.method().tile_rows, product.rows);
  };
  const auto column_at = [&](size_t part) {
    return std::min(panels * part / across * panel, b.columns());
  };
  device.ParallelFor(
      b.groups() * down * across, DivideUp(work, down * across), [&](size_t begin, size_t end) {
        IntegerMultiplier multiplier(device, product);
        for (size_t task = begin; task < end; ++task) {
          const size_t row_part = task % down;
          const size_t column_part = task / down % across;
          multiplier.Run({task / down / across, row_at(row_part), row_at(row_part + 1),
                          column_at(column_part), column_at(column_part + 1)});
        }
      });
}

}  // namespace lanewise
