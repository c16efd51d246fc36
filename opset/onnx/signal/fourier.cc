// DFT and STFT. The last axis of their inputs and results holds a real number, or a complex one's
// two parts.
#include "dispatch/signal/fourier.h"

#include "core/last_used.h"
#include "dispatch/elementwise/conversion.h"
#include "dispatch/movement/copy.h"
#include "opset/schema/axes.h"
#include "opset/schema/definition.h"

namespace lanewise {
namespace {

constexpr TypeRelation kDft[] = {
    {relations::kSameElementType, Input(0) | Output(0)},
    {relations::kSameElementType, Input(1), kIndexTypes},
    {relations::kSameElementType, Input(2), kInt64Type},
};

constexpr TypeRelation kStft[] = {
    {relations::kSameElementType, Input(0) | Input(2) | Output(0)},
    {relations::kSameElementType, Input(1) | Input(3), kIndexTypes},
};

Dims SignalDims(const ShapeCall& call) {
  const Dims dims = call.dims(0);
  if (dims.rank() < 2 || (Differ(dims.back(), 1) && Differ(dims.back(), 2)))
    FailArgument("the input ", dims, " needs a signal axis, and then a last axis of 1 or 2");
  return dims;
}

// Runs transforms in one type, and keeps the plan of the latest.
class FourierRunner {
 public:
  explicit FourierRunner(ElementType type) : type_(type) {}

  Tensor Widened(Device& device, const Tensor& tensor) const {
    return ConvertedTo(device, tensor, type_);
  }

  void Run(Device& device, const FourierKind& kind, const Signals& signals, const void* window,
           Tensor& output) const {
    plans_.Get(kind, [&] { return FourierPlan(device, type_, kind); })
        ->Run(device, signals, window, output);
  }

 private:
  ElementType type_;
  LastUsed<FourierKind, FourierPlan> plans_;
};

class DftShape {
 public:
  explicit DftShape(NodeSetup& node)
      : axis_(node.opset() < 20 ? node.Int("axis", 1) : -2),
        is_inverse_(node.Flag("inverse")),
        is_one_sided_(node.Flag("onesided")) {
    if (node.opset() < 20 && node.has_input(2)) FailModel("'axis' is not an input before opset 20");
  }

  size_t Axis(const ShapeCall& call) const {
    const size_t rank = call.dims(0).rank();
    const size_t axis =
        ResolveAxis(call.has_input(2) ? SoleInteger(*call.known(2), "axis") : axis_, rank);
    if (axis + 1 == rank)
      FailArgument("the axis is the last, which holds real and imaginary parts");
    return axis;
  }

  // The transform's length, which may be unknown.
  int64_t Length(const ShapeCall& call) const {
    if (call.has_input(1)) return CountAt(call, 1, "dft_length", 1);
    const int64_t given = call.dims(0)[Axis(call)];
    if (!is_inverse_ || !is_one_sided_) return given;
    if (given == 0 || given == 1)
      FailArgument("without 'dft_length', a one-sided spectrum needs 2 bins or more");
    return IsKnown(given) ? DimProduct(2, given - 1) : kUnknownDim;
  }

  FourierKind Kind(const ShapeCall& call) const {
    return {static_cast<size_t>(Length(call)), static_cast<size_t>(call.dims(0).back()),
            is_inverse_, is_one_sided_};
  }

  PartialShape operator()(const ShapeCall& call) const {
    Dims dims = SignalDims(call);
    if (call.has_input(2) && call.known(2) == nullptr)
      return UnknownDims(static_cast<int64_t>(dims.rank()));
    const int64_t length = Length(call);
    const bool halves = is_one_sided_ && !is_inverse_ && length != 0;
    dims[Axis(call)] = !halves ? length : IsKnown(length) ? length / 2 + 1 : kUnknownDim;
    return dims.With(dims.rank() - 1, is_one_sided_ && is_inverse_ ? 1 : 2);
  }

