// MaxPool and AveragePool.
#include <vector>

#include "dispatch/window/pool.h"
#include "opset/onnx/window/window_attributes.h"
#include "opset/schema/definition.h"
#include "opset/schema/image_layout.h"

namespace lanewise {
namespace {

// `kDilationsSince` is the opset in which the operator gained that attribute.
template <int64_t kDilationsSince>
class PoolShape {
 public:
  explicit PoolShape(NodeSetup& node)
      : attributes_(node, {.dilations = node.opset() >= kDilationsSince,
                           .ceil_mode = node.opset() >= 10,
                           .overhang = true}) {
    node.Require<std::vector<int64_t>>("kernel_shape");
  }

  PartialShape operator()(const ShapeCall& call) const { return Measure(call).result; }

  WindowGeometry Measure(const ShapeCall& call) const {
    const Dims input = call.dims(0);
    const Window window = attributes_.ForConv(input, DimSpan(attributes_.kernel_shape()));
    return {window, input, input[1]};
  }

 private:
  WindowAttributes attributes_;
};

using MaxPoolShape = PoolShape<10>;
using AveragePoolShape = PoolShape<19>;

template <class Rule>
Routine PreparePool(NodeSetup& node, Pooling pooling, bool indexes_by_columns = false) {
  return {[=, rule = Rule(node), layout = ImageLayout(node)](const RoutineCall& call) {
    Device& device = call.device();
    const Tensor& input = call.input(0);
    WindowGeometry geometry = rule.Measure(layout.InModelOrder(call));
    Tensor& result = call.Output(0, input.type(), layout.Stored(geometry.result));
    Tensor* indices =
        call.output_count() > 1 ? &call.Output(1, ElementType::kInt64, result.shape()) : nullptr;
    if (result.size() == 0) return;
    const auto pool = [&](const Tensor& image, Tensor& output) {
      Pool(device, pooling, geometry.window, image, output);
    };
    if (layout.channels_last()) return pool(input, result);
    // With channels first, the images of a batch can be pooled as further channels, which fills
    // more lanes.
    geometry.window.batch = 1;
    const auto as_one_image = [](const Tensor& images) {
      return images.Reshaped(
          WithDim(WithDim(images.shape(), 0, 1), 1, images.shape().Product(0, 2)));
    };
    Tensor output = as_one_image(result);
    WithChannelsLast(device, as_one_image(input), output, pool);
    if (indices != nullptr)
      FindPoolIndices(device, geometry.window, indexes_by_columns, input, result, *indices);
  }};
}

Routine PrepareMaxPool(NodeSetup& node) {
  const bool has_indices = node.opset() >= 8;
  if (!has_indices && node.output_count() > 1) FailModel("it has no output Indices before opset 8");
  return PreparePool<MaxPoolShape>(node, Pooling::kMax, has_indices && node.Flag("storage_order"));
}

Routine PrepareAveragePool(NodeSetup& node) {
  return PreparePool<AveragePoolShape>(
      node, node.Flag("count_include_pad") ? Pooling::kAverageCountingPadding : Pooling::kAverage);
}

}  // namespace

OperatorList PoolOperators() {
  return {
      {{"MaxPool", kFloatTypes | kByteTypes, relations::kValuesAndIndices, {1}, kOneOrTwo},
       kPure.OnImages().With(&Traits::optional_outputs),
       Infer<MaxPoolShape>,
       PrepareMaxPool},
      {{"AveragePool", kFloatTypes, relations::kOneElementType},
       kPure.OnImages(),
       Infer<AveragePoolShape>,
       PrepareAveragePool},
  };
}

}  // namespace lanewise
