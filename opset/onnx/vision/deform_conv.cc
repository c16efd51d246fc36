// DeformConv, which takes (X, W, offset, B, mask).
#include "dispatch/vision/deform_conv.h"

#include <memory>

#include "dispatch/elementwise/conversion.h"
#include "dispatch/vision/tap_table.h"
#include "opset/onnx/window/window_attributes.h"
#include "opset/schema/axes.h"
#include "opset/schema/definition.h"

namespace lanewise {
namespace {

class DeformConvShape {
 public:
  explicit DeformConvShape(NodeSetup& node)
      : attributes_(node, {.auto_pad = false}),
        groups_(node.Int("group", 1)),
        offset_groups_(node.Int("offset_group", 1)) {
    if (groups_ < 1 || offset_groups_ < 1)
      FailModel("'group' and 'offset_group' must be at least 1");
  }

  size_t groups() const { return static_cast<size_t>(groups_); }
  size_t offset_groups() const { return static_cast<size_t>(offset_groups_); }

  Dims operator()(const ShapeCall& call) const { return Measure(call, call.dims(1)).result; }

  WindowGeometry Measure(const ShapeCall& call, const Dims& weights) const {
    const Dims image = call.dims(0);
    const auto divides = [](int64_t count, int64_t dim) {
      return !IsKnown(dim) || dim % count == 0;
    };
    if (weights.rank() < 3 || image.rank() != weights.rank() ||
        Differ(image[1], DimProduct(weights[1], groups_)) || !divides(groups_, weights[0]) ||
        !divides(offset_groups_, image[1]))
      FailArgument("the weights ", weights, " do not fit the input ", image, " in ",
                   Counted(groups(), "group"), " and ", Counted(offset_groups(), "offset group"));
    const WindowGeometry geometry(attributes_.ForConv(image, weights.from(2)), image, weights[0]);
    const int64_t planes = DimProduct(offset_groups_, DimProduct(weights.from(2)));
    RequireDims(
        call, 2, "offset",
        geometry.result.With(1, DimProduct(planes, static_cast<int64_t>(image.rank()) - 2)));
    if (call.has_input(3)) RequireDims(call, 3, "B", {weights[0]});
    if (call.has_input(4)) RequireDims(call, 4, "mask", geometry.result.With(1, planes));
    return geometry;
  }

 private:
  WindowAttributes attributes_;
  int64_t groups_;
  int64_t offset_groups_;
};

// A type of its own, so that PackedWeights keeps it apart from a Conv's form of the same constant.
struct DeformedWeights {
  Shape shape;
  PackedMatrices packed;
};

Routine PrepareDeformConv(NodeSetup& node) {
  const DeformConvShape rule(node);
  const auto groups = static_cast<int64_t>(rule.groups());
  std::shared_ptr<const DeformedWeights> constant;
  if (const Tensor* given = node.constant(1); given != nullptr && given->rank() >= 3 &&
                                              given->size() != 0 &&
                                              given->shape()[0] % groups == 0) {
    constant = node.packed(1).Get<DeformedWeights>({groups}, [&] {
      return DeformedWeights{
          given->shape(), PackDeformedWeights(node.device(), PackedMatrices::Use::kConstant, *given,
                                              rule.groups())};
    });
    node.Absorb(1);
  }
  const ElementType type = ComputeType(node.input_type(0));
  return {[=,
           round = Converter(node.kernels(), type, node.input_type(0))](const RoutineCall& call) {
    Device& device = call.device();
    const WindowGeometry geometry =
        rule.Measure(call, constant ? Dims(constant->shape) : call.dims(1));
    Tensor& output = call.Output(0, call.input(0).type(), geometry.result);
    if (output.size() == 0) return;
    if (!IndexesFit(type, geometry.window.Product(&WindowAxis::input)))
      FailUnsupported("an image of 2^30 pixels or more is above the limit");
    const auto widened = [&](size_t i) {
      return call.has_input(i) ? ConvertedTo(device, call.input(i), type) : Tensor();
    };
    const PackedMatrices weights =
        constant
            ? constant->packed
            : PackDeformedWeights(device, PackedMatrices::Use::kOnce, call.input(1), rule.groups());
    round.Into(device, output, [&](Tensor& result) {
      ConvolveDeformed(device,
                       {geometry.window, rule.groups(), rule.offset_groups(), widened(0), weights,
                        widened(2), widened(3), widened(4)},
                       result);
    });
  }};
}

}  // namespace

OperatorList DeformConvOperators() {
  return {
      {{"DeformConv", kFloatTypes, relations::kOneElementType, {3, 5}},
       kPure,
       Infer<DeformConvShape>,
       PrepareDeformConv},
  };
}

}  // namespace lanewise
