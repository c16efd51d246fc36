// Loop. Its body is planned with the model, and reads outer values where they are.
//
// The node takes (trips, condition, carried...) and gives (carried..., scans...). Its body takes
// (iteration, condition, carried...) and gives (condition, carried..., scans...).
#include <algorithm>
#include <cstring>
#include <utility>
#include <vector>

#include "core/tensor_internals.h"
#include "dispatch/movement/copy.h"
#include "opset/onnx/control/scan_item.h"
#include "opset/schema/axes.h"
#include "opset/schema/definition.h"

namespace lanewise {
namespace {

constexpr TypeRelation kLoop[] = {
    {relations::kSameElementType, Input(0), kInt64Type},
    {relations::kSameElementType, Input(1), kBoolType},
};

size_t CarriedCount(size_t input_count) { return std::max<size_t>(input_count, 2) - 2; }

void LinkLoop(ValueLinks& links) {
  const ValueLinks::Ends node = links.node();
  const size_t carried = CarriedCount(node.inputs.size());
  const ValueLinks::Ends body = links.Subgraph(
      "body", 2 + carried, {1 + std::max(carried, node.outputs.size()), Arity::kVariadic});
  links.Require(body.inputs[0], ElementType::kInt64, "a Loop counts in");
  for (const ValueId condition : {body.inputs[1], body.outputs[0]})
    links.Require(condition, ElementType::kBool, "a Loop's condition is");
  for (size_t i = 0; i < std::min<size_t>(node.inputs.size(), 2); ++i) {
    if (node.inputs[i] != kNoValue) links.ShareType(node.inputs[i], body.inputs[i]);
  }
  for (size_t i = 0; i < carried; ++i) {
    links.Pass(node.inputs[2 + i], body.inputs[2 + i]);
    links.Pass(body.outputs[1 + i], body.inputs[2 + i]);
  }
  for (size_t i = 0; i < node.outputs.size(); ++i) {
    if (i >= carried) {
      links.ShareType(body.outputs[1 + i], node.outputs[i]);
      continue;
    }
    // After no iterations, the result is the initial value.
    links.PassContent(node.inputs[2 + i], node.outputs[i]);
    links.Pass(body.outputs[1 + i], node.outputs[i]);
  }
}

// A carried value may change its shape in each iteration, so only scans are known.
void InferLoop(NodeSetup& node, const ShapeCall&, std::span<PartialShape> outputs) {
  const NodeSetup::Subgraph body = node.TakeSubgraph("body");
  for (size_t i = CarriedCount(node.input_count()); i < outputs.size(); ++i) {
    const PartialShape& item = body.inferred_shapes[1 + i];
    if (!item) continue;
    Dims& stacked = outputs[i].emplace(Dims{kUnknownDim});
    for (const int64_t dim : *item) stacked.push_back(std::max(dim, kUnknownDim));
  }
}

template <typename T>
Tensor OneElement(Device& device, const Shape& shape, T value) {
  Tensor scalar = device.cache().Allocate(ElementTypeOf<T>(), shape);
  scalar.mutable_values<T>()[0] = value;
  return scalar;
}

// Stacks what each iteration gives for one scan output.
class ScanOutput {
 public:
  ScanOutput(ElementType type, const Shape& empty_item) : type_(type), item_(empty_item) {}

  void Append(Device& device, const Tensor& item) {
    if (count_ > 0 && item.shape() != item_)
      FailArgument("a scan output changes its shape from ", item_, " to ", item.shape(),
                   " in iteration ", count_);
    item_ = item.shape();
    const size_t used = static_cast<size_t>(count_++) * item.size();
    if (item.size() == 0) return;
    if (used + item.size() > items_.size()) {
      Tensor grown = device.cache().Allocate(type_, {2 * count_, item_.element_count()});
      CopyWithChecks(items_, grown);
      items_ = std::move(grown);
    }
    AppendElements(item, items_, used);
  }

  void Yield(const RoutineCall& call, size_t i) const {
    Shape shape{count_};
    for (const int64_t dim : item_) shape.push_back(dim);
    Tensor& output = call.Output(i, type_, shape);
    if (output.size() != 0) std::memcpy(output.mutable_data(), items_.data(), output.byte_size());
  }

 private:
  ElementType type_;
  Shape item_;
  int64_t count_ = 0;
  Tensor items_;
};

Routine PrepareLoop(NodeSetup& node) {
  const NodeSetup::Subgraph body = node.TakeSubgraph("body");
  const size_t carried = CarriedCount(node.input_count());
  std::vector<ScanOutput> empty_scans;
  for (size_t i = carried; i < node.output_count(); ++i)
    empty_scans.emplace_back(node.output_type(i), EmptyScanItem(body, 1 + i));
  std::vector<size_t> never_absent;
  for (size_t i = 0; i < std::min(carried, node.output_count()); ++i) {
    if (!IsOptional(node.output_kind(i))) never_absent.push_back(i);
  }
  // A body may declare its counter and its condition as scalars or as lists of one.
  const auto shape_of = [&](size_t i) { return body.input_ranks[i] == 1 ? Shape{1} : Shape(); };
  return {[carried, empty_scans, never_absent, graph = body.number, counter_shape = shape_of(0),
           condition_shape = shape_of(1),
           result_count = body.inferred_shapes.size()](const RoutineCall& call) {
    Device& device = call.device();
    const int64_t trips = call.has_input(0) ? SoleInteger(call.input(0), "M") : INT64_MAX;
    std::vector<AnyValue> state(2 + carried);
    state[1] = call.has_input(1) ? call.input(1) : OneElement(device, condition_shape, true);
    for (size_t i = 2; i < state.size(); ++i) state[i] = call.TakeValue(i);
    std::vector<ScanOutput> scans = empty_scans;
    std::vector<AnyValue> results(result_count);
    // The body's condition counts even without a `cond` input: that is how onnxscript writes break.
    for (int64_t trip = 0; trip < trips && SoleBool(state[1].tensor(), "cond"); ++trip) {
      state[0] = OneElement(device, counter_shape, trip);
      call.subgraphs().RunSubgraph(graph, state, results);
      for (size_t i = 0; i < scans.size(); ++i)
        scans[i].Append(device, results[1 + carried + i].tensor());
      for (size_t i = 0; i <= carried; ++i) state[1 + i] = std::exchange(results[i], {});
    }
    for (const size_t i : never_absent) {
      if (state[2 + i].is_absent())
        FailArgument("no iteration ran, so output ", i, " is absent, but it is not optional");
    }
    for (size_t i = 0; i < call.output_count(); ++i)
      i < carried ? call.ForwardValue(i, std::move(state[2 + i]))
                  : scans[i - carried].Yield(call, i);
  }};
}

}  // namespace

OperatorList LoopOperators() {
  return {
      {{"Loop", kStorableTypes, kLoop, {0, Arity::kVariadic}, kOneOrMore},
       Traits(),
       InferLoop,
       PrepareLoop,
       LinkLoop},
  };
}

}  // namespace lanewise
