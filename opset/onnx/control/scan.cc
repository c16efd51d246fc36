// Scan. Its body is planned with the model, and reads outer values where they are.
//
// The node takes (states..., scanned...) and gives (states..., stacked...). Its body takes the
// states and one item of each scanned input, and gives the next states and one item of each stacked
// output. In opset 8, the lengths come first, and everything has a batch as its first axis.
#include <algorithm>
#include <utility>
#include <vector>

#include "core/attributes.h"
#include "dispatch/interruption.h"
#include "dispatch/movement/copy.h"
#include "opset/onnx/control/scan_item.h"
#include "opset/schema/axes.h"
#include "opset/schema/definition.h"

namespace lanewise {
namespace {

constexpr TypeRelation kScan[] = {
    {relations::kSameElementType, Input(0), kInt64Type, {}, 8, 8},
};

size_t FirstScanOperand(int64_t opset) { return opset == 8 ? 1 : 0; }

void LinkScan(ValueLinks& links) {
  const ValueLinks::Ends node = links.node();
  const size_t first = std::min(FirstScanOperand(links.opset()), node.inputs.size());
  const std::span operands = node.inputs.subspan(first);
  const int64_t scanned =
      AttributeOr<int64_t>(links.attributes(), "num_scan_inputs", 0).value_or(0);
  if (scanned < 1 || std::cmp_greater(scanned, operands.size()))
    links.Refuse(Text("'num_scan_inputs' must be given, and from 1 to ", operands.size()));
  const size_t states = operands.size() - static_cast<size_t>(scanned);
  const ValueLinks::Ends body = links.Subgraph(
      "body", operands.size(), {std::max(states, node.outputs.size()), Arity::kVariadic});
  for (size_t i = 0; i < operands.size(); ++i) links.ShareType(operands[i], body.inputs[i]);
  for (size_t i = 0; i < states; ++i) links.ShareType(body.outputs[i], body.inputs[i]);
  for (size_t i = 0; i < node.outputs.size(); ++i)
    links.ShareType(body.outputs[i], node.outputs[i]);
}

// A list with a number for each of `count` values, or else zeros.
std::vector<int64_t> ListForEach(NodeSetup& node, std::string_view name, size_t count) {
  const auto* list = name.empty() ? nullptr : node.Find<std::vector<int64_t>>(name);
  if (list == nullptr) return std::vector<int64_t>(count);
  if (list->size() != count)
    FailModel("the attribute ", Quoted(name), " must have ", Counted(count, "value"));
  if (name.ends_with("directions") &&
      !std::ranges::all_of(*list, [](int64_t value) { return value == 0 || value == 1; }))
    FailModel("the attribute ", Quoted(name), " is ", *list, ", but may hold only 0 and 1");
  return *list;
}

// Gathers items of one shape along a new axis. Places that get no item hold zeros.
class Stack {
 public:
  Stack(int64_t axis, int64_t length, bool gets_all)
      : axis_(axis), length_(length), gets_all_(gets_all) {}

  void Place(Device& device, const Tensor& item, int64_t position) {
    const size_t axis = ResolveAxis(axis_, item.rank() + 1);
    if (!stacked_.defined()) Allocate(device, item.type(), item.shape());
    if (item.shape() != item_)
      FailArgument("an output of the body changes its shape from ", item_, " to ", item.shape());
    PlaceAlong(device, item, axis, position, 1, stacked_);
  }

  // The type and shape serve if there has been no item.
  Tensor Take(Device& device, ElementType type, const Shape& item) {
    if (!stacked_.defined()) Allocate(device, type, item);
    return std::move(stacked_);
  }

 private:
  void Allocate(Device& device, ElementType type, const Shape& item) {
    item_ = item;
    device.cache().Allocate(stacked_, type,
                            WithNewAxis(item, ResolveAxis(axis_, item.rank() + 1), length_));
    if (!gets_all_) Fill(device, nullptr, stacked_);
  }

  int64_t axis_;
  int64_t length_;
  bool gets_all_;
  Shape item_;
  Tensor stacked_;
};

Tensor ItemAlong(Device& device, const Tensor& whole, size_t axis, int64_t position) {
  return SliceAlong(device, whole, axis, position, 1, WithoutAxis(whole.shape(), axis));
}

class Scanner {
 public:
  explicit Scanner(NodeSetup& node) : is_batched_(node.opset() == 8) {
    const NodeSetup::Subgraph body = node.TakeSubgraph("body");
    graph_ = body.number;
    result_count_ = body.inferred_shapes.size();
    const auto scanned = static_cast<size_t>(node.Require<int64_t>("num_scan_inputs"));
    states_ = node.input_count() - FirstScanOperand(node.opset()) - scanned;
    const size_t stacked = result_count_ - states_;
    input_axes_ = ListForEach(node, is_batched_ ? "" : "scan_input_axes", scanned);
    output_axes_ = ListForEach(node, is_batched_ ? "" : "scan_output_axes", stacked);
    inputs_reversed_ =
        ListForEach(node, is_batched_ ? "directions" : "scan_input_directions", scanned);
    outputs_reversed_ = ListForEach(node, is_batched_ ? "" : "scan_output_directions", stacked);
    for (size_t i = 0; i < node.output_count(); ++i) {
      if (ElementSize(node.output_type(i)) == 0)
        FailUnsupported("unsupported type ", node.output_type(i), " of output ", i);
      types_.push_back(node.output_type(i));
      empty_items_.push_back(EmptyScanItem(body, i));
    }
    for (size_t i = node.input_count() - scanned; i < node.input_count(); ++i) {
      if (ElementSize(node.input_type(i)) == 0)
        FailUnsupported("unsupported type ", node.input_type(i), " of input ", i);
    }
  }

