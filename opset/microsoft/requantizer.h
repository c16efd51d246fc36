#ifndef LANEWISE_OPSET_MICROSOFT_REQUANTIZER_H_
#define LANEWISE_OPSET_MICROSOFT_REQUANTIZER_H_

#include <memory>

#include "opset/onnx/quantized/parameters.h"

namespace lanewise {

// The programs that take an operator's input to float32, and its result back to bytes. The inputs
// are those of kRequantizing. The programs are built once if the parameters are constant.
class Requantizer {
 public:
  struct Programs {
    Programs(const KernelTable& kernels, const ByteQuantization& x, const ByteQuantization& y)
        : dequantize(x.Dequantizer(kernels)), quantize(y.Quantizer(kernels)) {}

    ElementwiseProgram dequantize;
    ElementwiseProgram quantize;
  };

  explicit Requantizer(const NodeSetup& node) {
    const auto x = ConstantQuantizationAt(node, 1, node.input_type(0), "x");
    const auto y = ConstantQuantizationAt(node, 3, node.input_type(0), "y");
    if (x && y) constant_ = std::make_shared<const Programs>(node.kernels(), *x, *y);
  }

  std::shared_ptr<const Programs> For(const RoutineCall& call) const {
    if (constant_) return constant_;
    const ElementType type = call.input(0).type();
    return std::make_shared<const Programs>(call.device().kernels(),
                                            QuantizationAt(call, 1, type, "x"),
                                            QuantizationAt(call, 3, type, "y"));
  }

 private:
  std::shared_ptr<const Programs> constant_;
};

}  // namespace lanewise

#endif  // LANEWISE_OPSET_MICROSOFT_REQUANTIZER_H_
