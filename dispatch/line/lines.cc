#include "dispatch/line/lines.h"

#include <algorithm>

#include "core/memory.h"
#include "core/tensor_internals.h"
#include "core/view.h"

namespace lanewise {
namespace {

// Some consecutive lines: the rows of `matrix`, or its columns.
struct LineBlock {
  MatrixView matrix;
  bool rows;
  size_t first_line;
  // Laid out like `matrix`.
  void* output;

  template <typename... Parameters, typename... Arguments>
  void Call(const AxisKernel<Parameters...>& kernel, Arguments&&... arguments) const {
    (rows ? kernel.each_row : kernel.each_column)(matrix, std::forward<Arguments>(arguments)...);
  }
};

// Not a power of two, at which transposed rows would compete for the same sets of the cache.
constexpr size_t kMostLines = 496;
// Rows up to this long are transposed, so that each lane has one of its own.
constexpr size_t kLongestShortRow = 24;
constexpr size_t kLineBlockBytes = size_t{12} << 10;

// Calls body(block) until all lines are covered. `output` is null or laid out like the input.
template <class Body>
void ForEachLineBlock(Device& device, const Tensor& input, const AxisSplit& split, size_t work_each,
                      void* output, const Body& body) {
  const size_t size = ElementSize(input.type());
  const size_t length = split.length;
  const auto block_at = [&](size_t element, size_t rows, size_t columns, size_t stride,
                            size_t line) {
    return LineBlock{{AddBytes(input.data(), element * size), rows, columns, stride},
                     split.inner == 1,
                     line,
                     output == nullptr ? nullptr : AddBytes(output, element * size)};
  };
  if (split.inner != 1) {
    const size_t strips = DivideUp(split.inner, kMostLines);
    const size_t width = std::min(split.inner, RoundUp(DivideUp(split.inner, strips), 16));
    const size_t per_outer = DivideUp(split.inner, width);
    return device.ParallelFor(split.outer * per_outer, (length + 1) * width * work_each,
                              [&](size_t begin, size_t end) {
                                for (size_t i = begin; i < end; ++i) {
                                  const size_t outer = i / per_outer;
                                  const size_t column = i % per_outer * width;
                                  body(block_at(outer * length * split.inner + column, length,
                                                std::min(width, split.inner - column), split.inner,
                                                outer * split.inner + column));
                                }
                              });
  }
  const size_t fitting = kLineBlockBytes / size / std::max<size_t>(length, 1);
  const bool transposes = length > 0 && length <= kLongestShortRow;
  const size_t step = std::clamp<size_t>(transposes ? fitting / 16 * 16 : fitting, 1, kMostLines);
  device.ParallelFor(split.outer, (length + 1) * work_each, [&](size_t begin, size_t end) {
    for (size_t line = begin; line < end; line += step) {
      const LineBlock block =
          block_at(line * length, std::min(step, end - line), length, length, line);
      if (!transposes) {
        body(block);
        continue;
      }
      alignas(kAlignment) std::byte buffer[kLineBlockBytes];
      const auto transpose = device.kernels().transpose[size];
      const MatrixView columns{buffer, length, block.matrix.rows, step};
      transpose(block.matrix, buffer, step);
      body(LineBlock{columns, false, line, buffer});
      if (output != nullptr) transpose(columns, block.output, length);
    }
  });
}

void ReduceAxis(Device& device, Reduction reduction, const Tensor& input, const AxisSplit& split,
                Tensor& output) {
  const ReduceKernel& kernel = device.kernels().reduce.For(reduction, input.type());
  void* results = output.mutable_data();
  ForEachLineBlock(device, input, split, 1, nullptr, [&](const LineBlock& block) {
    block.Call(kernel, AddBytes(results, block.first_line * ElementSize(input.type())));
  });
}

}  // namespace

void Reduce(Device& device, Reduction reduction, const Tensor& input, AxisMask reduced,
            Tensor& output) {
  if (output.size() == 0) return;
  if (input.size() <= output.size())
    return ReduceAxis(device, reduction, input, {1, input.size() / output.size(), output.size()},
                      output);
  // The longest axis goes first, which leaves the least for the others.
  const Shape shape = MergeAxes(input.shape(), {&reduced, 1});
  size_t longest = shape.rank();
  for (size_t axis = 0; axis < shape.rank(); ++axis) {
    if (HasAxis(reduced, axis) && (longest == shape.rank() || shape[axis] >= shape[longest]))
      longest = axis;
  }
  const AxisSplit split = AxisSplit::Of(shape, longest, longest + 1);
  if (split.outer * split.inner == output.size())
    return ReduceAxis(device, reduction, input, split, output);
  Tensor partial = device.cache().Allocate(input.type(), WithDim(shape, longest, 1));
  ReduceAxis(device, reduction, input, split, partial);
  const bool is_sum =
      reduction == Reduction::kSumOfSquares || reduction == Reduction::kSumOfMagnitudes;
  Reduce(device, is_sum ? Reduction::kSum : reduction, partial, reduced, output);
}

void Dot(Device& device, const Tensor& a, const Tensor& b, Tensor& output) {
  const auto kernel = device.kernels().reduce.dot[TypeIndex(a.type())];
  const size_t size = ElementSize(a.type());
  const auto length = static_cast<size_t>(a.shape().back());
  void* results = output.mutable_data();
  device.ParallelFor(output.size(), length + 1, [&](size_t begin, size_t end) {
    const size_t offset = begin * length * size;
    kernel({AddBytes(a.data(), offset), end - begin, length, length}, AddBytes(b.data(), offset),
           length, AddBytes(results, begin * size));
  });
}

void LocateExtremes(Device& device, Reduction extreme, bool last, const Tensor& input,
                    const AxisSplit& split, int64_t* positions) {
  if (input.size() == 0) return;
  if (split.inner != 1 && split.length > UINT32_MAX)
    FailUnsupported("an outer axis of ", split.length, " elements is above the limit of 2^32");
  const KernelTable& kernels = device.kernels();
  ForEachLineBlock(device, input, split, 2, nullptr, [&](const LineBlock& block) {
    alignas(kAlignment) std::byte targets[kMostLines * sizeof(double)];
    block.Call(kernels.reduce.For(extreme, input.type()), targets);
    block.Call(kernels.scan.locate[TypeIndex(input.type())], targets, last,
               positions + block.first_line);
  });
}

void MapLines(Device& device, const LineKernel& kernel, const LineOptions& options,
              const Tensor& input, const AxisSplit& split, Tensor& output) {
  if (input.size() == 0) return;
  ForEachLineBlock(device, input, split, 4, output.mutable_data(),
                   [&](const LineBlock& block) { block.Call(kernel, options, block.output); });
}

}  // namespace lanewise
