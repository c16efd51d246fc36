#include "opset/onnx/recurrent/recurrent_node.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <memory>
#include <utility>
#include <vector>

#include "dispatch/elementwise/conversion.h"
#include "dispatch/movement/copy.h"
#include "dispatch/recurrent/lstm_sweeps.h"
#include "opset/onnx/recurrent/activations.h"
#include "opset/schema/axes.h"

namespace lanewise {
namespace {

enum RecurrentPort : uint8_t { kX, kW, kR, kB, kLengths, kInitialH, kInitialC, kP, kWScale };

size_t ScalePortOf(RecurrentPort weights) { return kWScale + 2 * (weights - kW); }

class RecurrentShapes {
 public:
  struct Sizes {
    int64_t steps;
    int64_t batch;
    int64_t units;
  };

  RecurrentShapes(CellKind kind, NodeSetup& node)
      : gates_(static_cast<int64_t>(GateCount(kind))),
        direction_(node.Choice("direction", {"forward", "reverse", "bidirectional"})),
        units_(node.Int("hidden_size", kUnknownDim)),
        batch_first_(node.opset() >= 14 && node.Flag("layout")),
        has_bytes_(kByteTypes.contains(node.input_type(kW))) {
    if (node.Has("hidden_size") && units_ < 0) FailModel("the attribute 'hidden_size' is ", units_);
    for (size_t i = kWScale; has_bytes_ && i < kWScale + 4; ++i) {
      if (!node.has_input(i)) FailModel("input ", i, " is omitted, but is required");
    }
  }

  int64_t directions() const { return direction_ == 2 ? 2 : 1; }
  bool is_reversed(size_t direction) const { return direction == 1 || direction_ == 1; }
  bool batch_first() const { return batch_first_; }
  bool has_bytes() const { return has_bytes_; }

  // The shapes of W and R are passed, as the routine may have absorbed them.
  Sizes Measure(const ShapeCall& call, const Dims& w, const Dims& r) const {
    const Dims x = RequireDims(call, kX, "X", {kUnknownDim, kUnknownDim, kUnknownDim});
    const int64_t in_r = r.rank() == 3 ? r[has_bytes_ ? 1 : 2] : kUnknownDim;
    const Sizes sizes{x[batch_first_ ? 1 : 0], x[batch_first_ ? 0 : 1], BetterKnown(in_r, units_)};
    const int64_t columns = DimProduct(gates_, sizes.units);
    const auto check_weights = [&](RecurrentPort port, const Dims& dims, int64_t depth) {
      const std::string_view name = port == kW ? "W" : "R";
      const Dims wanted =
          has_bytes_ ? Dims{directions(), depth, columns} : Dims{directions(), columns, depth};
      if (!MayEqual(dims, wanted))
        FailArgument(Quoted(name), " has the shape ", dims, ", but must have ", wanted);
      for (size_t i = ScalePortOf(port); has_bytes_ && i < ScalePortOf(port) + 2; ++i) {
        RequireDims(call, i, Text(name, i % 2 == 0 ? "_scale" : "_zero_point"),
                    call.dims(i).rank() == 1 ? Dims{directions()} : Dims{directions(), columns});
      }
    };
    check_weights(kR, r, sizes.units);
    check_weights(kW, w, x[2]);
    const auto check = [&](RecurrentPort port, std::string_view name, const Dims& wanted) {
      if (call.has_input(port)) RequireDims(call, port, name, wanted);
    };
    check(kB, "B", {directions(), DimProduct(2, columns)});
    check(kLengths, "sequence_lens", {sizes.batch});
    check(kInitialH, "initial_h", StateDims(sizes));
    check(kInitialC, "initial_c", StateDims(sizes));
    check(kP, "P", {directions(), DimProduct(3, sizes.units)});
    return sizes;
  }

