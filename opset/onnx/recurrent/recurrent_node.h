// What RNN, GRU, LSTM and com.microsoft's DynamicQuantizeLSTM share: attributes, shapes, and the
// routine. All take (X, W, R, B, sequence_lens, initial_h), and an LSTM then initial_c and P.
#ifndef LANEWISE_OPSET_ONNX_RECURRENT_RECURRENT_NODE_H_
#define LANEWISE_OPSET_ONNX_RECURRENT_RECURRENT_NODE_H_

#include "dispatch/recurrent/cell.h"
#include "opset/schema/definition.h"

namespace lanewise {

// An operator whose W and R are bytes stores them transposed, and takes their scales and zero
// points as inputs 8 to 11.
void InferRecurrent(CellKind kind, NodeSetup& node, const ShapeCall& call,
                    std::span<PartialShape> outputs);
Routine PrepareRecurrent(CellKind kind, NodeSetup& node);

template <CellKind kKind>
OperatorDefinition DefineRecurrent(const OperatorDeclaration& declaration,
                                   std::string_view domain = "") {
  return {
      .declaration = declaration,
      .traits = kPure.With(&Traits::optional_outputs),
      .shape = [](NodeSetup& node, const ShapeCall& call,
                  std::span<PartialShape> outputs) { InferRecurrent(kKind, node, call, outputs); },
      .prepare = [](NodeSetup& node) { return PrepareRecurrent(kKind, node); },
      .domain = domain};
}

}  // namespace lanewise

#endif  // LANEWISE_OPSET_ONNX_RECURRENT_RECURRENT_NODE_H_
