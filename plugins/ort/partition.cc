#include "plugins/ort/partition.h"

#include <algorithm>
#include <map>
#include <optional>

#include "plugins/ort/translation.h"
#include "plugins/ort/work.h"

namespace lanewise::ort {
namespace {

// The least work, as EstimateWork counts it, that pays for a fragment: roughly 10 us. Entering one
// takes time, and may part nodes that ONNX Runtime would fuse.
constexpr double kLeastWork = 500'000;

struct Vertex {
  Ort::ConstNode node;
  // The positions of the nodes that it reads from.
  std::vector<size_t> producers;
  size_t level = 0;
  // Whether it depends on constants alone, as does the DequantizeLinear of a weight.
  bool is_constant = true;
  bool is_wanted = false;
  // The lowest level in its fragment, which identifies that. Absent if ONNX Runtime keeps the node.
  std::optional<size_t> fragment;
};

bool IsSupported(Ort::ConstGraph graph, Ort::ConstNode node, const CpuBackend& backend) {
  // The C++ wrapper would not take the null that stands for no provider.
  const char* owner = nullptr;
  Ort::ThrowOnError(Ort::GetApi().Node_GetEpName(node, &owner));
  if ((owner != nullptr && *owner != '\0') ||
      backend.Classify(node.GetDomain(), node.GetOperatorType()) == OperatorClass::kUnsupported)
    return false;
  std::vector<Ort::ConstValueInfo> inputs = node.GetInputs();
  // lanewise refuses some values of these inputs, which the check does not see: a training mode,
  // blocks of several sizes, and a scale for each column.
  const auto has = [&](std::string_view op, size_t input) {
    return node.GetOperatorType() == op && input < inputs.size() && inputs[input] != nullptr;
  };
  const auto is_list = [](const ValueInfo& info) {
    return info.dims && info.dims->size() == 1 && info.dims->front() != 1;
  };
  if (has("Dropout", 2) || has("MatMulNBits", 4) ||
      (has("MatMulIntegerToFloat", 2) && is_list(Describe(inputs[2]))))
    return false;
  std::erase_if(inputs, [](Ort::ConstValueInfo input) {
    return input == nullptr || input.IsConstantInitializer();
  });
  try {
    return backend.Check(Translate(graph, {&node, 1}, inputs, node.GetOutputs(), {}))
        .problems.empty();
  } catch (const Error&) {
    // Control flow, sequences and strings end here, as do nodes that only ONNX Runtime tolerates.
    return false;
  }
}

// In topological order, as ONNX Runtime lists the nodes.
std::vector<Vertex> ToVertices(Ort::ConstGraph graph) {
  std::vector<Vertex> vertices;
  std::map<std::string, size_t> producer_of;
  for (const Ort::ConstNode& node : graph.GetNodes()) {
    Vertex vertex{node};
    for (const auto& inputs : {node.GetInputs(), node.GetImplicitInputs()}) {
      for (const Ort::ConstValueInfo& input : inputs) {
        if (input == nullptr) continue;
        const auto producer = producer_of.find(input.GetName());
        if (producer == producer_of.end()) {
          vertex.is_constant &= input.IsConstantInitializer();
          continue;
        }
        vertex.producers.push_back(producer->second);
        vertex.level = std::max(vertex.level, vertices[producer->second].level + 1);
        vertex.is_constant &= vertices[producer->second].is_constant;
      }
    }
    for (const Ort::ConstValueInfo& output : node.GetOutputs()) {
      if (output != nullptr) producer_of[output.GetName()] = vertices.size();
    }
    vertices.push_back(std::move(vertex));
  }
  return vertices;
}

// The fragment of one of the vertex's producers if the rule in partition.h allows it, or else a new
// one.
size_t FragmentFor(const Vertex& vertex, std::span<const Vertex> vertices) {
  for (const size_t candidate : vertex.producers) {
    const std::optional<size_t> fragment = vertices[candidate].fragment;
    if (!fragment) continue;
    const auto fits = [&](size_t producer) {
      return vertices[producer].fragment == fragment || vertices[producer].level < *fragment;
    };
    if (std::ranges::all_of(vertex.producers, fits)) return *fragment;
  }
  return vertex.level;
}

void AssignFragments(std::span<Vertex> vertices) {
  for (Vertex& vertex : vertices)
    vertex.fragment =
        vertex.is_wanted ? std::optional(FragmentFor(vertex, vertices)) : std::nullopt;
}

// Quantised weights must stay with the product that reads them, or each run would expand and pack
// them again. Their DequantizeLinear has level 0, so only the first fragment can have both. Where
// they are parted, ONNX Runtime gets them, and all after the first fragment for its own fusions.
void KeepWeightsWithTheirReaders(std::span<Vertex> vertices) {
  bool any_parted = false;
  for (const Vertex& reader : vertices) {
    for (const size_t producer : reader.producers) {
      Vertex& weights = vertices[producer];
      if (reader.fragment == 0 || !weights.is_constant ||
          weights.node.GetOperatorType() != "DequantizeLinear")
        continue;
      weights.is_wanted = false;
      any_parted = true;
    }
  }
  if (!any_parted) return;
  AssignFragments(vertices);
  for (Vertex& vertex : vertices) {
    if (vertex.fragment != 0) vertex.fragment.reset();
  }
}

}  // namespace

std::vector<std::vector<const OrtNode*>> ChooseFragments(Ort::ConstGraph graph,
                                                         const CpuBackend& backend) {
  std::vector<Vertex> vertices = ToVertices(graph);
  for (Vertex& vertex : vertices) vertex.is_wanted = IsSupported(graph, vertex.node, backend);
  AssignFragments(vertices);
  KeepWeightsWithTheirReaders(vertices);

  struct Fragment {
    std::vector<const OrtNode*> nodes;
    double work = 0;
  };
  std::map<size_t, Fragment> fragments;
  for (const Vertex& vertex : vertices) {
    if (!vertex.fragment) continue;
    Fragment& fragment = fragments[*vertex.fragment];
    fragment.nodes.push_back(vertex.node);
    fragment.work += EstimateWork(vertex.node);
  }
  std::vector<std::vector<const OrtNode*>> chosen;
  for (auto& [level, fragment] : fragments) {
    const bool is_whole_model =
        fragment.nodes.size() == vertices.size() && graph.GetParentNode() == nullptr;
    if (is_whole_model || fragment.work >= kLeastWork) chosen.push_back(std::move(fragment.nodes));
  }
  return chosen;
}

}  // namespace lanewise::ort
