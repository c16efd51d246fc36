// Pad, which puts a border around a tensor, and Trilu, which zeroes a triangle of it.
#include <algorithm>
#include <cstring>

#include "dispatch/elementwise/elementwise.h"
#include "dispatch/interruption.h"
#include "dispatch/movement/copy.h"
#include "opset/schema/axes.h"
#include "opset/schema/definition.h"
#include "opset/schema/image_layout.h"
#include "opset/schema/unpacking.h"

namespace lanewise {
namespace {

constexpr TypeRelation kPad[] = {
    {relations::kSameElementType, Input(0) | Input(2) | Output(0)},
    {relations::kSameElementType, Input(1), kInt64Type},
    {relations::kSameElementType, Input(3), kIndexTypes},
};

enum class PadMode : uint8_t { kConstant, kReflect, kEdge, kWrap };

// Along one axis: how many elements are cut from the front, added before, kept, and added after.
struct Margins {
  int64_t skipped;
  int64_t before;
  int64_t kept;
  int64_t after;
};

Margins MarginsOf(int64_t dim, int64_t before, int64_t after) {
  constexpr int64_t kLimit = int64_t{1} << 60;
  if (std::max({dim, before, after}) > kLimit || std::min(before, after) < -kLimit ||
      dim + before + after < 0) {
    FailArgument("cannot pad a dimension of ", dim, " by ", before, " and ", after);
  }
  const Interval kept = Interval{before, before + dim} & Interval{0, dim + before + after};
  const int64_t first = std::min(kept.first, dim + before + after);
  return {std::max<int64_t>(-before, 0), first, kept.size(),
          dim + before + after - first - kept.size()};
}

// Consecutive places in a margin that read the kept elements from `source` on, `step` apart.
struct MarginRun {
  int64_t source;
  int64_t step;
  int64_t longest;
};

// `place` counts from the first kept element.
MarginRun RunAt(PadMode mode, int64_t place, int64_t kept) {
  if (mode == PadMode::kConstant || mode == PadMode::kEdge || kept == 1)
    return {place < 0 ? 0 : kept - 1, 0, INT64_MAX};
  const int64_t period = mode == PadMode::kWrap ? kept : 2 * kept - 2;
  const int64_t phase = (place % period + period) % period;
  return phase < kept ? MarginRun{phase, 1, kept - phase}
                      : MarginRun{period - phase, -1, period - phase};
}

// From the innermost axis out, so that each margin copies what has been padded already.
void FillMargins(Device& device, PadMode mode, std::span<const Margins> margins,
                 const void* constant, Tensor& output) {
  const size_t size = ElementSize(output.type());
  const Strides strides = DenseStrides(output.shape());
  for (size_t axis = margins.size(); axis-- > 0;) {
    const Margins& margin = margins[axis];
    Shape shape = output.shape();
    int64_t corner = margin.before * strides[axis];
    for (size_t outer = 0; outer < axis; ++outer) {
      shape = WithDim(shape, outer, margins[outer].kept);
      corner += margins[outer].before * strides[outer];
    }
    const auto at = [&](int64_t place) {
      return AddBytes(output.mutable_data(),
                      static_cast<size_t>(corner + place * strides[axis]) * size);
    };
    for (Interval side :
         {Interval{-margin.before, 0}, Interval{margin.kept, margin.kept + margin.after}}) {
      while (side.size() > 0 && shape.element_count() != 0) {
        const MarginRun run = RunAt(mode, side.first, margin.kept);
        const int64_t count = std::min(side.size(), run.longest);
        Strides from = mode == PadMode::kConstant ? Strides{} : strides;
        from[axis] *= run.step;
        CopyNest(size)
            .Axes(WithDim(shape, axis, count), from, strides)
            .Run(device, mode == PadMode::kConstant ? constant : at(run.source), at(side.first));
        side.first += count;
      }
    }
  }
}

class PadShape {
 public:
  using AllMargins = std::array<Margins, kMaxRank>;

  explicit PadShape(NodeSetup& node) : pads_(node, "pads", 1, 11, ListOperand::Need::kRequired) {
    if (node.input_count() > (node.opset() < 11 ? 1 : node.opset() < 18 ? 3 : 4))
      FailModel("it has too many inputs for opset ", node.opset());
  }

  PartialShape operator()(const ShapeCall& call) const {
    AllMargins margins;
    return Measure(call, margins);
  }

  // Also sets the margins of each axis whose size is known.
  PartialShape Measure(const ShapeCall& call, AllMargins& margins) const {
    const Dims input = call.dims(0);
    const std::optional<IntList> pads = pads_(call);
    const bool names_axes = call.has_input(3);
    if (!pads || (names_axes && call.known(3) == nullptr))
      return UnknownDims(static_cast<int64_t>(input.rank()));
    const IntList axes = names_axes ? IntList(*call.known(3)) : IntList();
    const size_t count = names_axes ? axes.size() : input.rank();
    if (pads->size() != 2 * count)
      FailArgument("the pads ", *pads, " need two values for each of ", count, " axes");
    for (size_t axis = 0; axis < input.rank(); ++axis) margins[axis] = {0, 0, input[axis], 0};
    Dims result = input;
    for (size_t i = 0; i < count; ++i) {
      const size_t axis = names_axes ? ResolveAxis(axes[i], input.rank()) : i;
      const int64_t before = (*pads)[i];
      const int64_t after = (*pads)[count + i];
      if (IsKnown(input[axis])) {
        margins[axis] = MarginsOf(input[axis], before, after);
        result[axis] = input[axis] + before + after;
      } else {
        result[axis] = before == 0 && after == 0 ? input[axis] : kUnknownDim;
      }
    }
    return result;
  }

