#include "runtime/graph/backend_subgraph.h"

#include <algorithm>
#include <unordered_map>

#include "core/fail.h"
#include "lanewise/opset.h"

namespace lanewise {
namespace {

constexpr size_t kUnbound = SIZE_MAX;

// For each of the node's `names`, the position of its partner among the body's `ports`.
std::vector<size_t> PairOff(const std::vector<std::string>& names,
                            const std::vector<ValueInfo>& ports, std::string_view noun) {
  if (names.size() > ports.size())
    FailModel("it has ", Counted(names.size(), noun), ", but its body has ", ports.size());
  std::unordered_map<std::string_view, size_t> free_ports;
  for (size_t port = 0; port < ports.size(); ++port) free_ports.emplace(ports[port].name, port);
  std::vector<size_t> partners(names.size(), kUnbound);
  std::vector<bool> taken(ports.size());
  const auto pair = [&](size_t i, size_t port) {
    partners[i] = port;
    taken[port] = true;
  };
  for (size_t i = 0; i < names.size(); ++i) {
    if (const auto match = free_ports.extract(names[i])) pair(i, match.mapped());
  }
  // A name without a match takes its own position if that is free, and else the first free one.
  for (size_t i = 0; i < names.size(); ++i) {
    if (partners[i] == kUnbound && !taken[i]) pair(i, i);
  }
  for (size_t i = 0, port = 0; i < names.size(); ++i) {
    if (partners[i] != kUnbound) continue;
    while (taken[port]) ++port;
    pair(i, port);
  }
  return partners;
}

}  // namespace

bool IsBackendSubgraph(const FlatNode& node) {
  return node.custom == nullptr && node.domain == kFrameworkDomain &&
         node.op_type == kBackendSubgraph;
}

void BindBackendSubgraph(const Node& node, const Graph& body, const FlatNode& flat_node,
                         FlatGraph& flat_body, std::vector<FlatValue>& values) {
  try {
    const std::vector<size_t> partners = PairOff(node.inputs, body.inputs, "input");
    std::vector<ValueId> unbound = flat_body.inputs;
    flat_body.inputs.clear();
    // The body's inputs follow those of the node that are not omitted.
    for (size_t i = 0; i < flat_node.inputs.size(); ++i) {
      if (flat_node.inputs[i] == kNoValue) continue;
      flat_body.inputs.push_back(std::exchange(unbound[partners[i]], kNoValue));
    }
    for (const ValueId input : unbound) {
      if (input != kNoValue && !values[input].constant.defined()) {
        FailModel("the input ", Quoted(values[input].name), " of its body is missing");
      }
    }
    std::vector<ValueId> outputs;
    for (const size_t partner : PairOff(node.outputs, body.outputs, "output"))
      outputs.push_back(flat_body.outputs[partner]);
    flat_body.outputs = std::move(outputs);
  } catch (...) {
    RethrowAt(flat_node.label);
  }
}

size_t BackendSubgraphBody(const FlatNode& node) {
  const auto body = node.subgraphs.find("body");
  if (body == node.subgraphs.end())
    FailModel(node.label, ": the GRAPH attribute 'body' is missing");
  return body->second;
}

void LinkBackendSubgraph(ValueLinks& links) {
  const ValueLinks::Ends node = links.node();
  const size_t given =
      node.inputs.size() - static_cast<size_t>(std::ranges::count(node.inputs, kNoValue));
  const ValueLinks::Ends body = links.Subgraph("body", given, {node.outputs.size()});
  auto inner = body.inputs.begin();
  for (const ValueId input : node.inputs) {
    if (input != kNoValue) links.Pass(input, *inner++);
  }
  for (size_t i = 0; i < node.outputs.size(); ++i) links.Pass(body.outputs[i], node.outputs[i]);
}

Routine InvokeBackendSubgraph(size_t body, const std::vector<ValueId>& inputs) {
  std::vector<size_t> given;
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (inputs[i] != kNoValue) given.push_back(i);
  }
  return {[body, given](const RoutineCall& call) {
    std::vector<AnyValue> arguments;
    arguments.reserve(given.size());
    for (const size_t i : given) arguments.push_back(call.TakeValue(i));
    std::vector<AnyValue> results(call.output_count());
    call.subgraphs().RunSubgraph(body, arguments, results);
    for (size_t i = 0; i < results.size(); ++i) call.ForwardValue(i, std::move(results[i]));
  }};
}

Model WrapInBackendSubgraph(Graph body, int64_t opset, const NamedTensors& inputs) {
  Model model{.imports = {{"", opset}}};
  Node node{.name = "body",
            .domain = std::string(kFrameworkDomain),
            .op_type = std::string(kBackendSubgraph)};
  size_t longest_name = 0;
  for (const auto& [name, tensor] : inputs) {
    const auto declared = std::ranges::find(body.inputs, name, &ValueInfo::name);
    if (declared == body.inputs.end()) FailArgument("the graph has no input ", Quoted(name));
    ValueInfo& input = model.graph.inputs.emplace_back(*declared);
    if (input.type == ElementType::kUndefined) input.type = tensor.type();
    node.inputs.push_back(name);
    longest_name = std::max(longest_name, name.size());
  }
  for (const ValueInfo& output : body.outputs)
    longest_name = std::max(longest_name, output.name.size());
  // Names that match no other, so that the outputs bind by position.
  for (size_t i = 0; i < body.outputs.size(); ++i) {
    node.outputs.push_back(Text(std::string(longest_name, '_'), i));
    model.graph.outputs.push_back({node.outputs.back()});
  }
  node.attributes.emplace("body", std::make_shared<const Graph>(std::move(body)));
  model.graph.nodes.push_back(std::move(node));
  return model;
}

}  // namespace lanewise
