// Gemm: alpha A B + beta C, where A and B may be transposed.
#include <cmath>
#include <utility>

#include "opset/onnx/product/operands.h"
#include "opset/schema/definition.h"
#include "opset/schema/epilogue.h"
#include "opset/schema/shape_rules.h"

namespace lanewise {
namespace {

Dims WithLastAxesSwapped(const Dims& dims) {
  const size_t rank = dims.rank();
  return dims.With(rank - 2, dims[rank - 1]).With(rank - 1, dims[rank - 2]);
}

class GemmShape {
 public:
  explicit GemmShape(NodeSetup& node)
      : transpose_a_(node.Flag("transA")),
        transpose_b_(node.Flag("transB")),
        takes_any_rank_(node.opset() >= 29) {}

  bool transposes_a(size_t rank) const { return transpose_a_ && rank > 1; }
  bool transposes_b() const { return transpose_b_; }

  PartialShape operator()(const ShapeCall& call) const { return Of(call.dims(0), call.dims(1)); }

  // The result's dimensions, for operands before transA and transB are applied.
  Dims Of(const Dims& a, const Dims& b) const {
    if ((takes_any_rank_ ? a.rank() == 0 : a.rank() != 2) || b.rank() != 2) {
      RefuseProduct(a, b,
                    takes_any_rank_ ? "A may not be a scalar, and B must have rank 2"
                                    : "both must have rank 2 before opset 29");
    }
    const Dims left = transposes_a(a.rank()) ? WithLastAxesSwapped(a) : a;
    if (Differ(left.back(), b[transpose_b_ ? 1 : 0])) {
      RefuseProduct(a, b,
                    Text("the inner dimensions differ (transA is ", transpose_a_, ", transB is ",
                         transpose_b_, ")"));
    }
    return left.With(left.rank() - 1, b[transpose_b_ ? 0 : 1]);
  }

 private:
  bool transpose_a_;
  bool transpose_b_;
  bool takes_any_rank_;
};

// alpha * product + beta * C, from a product in the compute type to a result in `type`.
ElementwiseProgram GemmScaling(const KernelTable& kernels, ElementType type, float alpha,
                               float beta, bool has_c) {
  // Integers stay exact if alpha and beta are whole numbers. Otherwise they are scaled in float64,
  // and truncated.
  const auto whole = [](float factor) {
    return factor == std::trunc(factor) && std::abs(factor) < 0x1p63f;
  };
  const bool in_float64 = kIntegerTypes.contains(type) && !(whole(alpha) && whole(beta));
  const ElementType working = in_float64 ? ElementType::kFloat64 : ComputeType(type);
  ProgramBuilder builder(kernels);
  const auto scaled = [&](ElementType input, float factor) {
    const ProgramBuilder::Value value = builder.Cast(builder.Input(input), working);
    if (factor == 1) return value;
    const ProgramBuilder::Value constant =
        builder.Constant(factor, kIntegerTypes.contains(working) ? ElementType::kInt64 : working);
    return builder.Apply("Mul", {value, builder.Cast(constant, working)});
  };
  ProgramBuilder::Value result = scaled(ComputeType(type), alpha);
  if (has_c) result = builder.Apply("Add", {result, scaled(type, beta)});
  return builder.Finish(builder.Cast(result, type));
}

class Gemm {
 public:
  explicit Gemm(NodeSetup& node)
      : rule_(node),
        operands_(node, {Permutation(), rule_.transposes_b() ? Permutation{1, 0} : Permutation()}),
        fused_(node),
        widen_(node.kernels(), node.input_type(0), ComputeType(node.input_type(0))) {
    if (node.opset() < 11 && !node.has_input(2))
      FailModel("the input C is required before opset 11");
    const float alpha = node.Float("alpha", 1);
    const float beta = node.Float("beta", 1);
    // As in BLAS, a beta of 0 ignores C, NaN and all.
    adds_c_ = node.has_input(2) && beta != 0;
    unscaled_ = alpha == 1 && (!adds_c_ || beta == 1);
    // The driver adds a C that has one element for each column, and no other list of several
    // elements can broadcast. The scaling program is then never needed.
    const Tensor* c = node.constant(2);
    const bool driver_adds_c = !adds_c_ || (c != nullptr && c->rank() == 1 && c->size() > 1);
    is_one_pass_ = unscaled_ && driver_adds_c;
    is_linear_layer_ = is_one_pass_ && adds_c_ && !widen_.needed() && !rule_.transposes_a(2) &&
                       operands_.packed_b() != nullptr && c->size() == operands_.packed_columns();
    if (!is_one_pass_)
      scaling_ = GemmScaling(node.kernels(), node.input_type(0), alpha, beta, adds_c_);
  }

