#include "dispatch/blockwise/blockwise_product.h"

#include <algorithm>
#include <array>
#include <memory>
#include <optional>

#include "core/tensor_internals.h"
#include "dispatch/blockwise/blockwise_rows.h"
#include "dispatch/cpu.h"
#include "dispatch/elementwise/elementwise.h"
#include "dispatch/product/multiplier.h"
#include "dispatch/product/packing.h"

namespace lanewise {
namespace {

// Up to this many rows of floats each read the codes. More share a dequantised block of B.
constexpr size_t kMostFloatRowsAlone = 2;
// The elements of C that are computed between two passes of an activation or a gate.
constexpr size_t kBlockOfResults = size_t{1} << 14;

// How a product is computed, and cut into tasks.
struct BlockwisePlan {
  BlockwisePlan(const Device& device, const BlockwiseProduct& p)
      : method(device.kernels().blockwise.methods[device.has_dot_products() ? 1 : 0]
                                                 [p.b->shape().bits == 8 ? 1 : 0]),
        terms(static_cast<size_t>(p.rounding)) {
    const BlockwiseKernels& kernels = device.kernels().blockwise;
    const BlockwiseFormat& format = p.b->format();
    dequantizes = terms == 0 &&
                  (p.rows > kMostFloatRowsAlone || format.zero_point_type == ElementType::kFloat32);
    task_columns =
        dequantizes ? RoundUp(64, FloatKernel(device).panel_width()) : kernels.panel_width;
    streams = terms != 0 && p.rows * terms <= kMostStreamingRows;
    if (streams) {
      // Memory is fastest in long streams, so each thread gets as few tasks as will balance.
      constexpr size_t kMostTaskBytes = size_t{1} << 20;
      const size_t panels = DivideUp(p.b->shape().columns, kernels.panel_width);
      const size_t share = DivideUp(panels, device.threads());
      const size_t tasks =
          DivideUp(share * format.panel_bytes(kernels.panel_width) + 1, kMostTaskBytes);
      task_columns *= RoundUp(DivideUp(share, tasks), device.prefetches_far() ? 1 : kMemoryStreams);
    }
    tasks_across = DivideUp(p.b->shape().columns, task_columns);
    // The rows of a task stay in L2 while the panels pass.
    const size_t row_bytes = std::max<size_t>(terms * format.groups(), 1) * sizeof(QuantizedGroup);
    const size_t most_rows =
        dequantizes ? 264 : std::clamp<size_t>(L2CacheBytes() / 3 / row_bytes, 32, 256);
    task_rows = p.rows <= most_rows
                    ? p.rows
                    : RoundUp(DivideUp(p.rows, DivideUp(p.rows, most_rows)),
                              dequantizes ? FloatKernel(device).tile_rows() : kernels.tile_rows);
  }

  static ProductKernel FloatKernel(const Device& device) {
    return ChooseProductKernel(device, ElementType::kFloat32);
  }

  const BlockwiseMethod& method;
  size_t terms;
  bool dequantizes;
  // Whether so few rows are rounded that they multiply the codes as those arrive from memory.
  bool streams;
  size_t task_rows;
  size_t task_columns;
  size_t tasks_across;
};

// A, as B and the gate's B read it.
class BothRows {
 public:
  BothRows(Device& device, const BlockwiseProduct& p, const BlockwisePlan& plan)
      : rows_(device, p, plan.method, plan.terms) {
    if (p.gate.b == nullptr || plan.terms == 0 || p.gate.b->format().ReadsRowsLike(p.b->format()))
      return;
    BlockwiseProduct second = p;
    second.b = p.gate.b;
    gate_rows_ = std::make_unique<BlockwiseRows>(device, second, plan.method, plan.terms);
  }

  const BlockwiseRows& rows() const { return rows_; }
  const BlockwiseRows& gate_rows() const { return gate_rows_ ? *gate_rows_ : rows_; }

 private:
  BlockwiseRows rows_;
  std::unique_ptr<BlockwiseRows> gate_rows_;
};

// Computes blocks of C on one thread.
class BlockwiseWorker {
 public:
  // The corner is a multiple of the plan's task.
  struct Block {
    size_t row;
    size_t rows;
    size_t column;
    size_t columns;
  };

  BlockwiseWorker(Device& device, const BlockwiseProduct& product, const BlockwisePlan& plan,
                  const BothRows& a)
      : device_(device), p_(product), plan_(plan), a_(a.rows()), gate_a_(a.gate_rows()) {}

  void Run(const Block& block) {
    const size_t stride = p_.b->shape().columns;
    const size_t offset = block.row * stride + block.column;
    void* c = AddBytes(p_.c, offset * ElementSize(p_.type));
    if (p_.gate.program == nullptr)
      return Compute(*p_.b, block, c, stride, p_.epilogue.At(offset, block.column, p_.type));

    const size_t count = block.rows * block.columns;
    const size_t bytes = RoundUp(count * ElementSize(p_.type), kAlignment);
    void* both = gated_.Reserve(2 * bytes);
    std::array<Tensor, 2> halves;
    for (size_t i = 0; i < halves.size(); ++i) {
      TensorInternals::Assign(halves[i], p_.type, {static_cast<int64_t>(count)},
                              AddBytes(both, i * bytes), {});
      Compute(i == 0 ? *p_.b : *p_.gate.b, block, halves[i].mutable_data(), block.columns,
              (i == 0 ? p_.epilogue : p_.gate.epilogue).At(0, block.column, p_.type));
    }
    const std::array<const Tensor*, 2> operands{halves.data(), &halves[1]};
    RunProgramSerially(device_.kernels(), *p_.gate.program, operands, halves[0]);
    CopyMatrix(device_.kernels(), p_.type, {both, block.columns}, block.rows, block.columns, c,
               stride);
  }

