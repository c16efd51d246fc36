// GridSample, and AffineGrid, which makes its grids.
#include "dispatch/elementwise/elementwise.h"
#include "dispatch/interruption.h"
#include "dispatch/movement/copy.h"
#include "dispatch/vision/grid_sample.h"
#include "dispatch/vision/tap_table.h"
#include "dispatch/window/window.h"
#include "opset/schema/axes.h"
#include "opset/schema/definition.h"

namespace lanewise {
namespace {

constexpr TypeRelation kGridSample[] = {
    {relations::kSameElementType, Input(0) | Output(0)},
    {relations::kSameElementType, Input(1), kFloatTypes},
};

Dims GridSampleShape(const ShapeCall& call) {
  const Dims image = call.dims(0);
  const Dims grid = call.dims(1);
  const size_t rank = image.rank();
  if (rank < 3 || grid.rank() != rank || Differ(grid[0], image[0]) ||
      Differ(grid.back(), static_cast<int64_t>(rank) - 2))
    FailArgument("the grid ", grid, " does not fit the image ", image);
  if (rank - 2 > Window::kAxes)
    FailUnsupported("an image of ", rank - 2, " dimensions is above the limit of ", Window::kAxes);
  return Dims{BetterKnown(image[0], grid[0]), image[1]}.append(grid.from(1).first(rank - 2));
}

Routine PrepareGridSample(NodeSetup& node) {
  // Opset 20 renamed two modes, and converted files have either spelling.
  const size_t mode = node.Choice("mode", {"linear", "nearest", "cubic", "bilinear", "bicubic"});
  const SampledAxis how{
      .unit = node.Flag("align_corners") ? SampledAxis::Unit::kCentres : SampledAxis::Unit::kEdges,
      .interpolation = static_cast<Interpolation>(mode < 3 ? mode : 2 * (mode - 3)),
      .border =
          static_cast<Border>(node.Choice("padding_mode", {"zeros", "border", "reflection"}))};
  return {[how](const RoutineCall& call) {
    using enum ElementType;
    Device& device = call.device();
    const Tensor& image = call.input(0);
    Tensor& output = call.Output(0, image.type(), GridSampleShape(call));
    if (output.size() == 0) return;
    if (image.size() == 0) return Fill(device, nullptr, output);
    const bool copies = how.interpolation == Interpolation::kNearest;
    const bool is_narrow =
        ComputeType(call.input(1).type()) == kFloat32 &&
        (copies || ComputeType(image.type()) == kFloat32) &&
        IndexesFit(kFloat32, static_cast<size_t>(image.shape().Product(2, image.rank())));
    const Tensor grid = ConvertedTo(device, call.input(1), is_narrow ? kFloat32 : kFloat64);
    if (copies) return SampleAtGrid(device, how, image, grid, output);
    Converter(device.kernels(), grid.type(), image.type())
        .Into(device, output, [&](Tensor& result) {
          SampleAtGrid(device, how, ConvertedTo(device, image, grid.type()), grid, result);
        });
  }};
}

PartialShape AffineGridShape(const ShapeCall& call) {
  const PartialShape size = DimsFromList(call, 1, "size");
  if (!size) return std::nullopt;
  if (size->rank() != 4 && size->rank() != 5)
    FailArgument("'size' is ", *size, ", but must have 4 or 5 values");
  const auto axes = static_cast<int64_t>(size->rank()) - 2;
  const Dims theta = RequireDims(call, 0, "theta", {(*size)[0], axes, axes + 1});
  Dims dims = Dims{BetterKnown(theta[0], (*size)[0])}.append(size->from(2));
  dims.push_back(axes);
  return dims;
}

// The share in the grid of one axis's coordinate, as a tensor that broadcasts along the other axes.
// The outermost axis also takes the translation.
Tensor AffineTerm(Device& device, std::span<const double> theta, const Shape& grid, size_t axis,
                  bool aligns_corners) {
  const auto axes = static_cast<size_t>(grid.back());
  const auto length = static_cast<size_t>(grid[1 + axis]);
  Shape shape;
  for (size_t i = 0; i < grid.rank(); ++i)
    shape.push_back(i == 0 || i == 1 + axis || i == 1 + axes ? grid[i] : 1);
  Tensor term = device.cache().Allocate(ElementType::kFloat64, shape);
  double* next = term.mutable_values<double>().data();
  // A single pixel lies at 0 in either case, as in PyTorch.
  const auto span = static_cast<double>(aligns_corners && length > 1 ? length - 1 : length);
  ForEachWithChecks(term.size() / axes, [&](size_t i) {
    const double coordinate =
        (static_cast<double>(2 * (i % length) + 1) - static_cast<double>(length)) / span;
    for (size_t row = 0; row < axes; ++row) {
      const std::span coefficients = theta.subspan((i / length * axes + row) * (axes + 1));
      *next++ = coefficients[axes - 1 - axis] * coordinate + (axis == 0 ? coefficients[axes] : 0);
    }
  });
  return term;
}

Routine PrepareAffineGrid(NodeSetup& node) {
  const ElementType type = ComputeType(node.input_type(0));
  const auto adder = [&](ElementType result_type) {
    ProgramBuilder builder(node.kernels());
    return builder.Finish(builder.Cast(
        builder.Apply("Add", {builder.Input(type), builder.Input(type)}), result_type));
  };
  return {[type, add = adder(type), finish = adder(node.input_type(0)),
           aligns_corners = node.Flag("align_corners")](const RoutineCall& call) {
    Device& device = call.device();
    Tensor& output = call.Output(0, call.input(0).type(), AffineGridShape(call));
    if (output.size() == 0) return;
    const Tensor theta = ConvertedTo(device, call.input(0), ElementType::kFloat64);
    const auto term = [&](size_t axis) {
      return ConvertedTo(
          device, AffineTerm(device, theta.values<double>(), output.shape(), axis, aligns_corners),
          type);
    };
    Tensor outer = term(0);
    if (output.shape().back() == 3) {
      const Tensor by_depth = outer;
      const Tensor by_height = term(1);
      device.cache().Allocate(outer, type, BroadcastShapes(by_depth.shape(), by_height.shape()));
      RunProgram(device, add, {&by_depth, &by_height}, outer);
    }
    const Tensor inner = term(output.rank() - 3);
    RunProgram(device, finish, {&outer, &inner}, output);
  }};
}

}  // namespace

OperatorList GridOperators() {
  return {
      {{"GridSample", kAllTypes, kGridSample, {2}},
       kPure,
       Infer<GridSampleShape>,
       PrepareGridSample},
      {{"AffineGrid", kFloatTypes, relations::kUnarySameElement, {2}},
       kPure.ShapedBy(Input(1)),
       Infer<AffineGridShape>,
       PrepareAffineGrid},
  };
}

}  // namespace lanewise
