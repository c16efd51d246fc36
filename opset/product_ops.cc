// Matrix and dot products.
#include <cmath>

#include "dispatch/elementwise.h"
#include "dispatch/matmul.h"
#include "dispatch/reduce.h"
#include "opset/operators.h"

namespace lanewise {
namespace {

using enum ElementType;

// What the three share: operands in the compute type, and a constant B packed once.
class Operands {
 public:
  explicit Operands(const NodeSetup& node)
      : type(node.input_type(0)),
        widen(node.kernels(), type, ComputeType(type)),
        narrow(node.kernels(), ComputeType(type), type) {}

  void PackConstantB(NodeSetup& node, bool transposed) {
    const Tensor* b = node.constant(1);
    if (b == nullptr || b->rank() != 2) return;
    Tensor scratch;
    packed_b_ = PackMatrix(node.device(), widen(node.device(), *b, scratch), transposed);
    b_shape_ = b->shape();
    node.Absorb(1);
  }

  const Shape& BShape(const KernelCall& call) const {
    return packed_b_.defined() ? b_shape_ : call.input(1).shape();
  }

  // Fills in the type and the data of `product`, and computes it.
  void Multiply(const KernelCall& call, MatrixProduct& product, Tensor& result) const {
    Tensor wide_a;
    Tensor wide_b;
    product.type = result.type();
    product.a.data = widen(call.device(), call.input(0), wide_a).data();
    product.b.packed = packed_b_.defined();
    product.b.data =
        product.b.packed ? packed_b_.data() : widen(call.device(), call.input(1), wide_b).data();
    product.c = result.mutable_data();
    lanewise::Multiply(call.device(), product);
  }

  ElementType type;
  Converter widen;
  Converter narrow;