 private:
  void Compute(const BlockwiseWeights& b, const Block& block, void* c, size_t stride,
               const Epilogue& epilogue) {
    const ResultWriter::Block result{p_.type, c, block.rows, block.columns, stride, epilogue};
    const ResultWriter::Sums sums = writer_.Begin(result);
    const size_t depth = b.format().padded_depth();
    const PanelProduct product{b.format(),     b.PanelAt(block.column),        block.columns,
                               block.rows,     static_cast<float*>(sums.data), sums.stride,
                               sums.finishing, device_.prefetches_far()};
    if (plan_.terms != 0) {
      const size_t width = device_.kernels().blockwise.panel_width;
      plan_.method.multiply(product, (&b == p_.b ? a_ : gate_a_).Quantized(block.row), plan_.terms,
                            block.rows * plan_.terms > kMostStreamingRows
                                ? unpacked_.Reserve(depth * width)
                                : nullptr);
    } else if (plan_.dequantizes) {
      for (size_t done = 0; done < block.columns; done += plan_.task_columns) {
        MultiplyDequantized(b,
                            {block.row, block.rows, block.column + done,
                             std::min(plan_.task_columns, block.columns - done)},
                            sums.FromColumn(done));
      }
    } else {
      device_.kernels().blockwise.multiply_floats(product, a_.Floats(block.row), depth);
    }
    writer_.End(result, sums);
  }

  // Dequantises one task's columns of B, a block of depths at a time, for the ordinary product.
  void MultiplyDequantized(const BlockwiseWeights& b, const Block& block,
                           const ResultWriter::Sums& sums) {
    if (!multiplier_) multiplier_.emplace(device_, ElementType::kFloat32);
    const BlockwiseKernels& kernels = device_.kernels().blockwise;
    const size_t whole = b.format().padded_depth();
    const size_t step = BlockDepth(whole);
    // A B of less than a panel would have to be packed narrower, so it is passed as a plain matrix.
    const size_t width = BlockwisePlan::FloatKernel(device_).panel_width();
    const bool packed = block.columns >= width;
    auto* floats =
        static_cast<float*>(unpacked_.Reserve(ElementType::kFloat32, step * plan_.task_columns));
    for (size_t k = 0; k == 0 || k < whole; k += step) {
      const size_t depth = std::min(step, whole - k);
      for (size_t column = 0; column < block.columns; column += kernels.panel_width) {
        kernels.dequantize(b.format(), b.PanelAt(block.column + column), k, depth,
                           floats + (column - column % width) * depth + column % width, width);
      }
      multiplier_->Run({.types = ElementType::kFloat32,
                        .rows = block.rows,
                        .depth = depth,
                        .columns = block.columns,
                        .a = {a_.Floats(block.row) + k, whole},
                        .b = {.data = floats, .row_stride = width, .packed = packed},
                        .c = sums.data,
                        .c_stride = sums.stride,
                        .accumulate = k != 0,
                        .epilogue = {k + depth == whole ? sums.finishing : Finishing{}}});
    }
  }

  Device& device_;
  const BlockwiseProduct& p_;
  const BlockwisePlan& plan_;
  const BlockwiseRows& a_;
  const BlockwiseRows& gate_a_;
  ResultWriter writer_{device_, ElementType::kFloat32};
  Scratch unpacked_{device_};
  SmallScratch<16384> gated_{device_};
  std::optional<Multiplier> multiplier_;
};

void RunBlockwiseTasks(Device& device, const BlockwiseProduct& p, const BlockwisePlan& plan,
                       const BothRows& a, size_t begin, size_t end) {
  const size_t across = plan.tasks_across;
  const size_t at_once =
      std::max<size_t>(kBlockOfResults / (plan.task_rows * plan.task_columns), 1);
  BlockwiseWorker worker(device, p, plan, a);
  for (size_t task = begin, count = 0; task < end; task += count) {
    count = std::min({at_once, end - task, across - task % across});
    const size_t row = task / across * plan.task_rows;
    const size_t column = task % across * plan.task_columns;
    worker.Run({row, std::min(plan.task_rows, p.rows - row), column,
                std::min(count * plan.task_columns, p.b->shape().columns - column)});
  }
}

}  // namespace

void MultiplyBlockwise(Device& device, const BlockwiseProduct& p) {
  if (p.rows == 0 || p.b->shape().columns == 0) return;
  const BlockwisePlan plan(device, p);
  const size_t tasks = DivideUp(p.rows, plan.task_rows) * plan.tasks_across;
  // Reading the weights from memory counts as 8 more rows.
  const size_t work = (plan.task_rows * std::max<size_t>(plan.terms, 1) + 8) *
                      (p.b->shape().depth + 32) * plan.task_columns / 8 *
                      (p.gate.program != nullptr ? 2 : 1);
  if (plan.streams) {
    // Rounding a row again is quicker than getting it from another core's cache.
    return device.ParallelFor(tasks, work, [&](size_t begin, size_t end) {
      RunBlockwiseTasks(device, p, plan, BothRows(device, p, plan), begin, end);
    });
  }
  const BothRows a(device, p, plan);
  device.ParallelFor(tasks, work, [&](size_t begin, size_t end) {
    RunBlockwiseTasks(device, p, plan, a, begin, end);
  });
}

}  // namespace lanewise
