// A block of B stays in L2 while it meets a block of rows of A. The literature calls the sizes in a
// Blocking mc, kc and nc.
#include "dispatch/product/multiplier.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>

#include "core/memory.h"
#include "dispatch/cpu.h"
#include "dispatch/product/packing.h"

namespace lanewise {
namespace {

// The height of a block of A, unless that block has to repay the packing of B.
constexpr size_t kFewRows = 264;

// A packed B of up to this many elements is one block, whatever the size of L2.
constexpr size_t kSmallB = size_t{16} << 10;
// The most elements of A that one call of the dot kernel reads.
constexpr size_t kMostDotElements = size_t{1} << 16;

// A matrix times a vector would fill only one lane of each tile, so it uses the dot kernel.
bool IsDotProducts(const Product& p) {
  return p.columns == 1 && p.depth >= 16 && p.a.column_stride == 1 && !p.b.packed &&
         p.b.row_stride == 1 && p.c_stride == 1 && !p.accumulate;
}

// A few rows times a B that is stored by columns use the dot kernel too, which reads B once and in
// order.
bool IsDotsWithColumns(const Product& p) {
  return p.rows <= kFewDots && p.columns > 1 && p.depth >= 64 && p.a.column_stride == 1 &&
         !p.b.packed && p.b.row_stride == 1 && !p.accumulate;
}

bool HasSmallPackedB(const Product& p, size_t columns) {
  return p.b.packed && (p.depth + 16) * columns <= kSmallB;
}

// The first rows and columns of a product as one block, which still lacks its B.
BlockProduct CornerOf(const Product& p, size_t rows, size_t columns) {
  return {.rows = rows,
          .columns = columns,
          .depth = p.depth,
          .a = p.a.data,
          .a_row_stride = p.a.row_stride,
          .a_depth_stride = p.a.column_stride,
          .c = p.c,
          .c_stride = p.c_stride,
          .accumulate = p.accumulate,
          .finishing = p.epilogue.finishing,
          .a_runs = p.a_runs};
}

}  // namespace

bool TryInOneCall(const KernelTable& kernels, const Product& p) {
  constexpr ElementType kType = ElementType::kFloat32;
  const MatMulKernel& kernel = kernels.matmul[TypeIndex(kType)];
  if (p.types != kType || p.epilogue.activation != nullptr || p.rows > kernel.tile_rows ||
      p.depth != BlockDepth(p.depth) || !HasSmallPackedB(p, p.columns))
    return false;
  BlockProduct block = CornerOf(p, p.rows, p.columns);
  block.b = p.b.data;
  block.b_depth_stride = PackedWidth(kernel.lanes(), kernel.panel_width(), p.columns);
  block.b_panel_stride = p.depth * block.b_depth_stride;
  kernel.multiply(block);
  return true;
}

Multiplier::Multiplier(Device& device, ProductTypes types)
    : device_(device),
      kernel_(ChooseProductKernel(device, types.b == kScaledType ? types.c : types)),
      lanes_(kernel_.functions.lanes()),
      panel_width_(kernel_.functions.panel_width()),
      // A vector of floats takes about 2 units, and one of integers 8.
      work_of_32_(32 * (kFloatTypes.contains(kernel_.types.c) ? 2 : 8) / lanes_),
      writer_(device, kernel_.types.c) {}

Multiplier::Blocking Multiplier::ChooseBlocking(const Product& p, size_t rows) const {
  const bool converts_b = !p.b.packed && p.types.b != kernel_.types.b;
  const bool converts_c = p.types.c != kernel_.types.c;
  // An unpacked B is packed anew for each block of rows, which calls for more rows, unless they
  // would have to pass through scratch.
  const size_t most_rows =
      p.b.packed || p.types.a != kernel_.types.a || converts_c ? kFewRows : 1056;
  Blocking blocking{.rows = rows, .depth = BlockDepth(p.depth)};
  if (rows > most_rows)
    blocking.rows = RoundUp(DivideUp(rows, DivideUp(rows, most_rows)), kernel_.tile_rows());
  // The block of B in use and the one being fetched take half of L2, which leaves room for A and C
  // to pass through. A shallow product's width is limited by its block of C instead.
  const size_t fitting =
      std::min<size_t>(L2CacheBytes() / 4 / (blocking.depth * ElementSize(kernel_.types.b)),
                       converts_c ? 512 : 4096);
  blocking.columns = std::max<size_t>(fitting / (2 * panel_width_), 1) * 2 * panel_width_;
  // One row of tiles reads B only once, and does that fastest in the order that B is stored in.
  if (rows <= kernel_.tile_rows()) {
    if (!p.b.packed && !converts_b && p.b.column_stride == 1)
      blocking.columns = std::max<size_t>(blocking.columns, 1024);
    if (p.b.packed && rows > 3 && p.depth > blocking.depth) blocking.columns = panel_width_;
  }
  return blocking;
}

void Multiplier::Run(const Product& p, size_t first_row, size_t last_row, size_t first_column,
                     size_t last_column) {
  LANEWISE_ASSERT(first_row <= last_row && last_row <= p.rows);
  LANEWISE_ASSERT(first_column <= last_column && last_column <= p.columns);
  LANEWISE_ASSERT(p.a_runs == nullptr || (p.b.packed && p.types.b != kScaledType));
  if (p.types.b == kScaledType) {
    if (!scaled_) scaled_.emplace(device_);
    return scaled_->Run(p, first_row, last_row, first_column, last_column);
  }
  if (IsDotProducts(p)) return RunDotProducts(p, first_row, last_row);
  if (IsDotsWithColumns(p))
    return RunDotsWithColumns(p, first_row, last_row, first_column, last_column);
  if (p.types == kernel_.types && p.epilogue.activation == nullptr && first_row == 0 &&
      first_column == 0 && last_row <= kFewRows && p.depth == BlockDepth(p.depth) &&
      (last_column <= 2 * panel_width_ || HasSmallPackedB(p, last_column)))
    return RunOneBlock(p, last_row, last_column);
  RunInBlocks(p, first_row, last_row, first_column, last_column);
}

// Small products come in great numbers, so they skip the planning.
void Multiplier::RunOneBlock(const Product& p, size_t rows, size_t columns) {
  if (rows == 0 || columns == 0) return;
  BlockProduct block = CornerOf(p, rows, columns);
  p.b.packed ? RunWithPackedB(p, block, 0, 0) : RunWithPlainB(p.b, block);
  CountWork(block, 0);
}

void Multiplier::RunInBlocks(const Product& p, size_t first_row, size_t last_row,
                             size_t first_column, size_t last_column) {
  const Blocking blocking = ChooseBlocking(p, last_row - first_row);
  const size_t activation_work = p.epilogue.activation != nullptr ? p.epilogue.activation->work : 0;
  BlockProduct block{};
  for (size_t row = first_row; row < last_row; row += blocking.rows) {
    block.rows = std::min(blocking.rows, last_row - row);
    for (size_t column = first_column; column < last_column; column += blocking.columns) {
      block.columns = std::min(blocking.columns, last_column - column);
      const ResultWriter::Block c = BlockOfC(p, row, block.rows, column, block.columns);
      const ResultWriter::Sums sums = writer_.Begin(c, p.accumulate);
      block.c = sums.data;
      block.c_stride = sums.stride;
      block.a_runs = p.a_runs;
      // There is one pass even at depth 0, to write the zeros and the bias.
      for (size_t k = 0; k == 0 || k < p.depth; k += blocking.depth) {
        block.depth = std::min(blocking.depth, p.depth - k);
        block.accumulate = p.accumulate || k != 0;
        block.finishing = k + block.depth == p.depth ? sums.finishing : Finishing{};
        // With a single block of depth, all columns meet the same block of A.
        if (column == first_column || p.depth > blocking.depth) {
          const Matrix a = BlockOfA(p, row, block.rows, k, block.depth);
          block.a = a.data;
          block.a_row_stride = a.row_stride;
          block.a_depth_stride = a.column_stride;
        }
        if (p.b.packed) {
          RunWithPackedB(p, block, k, column);
        } else {
          RunWithPlainB(Converted(p.b.From(k, column, p.types.b), p.types.b, kernel_.types.b,
                                  block.depth, block.columns, converted_b_),
                        block);
        }
        CountWork(block, activation_work);
        for (size_t left = block.depth; p.a_runs != nullptr && left != 0;)
          left -= block.a_runs++->length;
      }
      writer_.End(c, sums);
      // With huge pages, the first stores to these rows may have made the OS zero all of them.
      if (column == first_column) meter_.Add(block.rows * p.c_stride * ElementSize(p.types.c));
    }
  }
}

// Reading B counts as 16 more rows, and reading A as one more vector of columns. Storing C to fresh
// pages counts as 32 more depths.
inline void Multiplier::CountWork(const BlockProduct& block, size_t activation_work) {
  const size_t multiply_adds =
      (block.rows + 16) * (block.depth + 32 + 8 * activation_work) * (block.columns + lanes_);
  meter_.Add(multiply_adds * work_of_32_ / 32);
}

inline Matrix Multiplier::Converted(const Matrix& matrix, ElementType from, ElementType to,
                                    size_t rows, size_t columns, Scratch& scratch) {
  if (from == to) return matrix;
  return CastMatrix({device_.kernels(), from, to}, matrix, rows, columns,
                    scratch.Reserve(to, rows * columns));
}

Matrix Multiplier::BlockOfA(const Product& p, size_t row, size_t rows, size_t k, size_t depth) {
  const Matrix a = p.a.From(row, p.a_runs != nullptr ? 0 : k, p.types.a);
  // The tiles are faster on an A that is stored by rows, which repays a copy if they are many.
  if (p.types.a != kernel_.types.a || a.column_stride == 1 || p.columns < 128 || rows < 12)
    return Converted(a, p.types.a, kernel_.types.a, rows, depth, converted_a_);
  void* copy = converted_a_.Reserve(p.types.a, rows * depth);
  CopyMatrix(device_.kernels(), p.types.a, a, rows, depth, copy, depth);
  return {copy, depth};
}

void Multiplier::RunWithPackedB(const Product& p, BlockProduct& block, size_t k, size_t column) {
  const size_t size = ElementSize(p.types.b);
  block.b_depth_stride = PackedWidth(lanes_, panel_width_, p.columns);
  block.b_panel_stride = p.depth * block.b_depth_stride;
  const size_t at = column * p.depth + k * block.b_depth_stride;
  // What lies after the last block is fetched too, since that is often the next product's B.
  const size_t next = k + block.depth < p.depth
                          ? at + block.depth * block.b_depth_stride
                          : RoundUp(column + block.columns, block.b_depth_stride) * p.depth;
  block.b = AddBytes(p.b.data, at * size);
  // One row of tiles reads B once, as a stream that needs fetching only a little ahead.
  constexpr size_t kStreamLead = 2048;
  const size_t lead = p.b_is_cached ? 0 : kStreamLead;
  block.b_ahead =
      static_cast<ptrdiff_t>(block.rows <= kernel_.tile_rows() ? lead : (next - at) * size);
  p.types.b == kernel_.types.b ? kernel_.functions.multiply(block)
                               : RunWithNarrowB(p.types.b, block);
}

// For a packed B of 16-bit floats. Few rows widen it as they read it, and many share a widened copy
// of the block.
void Multiplier::RunWithNarrowB(ElementType type, BlockProduct block) {
  constexpr size_t kMostWideningRows = 16;
  const auto multiply = type == ElementType::kFloat16 ? kernel_.functions.multiply_by_float16
                                                      : kernel_.functions.multiply_by_bfloat16;
  if (multiply != nullptr && block.rows <= kMostWideningRows) return multiply(block);
  const size_t panels = DivideUp(block.columns, block.b_depth_stride);
  const size_t length = block.depth * block.b_depth_stride;
  void* widened = converted_b_.Reserve(kernel_.types.b, panels * length);
  BlockCaster(device_.kernels(), type, kernel_.types.b)(
      {block.b, panels, length, block.b_panel_stride}, widened, length);
  block.b_ahead += static_cast<ptrdiff_t>(reinterpret_cast<uintptr_t>(block.b) -
                                          reinterpret_cast<uintptr_t>(widened));
  block.b = widened;
  block.b_panel_stride = length;
  kernel_.functions.multiply(block);
}

// `b` starts at the block's corner. Packing cannot pay for a block that is read once, or that fits
// in L1 as it is. The kernels read such a block in place, but for its last few columns.
void Multiplier::RunWithPlainB(const Matrix& b, BlockProduct block) {
  const size_t size = ElementSize(kernel_.types.b);
  // Many rows repay the packing of a B that A and C would crowd out of L1.
  const size_t room = L1CacheBytes() / (block.rows <= 96 ? 1 : 2);
  const bool is_compact = block.depth * b.row_stride * size <= room;
  const bool is_read_once = block.rows <= kernel_.tile_rows();
  // The last few columns take a pass of their own, which is short only in the tiles for margins.
  const size_t rest = block.columns % lanes_;
  const bool is_rest_cheap =
      rest <= (block.columns > panel_width_ ? kernel_.functions.widest_margin : 0);
  BlockProduct whole = block;
  whole.b = b.data;
  if (block.rows == 1 && b.column_stride == 1 && block.columns > 8 * lanes_ &&
      block.a_runs == nullptr && kernel_.functions.multiply_row != nullptr) {
    whole.b_depth_stride = b.row_stride;
    void* sums = scratch_.Reserve(kernel_.types.c, RoundUp(block.columns, lanes_));
    kernel_.functions.multiply_row(whole, sums);
    // A product of depth 0 finishes and stores them.
    whole.depth = 0;
    whole.start = sums;
    return kernel_.functions.multiply(whole);
  }
  if (b.column_stride == 1 && (is_read_once || (is_compact && is_rest_cheap))) {
    whole.columns -= rest;
    whole.b_depth_stride = b.row_stride;
    whole.b_panel_stride = panel_width_;
    is_compact || whole.columns <= (block.rows == 1 ? 8 * lanes_ : 2 * panel_width_)
        ? kernel_.functions.multiply(whole)
        : RunInBands(whole);
  } else {
    whole.columns = 0;
  }
  if (whole.columns == block.columns) return;
  block.columns -= whole.columns;
  block.c = AddBytes(block.c, whole.columns * size);
  block.finishing =
      Epilogue{block.finishing}.At(whole.columns, whole.columns, kernel_.types.c).finishing;
  PackAndRun(b.From(0, whole.columns, kernel_.types.b), block);
}

void Multiplier::PackAndRun(const Matrix& b, BlockProduct& block) {
  block.b_depth_stride = PackedWidth(lanes_, panel_width_, block.columns);
  block.b_panel_stride = block.depth * block.b_depth_stride;
  void* packed =
      scratch_.Reserve(kernel_.types.b, RoundUp(block.columns, block.b_depth_stride) * block.depth);
  kernel_.functions.pack({block.depth, block.columns, b.data, b.row_stride, b.column_stride, packed,
                          block.b_depth_stride, block.b_panel_stride});
  block.b = packed;
  kernel_.functions.multiply(block);
}

// Reads an unpacked B in bands of as many rows as the CPU's prefetcher can follow. Partial sums are
// saved in scratch between bands, so the order of additions stays that of one long pass.
void Multiplier::RunInBands(const BlockProduct& whole) {
  constexpr size_t kBandRows = 8;
  const size_t a_step = whole.a_depth_stride * ElementSize(kernel_.types.a);
  const size_t b_step = whole.b_depth_stride * ElementSize(kernel_.types.b);
  void* sums = scratch_.Reserve(kernel_.types.c, whole.rows * whole.columns);
  for (size_t k = 0; k < whole.depth; k += kBandRows) {
    BlockProduct band = whole;
    band.a = AddBytes(whole.a, k * a_step);
    band.b = AddBytes(whole.b, k * b_step);
    band.depth = std::min(kBandRows, whole.depth - k);
    band.start = k == 0 ? nullptr : sums;
    band.start_stride = whole.columns;
    if (k + kBandRows < whole.depth) {
      band.c = sums;
      band.c_stride = whole.columns;
      band.accumulate = false;
      band.finishing = {};
    }
    kernel_.functions.multiply(band);
  }
}

void Multiplier::RunDotProducts(const Product& p, size_t first_row, size_t last_row) {
  const size_t block_rows = std::max<size_t>(kMostDotElements / p.depth, 1);
  // B is read again for every row, which is quicker from an aligned copy.
  Product aligned = p;
  if (p.depth <= kMostDotElements && last_row - first_row >= 16) {
    aligned.b.data = std::memcpy(scratch_.Reserve(p.types.b, p.depth), p.b.data,
                                 p.depth * ElementSize(p.types.b));
  }
  for (size_t row = first_row; row < last_row; row += block_rows) {
    const ResultWriter::Block c = BlockOfC(p, row, std::min(block_rows, last_row - row), 0, 1);
    const ResultWriter::Sums sums = writer_.Begin(c);
    Dot(aligned, row, c.rows, 0, p.depth, sums.data);
    FinishDots(p, c, sums);
  }
}

void Multiplier::RunDotsWithColumns(const Product& p, size_t first_row, size_t last_row,
                                    size_t first_column, size_t last_column) {
  const auto dot_with_few = device_.kernels().reduce.dot_with_few;
  const bool is_one_pass = dot_with_few != nullptr && p.rows > 1 &&
                           p.types == ProductTypes(ElementType::kFloat32) &&
                           p.depth <= kLongestOfFewDots;
  // A block of B that is read several times stays in L1.
  const size_t most = p.rows == 1 || is_one_pass ? kMostDotElements : size_t{4} << 10;
  const size_t block_columns = std::max<size_t>(most / p.depth, 1);
  // Each row is read again for every column, which is quicker from an aligned copy.
  Matrix a = p.a.From(first_row, 0, p.types.a);
  if (p.depth <= kMostDotElements && last_column - first_column >= 16) {
    const size_t stride = RoundUp(p.depth, kAlignment / ElementSize(p.types.a));
    void* copy = scratch_.Reserve(p.types.a, (last_row - first_row) * stride);
    CopyMatrix(device_.kernels(), p.types.a, a, last_row - first_row, p.depth, copy, stride);
    a = {copy, stride};
  }
  Product transposed{.types = {p.types.b, p.types.a, p.types.c},
                     .a = {p.b.data, p.b.column_stride}};
  for (size_t column = first_column; column < last_column; column += block_columns) {
    const ResultWriter::Block c = BlockOfC(p, first_row, last_row - first_row, column,
                                           std::min(block_columns, last_column - column));
    const ResultWriter::Sums sums = writer_.Begin(c);
    if (is_one_pass) {
      dot_with_few({p.b.From(0, column, p.types.b).data, c.columns, p.depth, p.b.column_stride},
                   {a.data, c.rows, p.depth, a.row_stride}, static_cast<float*>(sums.data),
                   sums.stride);
      meter_.Add(c.columns * p.depth * sizeof(float));
    }
    for (size_t row = 0; row < c.rows && !is_one_pass; ++row) {
      transposed.b = {a.From(row, 0, p.types.a).data, 1};
      Dot(transposed, column, c.columns, 0, p.depth,
          AddBytes(sums.data, row * sums.stride * ElementSize(kernel_.types.c)));
    }
    FinishDots(p, c, sums);
  }
}

// The dot kernel has no finishing of its own.
void Multiplier::FinishDots(const Product& p, const ResultWriter::Block& c,
                            const ResultWriter::Sums& sums) {
  if (!p.epilogue.empty())
    kernel_.functions.FinishInPlace(sums.data, c.rows, c.columns, sums.stride, sums.finishing);
  writer_.End(c, sums);
}

// Sums `depth` products from `k` on, for each of `rows` rows. More than kMostDotElements must be in
// a single row.
void Multiplier::Dot(const Product& p, size_t row, size_t rows, size_t k, size_t depth,
                     void* sums) {
  const ReduceKernels& reduce = device_.kernels().reduce;
  const ElementType type = kernel_.types.c;
  if (depth > kMostDotElements) {
    // The dot kernel itself halves a long row at this place, so the bits are those of one call.
    const size_t half = std::bit_floor(depth - 1);
    alignas(uint64_t) std::array<std::byte, 2 * sizeof(uint64_t)> halves;
    Dot(p, row, 1, k, half, halves.data());
    Dot(p, row, 1, k + half, depth - half, &halves[ElementSize(type)]);
    return reduce.For(Reduction::kSum, type).each_row({halves.data(), 1, 2, 2}, sums);
  }
  const Matrix a =
      Converted(p.a.From(row, k, p.types.a), p.types.a, type, rows, depth, converted_a_);
  const Matrix b =
      Converted({p.b.From(k, 0, p.types.b).data, depth}, p.types.b, type, 1, depth, converted_b_);
  reduce.dot[TypeIndex(type)]({a.data, rows, depth, a.row_stride}, b.data, 0, sums);
  // Each element of A comes from memory, and is used once.
  meter_.Add(rows * (depth + 16) * ElementSize(type));
}

}  // namespace lanewise
