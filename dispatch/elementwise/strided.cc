#include "dispatch/elementwise/strided.h"

#include <algorithm>
#include <cstdlib>
#include <numeric>

#include "core/memory.h"
#include "dispatch/elementwise/elementwise.h"
#include "dispatch/interruption.h"
#include "dispatch/movement/copy.h"

namespace lanewise {
namespace {

// Makes every operand walk that axis from its other end, which pairs the same elements.
void ReverseAxis(const ElementwiseProgram& program, size_t axis, int64_t length,
                 std::span<StridedOperand> operands) {
  for (size_t i = 0; i < operands.size(); ++i) {
    int64_t& stride = operands[i].strides[axis];
    operands[i].data = AddBytes(operands[i].data, (length - 1) * stride * program.sizes[i]);
    stride = -stride;
  }
}

// Sorts the axes into the order of the output's memory, and merges neighbours that every operand
// can walk as one. Returns the new shape, of at least two axes, and rewrites the strides for it.
Shape OrderAndMerge(const ElementwiseProgram& program, const Shape& shape,
                    std::span<StridedOperand> operands) {
  std::array<size_t, kMaxRank> order;
  size_t rank = 0;
  const Strides& output = operands.back().strides;
  for (size_t axis = 0; axis < shape.rank(); ++axis) {
    if (shape[axis] == 1) continue;
    if (output[axis] < 0) ReverseAxis(program, axis, shape[axis], operands);
    size_t place = rank++;
    for (; place > 0 && output[order[place - 1]] < output[axis]; --place)
      order[place] = order[place - 1];
    order[place] = axis;
  }
  std::array<int64_t, kMaxRank> dims;
  size_t merged = 0;
  for (size_t i = 0; i < rank; ++i) {
    const size_t axis = order[i];
    const bool joins = merged > 0 && std::ranges::all_of(operands, [&](const StridedOperand& one) {
                         return one.strides[order[merged - 1]] == one.strides[axis] * shape[axis];
                       });
    if (!joins) dims[merged++] = 1;
    dims[merged - 1] *= shape[axis];
    order[merged - 1] = axis;
  }
  const size_t added = merged < 2 ? 2 - merged : 0;
  for (StridedOperand& operand : operands) {
    const Strides original = std::exchange(operand.strides, {});
    for (size_t i = 0; i < merged; ++i) operand.strides[added + i] = original[order[i]];
  }
  Shape result;
  for (size_t i = 0; i < added + merged; ++i) result.push_back(i < added ? 1 : dims[i - added]);
  return result;
}

// The kernel that runs the whole program on rows where they lie, or null.
StridedRowsFn FindRowsKernel(const KernelTable& kernels, const ElementwiseProgram& program) {
  if (program.instructions.size() != 1) return nullptr;
  for (const ElementwiseFamily* family : kernels.elementwise) {
    for (const ElementwiseEntry& entry : *family) {
      if (entry.by_type[TypeIndex(ElementType::kFloat32)] == program.instructions.front().kernel)
        return entry.strided_rows;
    }
  }
  return nullptr;
}

class BlockRunner {
 public:
  BlockRunner(Device& device, const ElementwiseProgram& program, const Shape& shape,
              std::span<const StridedOperand> operands)
      : device_(device),
        program_(program),
        shape_(shape),
        operands_(operands),
        row_axis_(shape.rank() - 2) {
    // A row this long is worth a kernel call of its own.
    constexpr int64_t kLongRow = 256;
    constexpr int64_t kTransposedWidth = 64;
    const auto bytes =
        std::accumulate(&program.sizes[0], &program.sizes[0] + operands.size(), int64_t{0});
    const int64_t capacity = kBufferBytes / bytes / kTransposedWidth * kTransposedWidth;
    const bool transposes = std::ranges::any_of(operands, [&](const StridedOperand& operand) {
      return operand.strides[row_axis_] == 1 && std::abs(operand.strides[row_axis_ + 1]) > 1;
    });
    width_ = std::min(shape.back(), transposes ? kTransposedWidth : capacity);
    height_ = width_ >= kLongRow ? 1 : std::min(shape[row_axis_], capacity / width_);
    const bool has_several_inputs = program.instructions.front().input_count > 1;
    const auto has_rows = [&](const StridedOperand& operand) {
      const int64_t across = operand.strides[row_axis_ + 1];
      return across == 1 || (across == 0 && has_several_inputs && &operand != &operands.back());
    };
    if (height_ > 1 && std::ranges::all_of(operands, has_rows))
      rows_kernel_ = FindRowsKernel(device.kernels(), program);
    // Without buffers, a block need only be small enough for threads to share the work.
    if (rows_kernel_ != nullptr) height_ = std::min(shape[row_axis_], 4 * height_);
    across_ = (shape.back() + width_ - 1) / width_;
    down_ = (shape[row_axis_] + height_ - 1) / height_;
  }

