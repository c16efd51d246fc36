// FusedMatMul: alpha times a MatMul whose operands may be transposed.
#include <optional>
#include <utility>

#include "opset/onnx/product/operands.h"
#include "opset/schema/definition.h"
#include "opset/schema/epilogue.h"
#include "opset/schema/shape_rules.h"

namespace lanewise {
namespace {

// How the node transposes one operand.
class OperandOrder {
 public:
  OperandOrder(NodeSetup& node, std::string_view matrix_flag, std::string_view batch_flag)
      : swaps_last_axes_(node.Flag(matrix_flag)), batch_follows_rows_(node.Flag(batch_flag)) {}

  bool swaps_last_axes() const { return swaps_last_axes_; }

  // A Permutation of that rank. A vector stays as it is.
  Dims For(size_t rank) const {
    Dims order;
    if (batch_follows_rows_ && rank < 3)
      FailArgument("transBatchA and transBatchB need a rank of 3 or more, but it is ", rank);
    for (size_t axis = 0; axis < rank; ++axis) {
      order.push_back(static_cast<int64_t>(
          batch_follows_rows_ && axis + 1 < rank ? (axis + 1) % (rank - 1) : axis));
    }
    if (swaps_last_axes_ && rank > 1) std::swap(order[rank - 2], order[rank - 1]);
    return order;
  }

  Dims Permuted(const Dims& dims) const {
    Dims permuted;
    for (const int64_t axis : For(dims.rank())) permuted.push_back(dims[static_cast<size_t>(axis)]);
    return permuted;
  }
  View ViewOf(const Shape& shape) const { return {shape, For(shape.rank()).from(0)}; }

 private:
  bool swaps_last_axes_;
  // The operand is stored as [rows, batch..., columns].
  bool batch_follows_rows_;
};

struct FusedMatMulShape {
  explicit FusedMatMulShape(NodeSetup& node)
      : a(node, "transA", "transBatchA"), b(node, "transB", "transBatchB") {}

  PartialShape operator()(const ShapeCall& call) const {
    return MatMulDims(a.Permuted(call.dims(0)), b.Permuted(call.dims(1)));
  }

  OperandOrder a;
  OperandOrder b;
};

class FusedMatMul {
 public:
  explicit FusedMatMul(NodeSetup& node)
      : rule_(node),
        operands_(node,
                  {Permutation(), rule_.b.swaps_last_axes() ? Permutation{1, 0} : Permutation()}),
        fused_(node) {
    const float alpha = node.Float("alpha", 1);
    if (alpha == 1) return;
    const ElementType wide = ComputeType(node.input_type(0));
    ProgramBuilder builder(node.kernels());
    scaling_ = builder.Finish(
        builder.Cast(builder.Apply("Mul", {builder.Input(wide), builder.Constant(alpha, wide)}),
                     node.input_type(0)));
  }

  std::string_view method() const { return operands_.method(); }

  void operator()(const RoutineCall& call) const {
    using enum FusedEpilogue::Room;
    const View a = rule_.a.ViewOf(operands_.StoredShape(call, 0));
    const View b = rule_.b.ViewOf(operands_.StoredShape(call, 1));
    const Shape shape = MatMulDims(a.shape, b.shape).shape();
    const FusedEpilogue::Room room = scaling_ ? kNone : b.shape.rank() > 1 ? kAll : kAllButBias;
    fused_.Run(call, shape, room, [&](Tensor& result, const Epilogue& epilogue) {
      if (!scaling_) return operands_.Multiply(call, a, b, epilogue, result);
      const ElementType wide = ComputeType(result.type());
      if (wide == result.type())
        return operands_.Multiply(call, a, b, {.activation = &*scaling_}, result);
      // The product might overflow a 16-bit float before alpha has made it smaller.
      Tensor product = call.device().cache().Allocate(wide, shape);
      operands_.Multiply(call, a, b, {}, product);
      RunProgram(call.device(), *scaling_, {&product}, result);
    });
  }

 private:
  FusedMatMulShape rule_;
  ProductOperands operands_;
  FusedEpilogue fused_;
  // Absent if alpha is 1.
  std::optional<ElementwiseProgram> scaling_;
};

Routine PrepareScaledMatMul(NodeSetup& node) {
  FusedMatMul product(node);
  const std::string_view method = product.method();
  return {std::move(product), nullptr, method};
}

}  // namespace

OperatorList FusedMatMulOperators() {
  return {
      {.declaration = {"FusedMatMul", kFloatTypes, relations::kOneElementType, {2}},
       .traits = kPure.With(&Traits::takes_epilogue),
       .shape = Infer<FusedMatMulShape>,
       .prepare = PrepareScaledMatMul,
       .domain = kMicrosoftDomain},
  };
}

}  // namespace lanewise
