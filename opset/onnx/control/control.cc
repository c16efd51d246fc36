// If and Loop. Their graphs are planned with the model, and read outer values where they are.
#include <algorithm>
#include <cstring>
#include <utility>
#include <vector>

#include "core/tensor_internals.h"
#include "opset/operators.h"
#include "opset/schema/axes.h"

namespace lanewise {
namespace {

bool IsTrue(const Tensor& condition) {
  return RequireOneElement(condition, "cond").values<bool>()[0];
}

template <typename T>
Tensor OneElement(Device& device, const Shape& shape, T value) {
  Tensor scalar = device.cache().Allocate(ElementTypeOf<T>(), shape);
  scalar.mutable_values<T>()[0] = value;
  return scalar;
}

// What each iteration gives for one scan output, one after another.
class ScanOutput {
 public:
  ScanOutput(ElementType type, const Shape& declared) : type_(type), item_(declared) {}

  void Append(Device& device, const Tensor& item) {
    if (count_ > 0 && item.shape() != item_)
      FailArgument("a scan output changes its shape from ", item_, " to ", item.shape(),
                   " in iteration ", count_);
    item_ = item.shape();
    const size_t used = static_cast<size_t>(count_++) * item.byte_size();
    if (item.size() == 0) return;
    if (used + item.byte_size() > items_.byte_size()) {
      Tensor grown = device.cache().Allocate(type_, {2 * count_, item_.element_count()});
      CopyElements(items_, grown);
      items_ = std::move(grown);
    }
    std::memcpy(AddBytes(items_.mutable_data(), used), item.data(), item.byte_size());
  }

  void Yield(const KernelCall& call, size_t i) const {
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

}  // namespace

Kernel PrepareIf(NodeSetup& node) {
  return {[then_branch = node.TakeSubgraph("then_branch").number,
           else_branch = node.TakeSubgraph("else_branch").number](const KernelCall& call) {
    const size_t branch = IsTrue(call.input(0)) ? then_branch : else_branch;
    std::vector<Tensor> results(call.output_count());
    call.subgraphs().RunSubgraph(branch, {}, results);
    for (size_t i = 0; i < results.size(); ++i) call.Forward(i, std::move(results[i]));
  }};
}

// The node takes (trips, condition, carried...) and gives (carried..., scans...). Its body takes
// (iteration, condition, carried...) and gives (condition, carried..., scans...).
Kernel PrepareLoop(NodeSetup& node) {
  const NodeSetup::Subgraph body = node.TakeSubgraph("body");
  const size_t carried = std::max<size_t>(node.input_count(), 2) - 2;
  std::vector<ScanOutput> no_scans;
  for (size_t i = carried; i < node.output_count(); ++i)
    no_scans.emplace_back(node.output_type(i), body.output_shapes[1 + i]);
  // A body may declare its counter and its condition as scalars or as lists of one.
  const auto shape_of = [&](size_t i) { return body.input_ranks[i] == 1 ? Shape{1} : Shape(); };
  return {[=, graph = body.number, counter_shape = shape_of(0), condition_shape = shape_of(1),
           result_count = body.output_shapes.size()](const KernelCall& call) {
    Device& device = call.device();
    const int64_t trips = call.has_input(0) ? SoleInteger(call.input(0), "M") : INT64_MAX;
    std::vector<Tensor> state(2 + carried);
    std::vector<const Tensor*> inputs(state.size());
    for (size_t i = 0; i < state.size(); ++i) {
      state[i] = call.has_input(i) ? call.input(i) : OneElement(device, condition_shape, true);
      inputs[i] = &state[i];
    }
    std::vector<ScanOutput> scans = no_scans;
    std::vector<Tensor> results(result_count);
    // The body's condition counts even without a `cond` input: that is how onnxscript writes break.
    for (int64_t trip = 0; trip < trips && IsTrue(state[1]); ++trip) {
      state[0] = OneElement(device, counter_shape, trip);
      call.subgraphs().RunSubgraph(graph, inputs, results);
      for (size_t i = 0; i < scans.size(); ++i) scans[i].Append(device, results[1 + carried + i]);
      std::move(results.begin(), results.begin() + static_cast<ptrdiff_t>(1 + carried),
                state.begin() + 1);
    }
    for (size_t i = 0; i < call.output_count(); ++i)
      i < carried ? call.Forward(i, std::move(state[2 + i])) : scans[i - carried].Yield(call, i);
  }};
}

}  // namespace lanewise