  size_t block_count() const {
    return static_cast<size_t>(shape_.Product(0, row_axis_) * down_ * across_);
  }
  size_t block_size() const { return static_cast<size_t>(width_ * height_); }

  void Run(size_t begin, size_t end) const {
    const auto first = static_cast<int64_t>(begin);
    int64_t column = first % across_ * width_;
    int64_t row = first / across_ % down_ * height_;
    for (int64_t matrix = first / across_ / down_; begin < end; ++matrix, row = 0) {
      std::array<void*, ElementwiseProgram::kMaxOperands> corners;
      for (size_t i = 0; i < operands_.size(); ++i) {
        const int64_t offset = OffsetAt(shape_, row_axis_, operands_[i].strides, matrix);
        corners[i] = AddBytes(operands_[i].data, offset * program_.sizes[i]);
      }
      for (; row < shape_[row_axis_] && begin < end; row += height_, column = 0) {
        for (; column < shape_.back() && begin < end; column += width_, ++begin)
          rows_kernel_ != nullptr ? RunRows(corners, row) : RunBlock(corners, row, column);
      }
    }
  }

 private:
  // The size of all operands' buffers together, which must stay in L1.
  static constexpr int64_t kBufferBytes = 24 << 10;

  void RunRows(std::span<void* const> corners, int64_t row) const {
    std::array<void*, ElementwiseProgram::kMaxOperands> arrays;
    uint32_t repeated = 0;
    for (size_t i = 0; i < operands_.size(); ++i) {
      arrays[i] = AddBytes(corners[i], row * operands_[i].strides[row_axis_] * program_.sizes[i]);
      repeated |= uint32_t{operands_[i].strides[row_axis_ + 1] == 0} << i;
    }
    StridedRows rows{.count = static_cast<size_t>(std::min(height_, shape_[row_axis_] - row)),
                     .output_stride = operands_.back().strides[row_axis_]};
    const ElementwiseProgram::Instruction& only = program_.instructions.front();
    for (size_t i = 0; i < only.input_count; ++i) {
      if (only.inputs[i] < operands_.size())
        rows.input_strides[i] = operands_[only.inputs[i]].strides[row_axis_];
    }
    const auto columns = static_cast<size_t>(width_);
    rows_kernel_(SoleInstructionArgs(program_, arrays.data(), repeated, columns), rows);
  }

  void RunBlock(std::span<void* const> corners, int64_t row, int64_t column) const {
    const int64_t rows = std::min(height_, shape_[row_axis_] - row);
    const int64_t columns = std::min(width_, shape_.back() - column);
    alignas(kAlignment) std::byte buffers[kBufferBytes];
    std::byte* spare = buffers;
    std::array<void*, ElementwiseProgram::kMaxOperands> arrays;
    uint32_t repeated = 0;
    for (size_t i = 0; i < operands_.size(); ++i) {
      const int64_t down = operands_[i].strides[row_axis_];
      const int64_t across = operands_[i].strides[row_axis_ + 1];
      const size_t size = program_.sizes[i];
      const bool is_output = i + 1 == operands_.size();
      void* first = AddBytes(corners[i], (row * down + column * across) * program_.sizes[i]);
      const bool repeats = across == 0 && (rows == 1 || down == 0);
      const bool in_place = repeats || (across == 1 && (rows == 1 || down == columns));
      repeated |= uint32_t{repeats && !is_output} << i;
      arrays[i] = in_place ? first : std::exchange(spare, spare + RoundUp(block_size(), 64) * size);
      if (!is_output) {
        if (in_place) continue;
        CopyNest(size)
            .Axis(rows, down, columns)
            .Axis(columns, across, 1)
            .Run(device_, first, arrays[i]);
        continue;
      }
      RunProgramOnBlock(device_.kernels(), program_, arrays.data(), repeated,
                        static_cast<size_t>(rows * columns));
      if (!in_place)
        CopyNest(size)
            .Axis(rows, columns, down)
            .Axis(columns, 1, across)
            .Run(device_, arrays[i], first);
    }
  }

  Device& device_;
  const ElementwiseProgram& program_;
  const Shape& shape_;
  std::span<const StridedOperand> operands_;
  size_t row_axis_;
  StridedRowsFn rows_kernel_ = nullptr;
  // A full block's extents, and the counts of blocks along the last two axes.
  int64_t width_;
  int64_t height_;
  int64_t across_;
  int64_t down_;
};

}  // namespace

void RunProgramOnViews(Device& device, const ElementwiseProgram& program, const Shape& shape,
                       std::span<StridedOperand> operands) {
  if (shape.element_count() == 0) return;
  const Shape merged = OrderAndMerge(program, shape, operands);
  const BlockRunner runner(device, program, merged, operands);
  ParallelForWithChecks(device, runner.block_count(), runner.block_size() * (program.work + 1),
                        runner.block_size() * (program.worst_work + kUncachedWork),
                        [&](size_t begin, size_t end) { runner.Run(begin, end); });
}

}  // namespace lanewise
