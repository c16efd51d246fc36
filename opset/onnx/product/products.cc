// Matrix and dot products.
#include <array>
#include <cmath>
#include <span>
#include <utility>

#include "dispatch/line/lines.h"
#include "opset/onnx/product/product_shapes.h"
#include "opset/operators.h"
#include "opset/precision.h"
#include "opset/schema/epilogue.h"

namespace lanewise {
namespace {

using enum ElementType;

// What MatMul and Gemm share: operands in the compute type, and a constant B packed once.
class Operands {
 public:
  Operands(NodeSetup& node, std::array<Permutation, 2> permutations)
      : permutations_(std::move(permutations)),
        widen_(node.kernels(), node.input_type(0), ComputeType(node.input_type(0))) {
    const Tensor* b = node.constant(1);
    if (b == nullptr || b->rank() != 2 || b->size() == 0) return;
    const View view(b->shape(), permutations_[1]);
    const auto depth = static_cast<size_t>(view.shape[0]);
    const auto columns = static_cast<size_t>(view.shape[1]);
    // One column is read as it is.
    if (columns == 1) return;
    Tensor& packed = node.packed(1, !permutations_[1].empty() && permutations_[1][0] == 1);
    if (!packed.defined()) {
      Tensor scratch;
      const Tensor& wide = widen_(node.device(), *b, scratch);
      packed = node.device().weights().Allocate(
          wide.type(),
          {static_cast<int64_t>(PackedSize(node.device(), wide.type(), depth, columns))});
      PackMatrix(node.device(), wide.type(), MatrixOf(view, wide.data()), depth, columns,
                 packed.mutable_data());
    }
    packed_b_ = packed;
    b_shape_ = b->shape();
    node.Absorb(1);
  }

  const Shape& StoredShape(const KernelCall& call, size_t i) const {
    return i == 1 && packed_b_.defined() ? b_shape_ : call.input(i).shape();
  }
  View ViewOf(const KernelCall& call, size_t i) const {
    return {StoredShape(call, i), permutations_[i]};
  }

  // `product` has its sizes and strides.
  void Multiply(const KernelCall& call, Product& product, const Batch& batch,
                Tensor& result) const {
    Tensor wide_a;
    Tensor wide_b;
    product.type = result.type();
    product.a.data = widen_(call.device(), call.input(0), wide_a).data();
    product.b.packed = packed_b_.defined();
    product.b.data =
        product.b.packed ? packed_b_.data() : widen_(call.device(), call.input(1), wide_b).data();
    product.c = result.mutable_data();
    product.c_stride = product.columns;
    lanewise::Multiply(call.device(), product, batch);
  }

