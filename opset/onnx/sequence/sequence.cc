// The operators that make, change and read sequences of tensors. A sequence shares its tensors with
// whatever else holds them, so only ConcatFromSequence and SplitToSequence may copy elements.
#include <algorithm>
#include <utility>
#include <vector>

#include "core/any_value_internals.h"
#include "dispatch/interruption.h"
#include "dispatch/movement/copy.h"
#include "opset/schema/axes.h"
#include "opset/schema/definition.h"

namespace lanewise {
namespace {

constexpr TypeRelation kSequenceEmpty[] = {
    {relations::kSameElementType, Output(0)},
    {relations::kTypeFromAttribute, Output(0), kFloat32Type, "dtype"},
};

constexpr TypeRelation kSequenceInsert[] = {
    {relations::kSameElementType, Input(0) | Input(1) | Output(0)},
    {relations::kSameElementType, Input(2), kIndexTypes},
};

constexpr TypeRelation kSequenceMap[] = {
    {relations::kSameElementType, Input(0)},
};

// Links a node whose first input and only output are sequences, or else tensors like the rest.
template <bool kTakesSequence, bool kMakesSequence>
void LinkSequences(ValueLinks& links) {
  using enum ValueKind;
  const ValueLinks::Ends node = links.node();
  for (size_t i = 0; i < node.inputs.size(); ++i)
    links.Accept(node.inputs[i], {i == 0 && kTakesSequence ? kSequence : kTensor});
  if (kMakesSequence) links.Make(node.outputs[0], kSequence);
}

// The memory limit counts elements, but a sequence of empty or shared tensors has none to count.
void RequireRoomForSequence(const Device& device, size_t length) {
  if (length > device.memory_limit() / (2 * sizeof(Tensor)))
    Fail(ErrorCode::kOutOfMemory, "out of memory: a sequence of ", length,
         " tensors is above the memory limit");
}

// The position in input i, counted from the back if it is negative. Without that input it is the
// last one allowed, which for an insertion is past the end.
size_t PositionIn(const RoutineCall& call, size_t i, bool inserts) {
  const int64_t length = std::ssize(call.value(0).sequence());
  const int64_t last = inserts ? length : length - 1;
  const int64_t position = call.has_input(i) ? SoleInteger(call.input(i), "position") : last;
  if (position < -length || position > last)
    FailArgument("the position ", position, " is out of range for a sequence of ", length);
  return static_cast<size_t>(position < 0 ? position + length : position);
}

Routine PrepareSequenceEmpty(NodeSetup& node) {
  node.Ignore("dtype");
  return {[](const RoutineCall& call) { call.ForwardValue(0, AnyValue(std::vector<Tensor>())); }};
}

void ConstructSequence(const RoutineCall& call) {
  std::vector<Tensor> tensors;
  for (const Tensor* input : call.inputs()) tensors.push_back(*input);
  call.ForwardValue(0, AnyValue(std::move(tensors)));
}

void InsertInSequence(const RoutineCall& call) {
  const size_t position = PositionIn(call, 2, true);
  AnyValue sequence = call.TakeValue(0);
  RequireRoomForSequence(call.device(), sequence.sequence().size() + 1);
  AnyValueInternals::Insert(sequence, position, call.input(1));
  call.ForwardValue(0, std::move(sequence));
}

void EraseFromSequence(const RoutineCall& call) {
  const size_t position = PositionIn(call, 1, false);
  AnyValue sequence = call.TakeValue(0);
  AnyValueInternals::Erase(sequence, position);
  call.ForwardValue(0, std::move(sequence));
}

void ReadFromSequence(const RoutineCall& call) {
  call.Forward(0, call.value(0).sequence()[PositionIn(call, 1, false)]);
}

void MeasureSequence(const RoutineCall& call) {
  call.Output(0, ElementType::kInt64, Shape()).mutable_values<int64_t>()[0] =
      std::ssize(call.value(0).sequence());
}

// Setting out on one tensor of a sequence, in Device's units.
constexpr size_t kSequenceItemWork = 1000;

Routine PrepareConcatFromSequence(NodeSetup& node) {
  return {[given_axis = node.Require<int64_t>("axis"),
           stacks = node.Flag("new_axis")](const RoutineCall& call) {
    const std::span parts = call.value(0).sequence();
    if (parts.empty()) FailArgument("cannot join an empty sequence");
    const Shape& first = parts[0].shape();
    const size_t axis = ResolveAxis(given_axis, first.rank() + (stacks ? 1 : 0));
    const auto length_of = [&](const Tensor& part) { return stacks ? 1 : part.shape()[axis]; };
    int64_t total = 0;
    for (const Tensor& part : parts) {
      if (part.rank() != first.rank() ||
          part.shape() != (stacks ? first : WithDim(first, axis, length_of(part))))
        FailArgument("cannot join the shapes ", first, " and ", part.shape(), " along axis ", axis);
      total = DimSum(total, length_of(part));
    }
    Tensor& output = call.Output(
        0, parts[0].type(), stacks ? WithNewAxis(first, axis, total) : WithDim(first, axis, total));
    WorkMeter meter;
    int64_t start = 0;
    for (const Tensor& part : parts) {
      PlaceAlong(call.device(), part, axis, start, length_of(part), output);
      start += length_of(part);
      meter.Add(kSequenceItemWork + part.size() * kUncachedWork);
    }
  }};
}

Routine PrepareSplitToSequence(NodeSetup& node) {
  return {[given_axis = node.Int("axis", 0),
           drops_axis =
               !node.Flag("keepdims", true) && !node.has_input(1)](const RoutineCall& call) {
    const Tensor& data = call.input(0);
    const size_t axis = ResolveAxis(given_axis, data.rank());
    const int64_t whole = data.shape()[axis];
    const bool is_listed = call.has_input(1) && call.input(1).rank() != 0;
    const IntList listed = is_listed ? IntList(call.input(1)) : IntList();
    if (is_listed) {
      RequireDims(call, 1, "split", {kUnknownDim});
      CheckSplit(listed, whole);
    }
    const int64_t even = is_listed || !call.has_input(1) ? 1 : CountAt(call, 1, "split", 1);
    const size_t count =
        is_listed ? listed.size() : DivideUp(static_cast<size_t>(whole), static_cast<size_t>(even));
    RequireRoomForSequence(call.device(), count);
    std::vector<Tensor> parts;
    parts.reserve(count);
    WorkMeter meter;
    int64_t start = 0;
    for (size_t i = 0; i < count; ++i) {
      const int64_t length = is_listed ? listed[i] : std::min(even, whole - start);
      parts.push_back(SliceAlong(
          call.device(), data, axis, start, length,
          drops_axis ? WithoutAxis(data.shape(), axis) : WithDim(data.shape(), axis, length)));
      start += length;
      meter.Add(kSequenceItemWork + parts.back().size() * kUncachedWork);
    }
    call.ForwardValue(0, AnyValue(std::move(parts)));
  }};
}

// The body takes an item of each input that is a sequence, and the whole of each that is a tensor.
void LinkSequenceMap(ValueLinks& links) {
  using enum ValueKind;
  const ValueLinks::Ends node = links.node();
  const ValueLinks::Ends body =
      links.Subgraph("body", node.inputs.size(), {node.outputs.size(), Arity::kVariadic});
  links.Accept(node.inputs[0], {kSequence});
  for (size_t i = 0; i < node.inputs.size(); ++i) {
    links.ShareElementType(node.inputs[i], body.inputs[i]);
    links.Accept(node.inputs[i], {kSequence, kTensor});
    links.Accept(body.inputs[i], {kTensor});
  }
  for (size_t i = 0; i < node.outputs.size(); ++i) {
    links.ShareElementType(body.outputs[i], node.outputs[i]);
    links.Accept(body.outputs[i], {kTensor});
    links.Make(node.outputs[i], kSequence);
  }
}

Routine PrepareSequenceMap(NodeSetup& node) {
  return {[graph = node.TakeSubgraph("body").number](const RoutineCall& call) {
    const size_t length = call.value(0).sequence().size();
    std::vector<AnyValue> inputs(call.input_count());
    for (size_t i = 0; i < inputs.size(); ++i) {
      if (call.value(i).is_sequence() && call.value(i).sequence().size() != length)
        FailArgument("the sequences have the lengths ", length, " and ",
                     call.value(i).sequence().size());
    }
    std::vector<AnyValue> results(call.output_count());
    std::vector<std::vector<Tensor>> mapped(results.size());
    for (size_t item = 0; item < length; ++item) {
      for (size_t i = 0; i < inputs.size(); ++i)
        inputs[i] = call.value(i).is_sequence() ? call.value(i).sequence()[item] : call.input(i);
      call.subgraphs().RunSubgraph(graph, inputs, results);
      for (size_t i = 0; i < results.size(); ++i) mapped[i].push_back(results[i].tensor());
    }
    for (size_t i = 0; i < mapped.size(); ++i) call.ForwardValue(i, AnyValue(std::move(mapped[i])));
  }};
}

}  // namespace

OperatorList SequenceOperators() {
  using relations::kIndexed, relations::kOneElementType, relations::kToInt64;
  const auto define = [](OperatorDeclaration declaration, Prepare* prepare, Link* link) {
    return OperatorDefinition{declaration, kNeedsModel, nullptr, prepare, link};
  };
  return {
      define({"SequenceEmpty", kAllTypes, kSequenceEmpty, {0}}, PrepareSequenceEmpty,
             LinkSequences<false, true>),
      define({"SequenceConstruct", kAllTypes, kOneElementType, kOneOrMore},
             PreparePlain<ConstructSequence>, LinkSequences<false, true>),
      define({"SplitToSequence", kAllTypes, kIndexed, kOneOrTwo}, PrepareSplitToSequence,
             LinkSequences<false, true>),
      define({"SequenceInsert", kAllTypes, kSequenceInsert, {2, 3}}, PreparePlain<InsertInSequence>,
             LinkSequences<true, true>),
      define({"SequenceErase", kAllTypes, kIndexed, kOneOrTwo}, PreparePlain<EraseFromSequence>,
             LinkSequences<true, true>),
      define({"SequenceAt", kAllTypes, kIndexed, {2}}, PreparePlain<ReadFromSequence>,
             LinkSequences<true, false>),
      define({"SequenceLength", kAllTypes, kToInt64}, PreparePlain<MeasureSequence>,
             LinkSequences<true, false>),
      define({"ConcatFromSequence", kAllTypes, kOneElementType}, PrepareConcatFromSequence,
             LinkSequences<true, false>),
      define({"SequenceMap", kAllTypes, kSequenceMap, kOneOrMore, kOneOrMore}, PrepareSequenceMap,
             LinkSequenceMap),
  };
}

}  // namespace lanewise
