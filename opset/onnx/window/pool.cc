// MaxPool, AveragePool and LpPool.
#include <functional>
#include <vector>

#include "dispatch/window/pool.h"
#include "opset/onnx/window/lp_norm.h"
#include "opset/onnx/window/window_attributes.h"
#include "opset/schema/definition.h"
#include "opset/schema/image_layout.h"

namespace lanewise {
namespace {

// The arguments are the opsets in which the operator gained those attributes.
template <int64_t kDilationsSince, int64_t kCeilModeSince = 10>
class PoolShape {
 public:
  explicit PoolShape(NodeSetup& node)
      : attributes_(node, {.dilations = node.opset() >= kDilationsSince,
                           .ceil_mode = node.opset() >= kCeilModeSince,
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
using LpPoolShape = PoolShape<18, 18>;

using PoolImage = std::function<void(Device&, const Window&, bool channels_last,
                                     const Tensor& image, Tensor& output)>;

PoolImage PoolBy(Pooling pooling) {
  return [=](Device& device, const Window& window, bool channels_last, const Tensor& image,
             Tensor& output) {
    channels_last ? Pool(device, pooling, window, image, output)
                  : PoolPlanes(device, pooling, window, image, output);
  };
}

template <class Rule>
Routine PreparePool(NodeSetup& node, const PoolImage& pool_image, bool indexes_by_columns = false) {
  return {[=, rule = Rule(node), layout = ImageLayout(node)](const RoutineCall& call) {
    Device& device = call.device();
    const Tensor& input = call.input(0);
    const WindowGeometry geometry = rule.Measure(layout.InModelOrder(call));
    Tensor& result = call.Output(0, input.type(), layout.Stored(geometry.result));
    Tensor* indices =
        call.output_count() > 1 ? &call.Output(1, ElementType::kInt64, result.shape()) : nullptr;
    if (result.size() == 0) return;
    pool_image(device, geometry.window, layout.channels_last(), input, result);
    if (indices != nullptr)
      FindPoolIndices(device, geometry.window, indexes_by_columns, input, result, *indices);
  }};
}

Routine PrepareMaxPool(NodeSetup& node) {
  const bool has_indices = node.opset() >= 8;
  if (!has_indices && node.output_count() > 1) FailModel("it has no output Indices before opset 8");
  return PreparePool<MaxPoolShape>(node, PoolBy(Pooling::kMax),
                                   has_indices && node.Flag("storage_order"));
}

Routine PrepareAveragePool(NodeSetup& node) {
  return PreparePool<AveragePoolShape>(
      node, PoolBy(node.Flag("count_include_pad") ? Pooling::kAverageCountingPadding
                                                  : Pooling::kAverage));
}

Routine PrepareLpPool(NodeSetup& node) {
  return PreparePool<LpPoolShape>(
      node, [norm = LpNorm(node), sum = PoolBy(Pooling::kSum)](
                Device& device, const Window& window, bool channels_last, const Tensor& image,
                Tensor& output) {
        norm.Run(device, image, output, [&](const Tensor& powers, Tensor& sums) {
          sum(device, window, channels_last, powers, sums);
        });
      });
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
      {{"LpPool", kFloatTypes, relations::kOneElementType},
       kPure.OnImages(),
       Infer<LpPoolShape>,
       PrepareLpPool},
  };
}

}  // namespace lanewise
