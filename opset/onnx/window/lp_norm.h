// The p-norm that LpPool and GlobalLpPool take: (the sum of |x|^p)^(1 / p).
#ifndef LANEWISE_OPSET_ONNX_WINDOW_LP_NORM_H_
#define LANEWISE_OPSET_ONNX_WINDOW_LP_NORM_H_

#include "dispatch/elementwise/elementwise.h"
#include "opset/schema/node_setup.h"

namespace lanewise {

class LpNorm {
 public:
  explicit LpNorm(NodeSetup& node) : p_(node.Int("p", 2)), type_(ComputeType(node.input_type(0))) {
    if (p_ < 1) FailModel("the attribute 'p' is ", p_, ", but must be at least 1");
    ProgramBuilder power(node.kernels());
    const auto x = power.Cast(power.Input(node.input_type(0)), type_);
    power_ =
        power.Finish(p_ == 2 ? power.Apply("Mul", {x, x})
                             : Raised(power, power.Apply("Abs", {x}), static_cast<double>(p_)));
    ProgramBuilder root(node.kernels());
    const auto sum = root.Input(type_);
    root_ = root.Finish(root.Cast(
        p_ == 2 ? root.Apply("Sqrt", {sum}) : Raised(root, sum, 1 / static_cast<double>(p_)),
        node.input_type(0)));
  }

  int64_t p() const { return p_; }

  // sum(powers, sums) adds up tensors of the compute type, and of the input's and output's shapes.
  template <class Sum>
  void Run(Device& device, const Tensor& input, Tensor& output, const Sum& sum) const {
    Tensor powers = device.cache().Allocate(type_, input.shape());
    RunProgram(device, power_, {&input}, powers);
    Tensor sums = output.type() == type_ ? output : device.cache().Allocate(type_, output.shape());
    sum(powers, sums);
    RunProgram(device, root_, {&sums}, output);
  }

 private:
  static ProgramBuilder::Value Raised(ProgramBuilder& builder, ProgramBuilder::Value x,
                                      double exponent) {
    return exponent == 1 ? x : builder.Apply("Pow", {x, builder.Constant(exponent, x.type)});
  }

  int64_t p_;
  ElementType type_;
  ElementwiseProgram power_;
  ElementwiseProgram root_;
};

}  // namespace lanewise

#endif  // LANEWISE_OPSET_ONNX_WINDOW_LP_NORM_H_
