#include "dispatch/line/line_mapper.h"

#include <cstring>
#include <vector>

#include "dispatch/line/narrow_lines.h"

namespace lanewise {

// One group of lines that are cut into pieces, and how far the passes over them have come. See
// LinePiece for what a pass is.
class LineMapper::LongLines {
 public:
  LongLines(const LineMapper& mapper, const LineBlocks& blocks, size_t group)
      : mapper_(mapper),
        blocks_(blocks),
        group_(group),
        lines_(blocks.At(group, 0).lines),
        totals_(Allocate(mapper.type_, LinePiece::kMostReductions)),
        partials_(Allocate(mapper.type_, blocks.pieces())),
        running_sums_(Allocate(ElementType::kFloat64, 1)) {}

  bool done() const { return done_; }

  void RunNextPiece(Scratch& scratch) {
    const size_t size = ElementSize(mapper_.type_);
    LineOptions options = mapper_.options_;
    const size_t number = options.reverse ? blocks_.pieces() - 1 - next_ : next_;
    const LineBlock block = blocks_.At(group_, number);
    LinePiece piece{.line_length = blocks_.split().length,
                    .known_reductions = pass_,
                    .totals = totals_.data(),
                    .partials = AddBytes(partials_.mutable_data(), number * lines_ * size),
                    .running_sums = running_sums_.mutable_data(),
                    .is_first = next_ == 0};
    options.piece = &piece;
    if (options.scale != nullptr) options.scale = AddBytes(options.scale, block.start * size);
    if (options.bias != nullptr) options.bias = AddBytes(options.bias, block.start * size);
    mapper_.MapInScratch(blocks_, block, options, scratch);

    if (++next_ < blocks_.pieces()) return;
    next_ = 0;
    done_ = !piece.needs_reduction;
    if (done_) return;
    CombinePieces(mapper_.device_.kernels(), piece.reduction, mapper_.type_, blocks_.pieces(),
                  lines_, partials_.mutable_data());
    std::memcpy(AddBytes(totals_.mutable_data(), pass_++ * lines_ * size), partials_.data(),
                lines_ * size);
  }

 private:
  Tensor Allocate(ElementType type, size_t for_each_line) const {
    return mapper_.device_.cache().Allocate(type, {static_cast<int64_t>(for_each_line * lines_)});
  }

  const LineMapper& mapper_;
  const LineBlocks& blocks_;
  size_t group_;
  size_t lines_;
  Tensor totals_;
  Tensor partials_;
  Tensor running_sums_;
  size_t pass_ = 0;
  // The pieces that this pass has run.
  size_t next_ = 0;
  bool done_ = false;
};

void LineMapper::Run(const AxisSplit& split) const {
  // Pieces repeat work in each pass, so it pays to keep lines whole in a larger or narrower block.
  // Narrow blocks are slow too where they come from memory, so columns get larger ones than rows.
  const size_t most_elements = (converts() ? 16 * kConvertedBlockElements : kLargestBlockElements) *
                               (split.inner > 1 ? 2 : 1);
  const size_t most_lines =
      std::clamp<size_t>(most_elements / split.length / 16 * 16, 32, kMostLinesInBlock);
  const LineBlocks blocks(split, ElementSize(type_), most_elements, most_lines);
  if (blocks.pieces() > 1) return RunInPieces(split);
  blocks.ForEach(device_, 4, [&](const LineBlock& block, Scratch& scratch) {
    converts() ? MapInScratch(blocks, block, options_, scratch) : MapDirectly(blocks, block);
  });
}

// Each thread takes a group of lines, and all pause for a check after a number of pieces.
void LineMapper::RunInPieces(const AxisSplit& split) const {
  constexpr size_t kPiecesBetweenChecks = kLargestBlockElements / kConvertedBlockElements / 2;
  const LineBlocks blocks(split, ElementSize(type_), kConvertedBlockElements,
                          LinePiece::kMostColumns);
  std::vector<LongLines> batch;
  for (size_t group = 0; group < blocks.groups(); batch.clear()) {
    while (group < blocks.groups() && batch.size() < device_.threads())
      batch.emplace_back(*this, blocks, group++);
    while (!std::ranges::all_of(batch, &LongLines::done)) {
      CheckInterruption();
      device_.ParallelFor(batch.size(), Device::kLeastParallelWork, [&](size_t begin, size_t end) {
        Scratch scratch(device_);
        for (LongLines& lines : std::span(batch).subspan(begin, end - begin)) {
          for (size_t i = 0; i < kPiecesBetweenChecks && !lines.done(); ++i)
            lines.RunNextPiece(scratch);
        }
      });
    }
  }
}

void LineMapper::MapDirectly(const LineBlocks& blocks, const LineBlock& block) const {
  CallKernel(blocks, block, options_, blocks.In(input_.data(), ElementSize(type_), block),
             OutputOf(blocks, block));
}

void LineMapper::MapInScratch(const LineBlocks& blocks, const LineBlock& block,
                              const LineOptions& options, Scratch& scratch) const {
  const MatrixView source = blocks.In(input_.data(), ElementSize(input_.type()), block);
  void* buffer = scratch.Reserve(source.rows * source.columns * ElementSize(type_));
  const MatrixView matrix{buffer, source.rows, source.columns, source.columns};
  widen_(source, buffer, source.columns);
  CallKernel(blocks, block, options, matrix, buffer);
  if (!options.needs_another_pass()) narrow_(matrix, OutputOf(blocks, block), source.stride);
}

void LineMapper::CallKernel(const LineBlocks& blocks, const LineBlock& block,
                            const LineOptions& options, const MatrixView& matrix,
                            void* results) const {
  blocks.Present(device_.kernels(), matrix, results,
                 [&](const MatrixView& lines, bool by_rows, void* output) {
                   kernel_.For(by_rows)(lines, options, output);
                 });
  if (finish_ == nullptr || options.needs_another_pass()) return;
  (*finish_)(blocks.split().IndexOf(block.first_line, block.start), block.lines* block.length,
             results);
}

void* LineMapper::OutputOf(const LineBlocks& blocks, const LineBlock& block) const {
  return AddBytes(output_.mutable_data(), blocks.split().IndexOf(block.first_line, block.start) *
                                              ElementSize(output_.type()));
}

void MapLines(Device& device, const ByType<LineKernel>& kernels, ElementType compute_type,
              const LineOptions& options, const Tensor& input, const AxisSplit& split,
              Tensor& output) {
  if (input.size() == 0) return;
  const LineKernel& kernel = kernels[TypeIndex(compute_type)];
  // A classifier's lone row of scores takes less time than cutting it into blocks would.
  if (const size_t length = split.length;
      input.size() == length && length <= LineBlocks::kLongestTransposedRow &&
      input.type() == compute_type && output.type() == compute_type)
    return kernel.For(false)({input.data(), length, 1, 1}, options, output.mutable_data());
  if (HasNarrowLines(split)) {
    const auto map = [&](const Tensor& part, const AxisSplit& wide, Tensor& results) {
      MapLines(device, kernels, compute_type, options, part, wide, results);
    };
    return WidenLines(device, input, split, output.type(), split.length, output.mutable_data(),
                      std::cref(map));
  }
  LineMapper(device, kernel, compute_type, options, input, output, nullptr).Run(split);
}

}  // namespace lanewise
