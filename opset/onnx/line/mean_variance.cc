// MeanVarianceNormalization: (x - mean) / (sqrt(variance) + epsilon), over any set of axes.
#include <vector>

#include "opset/onnx/line/reducer.h"
#include "opset/schema/axes.h"
#include "opset/schema/definition.h"

namespace lanewise {
namespace {

class MeanVarianceNormalizer {
 public:
  explicit MeanVarianceNormalizer(NodeSetup& node)
      : type_(ComputeType(node.input_type(0))),
        mean_(node.kernels(), node.input_type(0), Reduction::kSum, Reducer::Finish::kMean, type_),
        variance_(node.kernels(), type_, Reduction::kSumOfSquares, Reducer::Finish::kMean) {
    if (const auto* axes = node.Find<std::vector<int64_t>>("axes")) axes_ = *axes;
    ProgramBuilder centre(node.kernels());
    const auto x = centre.Cast(centre.Input(node.input_type(0)), type_);
    subtract_ = centre.Finish(centre.Apply("Sub", {x, centre.Input(type_)}));

    ProgramBuilder spread(node.kernels());
    const auto epsilon =
        spread.Constant(node.opset() >= 29 ? node.Float("epsilon", 1e-9f) : 1e-9f, type_);
    root_ =
        spread.Finish(spread.Apply("Add", {spread.Apply("Sqrt", {spread.Input(type_)}), epsilon}));

    ProgramBuilder scale(node.kernels());
    divide_ = scale.Finish(scale.Cast(scale.Apply("Div", {scale.Input(type_), scale.Input(type_)}),
                                      node.input_type(0)));
  }

  void operator()(const RoutineCall& call) const {
    Device& device = call.device();
    const Tensor& data = call.input(0);
    const AxisMask axes =
        axes_.empty() ? AxesBelow(data.rank()) : NamedAxes(IntList(axes_), data.rank());
    Tensor& output = call.Output(0, data.type(), data.shape());
    if (output.size() == 0) return;
    const Tensor means = mean_(device, data, axes);
    Tensor centred = data.type() == type_ ? output : device.cache().Allocate(type_, data.shape());
    RunProgram(device, subtract_, {&data, &means}, centred);
    Tensor divisors = variance_(device, centred, axes);
    RunProgram(device, root_, {&divisors}, divisors);
    RunProgram(device, divide_, {&centred, &divisors}, output);
  }

 private:
  ElementType type_;
  std::vector<int64_t> axes_ = {0, 2, 3};
  Reducer mean_;
  Reducer variance_;
  ElementwiseProgram subtract_;
  ElementwiseProgram root_;
  ElementwiseProgram divide_;
};

}  // namespace

OperatorList MeanVarianceOperators() {
  return {
      {{"MeanVarianceNormalization", kFloatTypes, relations::kElementwise},
       kPure,
       Infer<FirstInputShape>,
       PrepareAs<MeanVarianceNormalizer>},
  };
}

}  // namespace lanewise