  void operator()(const RoutineCall& call) const {
    std::vector<Tensor> results = is_batched_ ? ScanBatch(call) : ScanAll(call);
    for (size_t i = 0; i < call.output_count(); ++i) call.Forward(i, std::move(results[i]));
  }

 private:
  std::vector<Tensor> ScanAll(const RoutineCall& call) const {
    std::vector<Tensor> operands;
    for (size_t i = 0; i < call.input_count(); ++i) operands.push_back(call.TakeValue(i).tensor());
    return Scan(call, std::move(operands), std::nullopt);
  }

  // Runs the body over the first `steps` items, or over all. Returns the node's outputs.
  std::vector<Tensor> Scan(const RoutineCall& call, std::vector<Tensor> operands,
                           std::optional<int64_t> steps) const {
    Device& device = call.device();
    const std::span scanned = std::span(operands).subspan(states_);
    const auto axis_of = [&](size_t i) { return ResolveAxis(input_axes_[i], scanned[i].rank()); };
    const int64_t length = scanned[0].shape()[axis_of(0)];
    for (size_t i = 1; i < scanned.size(); ++i) {
      if (scanned[i].shape()[axis_of(i)] != length)
        FailArgument("the scanned inputs ", scanned[0], " and ", scanned[i], " differ in length");
    }
    const int64_t count = steps.value_or(length);
    if (count < 0 || count > length)
      FailArgument("'sequence_lens' has ", count, ", but each must be from 0 to ", length);

    std::vector<Stack> stacks;
    for (size_t i = states_; i < types_.size(); ++i)
      stacks.emplace_back(output_axes_[i - states_], length, count == length);
    std::vector<AnyValue> inputs(operands.size());
    std::vector<AnyValue> results(result_count_);
    for (size_t i = 0; i < states_; ++i) inputs[i] = std::exchange(operands[i], {});
    for (int64_t step = 0; step < count; ++step) {
      const auto position = [&](int64_t reversed) {
        return reversed != 0 ? count - 1 - step : step;
      };
      for (size_t i = 0; i < scanned.size(); ++i)
        inputs[states_ + i] =
            ItemAlong(device, scanned[i], axis_of(i), position(inputs_reversed_[i]));
      call.subgraphs().RunSubgraph(graph_, inputs, results);
      for (size_t i = 0; i < stacks.size(); ++i)
        stacks[i].Place(device, std::exchange(results[states_ + i], {}).tensor(),
                        position(outputs_reversed_[i]));
      for (size_t i = 0; i < states_; ++i) inputs[i] = std::exchange(results[i], {});
    }

    std::vector<Tensor> outputs;
    outputs.reserve(types_.size());
    for (size_t i = 0; i < types_.size(); ++i) {
      outputs.push_back(i < states_ ? inputs[i].tensor()
                                    : stacks[i - states_].Take(device, types_[i], empty_items_[i]));
    }
    return outputs;
  }

  std::vector<Tensor> ScanBatch(const RoutineCall& call) const {
    Device& device = call.device();
    const Tensor& last = call.input(call.input_count() - 1);
    if (last.rank() < 2) FailArgument("a scanned input needs a batch and a length, but is ", last);
    const int64_t batch = last.shape()[0];
    if (call.has_input(0)) RequireDims(call, 0, "sequence_lens", {batch});
    for (const Tensor* operand : call.inputs().subspan(1)) {
      if (operand->rank() == 0 || operand->shape()[0] != batch)
        FailArgument("the inputs ", *operand, " and ", last, " differ in their batch");
    }
    std::vector<Stack> stacks(types_.size(), {0, batch, true});
    for (int64_t item = 0; item < batch; ++item) {
      CheckInterruption();
      std::vector<Tensor> operands;
      for (const Tensor* operand : call.inputs().subspan(1))
        operands.push_back(ItemAlong(device, *operand, 0, item));
      std::optional<int64_t> steps;
      if (call.has_input(0)) steps = IntList(call.input(0))[static_cast<size_t>(item)];
      const std::vector<Tensor> results = Scan(call, std::move(operands), steps);
      for (size_t i = 0; i < stacks.size(); ++i) stacks[i].Place(device, results[i], item);
    }
    std::vector<Tensor> outputs;
    for (size_t i = 0; i < stacks.size(); ++i) {
      outputs.push_back(stacks[i].Take(device, types_[i],
                                       i < states_
                                           ? WithoutAxis(call.input(1 + i).shape(), 0)
                                           : WithNewAxis(empty_items_[i], 0, last.shape()[1])));
    }
    return outputs;
  }

  bool is_batched_;
  size_t graph_;
  size_t states_;
  // Of the body, which may have more outputs than the node.
  size_t result_count_;
  std::vector<int64_t> input_axes_;
  std::vector<int64_t> output_axes_;
  std::vector<int64_t> inputs_reversed_;
  std::vector<int64_t> outputs_reversed_;
  // For each of the node's outputs.
  std::vector<ElementType> types_;
  std::vector<Shape> empty_items_;
};

}  // namespace

OperatorList ScanOperators() {
  return {
      {{"Scan", kAllTypes | kFloat8Types, kScan, {0, Arity::kVariadic}, kOneOrMore},
       Traits(),
       nullptr,
       PrepareAs<Scanner>,
       LinkScan},
  };
}

}  // namespace lanewise
