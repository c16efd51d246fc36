// The routine of every convolution of bytes. The image is input 0, and the result's type says how
// much of the arithmetic in dispatch/quantized/product_terms.h is done.
#ifndef LANEWISE_OPSET_ONNX_QUANTIZED_QUANTIZED_CONV_H_
#define LANEWISE_OPSET_ONNX_QUANTIZED_QUANTIZED_CONV_H_

#include "opset/onnx/quantized/parameters.h"
#include "opset/onnx/window/conv_shape.h"

namespace lanewise {

template <size_t kWeights>
struct QuantizedConvShape : ConvShape {
  using ConvShape::ConvShape;

  PartialShape operator()(const ShapeCall& call) const {
    return Measure(call.dims(0), call.dims(kWeights)).result;
  }
};

Routine PrepareQuantizedConv(NodeSetup& node, const ProductPorts& ports);

}  // namespace lanewise

#endif  // LANEWISE_OPSET_ONNX_QUANTIZED_QUANTIZED_CONV_H_
