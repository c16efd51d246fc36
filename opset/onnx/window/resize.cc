// Resize, and Upsample, which it replaced.
#include <algorithm>
#include <cmath>
#include <tuple>
#include <utility>

#include "dispatch/elementwise/elementwise.h"
#include "dispatch/window/resampling.h"
#include "opset/schema/axes.h"
#include "opset/schema/definition.h"
#include "opset/schema/image_layout.h"

namespace lanewise {
namespace {

constexpr TypeRelation kResize[] = {
    {relations::kSameElementType, Input(0) | Output(0)},
    {relations::kSameElementType, Input(1), kIeeeTypes},
    {relations::kSameElementType, Input(2), kFloat32Type},
    {relations::kSameElementType, Input(3), kInt64Type},
};

using ResizedAxes = std::array<ResizedAxis, kMaxRank>;

constexpr TypeRelation kUpsample[] = {
    {relations::kSameElementType, Input(0) | Output(0)},
    {relations::kSameElementType, Input(1), kFloat32Type},
};

// Upsample behaves as Resize does in opset 10, whatever the model imports.
int64_t ResizeVersion(const NodeSetup& node, bool is_upsample) {
  return is_upsample ? std::min<int64_t>(node.opset(), 10) : node.opset();
}

Resampling ReadResampling(NodeSetup& node, int64_t version) {
  Resampling how{
      static_cast<Resampling::Mode>(node.Choice("mode", {"nearest", "linear", "cubic"}))};
  if (version < 11) return how;
  how.coordinates = static_cast<Resampling::Coordinates>(
      node.Choice("coordinate_transformation_mode",
                  {"half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners",
                   "asymmetric", "tf_crop_and_resize", "tf_half_pixel_for_nn"}));
  how.rounding = static_cast<Resampling::Rounding>(
      node.Choice("nearest_mode", {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil"}));
  how.cubic_a = node.Float("cubic_coeff_a", -0.75f);
  how.extrapolation_value = node.Float("extrapolation_value", 0);
  how.excludes_outside = node.Flag("exclude_outside");
  how.antialiases = node.opset() >= 18 && node.Flag("antialias");
  return how;
}

class ResizeShape {
 public:
  ResizeShape(NodeSetup& node, int64_t version) : scales_input_(version < 11 ? 1 : 2) {
    if (version < 11 && node.input_count() != (version < 9 ? 1 : 2))
      FailModel("it takes ", version < 9 ? "one input" : "two inputs", " in opset ", node.opset());
    if (version < 9) {
      const std::span scales(node.Require<std::vector<float>>("scales"));
      scales_ = Tensor::From({std::ssize(scales)}, scales);
    }
    if (version < 18) return;
    if (const auto* axes = node.Find<std::vector<int64_t>>("axes")) axes_ = *axes;
    aspect_ = static_cast<Aspect>(
        node.Choice("keep_aspect_ratio_policy", {"stretch", "not_larger", "not_smaller"}));
  }

  PartialShape operator()(const ShapeCall& call) const {
    ResizedAxes axes;
    return Measure(call, axes);
  }

  // Also sets the scale of each axis, if all is known.
  PartialShape Measure(const ShapeCall& call, ResizedAxes& axes) const {
    const Dims input = call.dims(0);
    const auto is_open = [&](size_t i) {
      return LengthOf(call, i) != 0 && ListAt(call, i) == nullptr;
    };
    if (is_open(scales_input_) || is_open(kSizesInput))
      return UnknownDims(static_cast<int64_t>(input.rank()));
    ResolveAxes(IntList(axes_), input.rank());
    const size_t count = NamedCount(input.rank());
    const bool by_size = LengthOf(call, kSizesInput) != 0;
    if (std::cmp_not_equal(LengthOf(call, by_size ? kSizesInput : scales_input_), count) ||
        (by_size && LengthOf(call, scales_input_) != 0))
      FailArgument("either 'scales' or 'sizes' must have ", Counted(count, "value"), " for ",
                   input);
    for (size_t axis = 0; axis < input.rank(); ++axis) axes[axis] = {input[axis], input[axis]};
    for (size_t i = 0; i < count; ++i) {
      ResizedAxis& axis = axes[NamedAxis(i, input.rank())];
      axis.by_size = by_size;
      axis.stretched =
          ScalarValue(call.device(), *ListAt(call, by_size ? kSizesInput : scales_input_), i);
      if (by_size ? axis.stretched < 0 : !(axis.stretched > 0))
        FailArgument("the size or scale ", axis.stretched, " is out of range");
      if (by_size && axis.input == 0 && axis.stretched != 0)
        FailArgument("cannot stretch an empty axis of ", input);
      if (by_size) axis.original = static_cast<double>(std::max<int64_t>(axis.input, 1));
    }
    if (by_size && aspect_ != Aspect::kStretch) {
      if (!input.all_known()) return UnknownDims(static_cast<int64_t>(input.rank()));
      KeepAspectRatio(input.rank(), axes);
    }
    Dims result;
    for (size_t axis = 0; axis < input.rank(); ++axis)
      result.push_back(axes[axis].output = OutputLength(axes[axis]));
    return result;
  }

  // Reads the region of interest, which does not change the result's shape.
  void ReadRegion(const RoutineCall& call, ResizedAxes& axes) const {
    const size_t rank = call.input(0).rank();
    const size_t count = NamedCount(rank);
    if (std::cmp_not_equal(LengthOf(call, 1), 2 * count))
      FailArgument("'roi' must have ", Counted(2 * count, "value"), " for rank ", rank);
    for (size_t i = 0; i < count; ++i) {
      ResizedAxis& axis = axes[NamedAxis(i, rank)];
      axis.start = ScalarValue(call.device(), call.input(1), i);
      axis.end = ScalarValue(call.device(), call.input(1), count + i);
      if (!(std::abs(axis.start) + std::abs(axis.end) < 1e30)) FailArgument("'roi' must be finite");
    }
  }

 private:
  enum class Aspect : uint8_t { kStretch, kNotLarger, kNotSmaller };
  static constexpr size_t kSizesInput = 3;

  bool IsAttribute(size_t i) const { return i == scales_input_ && scales_.defined(); }
  const Tensor* ListAt(const ShapeCall& call, size_t i) const {
    return IsAttribute(i) ? &scales_ : call.known(i);
  }
  int64_t LengthOf(const ShapeCall& call, size_t i) const {
    if (IsAttribute(i)) return scales_.shape()[0];
    return call.has_input(i) ? DimProduct(call.dims(i)) : 0;
  }

  // The lists have a number for each of the named axes, which by default are all.
  size_t NamedCount(size_t rank) const { return axes_.empty() ? rank : axes_.size(); }
  size_t NamedAxis(size_t i, size_t rank) const {
    return axes_.empty() ? i : ResolveAxis(axes_[i], rank);
  }

  // Gives all named axes the smallest of their scales, or the largest.
  void KeepAspectRatio(size_t rank, ResizedAxes& axes) const {
    ResizedAxis deciding = axes[NamedAxis(0, rank)];
    for (size_t i = 1; i < NamedCount(rank); ++i) {
      const ResizedAxis& axis = axes[NamedAxis(i, rank)];
      const bool is_smaller =
          axis.stretched * deciding.original < deciding.stretched * axis.original;
      if (is_smaller == (aspect_ == Aspect::kNotLarger)) deciding = axis;
    }
    for (size_t i = 0; i < NamedCount(rank); ++i) {
      ResizedAxis& axis = axes[NamedAxis(i, rank)];
      std::tie(axis.stretched, axis.original) = std::pair(deciding.stretched, deciding.original);
    }
  }

  static int64_t OutputLength(const ResizedAxis& axis) {
    if (!axis.by_size && axis.stretched == 1) return axis.input;
    if (!axis.by_size && !IsKnown(axis.input)) return kUnknownDim;
    const double exact = IsKnown(axis.input)
                             ? static_cast<double>(axis.input) * axis.stretched / axis.original
                             : axis.stretched;
    // A scale multiplies in float32, as it does in exporters: 10 x 0.7f is then 7.
    const double length = axis.by_size
                              ? std::floor(exact + 0.5)
                              : std::floor(exact < 0x1p23 ? static_cast<float>(exact) : exact);
    if (!(length < 0x1p56)) FailArgument("the result is too large: a length of ", length);
    return static_cast<int64_t>(length);
  }

  size_t scales_input_;
  // Before opset 9, the scales are an attribute.
  Tensor scales_;
  std::vector<int64_t> axes_;
  Aspect aspect_ = Aspect::kStretch;
};

template <bool kIsUpsample>
void InferResize(NodeSetup& node, const ShapeCall& call, std::span<PartialShape> outputs) {
  outputs[0] = ResizeShape(node, ResizeVersion(node, kIsUpsample))(call);
}

Routine PrepareResize(NodeSetup& node, bool is_upsample) {
  const int64_t version = ResizeVersion(node, is_upsample);
  return {[how = ReadResampling(node, version), rule = ResizeShape(node, version),
           layout = ImageLayout(node)](const RoutineCall& call) {
    const Tensor& data = call.input(0);
    ResizedAxes axes;
    const Shape shape = layout.Stored(rule.Measure(layout.InModelOrder(call), axes));
    const bool crops = how.coordinates == Resampling::Coordinates::kCrop;
    if (crops) rule.ReadRegion(call, axes);
    const std::span used = std::span(axes).first(data.rank());
    // PyTorch and ONNX Runtime both copy when a scale is too near 1 to change the shape.
    if (std::ranges::none_of(used, &ResizedAxis::changes) ||
        (shape == data.shape() && !crops && how.mode != Resampling::Mode::kCubic))
      return call.Forward(0, data);
    layout.ToStoredOrder(used);
    Tensor& output = call.Output(0, data.type(), shape);
    if (output.size() != 0) Resample(call.device(), how, used, data, output);
  }};
}

}  // namespace

OperatorList ResizeOperators() {
  return {
      {{"Resize", kAllTypes, kResize, {1, 4}},
       kPure.ShapedBy(InputsFrom(1)).OnImages(),
       InferResize<false>,
       [](NodeSetup& node) { return PrepareResize(node, false); }},
      {{"Upsample", kAllTypes, kUpsample, kOneOrTwo},
       kPure.ShapedBy(Input(1)).OnImages(),
       InferResize<true>,
       [](NodeSetup& node) { return PrepareResize(node, true); }},
  };
}

}  // namespace lanewise
