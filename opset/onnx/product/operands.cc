#include "opset/onnx/product/operands.h"

#include <algorithm>
#include <utility>

#include "dispatch/product/matrix_of.h"

namespace lanewise {

ProductOperands::ProductOperands(NodeSetup& node, std::array<Permutation, 2> permutations)
    : permutations_(std::move(permutations)), scaled_a_(node.fusion().scaled_a) {
  const Tensor* b = node.constant(1);
  if (b == nullptr || b->rank() != 2 || b->size() == 0) return;
  const View view(b->shape(), permutations_[1]);
  const auto depth = static_cast<size_t>(view.shape[0]);
  const auto columns = static_cast<size_t>(view.shape[1]);
  // A single column is read as it is, by dot products.
  if (columns == 1) return;
  const bool is_transposed = !permutations_[1].empty() && permutations_[1][0] == 1;
  packed_b_ = node.packed(1).Get<PackedMatrices>({is_transposed ? 1 : 0}, [&] {
    return PackedMatrices(node.device(), PackedMatrices::Use::kConstant,
                          {b->type(), MatrixOf(view, b->data()), depth, columns});
  });
  b_shape_ = b->shape();
  node.Absorb(1);
}

void ProductOperands::Multiply(const RoutineCall& call, const View& a, const View& b,
                               const Epilogue& epilogue, Tensor& result) const {
  const size_t a_rank = a.shape.rank();
  const size_t b_rank = b.shape.rank();
  const auto depth = static_cast<size_t>(a.shape.back());
  const size_t columns = b_rank > 1 ? static_cast<size_t>(b.shape.back()) : 1;
  Product product{.types = {call.input(0).type(),
                            packed_b_ ? packed_b_->type() : call.input(1).type(), result.type()},
                  .rows = a_rank > 1 ? static_cast<size_t>(a.shape[a_rank - 2]) : 1,
                  .depth = depth,
                  .columns = columns,
                  .a = a_rank > 1 ? MatrixOf(a) : Matrix{.row_stride = depth},
                  .b = b_rank > 1 ? MatrixOf(b) : Matrix{.row_stride = 1},
                  .c = result.mutable_data(),
                  .c_stride = columns,
                  .epilogue = epilogue};
  product.a.data = call.input(0).data();
  if (packed_b_) {
    product.b = (*packed_b_)[0];
  } else {
    product.b.data = call.input(1).data();
  }
  Batch batch;
  if (scaled_a_ && product.types.b == kScaledType) {
    const Tensor& scaled = call.input(*scaled_a_);
    product.types.a = kScaledType;
    product.rows = static_cast<size_t>(scaled.shape()[0]);
    product.a = {scaled.data(), static_cast<size_t>(scaled.shape()[1])};
  } else if (a_rank > 2 || b_rank > 2) {
    batch.shape = result.shape().dims().first(std::max(a_rank, b_rank) - 2);
    if (a_rank > 2) batch.a_strides = a.StridesWithin(batch.shape, a_rank - 2);
    if (b_rank > 2) batch.b_strides = b.StridesWithin(batch.shape, b_rank - 2);
  }
  lanewise::Multiply(call.device(), product, batch);
}

}  // namespace lanewise
