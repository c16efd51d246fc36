#include "dispatch/line/standardize_sums.h"

#include <algorithm>
#include <cmath>

#include "dispatch/line/line_blocks.h"

namespace lanewise {

// The steps that one call of Run takes on each block of whole rows.
class SumStandardizer::Pass {
 public:
  Pass(const SumStandardizer& driver, const KernelTable& kernels, const LineBlocks& blocks,
       std::span<const RowAddend> addends, const LineOptions& options,
       const StandardizedSums& results)
      : driver_(driver),
        kernels_(kernels),
        blocks_(blocks),
        addends_(addends),
        options_(options),
        results_(results),
        length_(blocks.split().length),
        widen_(kernels, results.output.type(), ElementType::kFloat32),
        narrow_(kernels, ElementType::kFloat32, results.output.type()) {}

  void Run(const LineBlock& block, Scratch& scratch) const {
    const size_t count = block.lines * length_;
    void* output = RowOf(results_.output.mutable_data(), block.first_line);
    void* kept_sums = results_.sums != nullptr ? RowOf(results_.sums, block.first_line) : output;
    auto* sums = static_cast<float*>(kept_sums);
    auto* standardized = static_cast<float*>(output);
    if (widen_.changes_bits()) {
      sums = standardized = static_cast<float*>(scratch.Reserve(ElementType::kFloat32, 2 * count));
      AddNarrow(block, sums, sums + count, kept_sums);
    } else {
      AddFloats(block, sums);
    }
    if (results_.means != nullptr) {
      Measure(block, sums,
              widen_.changes_bits() ? sums + count
              : sums != standardized
                  ? standardized
                  : static_cast<float*>(scratch.Reserve(ElementType::kFloat32, count)));
    }
    const LineKernel& kernel = kernels_.normalize.standardize[TypeIndex(ElementType::kFloat32)];
    blocks_.Present(kernels_, {sums, block.lines, length_, length_}, standardized,
                    [&](const MatrixView& lines, bool by_rows, void* destination) {
                      kernel.For(by_rows)(lines, options_, destination);
                    });
    if (narrow_.changes_bits()) narrow_(standardized, count, output);
  }

 private:
  template <typename Void>
  Void* RowOf(Void* data, size_t row) const {
    return AddBytes(data, row * length_ * widen_.source_element_size());
  }

  // Calls visit(elements, offset in the block, count) on each run of the addend's rows.
  template <class Visit>
  void ForEachRun(const RowAddend& addend, const LineBlock& block, const Visit& visit) const {
    size_t place = block.first_line % addend.period;
    for (size_t row = 0; row < block.lines;) {
      const bool indexed = addend.indices != nullptr;
      const size_t rows = indexed ? 1 : std::min(block.lines - row, addend.period - place);
      visit(RowOf(addend.table, indexed ? static_cast<size_t>(addend.indices[place]) : place),
            row * length_, rows * length_);
      row += rows;
      place = place + rows == addend.period ? 0 : place + rows;
    }
  }

  void AddFloats(const LineBlock& block, float* sums) const {
    ForEachRun(addends_[0], block, [&](const void* first, size_t start, size_t run) {
      const LineBlock part{block.first_line + start / length_, run / length_, 0, length_};
      const auto* partial = static_cast<const float*>(first);
      for (const RowAddend& addend : addends_.subspan(1)) {
        ForEachRun(addend, part, [&](const void* elements, size_t offset, size_t count) {
          driver_.add_({{partial + offset, elements}, sums + start + offset, count, 0, {}});
        });
        partial = sums + start;
      }
    });
  }

  // Leaves the sums both in `rounded`, in the tensors' type, and widened again in `sums`.
  void AddNarrow(const LineBlock& block, float* sums, float* spare, void* rounded) const {
    const size_t count = block.lines * length_;
    const auto widen = [&](const RowAddend& addend, float* destination) {
      ForEachRun(addend, block, [&](const void* elements, size_t offset, size_t run) {
        widen_(elements, run, destination + offset);
      });
    };
    widen(addends_[0], sums);
    for (const RowAddend& addend : addends_.subspan(1)) {
      widen(addend, spare);
      driver_.add_({{sums, spare}, sums, count, 0, {}});
      narrow_(sums, count, rounded);
      widen_(rounded, count, sums);
    }
  }

  // Finds the block's statistics. `spare` has room for the block.
  void Measure(const LineBlock& block, const float* sums, float* spare) const {
    const auto average = [&](Reduction reduction, const float* rows, float* averages) {
      kernels_.reduce.For(reduction, ElementType::kFloat32)
          .each_row({rows, block.lines, length_, length_}, averages);
      for (size_t i = 0; i < block.lines; ++i) averages[i] /= static_cast<float>(length_);
    };
    float* means = results_.means + block.first_line;
    if (options_.subtracts_mean) {
      average(Reduction::kSum, sums, means);
    } else {
      std::fill_n(means, block.lines, 0.0f);
    }
    if (results_.inverse_deviations == nullptr) return;
    for (size_t i = 0; options_.subtracts_mean && i < block.lines; ++i)
      driver_.subtract_({{sums + i * length_, means + i}, spare + i * length_, length_, 2, {}});
    float* inverses = results_.inverse_deviations + block.first_line;
    average(Reduction::kSumOfSquares, options_.subtracts_mean ? spare : sums, inverses);
    for (size_t i = 0; i < block.lines; ++i)
      inverses[i] = 1 / std::sqrt(inverses[i] + static_cast<float>(options_.epsilon));
  }

  const SumStandardizer& driver_;
  const KernelTable& kernels_;
  const LineBlocks& blocks_;
  std::span<const RowAddend> addends_;
  const LineOptions& options_;
  const StandardizedSums& results_;
  size_t length_;
  BlockCaster widen_;
  BlockCaster narrow_;
};

SumStandardizer::SumStandardizer(const KernelTable& kernels)
    : add_(kernels.FindElementwise("Add", ElementType::kFloat32)),
      subtract_(kernels.FindElementwise("Sub", ElementType::kFloat32)) {}

void SumStandardizer::Run(Device& device, std::span<const RowAddend> addends,
                          const LineOptions& options, const StandardizedSums& results) const {
  const auto length = static_cast<size_t>(results.output.shape().back());
  if (length > kLargestBlockElements)
    FailUnsupported("the hidden size ", length, " is above the limit of ", kLargestBlockElements);
  const LineBlocks blocks({results.output.size() / length, length, 1}, sizeof(float),
                          kLargestBlockElements);
  const Pass pass(*this, device.kernels(), blocks, addends, options, results);
  blocks.ForEach(device, 3 + addends.size(),
                 [&](const LineBlock& block, Scratch& scratch) { pass.Run(block, scratch); });
}

}  // namespace lanewise
