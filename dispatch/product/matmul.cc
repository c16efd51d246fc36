// Shares a batch of products among threads.
#include "dispatch/product/matmul.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "core/memory.h"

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

bool IsTiny(const Product& p) {
  const Finishing& finishing = p.epilogue.finishing;
  return p.columns <= kMostTinyColumns && p.rows <= 8 && p.depth < 16 && p.a.column_stride == 1 &&
         p.a.row_stride == p.depth && !p.b.packed && p.b.column_stride == 1 &&
         p.b.row_stride == p.columns && p.c_stride == p.columns && !p.accumulate &&
         finishing.bias == nullptr && finishing.residual == nullptr && !finishing.clamps &&
         p.epilogue.activation == nullptr;
}

void MultiplyTiny(Device& device, const Product& p, size_t count, size_t a_step, size_t b_step) {
  const size_t size = ElementSize(p.type);
  device.ParallelFor(count, 4 * p.rows * (p.depth + 1), [&](size_t begin, size_t end) {
    device.kernels().matmul[TypeIndex(p.type)].multiply_tiny(
        {end - begin, p.rows, p.columns, p.depth, AddBytes(p.a.data, begin * a_step * size), a_step,
         AddBytes(p.b.data, begin * b_step * size), b_step,
         AddBytes(p.c, begin * p.rows * p.columns * size)});
  });
}

// How each product is cut up for threads.
struct Cuts {
  size_t rows;
  size_t columns;
};

// Each cut across the rows has B read again, and each across the columns A, so the longer side is
// cut. A B that needs packing counts for more.
Cuts CutForThreads(const Device& device, const Product& p, size_t count) {
  // A long product is cut even for one thread, so that a run can be stopped within it.
  const size_t slices = ProductWork(p.type, p.rows, p.depth, p.columns) / Device::kSliceWork;
  if (slices > 1 && p.rows >= 512)
    return {RoundUp(std::max<size_t>(p.rows / (slices * 4 * device.threads()), 256), 6), p.columns};
  const size_t wanted = DivideUp(4 * device.threads(), count);
  if (wanted == 1 ||
      !device.WorthThreads(2, count * ProductWork(p.type, p.rows, p.depth, p.columns) / 2))
    return {p.rows, p.columns};
  const MatMulKernel& kernel = device.kernels().matmul[TypeIndex(p.type)];
  const size_t panels = DivideUp(p.columns, kernel.panel_width());
  size_t across = p.rows > p.columns * (p.b.packed ? 1 : 4) ? 1 : std::min(wanted, panels);
  // Few panels seldom share out evenly.
  while (across > 1 && panels < 4 * across &&
         (panels % across != 0 || across * count % device.threads() != 0))
    --across;
  const size_t down = across * count >= device.threads() && across > 1
                          ? 1
                          : DivideUp(p.b.packed ? wanted : wanted / 2, across);
  return {RoundUp(DivideUp(p.rows, down), kernel.tile_rows),
          DivideUp(panels, across) * kernel.panel_width()};
}

}  // namespace

size_t ProductWork(ElementType type, size_t rows, size_t depth, size_t columns) {
  // A core does about 8 float32 multiply-adds in the time that Add takes for an element, and
  // reading B costs as much as 8 more rows.
  const double work = static_cast<double>(rows + 8) * static_cast<double>(depth + 8) *
                      static_cast<double>(columns * ElementSize(type)) / 32;
  return static_cast<size_t>(std::clamp(work, 1.0, 1e12));
}

void Multiply(Device& device, const Product& product, const Batch& batch) {
  auto count = static_cast<size_t>(batch.shape.element_count());
  if (product.rows == 0 || product.columns == 0 || count == 0) return;
  Product p = product;
  const std::optional<size_t> a_step = EvenStep(batch.shape, batch.a_strides);
  const std::optional<size_t> b_step = EvenStep(batch.shape, batch.b_strides);
  if (b_step == size_t{0} && a_step == p.rows * p.a.row_stride) {
    // With one B for all, the batch is just more rows.
    p.rows *= std::exchange(count, 1);
  } else if (a_step && b_step && count > 1 && IsTiny(p)) {
    return MultiplyTiny(device, p, count, *a_step, *b_step);
  }

  const size_t size = ElementSize(p.type);
  const Cuts cuts = CutForThreads(device, p, count);
  const size_t across = DivideUp(p.columns, cuts.columns);
  const size_t parts = DivideUp(p.rows, cuts.rows) * across;
  device.ParallelFor(
      count * parts, ProductWork(p.type, cuts.rows, p.depth, cuts.columns),
      [&](size_t begin, size_t end) {
        Multiplier multiplier(device, p.type);
        Product one = p;
        for (size_t task = begin; task < end; ++task) {
          const size_t index = task / parts;
          const auto offset = [&](std::optional<size_t> step, const Strides& strides) {
            return size *
                   (step ? index * *step
                         : static_cast<size_t>(OffsetAt(batch.shape, batch.shape.rank(), strides,
                                                        static_cast<int64_t>(index))));
          };
          one.a.data = AddBytes(p.a.data, offset(a_step, batch.a_strides));
          one.b.data = AddBytes(p.b.data, offset(b_step, batch.b_strides));
          one.c = AddBytes(p.c, index * p.rows * p.c_stride * size);
          one.epilogue = p.epilogue.At(index * p.rows * p.c_stride, 0, size);
          const size_t row = task % parts / across * cuts.rows;
          const size_t column = task % across * cuts.columns;
          multiplier.Run(one, row, std::min(row + cuts.rows, p.rows), column,
                         std::min(column + cuts.columns, p.columns));
        }
      });
}

}  // namespace lanewise
