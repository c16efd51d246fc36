#ifndef LANEWISE_OPSET_ONNX_PRODUCT_OPERANDS_H_
#define LANEWISE_OPSET_ONNX_PRODUCT_OPERANDS_H_

#include <array>
#include <memory>

#include "core/view.h"
#include "dispatch/product/matmul.h"
#include "opset/schema/epilogue.h"
#include "opset/schema/node_setup.h"
#include "opset/schema/routine.h"

namespace lanewise {

// What MatMul and Gemm share: how they see their operands, and a constant B that is packed once.
class ProductOperands {
 public:
  ProductOperands(NodeSetup& node, std::array<Permutation, 2> permutations);

  // Operand i's shape as the node is given it, and its view after the permutation.
  const Shape& StoredShape(const RoutineCall& call, size_t i) const {
    return i == 1 && packed_b_ ? b_shape_ : call.input(i).shape();
  }
  View ViewOf(const RoutineCall& call, size_t i) const {
    View view(StoredShape(call, i));
    if (const Strides* strides = call.input_strides(i)) view.strides = *strides;
    view.Permute(permutations_[i]);
    return view;
  }

  // Null unless B is a constant that has been packed.
  const PackedMatrices* packed_b() const { return packed_b_.get(); }
  size_t packed_columns() const { return columns_; }
  std::string_view method() const { return packed_b_ && packed_b_->is_scaled() ? "int16" : ""; }

  // Computes `result`, the matmul of the inputs seen as `a` and `b`, whose shapes have been
  // checked. If the call's output has strides, `result` is that output, and there is no residual.
  void Multiply(const RoutineCall& call, const View& a, const View& b, const Epilogue& epilogue,
                Tensor& result) const;

  // Makes the call's output if A is dense rows that fit a packed B, as in a linear layer. That
  // needs no views, which would cost a small product more than its arithmetic. `bias` is null, or
  // has an element in the compute type for each column. Returns false for any other operands.
  bool TryLinearLayer(const RoutineCall& call, const FusedEpilogue& fused, const void* bias) const;

 private:
  struct Operand {
    const void* data;
    const View& view;
  };

  void MultiplyStrided(const RoutineCall& call, const View& a, const View& b,
                       const Epilogue& epilogue, Tensor& result) const;
  // `c_stride` is the distance between the result's rows, or 0 if they adjoin.
  void MultiplyOperands(const RoutineCall& call, Operand left, Operand right,
                        const Epilogue& epilogue, Tensor& result, size_t c_stride) const;

  std::array<Permutation, 2> permutations_;
  std::optional<size_t> scaled_a_;
  std::shared_ptr<const PackedMatrices> packed_b_;
  Shape b_shape_;
  // The dimensions of the packed B.
  size_t depth_ = 0;
  size_t columns_ = 0;
};

}  // namespace lanewise

#endif  // LANEWISE_OPSET_ONNX_PRODUCT_OPERANDS_H_
