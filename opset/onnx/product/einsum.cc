// Einsum. Its plan is kept from run to run, for as long as the shapes stay.
#include <algorithm>
#include <vector>

#include "core/last_used.h"
#include "dispatch/elementwise/conversion.h"
#include "dispatch/movement/copy.h"
#include "dispatch/product/contraction.h"
#include "opset/onnx/product/einsum_equation.h"
#include "opset/schema/definition.h"

namespace lanewise {
namespace {

class EinsumShape : public EinsumEquation {
 public:
  explicit EinsumShape(NodeSetup& node)
      : EinsumEquation(node.Require<std::string>("equation"), node.input_count()) {}

  Dims operator()(const ShapeCall& call) const { return Label(call).ResultDims(); }
};

// Narrow integers wrap the same in 32 bits.
ElementType ContractionType(ElementType type) {
  return kWideTypes.contains(type) ? ComputeType(type) : ElementType::kInt32;
}

Routine PrepareEinsum(NodeSetup& node) {
  return {[equation = EinsumShape(node),
           plans = LastUsed<std::vector<Shape>, Contraction>()](const RoutineCall& call) {
    Device& device = call.device();
    const ElementType type = call.input(0).type();
    if (std::ranges::any_of(call.inputs(), [](const Tensor* input) { return input->size() == 0; }))
      return Fill(device, nullptr, call.Output(0, type, equation(call)));
    std::vector<Shape> shapes;
    std::vector<Tensor> operands;
    for (const Tensor* input : call.inputs()) {
      shapes.push_back(input->shape());
      operands.push_back(ConvertedTo(device, *input, ContractionType(type)));
    }
    const auto plan = plans.Get(shapes, [&] {
      const EinsumLabels labels = equation.Label(call);
      return Contraction(device.kernels(), ContractionType(type), labels.sizes, shapes,
                         labels.operands, labels.result);
    });
    call.Forward(0, ConvertedTo(device, plan->Run(device, std::move(operands)), type));
  }};
}

}  // namespace

OperatorList EinsumOperators() {
  return {
      {{"Einsum", kNumericTypes, relations::kOneElementType, kOneOrMore},
       kPure,
       Infer<EinsumShape>,
       PrepareEinsum},
  };
}

}  // namespace lanewise
