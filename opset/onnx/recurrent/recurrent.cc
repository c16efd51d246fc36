// RNN, GRU and LSTM, and ReverseSequence, which serves them.
#include <cstring>

#include "dispatch/interruption.h"
#include "opset/onnx/recurrent/recurrent_node.h"
#include "opset/schema/axes.h"

namespace lanewise {
namespace {

constexpr TypeRelation kRecurrent[] = {
    {relations::kSameElementType,
     Input(0) | Input(1) | Input(2) | Input(3) | InputsFrom(5) | kAllOutputs},
    {relations::kSameElementType, Input(4), {ElementType::kInt32}},
};

Routine PrepareReverseSequence(NodeSetup& node) {
  const int64_t time_axis = node.Int("time_axis", 0);
  const int64_t batch_axis = node.Int("batch_axis", 1);
  if ((time_axis != 0 && time_axis != 1) || batch_axis != 1 - time_axis)
    FailModel("of 'time_axis' and 'batch_axis', one must be 0 and the other 1");
  return {[time_first = time_axis == 0](const RoutineCall& call) {
    const Tensor& data = call.input(0);
    if (data.rank() < 2) FailArgument("the input needs a time and a batch axis, but is ", data);
    const int64_t steps = data.shape()[time_first ? 0 : 1];
    const int64_t batch = data.shape()[time_first ? 1 : 0];
    RequireDims(call, 1, "sequence_lens", {batch});
    const std::span lengths = call.input(1).values<int64_t>();
    for (const int64_t length : lengths) {
      if (length < 0 || length > steps)
        FailArgument("'sequence_lens' has ", length, ", but each must be from 0 to ", steps);
    }
    void* output = call.Output(0, data.type(), data.shape()).mutable_data();
    if (data.size() == 0) return;
    const auto items = static_cast<size_t>(steps * batch);
    const int64_t columns = data.shape()[1];
    const int64_t step_stride = time_first ? batch : 1;
    WithKnownSize(data.byte_size() / items, [&](auto bytes) {
      ParallelForWithChecks(
          call.device(), items, 20 + bytes / 2, 20 + bytes * kUncachedWork / 4,
          [&](size_t begin, size_t end) {
            int64_t row = static_cast<int64_t>(begin) / columns;
            int64_t column = static_cast<int64_t>(begin) % columns;
            for (size_t item = begin; item < end; ++item) {
              const int64_t step = time_first ? row : column;
              const int64_t length = lengths[static_cast<size_t>(time_first ? column : row)];
              const int64_t shift = step < length ? (length - 1 - 2 * step) * step_stride : 0;
              std::memcpy(AddBytes(output, item * bytes),
                          AddBytes(data.data(), (item + static_cast<size_t>(shift)) * bytes),
                          bytes);
              if (++column == columns) column = 0, ++row;
            }
          });
    });
  }};
}

}  // namespace

OperatorList RecurrentLayerOperators() {
  return {
      DefineRecurrent<CellKind::kRnn>({"RNN", kFloatTypes, kRecurrent, {3, 6}, {1, 2}}),
      DefineRecurrent<CellKind::kGru>({"GRU", kFloatTypes, kRecurrent, {3, 6}, {1, 2}}),
      DefineRecurrent<CellKind::kLstm>({"LSTM", kFloatTypes, kRecurrent, {3, 8}, {1, 3}}),
      {{"ReverseSequence", kAllTypes, relations::kUnarySameElement, {2}},
       kPureMove,
       Infer<FirstInputShape>,
       PrepareReverseSequence},
  };
}

}  // namespace lanewise
