#ifndef LANEWISE_OPSET_ONNX_WINDOW_CONV_WORK_H_
#define LANEWISE_OPSET_ONNX_WINDOW_CONV_WORK_H_

#include <memory>

#include "dispatch/window/conv.h"
#include "opset/onnx/window/conv_shape.h"
#include "opset/schema/epilogue.h"

namespace lanewise {

// What a Conv's routine does, in a form that can be run band by band.
struct ConvWork {
  ConvShape rule;
  Shape weights;
  std::shared_ptr<const ConvFilter> filter;
  FusedEpilogue epilogue;
};

}  // namespace lanewise

#endif  // LANEWISE_OPSET_ONNX_WINDOW_CONV_WORK_H_
