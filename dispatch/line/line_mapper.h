// The work that MapLines and StandardizeAndScale share: for each block, convert it to the compute
// type, run a LineKernel, finish the results, and convert them to the output's type.
#ifndef LANEWISE_DISPATCH_LINE_LINE_MAPPER_H_
#define LANEWISE_DISPATCH_LINE_LINE_MAPPER_H_

#include <functional>

#include "dispatch/line/line_blocks.h"

namespace lanewise {

class LineMapper {
 public:
  // (index of the first element in the tensor, count, results): changes consecutive results in
  // place, while they are still in the compute type. Only for lines that are rows.
  using Finish = std::function<void(size_t, size_t, void*)>;

  // `finish` may be null. The input is not empty, and the arguments outlive the mapper.
  LineMapper(Device& device, const LineKernel& kernel, ElementType type, const LineOptions& options,
             const Tensor& input, Tensor& output, const Finish* finish)
      : device_(device),
        kernel_(kernel),
        type_(type),
        options_(options),
        input_(input),
        output_(output),
        finish_(finish),
        widen_(device.kernels(), input.type(), type),
        narrow_(device.kernels(), type, output.type()) {}

  void Run(const AxisSplit& split) const;

 private:
  class LongLines;

  bool converts() const { return widen_.changes_bits() || narrow_.changes_bits(); }
  void RunInPieces(const AxisSplit& split) const;
  // Runs the kernel from the input straight to the output.
  void MapDirectly(const LineBlocks& blocks, const LineBlock& block) const;
  // Runs the kernel in scratch, and writes the output unless options.piece asks for another pass.
  void MapInScratch(const LineBlocks& blocks, const LineBlock& block, const LineOptions& options,
                    Scratch& scratch) const;
  void CallKernel(const LineBlocks& blocks, const LineBlock& block, const LineOptions& options,
                  const MatrixView& matrix, void* results) const;
  void* OutputOf(const LineBlocks& blocks, const LineBlock& block) const;

  Device& device_;
  const LineKernel& kernel_;
  ElementType type_;
  const LineOptions& options_;
  const Tensor& input_;
  Tensor& output_;
  const Finish* finish_;
  BlockCaster widen_;
  BlockCaster narrow_;
};

}  // namespace lanewise

#endif  // LANEWISE_DISPATCH_LINE_LINE_MAPPER_H_