  Dims StateDims(const Sizes& sizes) const {
    return batch_first_ ? Dims{sizes.batch, directions(), sizes.units}
                        : Dims{directions(), sizes.batch, sizes.units};
  }
  Dims OutputDims(const Sizes& sizes) const {
    return batch_first_ ? Dims{sizes.batch, sizes.steps, directions(), sizes.units}
                        : Dims{sizes.steps, directions(), sizes.batch, sizes.units};
  }

 private:
  int64_t gates_;
  size_t direction_;
  int64_t units_;
  bool batch_first_;
  bool has_bytes_;
};

enum class GateOrder : uint8_t {
  kAsGiven,
  // A GRU's R is two matrices, as the second may wait for a gate.
  kCandidateApart,
  kLstmBlocks,
};

// W or R, packed for each direction.
class PackedGates {
 public:
  // `weights` has rank 3.
  PackedGates(Device& device, const Tensor& given, GateOrder order, bool is_constant)
      : shape_(given.shape()), parts_(order == GateOrder::kCandidateApart ? 2 : 1) {
    const bool is_in_blocks = order == GateOrder::kLstmBlocks;
    const Tensor weights = is_in_blocks ? InOrderOfLstmBlocks(device, given) : given;
    const auto [rows, row] =
        std::pair(static_cast<size_t>(shape_[1]), static_cast<size_t>(shape_[2]));
    const size_t size = ElementSize(weights.type());
    for (size_t direction = 0; std::cmp_less(direction, shape_[0]); ++direction) {
      const void* data = AddBytes(weights.data(), direction * rows * row * size);
      if (size == 1) {
        bytes_.emplace_back(
            device, IntegerWeights::Source{data, weights.type(), 1, row, 1, rows, row, 1},
            is_constant ? IntegerWeights::Use::kConstant : IntegerWeights::Use::kOnce);
        views_.push_back({rows, row});
        continue;
      }
      const std::array cuts = {size_t{0}, parts_ == 2 ? rows / 3 * 2 : rows, rows};
      for (size_t part = 0; part < parts_; ++part) {
        const size_t columns = cuts[part + 1] - cuts[part];
        floats_.emplace_back(
            device, is_constant ? PackedMatrices::Use::kConstant : PackedMatrices::Use::kOnce,
            UnpackedMatrix{
                weights.type(), {AddBytes(data, cuts[part] * row * size), 1, row}, row, columns});
        views_.push_back({.depth = row, .columns = columns, .is_in_lstm_blocks = is_in_blocks});
      }
    }
  }

  const Shape& shape() const { return shape_; }
  std::string_view method() const {
    return !bytes_.empty() ? bytes_[0].method().name : floats_[0].is_scaled() ? "int16" : "";
  }

  GateWeights Part(size_t direction, size_t part) const {
    const size_t i = direction * parts_ + part;
    GateWeights weights = views_[i];
    if (bytes_.empty()) {
      weights.floats = &floats_[i];
    } else {
      weights.bytes = &bytes_[i];
    }
    return weights;
  }

 private:
  Shape shape_;
  size_t parts_;
  // Only their sizes are set.
  std::vector<GateWeights> views_;
  std::vector<PackedMatrices> floats_;
  std::vector<IntegerWeights> bytes_;
};

class RecurrentRoutine {
 public:
  RecurrentRoutine(CellKind kind, NodeSetup& node)
      : shapes_(kind, node),
        options_{
            .kind = kind,
            .type = ComputeType(node.input_type(kX)),
            .has_peepholes = node.has_input(kP),
            .couples_gates = kind == CellKind::kLstm && node.Flag("input_forget"),
            .resets_after_product = kind == CellKind::kGru && node.Flag("linear_before_reset")},
        round_(node.kernels(), options_.type, node.input_type(kX)) {
    if (node.Has("clip")) {
      const float clip = node.Float("clip", 0);
      if (!(clip > 0)) FailModel("the attribute 'clip' is ", clip, ", but must be above 0");
      options_.clip = clip;
    }
    const auto directions = static_cast<size_t>(shapes_.directions());
    const std::vector<Activation> activations = ReadActivations(node, kind, directions);
    const size_t each = activations.size() / directions;
    for (size_t i = 0; i < directions; ++i)
      cells_.emplace_back(node.kernels(), options_, std::span(activations).subspan(i * each, each));
    for (const RecurrentPort port : {kW, kR}) {
      const Tensor* weights = node.constant(port);
      if (weights == nullptr || weights->rank() != 3 || weights->size() == 0 ||
          weights->shape()[0] != shapes_.directions() ||
          weights->shape()[shapes_.has_bytes() ? 2 : 1] % static_cast<int64_t>(GateCount(kind)) !=
              0)
        continue;
      packed_[port - kW] = node.packed(port).Get<PackedGates>(
          {static_cast<int64_t>(OrderOf(port))},
          [&] { return PackedGates(node.device(), *weights, OrderOf(port), true); });
      node.Absorb(port);
    }
  }

