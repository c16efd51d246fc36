#include "opset/onnx/product/operands.h"

#include <algorithm>
#include <utility>

#include "dispatch/movement/copy.h"
#include "dispatch/product/matrix_of.h"

namespace lanewise {
namespace {

// Whether the driver reads such an operand in place: by rows or by columns, and forwards.
bool SuitsProducts(const View& view) {
  const size_t rank = view.shape.rank();
  const int64_t across = view.strides[rank - 1];
  const int64_t down = rank > 1 ? view.strides[rank - 2] : across;
  return std::min(across, down) == 1 && std::ranges::min(std::span(view.strides).first(rank)) >= 0;
}

// The distance between the rows of a result, if they are evenly spaced and each is dense. Else 0.
size_t RowStrideOf(const Shape& shape, const Strides& strides) {
  const size_t rank = shape.rank();
  if (rank < 2 || strides[rank - 1] != 1) return 0;
  int64_t row_stride = shape.back();
  int64_t rows = 1;
  for (size_t axis = rank - 1; axis-- > 0; rows *= shape[axis]) {
    if (shape[axis] == 1) continue;
    if (rows == 1) row_stride = strides[axis];
    if (row_stride < 0 || strides[axis] != rows * row_stride) return 0;
  }
  return static_cast<size_t>(row_stride);
}

}  // namespace

ProductOperands::ProductOperands(NodeSetup& node, std::array<Permutation, 2> permutations)
    : permutations_(std::move(permutations)), scaled_a_(node.fusion().scaled_a) {
  const Tensor* b = node.constant(1);
  if (b == nullptr || b->rank() != 2 || b->size() == 0) return;
  const View view(b->shape(), permutations_[1]);
  depth_ = static_cast<size_t>(view.shape[0]);
  columns_ = static_cast<size_t>(view.shape[1]);
  // A single column is read as it is, by dot products.
  if (columns_ == 1) return;
  const bool is_transposed = !permutations_[1].empty() && permutations_[1][0] == 1;
  packed_b_ = node.packed(1).Get<PackedMatrices>({is_transposed ? 1 : 0}, [&] {
    return PackedMatrices(node.device(), PackedMatrices::Use::kConstant,
                          {b->type(), MatrixOf(view, b->data()), depth_, columns_});
  });
  b_shape_ = b->shape();
  node.Absorb(1);
}

bool ProductOperands::TryLinearLayer(const RoutineCall& call, const FusedEpilogue& fused,
                                     const void* bias) const {
  const Tensor& a = call.input(0);
  if (!packed_b_ || scaled_a_ || call.has_strides() || !permutations_[0].empty() || a.size() == 0 ||
      a.rank() == 0 || std::cmp_not_equal(a.shape().back(), depth_))
    return false;
  Shape shape = a.shape().dims().first(a.rank() - 1);
  const auto rows = static_cast<size_t>(shape.element_count());
  shape.push_back(static_cast<int64_t>(columns_));
  using enum FusedEpilogue::Room;
  fused.Run(call, shape, bias != nullptr ? kAllButBias : kAll,
            [&](Tensor& result, const Epilogue& epilogue) {
              Product product{.types = {a.type(), packed_b_->type(), result.type()},
                              .rows = rows,
                              .depth = depth_,
                              .columns = columns_,
                              .a = {a.data(), depth_},
                              .b = (*packed_b_)[0],
                              .c = result.mutable_data(),
                              .c_stride = columns_,
                              .epilogue = epilogue};
              if (bias != nullptr) product.epilogue.finishing.bias = bias;
              lanewise::Multiply(call.device(), product);
            });
  return true;
}

void ProductOperands::Multiply(const RoutineCall& call, const View& a, const View& b,
                               const Epilogue& epilogue, Tensor& result) const {
  if (call.has_strides()) return MultiplyStrided(call, a, b, epilogue, result);
  MultiplyOperands(call, {call.input(0).data(), a}, {packed_b_ ? nullptr : call.input(1).data(), b},
                   epilogue, result, 0);
}

void ProductOperands::MultiplyStrided(const RoutineCall& call, const View& a, const View& b,
                                      const Epilogue& epilogue, Tensor& result) const {
  std::array views{a, b};
  std::array<Tensor, 2> tensors{call.input(0), packed_b_ ? Tensor() : call.input(1)};
  for (size_t i = 0; i < 2; ++i) {
    if (call.input_strides(i) == nullptr || SuitsProducts(views[i])) continue;
    tensors[i] = Gathered(call.device(), tensors[i].Reshaped(views[i].shape), views[i].strides);
    views[i] = View(views[i].shape);
  }
  const Operand left{tensors[0].data(), views[0]};
  const Operand right{tensors[1].data(), views[1]};
  const Strides* strides = call.output_strides();
  // A product with a vector has one axis less, so its last two are not rows and columns.
  const bool has_rows = strides != nullptr && a.shape.rank() > 1 && b.shape.rank() > 1;
  const size_t c_stride = has_rows ? RowStrideOf(result.shape(), *strides) : 0;
  if (strides == nullptr || c_stride != 0)
    return MultiplyOperands(call, left, right, epilogue, result, c_stride);
  Tensor dense = call.device().cache().Allocate(result.type(), result.shape());
  MultiplyOperands(call, left, right, epilogue, dense, 0);
  CopyIntoView(call.device(), dense, result.mutable_data(), *strides);
}

void ProductOperands::MultiplyOperands(const RoutineCall& call, Operand left, Operand right,
                                       const Epilogue& epilogue, Tensor& result,
                                       size_t c_stride) const {
  const View& a = left.view;
  const View& b = right.view;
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
                  .c_stride = c_stride != 0 ? c_stride : columns,
                  .epilogue = epilogue};
  product.a.data = left.data;
  if (packed_b_) {
    product.b = (*packed_b_)[0];
  } else {
    product.b.data = right.data;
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
