#include "dispatch/product/matmul.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "core/memory.h"
#include "dispatch/interruption.h"
#include "dispatch/product/parts_of_c.h"
#include "dispatch/product/scaled_rows.h"
#include "kernels/elementwise/chain_kernel.h"

namespace lanewise {
namespace {

// The distance between an operand's matrices, if they are evenly spaced.
std::optional<size_t> EvenStep(const Shape& batch, const Strides& strides) {
  std::optional<int64_t> step;
  int64_t passed = 1;
  for (size_t axis = batch.rank(); axis-- > 0; passed *= batch[axis]) {
    if (batch[axis] == 1) continue;
    if (!step) step = strides[axis];
    if (strides[axis] != *step * passed) return std::nullopt;
  }
  return static_cast<size_t>(step.value_or(0));
}

// Whether a batch of such products suits the kernel that takes many small dense ones in a call.
bool IsTiny(const Device& device, const Product& p) {
  // A row of floats may exceed kMostTinyColumns if it fits one vector.
  const size_t most_columns =
      kFloatTypes.contains(p.types.c)
          ? std::clamp(ChooseProductKernel(device, p.types).functions.lanes(), kMostTinyColumns,
                       kMostTinyFloatColumns)
          : kMostTinyColumns;
  // From a depth of 16, a product of one column is summed like Dot.
  return p.columns <= most_columns && p.rows <= (p.columns > kMostTinyColumns ? 16 : 8) &&
         p.depth <= (p.columns == 1 ? 15 : kMostTinyDepth) && p.a.column_stride == 1 &&
         p.a.row_stride == p.depth && !p.b.packed && p.b.column_stride == 1 &&
         p.b.row_stride == p.columns && p.c_stride == p.columns && !p.accumulate &&
         p.epilogue.empty();
}

// Runs tiny products whose operands, of `types`, are not all in the kernel's types.
void ConvertAndMultiplyTiny(Device& device, const ProductKernel& kernel, ProductTypes types,
                            const TinyProducts& all) {
  constexpr size_t kMostAtOnce = 256;
  Scratch converted_a(device);
  Scratch converted_b(device);
  ResultWriter writer(device, kernel.types.c);
  for (size_t first = 0; first < all.count; first += kMostAtOnce) {
    TinyProducts some = all;
    some.count = std::min(kMostAtOnce, all.count - first);
    // Moves an operand on to these products. Each of its matrices is converted as one row.
    const auto take = [&](const void*& data, size_t& step, size_t elements, ElementType from,
                          ElementType to, Scratch& scratch) {
      data = AddBytes(data, first * step * ElementSize(from));
      if (from == to) return;
      const size_t matrices = step == 0 ? 1 : some.count;
      void* converted = scratch.Reserve(to, matrices * elements);
      BlockCaster(device.kernels(), from, to)({data, matrices, elements, step}, converted,
                                              elements);
      data = converted;
      if (step != 0) step = elements;
    };
    take(some.a, some.a_step, all.rows * all.depth, types.a, kernel.types.a, converted_a);
    take(some.b, some.b_step, all.depth * all.columns, types.b, kernel.types.b, converted_b);
    const size_t elements = all.rows * all.columns;
    const ResultWriter::Block c{types.c, AddBytes(all.c, first * elements * ElementSize(types.c)),
                                some.count, elements, elements};
    const ResultWriter::Sums sums = writer.Begin(c);
    some.c = sums.data;
    kernel.functions.multiply_tiny(some);
    writer.End(c, sums);
  }
}

void MultiplyTiny(Device& device, const Product& p, size_t count, size_t a_step, size_t b_step) {
  const ProductKernel kernel = ChooseProductKernel(device, p.types);
  device.ParallelFor(count, 4 * p.rows * (p.depth + 1), [&](size_t begin, size_t end) {
    const TinyProducts products{
        .count = end - begin,
        .rows = p.rows,
        .columns = p.columns,
        .depth = p.depth,
        .a = AddBytes(p.a.data, begin * a_step * ElementSize(p.types.a)),
        .a_step = a_step,
        .b = AddBytes(p.b.data, begin * b_step * ElementSize(p.types.b)),
        .b_step = b_step,
        .c = AddBytes(p.c, begin * p.rows * p.columns * ElementSize(p.types.c))};
    p.types == kernel.types ? kernel.functions.multiply_tiny(products)
                            : ConvertAndMultiplyTiny(device, kernel, p.types, products);
  });
}

// Whether the product is of a column and a row, and is written fastest row by row.
bool IsPlainOuterProduct(const Product& p) {
  return p.depth == 1 && p.types == ProductTypes(ElementType::kFloat32) && !p.b.packed &&
         p.b.column_stride == 1 && p.columns >= AffineRows::kLeastColumns && p.columns <= 1 << 16 &&
         p.c_stride == p.columns && !p.accumulate && p.epilogue.empty();
}

void MultiplyOuter(Device& device, const Product& p) {
  // Each product is added to +0, as in every other sum. This addition is not fused, so a negative
  // product that underflows gives +0 here, where the tiles give -0.
  static constexpr float kZero = 0;
  ParallelForWithChecks(
      device, p.rows, p.columns, p.columns * kUncachedWork, [&](size_t begin, size_t end) {
        const auto* column = static_cast<const float*>(p.a.From(begin, 0, p.types.a).data);
        device.kernels().chain.affine_rows(
            {.matrices = 1,
             .rows = end - begin,
             .columns = p.columns,
             .x = {static_cast<const float*>(p.b.data)},
             .terms = {{{&kZero}, {column, p.a.row_stride}, {&kZero}}},
             .y = static_cast<float*>(p.c) + begin * p.columns});
      });
}

void MultiplyInParts(Device& device, const Product& product, const Batch& batch) {
  auto count = static_cast<size_t>(batch.shape.element_count());
  Product p = product;
  const std::optional<size_t> a_step = EvenStep(batch.shape, batch.a_strides);
  const std::optional<size_t> b_step = EvenStep(batch.shape, batch.b_strides);
  if (b_step == size_t{0} && a_step == p.rows * p.a.row_stride) {
    // With one B for all, the batch is just more rows.
    p.rows *= std::exchange(count, 1);
  } else if (a_step && b_step && count > 1 && IsTiny(device, p)) {
    return MultiplyTiny(device, p, count, *a_step, *b_step);
  }

  const PartsOfC grid = CutForThreads(device, p, count);
  const size_t across = grid.columns.count();
  const size_t parts = grid.count();
  // Parts that lie side by side would each convert the same rows.
  Tensor scaled_a;
  if (p.types.b == kScaledType && p.types.a != kScaledType && across > 1 && count == 1) {
    scaled_a = ScaleRows(device, p.a, p.types.a, p.rows, p.depth);
    p.a = {scaled_a.data(), static_cast<size_t>(scaled_a.shape()[1])};
    p.types.a = kScaledType;
  }
  device.ParallelFor(
      count * parts, ProductWork(p.types.c, grid.rows.Longest(), p.depth, grid.columns.Longest()),
      [&](size_t begin, size_t end) {
        Multiplier multiplier(device, p.types);
        Product one = p;
        for (size_t task = begin; task < end; ++task) {
          const size_t index = task / parts;
          const auto offset = [&](std::optional<size_t> step, const Strides& strides) {
            return step ? index * *step
                        : static_cast<size_t>(OffsetAt(batch.shape, batch.shape.rank(), strides,
                                                       static_cast<int64_t>(index)));
          };
          one.a.data = AddBytes(p.a.data, offset(a_step, batch.a_strides) * ElementSize(p.types.a));
          one.b.data = AddBytes(p.b.data, offset(b_step, batch.b_strides) * ElementSize(p.types.b));
          one.c = AddBytes(p.c, index * p.rows * p.c_stride * ElementSize(p.types.c));
          one.epilogue = p.epilogue.At(index * p.rows * p.c_stride, 0, p.types.c);
          // A whole product skips the divisions below, which would slow a batch of small ones.
          if (parts == 1) {
            multiplier.Run(one);
            continue;
          }
          const size_t row = task % parts / across;
          const size_t column = task % across;
          multiplier.Run(one, grid.rows.Start(row), grid.rows.End(row), grid.columns.Start(column),
                         grid.columns.End(column));
        }
      });
}

}  // namespace

void Multiply(Device& device, const Product& product, const Batch& batch) {
  if (batch.shape.element_count() == 1) return Multiply(device, product);
  if (product.rows != 0 && product.columns != 0 && batch.shape.element_count() != 0)
    MultiplyInParts(device, product, batch);
}

void Multiply(Device& device, const Product& product) {
  if (product.rows == 0 || product.columns == 0) return;
  // A tall product of short rows, such as points by a rotation, is a batch of rows.
  if (product.rows >= 64 && product.depth <= 4) {
    Product row = product;
    row.rows = 1;
    if (IsTiny(device, row)) return MultiplyTiny(device, row, product.rows, product.depth, 0);
  }
  if (IsPlainOuterProduct(product)) return MultiplyOuter(device, product);
  if (WorthThreads(device, product, 1)) return MultiplyInParts(device, product, {});
  if (!TryInOneCall(device.kernels(), product)) Multiplier(device, product.types).Run(product);
}

}  // namespace lanewise
