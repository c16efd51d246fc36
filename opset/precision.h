#ifndef LANEWISE_OPSET_PRECISION_H_
#define LANEWISE_OPSET_PRECISION_H_

#include "dispatch/elementwise/elementwise.h"
#include "opset/schema/node_setup.h"

namespace lanewise {

// Takes an operator from the type of its first input to the one that it computes in, and on to the
// type of its first output.
struct Precision {
  Precision(const NodeSetup& node, ElementType computed_in)
      : type(computed_in),
        output_type(node.output_type(0)),
        widen(node.kernels(), node.input_type(0), type),
        narrow(node.kernels(), type, output_type) {}
  explicit Precision(const NodeSetup& node) : Precision(node, ComputeType(node.input_type(0))) {}

  // Calls compute(input 0, result), both in `type`, and makes output 0 of the result.
  template <class Compute>
  void Run(const KernelCall& call, const Shape& shape, const Compute& compute) const {
    Tensor& output = call.Output(0, output_type, shape);
    if (output.size() == 0) return;
    Tensor scratch;
    narrow.Into(call.device(), output, [&](Tensor& result) {
      compute(widen(call.device(), call.input(0), scratch), result);
    });
  }

  ElementType type;
  ElementType output_type;
  Converter widen;
  Converter narrow;
};

// For kernels that have no lanes narrower than 32 bits.
constexpr ElementType AtLeast32Bits(ElementType type) {
  return ElementSize(type) < 4 && !kFloatTypes.contains(type) ? ElementType::kInt32
                                                              : ComputeType(type);
}

}  // namespace lanewise

#endif  // LANEWISE_OPSET_PRECISION_H_