  std::string_view method() const { return operands_.method(); }

  // Whether the driver alone computes each element, whatever the shapes.
  bool is_one_pass() const { return is_one_pass_; }

  void operator()(const RoutineCall& call) const {
    using enum FusedEpilogue::Room;
    if (is_linear_layer_ && call.input(0).rank() == 2 &&
        operands_.TryLinearLayer(call, fused_, call.input(2).data()))
      return;
    const Shape shape =
        rule_.Of(operands_.StoredShape(call, 0), operands_.StoredShape(call, 1)).shape();
    const Tensor* c = call.has_input(2) ? &call.input(2) : nullptr;
    if (c != nullptr && !BroadcastsTo(c->shape(), shape))
      FailArgument("C has the shape ", c->shape(), ", which does not broadcast to ", shape);
    View a = operands_.ViewOf(call, 0);
    if (const size_t rank = a.shape.rank(); rule_.transposes_a(rank)) {
      a.shape = WithLastAxesSwapped(a.shape).shape();
      std::swap(a.strides[rank - 2], a.strides[rank - 1]);
    }
    const View b = operands_.ViewOf(call, 1);
    const Tensor* addend = adds_c_ ? c : nullptr;
    // The driver adds C itself if that has one element for each column.
    if (unscaled_ &&
        (addend == nullptr || (addend->rank() > 0 && addend->shape().back() == shape.back() &&
                               addend->shape().element_count() == shape.back()))) {
      return fused_.Run(call, shape, addend != nullptr ? kAllButBias : kAll,
                        [&](Tensor& result, Epilogue epilogue) {
                          Tensor scratch;
                          if (addend != nullptr)
                            epilogue.finishing.bias =
                                widen_(call.device(), *addend, scratch).data();
                          operands_.Multiply(call, a, b, epilogue, result);
                        });
    }
    fused_.Run(call, shape, kNone, [&](Tensor& result, const Epilogue&) {
      Tensor product = widen_.needed()
                           ? call.device().cache().Allocate(ComputeType(result.type()), shape)
                           : result;
      operands_.Multiply(call, a, b, {}, product);
      const std::array<const Tensor*, 2> terms{&product, addend};
      RunProgram(call.device(), scaling_, std::span(terms).first(scaling_.input_count),
                 std::array{&result});
    });
  }

 private:
  GemmShape rule_;
  ProductOperands operands_;
  FusedEpilogue fused_;
  Converter widen_;
  bool adds_c_;
  bool unscaled_;
  bool is_one_pass_;
  // Whether the node is A times constant weights, plus a bias in the compute type.
  bool is_linear_layer_;
  ElementwiseProgram scaling_;
};

Routine PrepareGemm(NodeSetup& node) {
  Gemm gemm(node);
  const std::string_view method = gemm.method();
  const bool takes_strided_output = gemm.is_one_pass() && node.fusion().addends.empty();
  return {.run = std::move(gemm),
          .method = method,
          .strided = Input(0) | Input(1) | (takes_strided_output ? Output(0) : Ports())};
}

}  // namespace

OperatorList GemmOperators() {
  return {
      {{"Gemm", kWideTypes, relations::kOneElementType, {2, 3}},
       kPure.With(&Traits::takes_epilogue),
       Infer<GemmShape>,
       PrepareGemm},
  };
}

}  // namespace lanewise
