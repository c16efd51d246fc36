// Resize, one axis at a time.
#include <algorithm>
#include <array>
#include <cmath>
#include <tuple>
#include <utility>
#include <vector>

#include "dispatch/elementwise/elementwise.h"
#include "dispatch/movement/copy.h"
#include "dispatch/window/resampling.h"
#include "opset/operators.h"
#include "opset/schema/axes.h"

namespace lanewise {
namespace {

using ResizedAxes = std::array<ResizedAxis, kMaxRank>;

Resampling ReadResampling(NodeSetup& node) {
  Resampling how{
      static_cast<Resampling::Mode>(node.Choice("mode", {"nearest", "linear", "cubic"}))};
  if (node.opset() < 11) return how;
  how.coordinates = static_cast<Resampling::Coordinates>(
      node.Choice("coordinate_transformation_mode",
                  {"half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners",
                   "asymmetric", "tf_crop_and_resize", "tf_half_pixel_for_nn"}));
  how.rounding = static_cast<Resampling::Rounding>(
      node.Choice("nearest_mode", {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil"}));
  how.cubic_a = node.Float("cubic_coeff_a", -0.75f);
  how.excludes_outside = node.Flag("exclude_outside");
  how.antialiases = node.opset() >= 18 && node.Flag("antialias");
  return how;
}

// Reads the scales or the sizes, and the region of interest.
class ResizeExtents {
 public:
  ResizeExtents(NodeSetup& node, bool crops)
      : scales_input_(node.opset() < 11 ? 1 : 2), crops_(crops) {
    if (node.opset() < 11 && node.input_count() != 2) FailModel("it takes two inputs in opset 10");
    if (node.opset() < 18) return;
    if (const auto* axes = node.Find<std::vector<int64_t>>("axes")) axes_ = *axes;
    aspect_ = static_cast<Aspect>(
        node.Choice("keep_aspect_ratio_policy", {"stretch", "not_larger", "not_smaller"}));
  }

  ResizedAxes operator()(const KernelCall& call) const {
    const Shape& shape = call.input(0).shape();
    ResolveAxes(IntList(axes_), shape.rank());
    const size_t count = axes_.empty() ? shape.rank() : axes_.size();
    const auto size_of = [&](size_t input) {
      return call.has_input(input) ? call.input(input).size() : 0;
    };
    const bool has_sizes = size_of(3) != 0;
    if (size_of(3) + size_of(scales_input_) != count || (has_sizes && size_of(3) != count))
      FailArgument("either 'scales' or 'sizes' must have ", Counted(count, "value"), " for ",
                   shape);
    if (crops_ && size_of(1) != 2 * count)
      FailArgument("'roi' must have ", Counted(2 * count, "value"), " for ", shape);
    ResizedAxes all;
    for (size_t axis = 0; axis < shape.rank(); ++axis) all[axis] = {shape[axis], shape[axis]};
    const auto named = [&](size_t i) -> ResizedAxis& {
      return all[axes_.empty() ? i : ResolveAxis(axes_[i], shape.rank())];
    };
    ResizedAxis deciding;
    for (size_t i = 0; i < count; ++i) {
      ResizedAxis& axis = named(i);
      axis.stretched = ScalarValue(call.device(), call.input(has_sizes ? 3 : scales_input_), i);
      if (has_sizes ? axis.stretched < 0 : !(axis.stretched > 0))
        FailArgument("the size or scale ", axis.stretched, " is out of range");
      if (has_sizes && axis.input == 0 && axis.stretched != 0)
        FailArgument("cannot stretch an empty axis of ", shape);
      axis.by_size = has_sizes;
      if (has_sizes) axis.original = static_cast<double>(std::max<int64_t>(axis.input, 1));
      if (i == 0 || (axis.stretched * deciding.original < deciding.stretched * axis.original) ==
                        (aspect_ == Aspect::kNotLarger))
        deciding = axis;
      if (!crops_) continue;
      axis.start = ScalarValue(call.device(), call.input(1), i);
      axis.end = ScalarValue(call.device(), call.input(1), count + i);
      if (!(std::abs(axis.start) + std::abs(axis.end) < 1e30)) FailArgument("'roi' must be finite");
    }
    const bool keeps_aspect = has_sizes && aspect_ != Aspect::kStretch;
    for (size_t i = 0; i < count; ++i) {
      ResizedAxis& axis = named(i);
      if (keeps_aspect)
        std::tie(axis.stretched, axis.original) = std::pair(deciding.stretched, deciding.original);
      const double exact = static_cast<double>(axis.input) * axis.stretched / axis.original;
      // In float32, as exporters reckon: 10 x 0.7f is then 7.
      const double length = has_sizes
                                ? std::floor(exact + 0.5)
                                : std::floor(exact < 0x1p23 ? static_cast<float>(exact) : exact);
      if (!(length < 0x1p56)) FailArgument("the result for ", shape, " is too large");
      axis.output = static_cast<int64_t>(length);
    }
    return all;
  }

 private:
  enum class Aspect : uint8_t { kStretch, kNotLarger, kNotSmaller };

  size_t scales_input_;
  bool crops_;
  std::vector<int64_t> axes_;
  Aspect aspect_ = Aspect::kStretch;
};

// Axes that shrink go first, and then those that grow from the innermost, which moves the least.
Tensor ResizeAxes(Device& device, const Resampling& how, const ResizedAxes& axes, Tensor tensor) {
  const size_t rank = tensor.rank();
  for (size_t pass = 0; pass < 2 * rank; ++pass) {
    const size_t axis = pass < rank ? pass : 2 * rank - 1 - pass;
    if (!axes[axis].changes() || (axes[axis].output < axes[axis].input) != (pass < rank)) continue;
    Tensor resized =
        device.cache().Allocate(tensor.type(), WithDim(tensor.shape(), axis, axes[axis].output));
    how.Run(device, axes[axis], axis, tensor, resized);
    tensor = std::move(resized);
  }
  return tensor;
}

// Overwrites what a crop takes from outside the input.
void Extrapolate(Device& device, const Resampling& how, const ResizedAxes& axes,
                 const Tensor& value, Tensor& output) {
  const Strides strides = DenseStrides(output.shape());
  for (size_t axis = 0; axis < output.rank(); ++axis) {
    for (int64_t at = 0; at < axes[axis].output && axes[axis].changes(); ++at) {
      const double position = how.Position(axes[axis], at);
      if (position >= 0 && position <= static_cast<double>(axes[axis].input - 1)) continue;
      CopyNest(value.byte_size())
          .Axes(WithDim(output.shape(), axis, 1), {}, strides)
          .Run(device, value.data(),
               AddBytes(output.mutable_data(),
                        static_cast<size_t>(at * strides[axis]) * value.byte_size()));
    }
  }
}

}  // namespace

// Integers interpolate in float64, and round to the nearest.
Kernel PrepareResize(NodeSetup& node) {
  const Resampling how = ReadResampling(node);
  const bool crops = how.coordinates == Resampling::Coordinates::kCrop;
  const ElementType type = node.input_type(0);
  const ElementType wide = how.mode == Resampling::Mode::kNearest ? type
                           : kFloatTypes.contains(type)           ? ComputeType(type)
                                                                  : ElementType::kFloat64;
  TileBuilder builder(node.kernels());
  TileBuilder::Value result = builder.Input(wide);
  if (wide != type && !kFloatTypes.contains(type)) result = builder.Apply("Round", {result});
  return {[=, extents = ResizeExtents(node, crops), widen = Converter(node.kernels(), type, wide),
           narrow = builder.Finish(builder.Cast(result, type)),
           outside = ScalarTensor(node.device(),
                                  node.opset() < 11 ? 0 : node.Float("extrapolation_value", 0),
                                  type)](const KernelCall& call) {
    Device& device = call.device();
    const Tensor& data = call.input(0);
    const ResizedAxes axes = extents(call);
    Shape shape;
    for (size_t axis = 0; axis < data.rank(); ++axis) shape.push_back(axes[axis].output);
    if (shape.element_count() == 0) {
      call.Output(0, type, shape);
      return;
    }
    // PyTorch and ONNX Runtime both copy when a scale is too near 1 to change the shape.
    if (shape == data.shape() && !crops && how.mode != Resampling::Mode::kCubic)
      return call.Forward(0, data);
    Tensor scratch;
    const Tensor resized = ResizeAxes(device, how, axes, widen(device, data, scratch));
    if (wide == type && !crops) return call.Forward(0, resized);
    Tensor& output = call.Output(0, type, shape);
    RunTileProgram(device, narrow, {&resized}, output);
    if (crops) Extrapolate(device, how, axes, outside, output);
  }};
}

}  // namespace lanewise