 private:
  std::array<Permutation, 2> permutations_;
  Converter widen_;
  Tensor packed_b_;
  Shape b_shape_;
};

// alpha * product + beta * C, for when the kernel's own bias does not serve.
TileProgram GemmScaling(const KernelTable& kernels, ElementType type, float alpha, float beta,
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
  return builder.Finish(builder.Cast(result, ComputeType(type)));
}

}  // namespace

Kernel PrepareMatMul(NodeSetup& node) {
  return {[operands = Operands(node, node.fusion().permutations),
           fused = FusedEpilogue(node)](const KernelCall& call) {
    const View a = operands.ViewOf(call, 0);
    const View b = operands.ViewOf(call, 1);
    const size_t a_rank = a.shape.rank();
    const size_t b_rank = b.shape.rank();
    if (a_rank == 0 || b_rank == 0) RefuseProduct(a.shape, b.shape, "neither may be a scalar");
    // A vector is one row on the left and one column on the right, and that axis is then dropped.
    const int64_t rows = a_rank > 1 ? a.shape[a_rank - 2] : 1;
    const int64_t columns = b_rank > 1 ? b.shape.back() : 1;
    if (a.shape.back() != b.shape[b_rank > 1 ? b_rank - 2 : 0])
      RefuseProduct(a.shape, b.shape, "the inner dimensions differ");
    Product product{.rows = static_cast<size_t>(rows),
                    .depth = static_cast<size_t>(a.shape.back()),
                    .columns = static_cast<size_t>(columns)};
    product.a = a_rank > 1 ? MatrixOf(a) : Matrix{.row_stride = product.depth};
    product.b = b_rank > 1 ? MatrixOf(b) : Matrix{.row_stride = 1};
    Batch batch;
    if (a_rank > 2 || b_rank > 2) {
      try {
        batch.shape = BroadcastShapes(BatchOf(a.shape), BatchOf(b.shape));
      } catch (const Error&) {
        RefuseProduct(a.shape, b.shape, "the batch dimensions do not broadcast");
      }
      if (a_rank > 2) batch.a_strides = a.StridesWithin(batch.shape, a_rank - 2);
      if (b_rank > 2) batch.b_strides = b.StridesWithin(batch.shape, b_rank - 2);
    }
    Shape shape = batch.shape;
    if (a_rank > 1) shape.push_back(rows);
    if (b_rank > 1) shape.push_back(columns);
    fused.Run(call, shape, [&](Tensor& result, const Epilogue& epilogue) {
      product.epilogue = epilogue;
      operands.Multiply(call, product, batch, result);
    });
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
  const ElementType type = node.input_type(0);
  const bool unscaled = alpha == 1 && (!adds_c || (beta == 1 && type == ComputeType(type)));
  const bool takes_any_rank = node.opset() >= 29;
  return {
      [=,
       operands = Operands(node, {Permutation(), transpose_b ? Permutation{1, 0} : Permutation()}),
       fused = FusedEpilogue(node),
       scaling = GemmScaling(node.kernels(), type, alpha, beta, adds_c)](const KernelCall& call) {
        const Shape& stored_a = operands.StoredShape(call, 0);
        const Shape& stored_b = operands.StoredShape(call, 1);
        const size_t rank = stored_a.rank();
        if ((takes_any_rank ? rank == 0 : rank != 2) || stored_b.rank() != 2)
          RefuseProduct(stored_a, stored_b,
                        takes_any_rank ? "A may not be a scalar, and B must have rank 2"
                                       : "both must have rank 2 before opset 29");
        View a(stored_a);
        if (transpose_a && rank > 1) {
          a.shape =
              WithDim(WithDim(stored_a, rank - 2, stored_a.back()), rank - 1, stored_a[rank - 2]);
          std::swap(a.strides[rank - 2], a.strides[rank - 1]);
        }
        const View b = operands.ViewOf(call, 1);
        if (a.shape.back() != b.shape[0]) {
          RefuseProduct(stored_a, stored_b,
                        Text("the inner dimensions differ (transA is ", transpose_a, ", transB is ",
                             transpose_b, ")"));
        }
        const Shape shape = WithDim(a.shape, rank - 1, b.shape[1]);
        const Tensor* c = call.has_input(2) ? &call.input(2) : nullptr;
        if (c != nullptr && !BroadcastsTo(c->shape(), shape))
          FailArgument("C has the shape ", c->shape(), ", which does not broadcast to ", shape);
        Product product{
            .rows = rank > 1 ? static_cast<size_t>(shape[rank - 2]) : 1,
            .depth = static_cast<size_t>(b.shape[0]),
            .columns = static_cast<size_t>(shape.back()),
            .a = rank > 1 ? MatrixOf(a) : Matrix{.row_stride = static_cast<size_t>(b.shape[0])},
            .b = MatrixOf(b)};
        const Batch batch{BatchOf(a.shape), a.strides};
        const bool c_is_row = adds_c && c->rank() > 0 && c->shape().back() == shape.back() &&
                              c->size() == product.columns;
        // Rewrites give an epilogue only to a Gemm that takes the first way.
        fused.Run(call, shape, [&](Tensor& result, const Epilogue& epilogue) {
          if (unscaled && (!adds_c || c_is_row)) {
            product.epilogue = epilogue;
            if (adds_c) product.epilogue.finishing.bias = c->data();
            return operands.Multiply(call, product, batch, result);
          }
          operands.Multiply(call, product, batch, result);
          const std::array<const Tensor*, 2> terms{&result, c};
          RunTileProgram(call.device(), scaling, std::span(terms).first(scaling.input_count),
                         std::array{&result});
        });
      }};
}

Kernel PrepareDot(NodeSetup& node) {
  return {[precision = Precision(node)](const KernelCall& call) {
    const Shape& shape = call.input(0).shape();
    if (shape != call.input(1).shape() || shape.rank() == 0)
      RefuseProduct(shape, call.input(1).shape(), "they must be the same, of rank 1 or more");
    precision.Run(call, shape.dims().first(shape.rank() - 1), [&](const Tensor& a, Tensor& result) {
      Tensor scratch;
      Dot(call.device(), a, precision.widen(call.device(), call.input(1), scratch), result);
    });
  }};
}

}  // namespace lanewise
