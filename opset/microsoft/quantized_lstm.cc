// DynamicQuantizeLSTM: an LSTM whose weights are bytes.
#include "opset/onnx/recurrent/recurrent_node.h"

namespace lanewise {
namespace {

constexpr TypeRelation kDynamicQuantizeLstm[] = {
    {relations::kSameElementType,
     Input(0) | Input(3) | Input(5) | Input(6) | Input(7) | Input(8) | Input(10) | kAllOutputs},
    {relations::kSameElementType, Input(1) | Input(2) | Input(9) | Input(11), kByteTypes},
    {relations::kSameElementType, Input(4), {ElementType::kInt32}},
};

}  // namespace

OperatorList QuantizedLstmOperators() {
  return {DefineRecurrent<CellKind::kLstm>(
      {"DynamicQuantizeLSTM", kFloat32Type, kDynamicQuantizeLstm, {3, 12}, {1, 3}},
      kMicrosoftDomain)};
}

}  // namespace lanewise