 private:
  ListOperand pads_;
};

Routine PadWholeBytes(NodeSetup& node) {
  const auto mode =
      static_cast<PadMode>(node.Choice("mode", {"constant", "reflect", "edge", "wrap"}));
  const ElementType type = node.input_type(0);
  // Only the bits are used, and all clear is a narrow type's zero, or float8e8m0's least value.
  const Tensor fallback =
      ScalarTensor(node.device(), node.opset() < 11 ? node.Float("value", 0) : 0,
                   kNarrowTypes.contains(type) ? ElementType::kUint8 : type);
  return {[=, rule = PadShape(node), layout = ImageLayout(node)](const RoutineCall& call) {
    const Tensor& data = call.input(0);
    PadShape::AllMargins margins;
    const Shape shape = layout.Stored(rule.Measure(layout.InModelOrder(call), margins));
    layout.ToStoredOrder(std::span(margins).first(data.rank()));
    Shape kept;
    for (size_t axis = 0; axis < data.rank(); ++axis) kept.push_back(margins[axis].kept);
    const Tensor& constant = call.has_input(2) && call.input(2).size() != 0
                                 ? RequireOneElement(call.input(2), "constant_value")
                                 : fallback;
    Tensor& output = call.Output(0, data.type(), shape);
    if (output.size() == 0) return;
    if (kept.element_count() == 0) {
      if (mode != PadMode::kConstant)
        FailArgument("the pads keep no element of ", layout.InModelOrder(call).dims(0),
                     " to repeat");
      return Fill(call.device(), constant.data(), output);
    }
    const Strides from = DenseStrides(data.shape());
    const Strides to = DenseStrides(shape);
    int64_t source = 0;
    int64_t destination = 0;
    for (size_t axis = 0; axis < data.rank(); ++axis) {
      source += margins[axis].skipped * from[axis];
      destination += margins[axis].before * to[axis];
    }
    const size_t size = ElementSize(data.type());
    CopyNest(size)
        .Axes(kept, from, to)
        .Run(call.device(), AddBytes(data.data(), static_cast<size_t>(source) * size),
             AddBytes(output.mutable_data(), static_cast<size_t>(destination) * size));
    FillMargins(call.device(), mode, std::span(margins).first(data.rank()), constant.data(),
                output);
  }};
}

Routine PreparePad(NodeSetup& node) { return WithPackedTypes(node, PadWholeBytes(node)); }

Routine PrepareTrilu(NodeSetup& node) {
  return {[upper = node.Flag("upper", true)](const RoutineCall& call) {
    const Tensor& data = call.input(0);
    if (data.rank() < 2) FailArgument("the input needs a rank of 2 or more, but is ", data);
    const int64_t rows = data.shape()[data.rank() - 2];
    const int64_t columns = data.shape().back();
    const int64_t diagonal =
        std::clamp(call.has_input(1) ? SoleInteger(call.input(1), "k") : 0, -rows - 1, columns);
    Tensor& output = call.OutputFromInput();
    if (output.size() == 0) return;
    const size_t size = ElementSize(data.type());
    static constexpr std::array<std::byte, 256> kZeros{};
    const int64_t matrices = data.shape().element_count() / (rows * columns);
    // Small matrices are cleared one row of many at a time.
    const int64_t together = static_cast<size_t>(columns) * size <= kZeros.size() ? 64 : 1;
    const auto matrix_bytes = static_cast<ptrdiff_t>(static_cast<size_t>(rows * columns) * size);
    WorkMeter meter;
    for (int64_t first = 0; first < matrices; first += together) {
      const auto count = static_cast<size_t>(std::min(together, matrices - first));
      for (int64_t row = 0; row < rows; ++row) {
        const int64_t edge = std::clamp<int64_t>(row + diagonal + (upper ? 0 : 1), 0, columns);
        const size_t bytes = static_cast<size_t>(upper ? edge : columns - edge) * size;
        void* start = AddBytes(
            output.mutable_data(),
            static_cast<size_t>((first * rows + row) * columns + (upper ? 0 : edge)) * size);
        if (count == 1 || bytes == 0) {
          std::memset(start, 0, bytes);
        } else {
          call.device().kernels().movement.copy_runs(
              {kZeros.data(), 0, start, matrix_bytes, count, bytes});
        }
        meter.Add(count * (bytes + 100));
      }
    }
  }};
}

}  // namespace

OperatorList PadOperators() {
  return {
      {{"Pad", kStorableTypes, kPad, {1, 4}},
       kPure.ShapedBy(Input(1) | Input(3)).OnImages(),
       Infer<PadShape>,
       PreparePad},
      {{"Trilu", kAllTypes, relations::kUnarySameElement, kOneOrTwo},
       kPure,
       Infer<FirstInputShape>,
       PrepareTrilu},
  };
}

}  // namespace lanewise