  std::string_view method() const { return packed_[1] ? packed_[1]->method() : ""; }

  void operator()(const RoutineCall& call) const {
    Device& device = call.device();
    const auto dims_of = [&](RecurrentPort port) {
      return packed_[port - kW] ? Dims(packed_[port - kW]->shape()) : call.dims(port);
    };
    const RecurrentShapes::Sizes sizes = shapes_.Measure(call, dims_of(kW), dims_of(kR));
    const std::span lengths = call.has_input(kLengths) ? call.input(kLengths).values<int32_t>()
                                                       : std::span<const int32_t>();
    for (const int32_t length : lengths) {
      if (length < 0 || length > sizes.steps)
        FailArgument("'sequence_lens' has ", length, ", but each must be from 0 to ", sizes.steps);
    }
    const Shape state_shape = shapes_.StateDims(sizes).shape();
    std::array<Tensor, 2> states;
    for (size_t i = 0; i < (options_.kind == CellKind::kLstm ? 2 : 1); ++i)
      states[i] = InitialState(call, kInitialH + i, state_shape, lengths);
    const ElementType type = call.input(kX).type();
    round_.Into(device, call.Output(0, type, shapes_.OutputDims(sizes)), [&](Tensor& outputs) {
      if (outputs.size() != 0) Run(call, sizes, lengths, states, outputs);
    });
    for (size_t i = 1; i < call.output_count(); ++i)
      call.Forward(i, ConvertedTo(device, states[i - 1], type));
  }

 private:
  GateOrder OrderOf(RecurrentPort port) const {
    if (port == kW || shapes_.has_bytes()) return GateOrder::kAsGiven;
    if (options_.kind == CellKind::kGru) return GateOrder::kCandidateApart;
    return std::ranges::all_of(cells_, &Cell::is_plain_lstm) ? GateOrder::kLstmBlocks
                                                             : GateOrder::kAsGiven;
  }

  Tensor Widened(const RoutineCall& call, size_t port) const {
    return call.has_input(port) ? ConvertedTo(call.device(), call.input(port), options_.type)
                                : Tensor();
  }

  // As in ONNX Runtime, the states of an empty sequence end as zeros.
  Tensor InitialState(const RoutineCall& call, size_t port, const Shape& shape,
                      std::span<const int32_t> lengths) const {
    Device& device = call.device();
    Tensor state = device.cache().Allocate(options_.type, shape);
    call.has_input(port) ? CopyWithChecks(Widened(call, port), state)
                         : Fill(device, nullptr, state);
    if (std::ranges::count(lengths, 0) == 0) return state;
    const size_t axis = shapes_.batch_first() ? 0 : 1;
    Tensor zeros = device.cache().Allocate(options_.type, WithDim(shape, axis, 1));
    Fill(device, nullptr, zeros);
    ForEachWithChecks(lengths.size(), [&](size_t i) {
      if (lengths[i] == 0) PlaceAlong(device, zeros, axis, static_cast<int64_t>(i), 1, state);
    });
    return state;
  }