 private:
  int64_t axis_;
  bool is_inverse_;
  bool is_one_sided_;
};

Routine PrepareDft(NodeSetup& node) {
  return {[rule = DftShape(node),
           runner = FourierRunner(ComputeType(node.input_type(0)))](const RoutineCall& call) {
    Device& device = call.device();
    const Tensor& input = call.input(0);
    Tensor& output = call.Output(0, input.type(), rule(call));
    if (output.size() == 0) return;
    const size_t axis = rule.Axis(call);
    const int64_t outer = input.shape().Product(0, axis);
    const int64_t inner = input.shape().Product(axis + 1, input.rank() - 1);
    const int64_t length = input.shape()[axis];
    const int64_t parts = input.shape().back();
    Tensor signals = runner.Widened(device, input);
    Tensor results = output;
    // The driver takes signals whose positions adjoin.
    std::optional<ScopedReordering> reordering;
    if (inner != 1) {
      reordering.emplace(input.byte_size() + output.byte_size(), 8 * output.size());
      signals = Permuted(device, signals.Reshaped({outer, length, inner, parts}), {0, 2, 1, 3});
      device.cache().Allocate(results, output.type(),
                              {outer, inner, output.shape()[axis], output.shape().back()});
    }
    runner.Run(device, rule.Kind(call),
               {signals.data(), 1, 0, static_cast<size_t>(outer * inner),
                static_cast<size_t>(length * parts), static_cast<size_t>(length)},
               nullptr, results);
    if (inner == 1) return;
    const View view(results.shape(), Permutation{0, 2, 1, 3});
    Tensor target = output.Reshaped(view.shape);
    CopyView(device, results.data(), view.strides, target);
  }};
}

class StftShape {
 public:
  explicit StftShape(NodeSetup& node) : is_one_sided_(node.Flag("onesided", true)) {}

  bool is_one_sided() const { return is_one_sided_; }

  // PyTorch's exporter leaves out the last axis of a real signal, and ONNX Runtime accepts that.
  static Dims InputDims(const ShapeCall& call) {
    const Dims dims = call.dims(0);
    if (dims.rank() == 2) return {dims[0], dims[1], 1};
    RequireDims(call, 0, "signal", {kUnknownDim, kUnknownDim, kUnknownDim});
    return SignalDims(call);
  }

  static int64_t FrameLength(const ShapeCall& call) {
    if (!call.has_input(2) && !call.has_input(3)) return InputDims(call)[1];
    const int64_t given = call.has_input(3) ? CountAt(call, 3, "frame_length", 1) : kUnknownDim;
    return call.has_input(2) ? BetterKnown(RequireDims(call, 2, "window", {given})[0], given)
                             : given;
  }

  PartialShape operator()(const ShapeCall& call) const {
    const Dims signal = InputDims(call);
    const int64_t step = CountAt(call, 1, "frame_step", 1);
    const int64_t length = FrameLength(call);
    if (length == 0 || (IsKnown(signal[1]) && length > signal[1]))
      FailArgument("a frame of ", length, " does not fit the signal ", call.dims(0));
    const bool is_known = IsKnown(signal[1]) && IsKnown(length) && IsKnown(step);
    return Dims{signal[0], is_known ? (signal[1] - length) / step + 1 : kUnknownDim,
                !is_one_sided_    ? length
                : IsKnown(length) ? length / 2 + 1
                                  : kUnknownDim,
                2};
  }

 private:
  bool is_one_sided_;
};

// Vocoders take a bin's phase with PyTorch's export of atan2, which mistakes exact zeros: it gives
// NaN for a bin of 0, and -pi for a negative real bin, where the network was trained on +pi. So
// STFT computes in float64, in which the bins of a nearly flat frame do not cancel to 0, and its
// real bins are tilted by one rounding error of float64.
constexpr double kStftTilt = 0x1p-53;

Routine PrepareStft(NodeSetup& node) {
  return {[rule = StftShape(node),
           runner = FourierRunner(ElementType::kFloat64)](const RoutineCall& call) {
    Device& device = call.device();
    Tensor& output = call.Output(0, call.input(0).type(), rule(call));
    if (output.size() == 0) return;
    const Dims dims = StftShape::InputDims(call);
    const auto parts = static_cast<size_t>(dims[2]);
    const auto length = static_cast<size_t>(StftShape::FrameLength(call));
    const auto step = static_cast<size_t>(std::min(CountAt(call, 1, "frame_step"), dims[1]));
    const Tensor signal = runner.Widened(device, call.input(0));
    const Tensor window = call.has_input(2) ? runner.Widened(device, call.input(2)) : Tensor();
    Signals frames{signal.data(),
                   static_cast<size_t>(dims[0]),
                   static_cast<size_t>(dims[1]) * parts,
                   static_cast<size_t>(output.shape()[1]),
                   step * parts,
                   length};
    // With one frame to a signal, the batch fills the lanes.
    if (frames.count == 1)
      frames = {frames.data, 1, 0, frames.batches, frames.batch_stride, length};
    runner.Run(device, {length, parts, false, rule.is_one_sided(), kStftTilt}, frames,
               window.data(), output);
  }};
}

}  // namespace

OperatorList FourierOperators() {
  return {
      {{"DFT", kFloatTypes, kDft, {1, 3}},
       kPure.ShapedBy(InputsFrom(1)),
       Infer<DftShape>,
       PrepareDft},
      {{"STFT", kFloatTypes, kStft, {2, 4}},
       kPure.ShapedBy(Input(1) | Input(3)),
       Infer<StftShape>,
       PrepareStft},
  };
}

}  // namespace lanewise
