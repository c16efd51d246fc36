// MatMulNBits, and GatedMatMulNBits, which a rewrite makes of two that read one A and the
// elementwise step that joins them.
#include <array>
#include <cstring>
#include <utility>

#include "dispatch/blockwise/blockwise_product.h"
#include "dispatch/interruption.h"
#include "opset/microsoft/blockwise_operand.h"
#include "opset/schema/definition.h"
#include "opset/schema/epilogue.h"

namespace lanewise {
namespace {

constexpr TypeRelation kMatMulNBits[] = {
    {relations::kSameElementType, Input(0) | Input(2) | Input(5) | Output(0)},
    {relations::kSameElementType, Input(1), {ElementType::kUint8}},
    {relations::kSameElementType, Input(3), kFloat32OrHalfTypes | TypeSet{ElementType::kUint8}},
    {relations::kSameElementType, Input(4), {ElementType::kInt32}},
};

struct NBitsShape {
  explicit NBitsShape(NodeSetup& node) : weights(ReadBlockwiseShape(node)) {}

  Dims operator()(const ShapeCall& call) const {
    const Dims a = call.dims(0);
    if (a.rank() == 0 || Differ(a.back(), static_cast<int64_t>(weights.depth)))
      FailArgument("the input 'A' is ", a, ", but its last axis must be K, which is ",
                   weights.depth);
    return a.With(a.rank() - 1, static_cast<int64_t>(weights.columns));
  }

  BlockwiseShape weights;
};

Tensor WithDepthsInOrder(Device& device, const Tensor& a, const std::vector<uint32_t>& order) {
  Tensor ordered = device.cache().Allocate(a.type(), a.shape());
  void* to = ordered.mutable_data();
  device.ParallelFor(a.size() / order.size(), 10 * order.size(), [&](size_t begin, size_t end) {
    WithKnownSize(ElementSize(a.type()), [&](auto size) {
      for (size_t first = begin * order.size(); first < end * order.size(); first += order.size()) {
        for (size_t k = 0; k < order.size(); ++k)
          std::memcpy(AddBytes(to, (first + k) * size),
                      AddBytes(a.data(), (first + order[k]) * size), size);
      }
    });
  });
  return ordered;
}

class NBitsRoutine {
 public:
  explicit NBitsRoutine(NodeSetup& node)
      : shape_(node),
        operand_(node),
        epilogue_(node),
        widen_(node.kernels(), node.input_type(0), ElementType::kFloat32),
        gate_(node.fusion().gate),
        norm_(node.fusion().row_norm) {
    const int64_t level = node.Int("accuracy_level", 0);
    if (level < 0 || level > 4)
      FailModel("the attribute 'accuracy_level' is ", level, ", but must be from 0 to 4");
    if (node.device().precision() == Precision::kFast) rounding_ = RowRounding::kTwoInt8;
    if (level == 4) rounding_ = RowRounding::kInt8;
    if (node.has_input(NBitsInputs::kZeroPoints) &&
        node.input_type(NBitsInputs::kZeroPoints) != ElementType::kUint8)
      rounding_ = RowRounding::kNone;
    if (gate_) second_.emplace(node, NBitsInputs::kSecond);
  }

  std::string_view method() const {
    return std::array{"float rows", "int8 rows",
                      "rows of two int8"}[static_cast<size_t>(rounding_)];
  }

  void operator()(const RoutineCall& call) const {
    using enum FusedEpilogue::Room;
    const Shape shape = shape_(call).shape();
    std::array<std::optional<BlockwiseOperand::Packed>, 2> fed;
    const BlockwiseOperand::Packed& b = operand_.Get(call, fed[0]);
    Tensor reordered;
    if (!b.order.empty()) reordered = WithDepthsInOrder(call.device(), call.input(0), b.order);
    BlockwiseProduct product{.type = call.input(0).type(),
                             .rows = static_cast<size_t>(shape.Product(0, shape.rank() - 1)),
                             .a = (b.order.empty() ? call.input(0) : reordered).data(),
                             .b = &b.weights,
                             .rounding = rounding_};
    LineOptions norm;
    if (norm_) {
      norm = {.epsilon = norm_->epsilon, .scale = call.input(norm_->scale).data()};
      product.norm = &norm;
    }
    std::array<Tensor, 2> wide_biases;
    const void* bias = BiasAt(call, NBitsInputs::kBias, wide_biases[0]);
    if (second_) {
      const void* other = BiasAt(call, NBitsInputs::kSecond + NBitsInputs::kBias, wide_biases[1]);
      product.gate = {&second_->Get(call, fed[1]).weights, {{.bias = other}}, gate_.get()};
    }
    const auto room = gate_ ? kNone : bias != nullptr ? kAllButBias : kAll;
    epilogue_.Run(call, shape, room, [&](Tensor& result, const Epilogue& epilogue) {
      product.c = result.mutable_data();
      product.epilogue = epilogue;
      if (bias != nullptr) product.epilogue.finishing.bias = bias;
      MultiplyBlockwise(call.device(), product);
    });
  }

 private:
  // In float32, or null if there is none.
  const void* BiasAt(const RoutineCall& call, size_t input, Tensor& wide) const {
    if (!call.has_input(input)) return nullptr;
    const Tensor& bias = call.input(input);
    if (bias.rank() != 1 || bias.size() != shape_.weights.columns)
      FailArgument("the bias is ", bias, ", but must be a list of N, which is ",
                   shape_.weights.columns);
    return widen_(call.device(), bias, wide).data();
  }

  NBitsShape shape_;
  BlockwiseOperand operand_;
  std::optional<BlockwiseOperand> second_;
  FusedEpilogue epilogue_;
  Converter widen_;
  std::shared_ptr<const ElementwiseProgram> gate_;
  std::optional<Fusion::RowNorm> norm_;
  RowRounding rounding_ = RowRounding::kNone;
};

Routine PrepareMatMulNBits(NodeSetup& node) {
  NBitsRoutine routine(node);
  const std::string_view method = routine.method();
  return {std::move(routine), nullptr, method};
}

}  // namespace

OperatorList MatMulNBitsOperators() {
  return {
      {.declaration = {"MatMulNBits", kFloat32OrHalfTypes, kMatMulNBits, {3, 6}},
       .traits = kPure.With(&Traits::takes_epilogue),
       .shape = Infer<NBitsShape>,
       .prepare = PrepareMatMulNBits,
       .domain = kMicrosoftDomain},
      {.declaration = {"GatedMatMulNBits", kFloat32OrHalfTypes, {}, {8, 11}},
       .traits = kPure,
       .shape = Infer<NBitsShape>,
       .prepare = PrepareMatMulNBits,
       .domain = kFusedDomain},
  };
}

}  // namespace lanewise