  void Run(const RoutineCall& call, const RecurrentShapes::Sizes& sizes,
           std::span<const int32_t> lengths, std::array<Tensor, 2>& states, Tensor& outputs) const {
    Device& device = call.device();
    std::array packed = packed_;
    for (const RecurrentPort port : {kW, kR}) {
      if (!packed[port - kW])
        packed[port - kW] =
            std::make_shared<PackedGates>(device, call.input(port), OrderOf(port), false);
    }
    const bool batch_first = shapes_.batch_first();
    const Tensor inputs =
        batch_first ? Permuted(device, Widened(call, kX), {1, 0, 2}) : Widened(call, kX);
    const Tensor bias = Widened(call, kB);
    const Tensor peepholes = Widened(call, kP);
    const Strides state_strides = DenseStrides(states[0].shape());
    const Strides output_strides = DenseStrides(outputs.shape());

    std::array<RecurrentDirection, 2> directions{};
    for (size_t i = 0; i < cells_.size(); ++i) {
      const auto part_of = [&](const Tensor& tensor) {
        return AddBytes(tensor.data(), i * tensor.byte_size() / cells_.size());
      };
      const auto start_in = [&](Tensor& tensor, int64_t stride) {
        return tensor.defined() ? AddBytes(tensor.mutable_data(), i * static_cast<size_t>(stride) *
                                                                      ElementSize(options_.type))
                                : nullptr;
      };
      const auto weights_of = [&](RecurrentPort port) {
        GateWeights weights = packed[port - kW]->Part(i, 0);
        const auto numbers = [&](const Tensor& all) {
          return Numbers{part_of(all), all.type(), all.size() / cells_.size()};
        };
        if (shapes_.has_bytes()) {
          weights.scale = numbers(call.input(ScalePortOf(port)));
          weights.zero_point = numbers(call.input(ScalePortOf(port) + 1));
        }
        return weights;
      };
      directions[i] = {.cell = &cells_[i],
                       .is_reversed = shapes_.is_reversed(i),
                       .input_weights = weights_of(kW),
                       .state_weights = weights_of(kR),
                       .candidate_weights =
                           options_.kind == CellKind::kGru ? packed[1]->Part(i, 1) : GateWeights(),
                       .bias = part_of(bias),
                       .peepholes = part_of(peepholes),
                       .hidden = start_in(states[0], state_strides[batch_first ? 1 : 0]),
                       .memory = start_in(states[1], state_strides[batch_first ? 1 : 0]),
                       .outputs = start_in(outputs, output_strides[batch_first ? 2 : 1])};
    }
    RunRecurrentLayer(
        device, {.options = options_,
                 .steps = static_cast<size_t>(sizes.steps),
                 .batch = static_cast<size_t>(sizes.batch),
                 .units = static_cast<size_t>(sizes.units),
                 .inputs = inputs.data(),
                 .lengths = lengths.data(),
                 .state_stride = static_cast<size_t>(state_strides[batch_first ? 0 : 1]),
                 .output_step_stride = static_cast<size_t>(output_strides[batch_first ? 1 : 0]),
                 .output_batch_stride = static_cast<size_t>(output_strides[batch_first ? 0 : 2]),
                 .directions = std::span(directions).first(cells_.size())});
  }

  RecurrentShapes shapes_;
  CellOptions options_;
  Converter round_;
  // For each direction.
  std::vector<Cell> cells_;
  // W and R, where they are constant.
  std::array<std::shared_ptr<const PackedGates>, 2> packed_;
};

}  // namespace

void InferRecurrent(CellKind kind, NodeSetup& node, const ShapeCall& call,
                    std::span<PartialShape> outputs) {
  const RecurrentShapes shapes(kind, node);
  const RecurrentShapes::Sizes sizes = shapes.Measure(call, call.dims(kW), call.dims(kR));
  std::ranges::fill(outputs, shapes.StateDims(sizes));
  outputs[0] = shapes.OutputDims(sizes);
}

Routine PrepareRecurrent(CellKind kind, NodeSetup& node) {
  RecurrentRoutine routine(kind, node);
  const std::string_view method = routine.method();
  return {std::move(routine), nullptr, method};
}

}  // namespace lanewise
