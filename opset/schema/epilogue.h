// Applies the bias, residual, clamp and activation of a node's Fusion.
#ifndef LANEWISE_OPSET_SCHEMA_EPILOGUE_H_
#define LANEWISE_OPSET_SCHEMA_EPILOGUE_H_

#include <tuple>

#include "dispatch/elementwise/elementwise.h"
#include "dispatch/product/matmul.h"
#include "opset/schema/node_setup.h"

namespace lanewise {

class FusedEpilogue {
 public:
  explicit FusedEpilogue(const NodeSetup& node);

  // Has produce(tensor, epilogue) compute a result of `shape` in the compute type, and makes output
  // 0 of it.
  template <class Produce>
  void Run(const KernelCall& call, const Shape& shape, const Produce& produce) const {
    Epilogue epilogue;
    if (fusion_.bias) epilogue.finishing.bias = call.input(*fusion_.bias).data();
    const Tensor* residual = fusion_.residual ? &call.input(*fusion_.residual) : nullptr;
    if (residual != nullptr && residual->shape() != shape) {
      Tensor& output = call.Output(0, type_, BroadcastShapes(shape, residual->shape()));
      Tensor result = call.device().cache().Allocate(type_, shape);
      produce(result, epilogue);
      return RunTileProgram(call.device(), broadcasting_, {&result, residual}, output);
    }
    if (residual != nullptr) epilogue.finishing.residual = residual->data();
    epilogue.finishing.clamps = fusion_.clamp.has_value();
    if (fusion_.clamp) std::tie(epilogue.finishing.low, epilogue.finishing.high) = *fusion_.clamp;
    epilogue.activation = fusion_.activation.get();
    narrow_.Into(call.device(), call.Output(0, type_, shape),
                 [&](Tensor& result) { produce(result, epilogue); });
  }

 private:
  Fusion fusion_;
  ElementType type_;
  Converter narrow_;
  // All from the residual on, for one that must broadcast.
  TileProgram broadcasting_;
};

}  // namespace lanewise

#endif  // LANEWISE_OPSET_SCHEMA_EPILOGUE_H_