 private:
  Tensor packed_b_;
  Shape b_shape_;
};

[[noreturn]] void RefuseShapes(const Shape& a, const Shape& b, std::string_view why) {
  FailArgument("cannot multiply the shapes ", a, " and ", b, ": ", why);
}

Shape BatchOf(const Shape& matrices) {
  return matrices.dims().first(std::max<size_t>(matrices.rank(), 2) - 2);
}

// alpha * product + beta * C, for when the kernel's own bias does not serve.
TileProgram GemmEpilogue(const KernelTable& kernels, ElementType type, float alpha, float beta,
                         bool has_c) {
  // Whole factors keep integers exact. Others compute in float64, and truncate.
  const auto whole = [](float factor) {
    return factor == std::trunc(factor) && std::abs(factor) < 0x1p63f;
  };
  const bool in_float64 = kIntegerTypes.contains(type) && !(whole(alpha) && whole(beta));
  const ElementType working = in_float64 ? kFloat64 : ComputeType(type);
  TileBuilder builder(kernels);
  const auto scaled = [&](ElementType input, float factor) {
    const TileBuilder::Value value = builder.Cast(builder.Input(input), working);
    if (factor == 1) return value;
    const TileBuilder::Value constant =
        builder.Constant(factor, kIntegerTypes.contains(working) ? kInt64 : working);
    return builder.Apply("Mul", {value, builder.Cast(constant, working)});
  };
  TileBuilder::Value result = scaled(ComputeType(type), alpha);
  if (has_c) result = builder.Apply("Add", {result, scaled(type, beta)});
  return builder.Finish(builder.Cast(result, type));
}

}  // namespace

Kernel PrepareMatMul(NodeSetup& node) {
  Operands operands(node);
  operands.PackConstantB(node, false);
  return {[operands = std::move(operands)](const KernelCall& call) {
    const Shape& a = call.input(0).shape();
    const Shape& b = operands.BShape(call);
    if (a.rank() == 0 || b.rank() == 0) RefuseShapes(a, b, "neither may be a scalar");
    // A vector is one row on the left and one column on the right, and that axis is then dropped.
    const int64_t rows = a.rank() > 1 ? a[a.rank() - 2] : 1;
    const int64_t columns = b.rank() > 1 ? b.back() : 1;
    if (a.back() != b[b.rank() > 1 ? b.rank() - 2 : 0])
      RefuseShapes(a, b, "the inner dimensions differ");

    MatrixProduct product{.rows = static_cast<size_t>(rows),
                          .depth = static_cast<size_t>(a.back()),
                          .columns = static_cast<size_t>(columns)};
    if (a.rank() > 2 || b.rank() > 2) {
      try {
        product.batch = BroadcastShapes(BatchOf(a), BatchOf(b));
      } catch (const Error&) {
        RefuseShapes(a, b, "the batch dimensions do not broadcast");
      }
      product.a.batch_axes = VaryingAxes(BatchOf(a), product.batch);
      product.b.batch_axes = VaryingAxes(BatchOf(b), product.batch);
    }
    Shape shape = product.batch;
    if (a.rank() > 1) shape.push_back(rows);
    if (b.rank() > 1) shape.push_back(columns);
    operands.narrow.Into(call.device(), call.Output(0, operands.type, shape),
                         [&](Tensor& result) { operands.Multiply(call, product, result); });
  }};
}

Kernel PrepareGemm(NodeSetup& node) {
  const float alpha = node.Float("alpha", 1);
  const float beta = node.Float("beta", 1);
  const bool transpose_a = node.Flag("transA");
  const bool transpose_b = node.Flag("transB");
  if (node.opset() < 11 && !node.has_input(2)) FailModel("the input C is required before opset 11");
  // As in BLAS, a beta of 0 ignores C, NaN and all.
  const bool adds_c = node.has_input(2) && beta != 0;
  Operands operands(node);
  operands.PackConstantB(node, transpose_b);
  TileProgram epilogue = GemmEpilogue(node.kernels(), operands.type, alpha, beta, adds_c);
  const bool unscaled = alpha == 1 && (!adds_c || beta == 1) && !operands.narrow.needed();

  return {[=, operands = std::move(operands),
           epilogue = std::move(epilogue)](const KernelCall& call) {
    const Shape& a = call.input(0).shape();
    const Shape& b = operands.BShape(call);
    if (a.rank() != 2 || b.rank() != 2) RefuseShapes(a, b, "both must have rank 2");
    const int64_t depth = a[transpose_a ? 0 : 1];
    if (depth != b[transpose_b ? 1 : 0]) {
      RefuseShapes(a, b,
                   Text("the inner dimensions differ (transA is ", transpose_a, ", transB is ",
                        transpose_b, ")"));
    }
    const Shape shape{a[transpose_a ? 1 : 0], b[transpose_b ? 0 : 1]};
    const Tensor* c = call.has_input(2) ? &call.input(2) : nullptr;
    if (c != nullptr && !BroadcastsTo(c->shape(), shape)) {
      FailArgument("C has the shape ", c->shape(), ", which does not broadcast to ", shape);
    }
    MatrixProduct product{.rows = static_cast<size_t>(shape[0]),
                          .depth = static_cast<size_t>(depth),
                          .columns = static_cast<size_t>(shape[1]),
                          .a = {.transposed = transpose_a},
                          .b = {.transposed = transpose_b}};
    Tensor& output = call.Output(0, operands.type, shape);
    const bool c_is_row =
        adds_c && c->rank() > 0 && c->shape().back() == shape[1] && c->size() == product.columns;
    if (unscaled && (!adds_c || c_is_row)) {
      product.bias = adds_c ? c->data() : nullptr;
      return operands.Multiply(call, product, output);
    }
    Tensor result = operands.narrow.needed()
                        ? call.device().cache().Allocate(ComputeType(operands.type), shape)
                        : output;
    operands.Multiply(call, product, result);
    const std::array<const Tensor*, 2> terms{&result, c};
    RunTileProgram(call.device(), epilogue, std::span(terms).first(epilogue.input_count),
                   std::array{&output});
  }};
}

Kernel PrepareDot(NodeSetup& node) {
  return {[operands = Operands(node)](const KernelCall& call) {
    const Shape& shape = call.input(0).shape();
    if (shape != call.input(1).shape() || shape.rank() == 0) {
      RefuseShapes(shape, call.input(1).shape(), "they must be the same, of rank 1 or more");
    }
    Device& device = call.device();
    Tensor wide_a;
    Tensor wide_b;
    operands.narrow.Into(device,
                         call.Output(0, operands.type, shape.dims().first(shape.rank() - 1)),
                         [&](Tensor& result) {
                           Dot(device, operands.widen(device, call.input(0), wide_a),
                               operands.widen(device, call.input(1), wide_b), result);
                         });
  }};
}

}  // namespace lanewise
