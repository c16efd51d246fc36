// The drivers that make one result of each line: Reduce, Dot and LocateExtremes.
#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>

#include "core/view.h"
#include "dispatch/line/line_blocks.h"
#include "dispatch/line/lines.h"
#include "dispatch/line/narrow_lines.h"

namespace lanewise {
namespace {

// A reduction's lines are cut as if for this many threads. The cuts decide which of several NaNs a
// result gets, so they must not follow the device's thread count.
constexpr size_t kAssumedThreads = 4;

// Where the lines are too few to share among `threads`, they are cut into pieces.
LineBlocks BlocksToReduce(const AxisSplit& split, ElementType type, const BlockCaster& widen,
                          size_t threads = kAssumedThreads) {
  size_t most = widen.changes_bits() ? kConvertedBlockElements : kLargestBlockElements;
  const size_t elements = split.line_count() * split.length;
  if (threads > 1 && (split.inner > 1 || split.outer < threads) &&
      elements >= 2 * kConvertedBlockElements)
    most = std::clamp(std::bit_floor(elements / 4 / threads), kConvertedBlockElements, most);
  return {split, ElementSize(type), most};
}

// Room for a result of each piece of each line.
Tensor AllocatePartials(Device& device, ElementType type, const LineBlocks& blocks) {
  return device.cache().Allocate(type, {static_cast<int64_t>(blocks.pieces()),
                                        static_cast<int64_t>(blocks.split().line_count())});
}

size_t PartialIndex(const LineBlocks& blocks, const LineBlock& block) {
  return blocks.PieceOf(block) * blocks.split().line_count() + block.first_line;
}

void ReduceByBlocks(Device& device, Reduction reduction, const Tensor& input,
                    const LineBlocks& blocks, const BlockCaster& widen, Tensor& output) {
  const KernelTable& kernels = device.kernels();
  const ElementType type = output.type();
  const ReduceKernel& kernel = kernels.reduce.For(reduction, type);
  Tensor partials;
  if (blocks.pieces() > 1) partials = AllocatePartials(device, type, blocks);
  void* results = (partials.defined() ? partials : output).mutable_data();
  blocks.ForEach(
      device, widen.changes_bits() ? 2 : 1, [&](const LineBlock& block, Scratch& scratch) {
        blocks.Present(kernels, blocks.Read(input, block, widen, scratch), nullptr,
                       [&](const MatrixView& matrix, bool by_rows, void*) {
                         kernel.For(by_rows)(matrix, AddBytes(results, PartialIndex(blocks, block) *
                                                                           ElementSize(type)));
                       });
      });
  if (!partials.defined()) return;
  CombinePieces(kernels, reduction, type, blocks.pieces(), output.size(), results);
  std::memcpy(output.mutable_data(), results, output.byte_size());
}

// Dot, for 16-bit floats and for lines in pieces.
void DotByBlocks(Device& device, const Tensor& a, const Tensor& b, Tensor& output) {
  const KernelTable& kernels = device.kernels();
  const ElementType type = ComputeType(a.type());
  const size_t size = ElementSize(type);
  const BlockCaster widen(kernels, a.type(), type);
  const BlockCaster narrow(kernels, type, output.type());
  const LineBlocks blocks =
      BlocksToReduce({output.size(), static_cast<size_t>(a.shape().back()), 1}, type, widen);
  Tensor partials;
  if (blocks.pieces() > 1) partials = AllocatePartials(device, type, blocks);
  blocks.ForEach(device, 3, [&](const LineBlock& block, Scratch& scratch) {
    Scratch b_scratch(device);
    const MatrixView left = blocks.Read(a, block, widen, scratch);
    const MatrixView right = blocks.Read(b, block, widen, b_scratch);
    alignas(kAlignment) std::byte sums[kMostLinesInBlock * sizeof(double)];
    kernels.reduce.dot[TypeIndex(type)](left, right.data, right.stride, sums);
    if (partials.defined()) {
      std::memcpy(AddBytes(partials.mutable_data(), PartialIndex(blocks, block) * size), sums,
                  block.lines * size);
    } else {
      narrow(sums, block.lines,
             AddBytes(output.mutable_data(), block.first_line * ElementSize(output.type())));
    }
  });
  if (!partials.defined()) return;
  CombinePieces(kernels, Reduction::kSum, type, blocks.pieces(), output.size(),
                partials.mutable_data());
  narrow(partials.data(), output.size(), output.mutable_data());
}

}  // namespace

void ReduceAxis(Device& device, Reduction reduction, const Tensor& input, const AxisSplit& split,
                Tensor& output) {
  if (HasNarrowLines(split)) {
    const auto reduce = [&](const Tensor& part, const AxisSplit& wide, Tensor& results) {
      ReduceAxis(device, reduction, part, wide, results);
    };
    return WidenLines(device, input, split, output.type(), 1, output.mutable_data(),
                      std::cref(reduce));
  }
  const KernelTable& kernels = device.kernels();
  const ElementType type = output.type();
  const ReduceKernel& kernel = kernels.reduce.For(reduction, type);
  const BlockCaster widen(kernels, input.type(), type);
  const LineBlocks blocks = BlocksToReduce(split, type, widen);
  if (blocks.AreWholeRowsInPlace() && !widen.changes_bits()) {
    // The kernel reads each row once, so blocks that stay in L1 would gain nothing.
    const size_t size = ElementSize(type);
    return ParallelForWithChecks(
        device, split.outer, split.length + 1, (split.length + 1) * kUncachedWork,
        [&](size_t begin, size_t end) {
          kernel.each_row(blocks.In(input.data(), size, {begin, end - begin, 0, split.length}),
                          AddBytes(output.mutable_data(), begin * size));
        });
  }
  // Threads share a small image in shorter pieces, which they still have in cache from the step
  // before. That cut could change nothing but a NaN, so a result with one is computed again.
  if (type == ElementType::kFloat32 && split.inner > 1 && split.outer < kAssumedThreads &&
      input.size() < kAssumedThreads * kConvertedBlockElements &&
      device.WorthThreads(input.size(), 1)) {
    ReduceByBlocks(device, reduction, input, {split, sizeof(float), kLeastColumnBlockElements},
                   widen, output);
    if (std::ranges::none_of(output.values<float>(), [](float x) { return std::isnan(x); })) return;
  }
  ReduceByBlocks(device, reduction, input, blocks, widen, output);
}

void Reduce(Device& device, Reduction reduction, const Tensor& input, AxisMask reduced,
            Tensor& output) {
  if (output.size() == 0) return;
  if (input.size() <= output.size())
    return ReduceAxis(device, reduction, input, {1, input.size() / output.size(), output.size()},
                      output);
  // The longest axis goes first, which leaves the fewest elements for the other axes.
  const Shape shape = MergeAxes(input.shape(), {&reduced, 1});
  size_t longest = shape.rank();
  for (size_t axis = 0; axis < shape.rank(); ++axis) {
    if (HasAxis(reduced, axis) && (longest == shape.rank() || shape[axis] >= shape[longest]))
      longest = axis;
  }
  const AxisSplit split = AxisSplit::Of(shape, longest, longest + 1);
  if (split.line_count() == output.size())
    return ReduceAxis(device, reduction, input, split, output);
  Tensor partial = device.cache().Allocate(output.type(), WithDim(shape, longest, 1));
  ReduceAxis(device, reduction, input, split, partial);
  Reduce(device, ReductionOfPartials(reduction), partial, reduced, output);
}

void Dot(Device& device, const Tensor& a, const Tensor& b, Tensor& output) {
  const auto length = static_cast<size_t>(a.shape().back());
  if (output.size() == 0) return;
  if (kHalfTypes.contains(a.type()) || length > kLargestBlockElements)
    return DotByBlocks(device, a, b, output);
  const auto kernel = device.kernels().reduce.dot[TypeIndex(a.type())];
  const size_t size = ElementSize(a.type());
  void* results = output.mutable_data();
  ParallelForWithChecks(device, output.size(), length + 1, (length + 1) * kUncachedWork,
                        [&](size_t begin, size_t end) {
                          const size_t offset = begin * length * size;
                          kernel({AddBytes(a.data(), offset), end - begin, length, length},
                                 AddBytes(b.data(), offset), length,
                                 AddBytes(results, begin * size));
                        });
}

void LocateExtremes(Device& device, Reduction extreme, bool last, const Tensor& input,
                    const AxisSplit& split, int64_t* positions) {
  if (input.size() == 0) return;
  if (HasNarrowLines(split)) {
    const auto locate = [&](const Tensor& part, const AxisSplit& wide, Tensor& results) {
      LocateExtremes(device, extreme, last, part, wide, results.mutable_values<int64_t>().data());
    };
    return WidenLines(device, input, split, ElementType::kInt64, 1, positions, std::cref(locate));
  }
  const KernelTable& kernels = device.kernels();
  const ElementType type = SearchType(input.type());
  const BlockCaster widen(kernels, input.type(), type);
  // Positions do not depend on the cuts, and one thread is quicker on whole lines.
  const bool is_shared = device.WorthThreads(input.size(), 2);
  const LineBlocks blocks = BlocksToReduce(split, type, widen, is_shared ? device.threads() : 1);
  // For lines in pieces: each piece's extreme, and its position within the piece.
  Tensor extremes;
  Tensor offsets;
  if (blocks.pieces() > 1) {
    extremes = AllocatePartials(device, type, blocks);
    offsets = AllocatePartials(device, ElementType::kInt64, blocks);
  }
  int64_t* found = offsets.defined() ? offsets.mutable_values<int64_t>().data() : positions;
  const bool suits_one_pass =
      blocks.AreWholeRowsInPlace() && !last && split.length >= kShortestOnePassRow;
  const LocateExtremeFn in_one_pass =
      suits_one_pass ? kernels.scan.locate_extreme[TypeIndex(type)] : nullptr;
  blocks.ForEach(device, 2, [&](const LineBlock& block, Scratch& scratch) {
    const size_t index = PartialIndex(blocks, block);
    alignas(kAlignment) std::byte buffer[kMostLinesInBlock * sizeof(double)];
    void* targets =
        extremes.defined() ? AddBytes(extremes.mutable_data(), index * ElementSize(type)) : buffer;
    blocks.Present(kernels, blocks.Read(input, block, widen, scratch), nullptr,
                   [&](const MatrixView& matrix, bool by_rows, void*) {
                     if (in_one_pass != nullptr &&
                         in_one_pass(matrix, extreme == Reduction::kMax, found + index))
                       return;
                     kernels.reduce.For(extreme, type).For(by_rows)(matrix, targets);
                     kernels.scan.locate[TypeIndex(type)].For(by_rows)(matrix, targets, last,
                                                                       found + index);
                   });
  });
  if (!offsets.defined()) return;
  const size_t lines = split.line_count();
  LocateExtremes(device, extreme, last, extremes, {1, blocks.pieces(), lines}, positions);
  for (size_t line = 0; line < lines; ++line) {
    const auto piece = static_cast<size_t>(positions[line]);
    positions[line] = static_cast<int64_t>(blocks.At(0, piece).start) + found[piece * lines + line];
  }
}

}  // namespace lanewise
