#include <algorithm>
#include <array>
#include <map>

#include "lanewise/opset.h"
#include "opset/schema/registry.h"
#include "runtime/api/model_source.h"
#include "runtime/exec/executable.h"
#include "runtime/graph/backend_subgraph.h"
#include "runtime/graph/dead_nodes.h"
#include "runtime/graph/flatten.h"
#include "runtime/graph/support.h"

namespace lanewise {
namespace {

// Carries the options that only loading needs, so that CpuBackend's layout need not change.
struct BackendDevice : Device {
  explicit BackendDevice(const Options& options)
      : Device(options), confines_external_data(options.confine_external_data) {}

  bool confines_external_data;
};

bool ConfinesExternalData(const Device& device) {
  return static_cast<const BackendDevice&>(device).confines_external_data;
}

ModelReport Report(const CpuBackend& backend, Model model, Device& device) {
  ModelReport report;
  {
    FlatModel flat = Flatten(model, {});
    RemoveDeadNodes(flat);
    std::map<std::pair<std::string, std::string>, size_t> counts;
    for (const FlatGraph& graph : flat.graphs) {
      for (const FlatNode& node : graph.nodes) {
        if (!IsBackendSubgraph(node)) ++counts[{node.domain, node.op_type}];
      }
    }
    for (const auto& [key, count] : counts) {
      report.operators.push_back(
          {key.first, key.second, backend.Classify(key.first, key.second), count});
    }
    report.problems = FindUnsupported(flat);
  }
  if (!report.problems.empty()) return report;
  // Types and attributes are checked in full only by planning.
  try {
    MakePlan(std::move(model), device, {});
  } catch (const Error& error) {
    if (error.code() != ErrorCode::kUnsupported) throw;
    report.problems.emplace_back(error.what());
  }
  return report;
}

}  // namespace

std::string ToString(OperatorClass operator_class) {
  if (operator_class == OperatorClass::kPrimitive) return "primitive";
  return operator_class == OperatorClass::kExtension ? "extension" : "unsupported";
}

CpuBackend::CpuBackend(const Options& options)
    : device_(std::make_shared<BackendDevice>(options)) {}

const OpsetDeclaration& CpuBackend::atomic_opset() const { return kOnnxV1Opset; }

std::span<const OpsetDeclaration> CpuBackend::extension_opsets() const { return ExtensionOpsets(); }

OperatorClass CpuBackend::Classify(std::string_view domain, std::string_view name) const {
  const OperatorDefinition* definition = FindOperator(domain, name);
  if (definition == nullptr) return OperatorClass::kUnsupported;
  return definition->domain.empty() && atomic_opset().Find(name) != nullptr
             ? OperatorClass::kPrimitive
             : OperatorClass::kExtension;
}

ModelReport CpuBackend::Check(const std::filesystem::path& path) const {
  return WithModel(path, device_->memory_limit(), ConfinesExternalData(*device_),
                   [&](Model read) { return Report(*this, std::move(read), *device_); });
}

ModelReport CpuBackend::Check(const ModelBytes& model) const {
  return WithModel(model, device_->memory_limit(), ConfinesExternalData(*device_),
                   [&](Model read) { return Report(*this, std::move(read), *device_); });
}

std::vector<std::string> CpuBackend::MissingPrimitives(
    std::span<const OpsetDeclaration> opsets) const {
  std::vector<std::string> missing;
  for (const OperatorDeclaration& primitive : atomic_opset().ops) {
    const auto has_it = [&](const OpsetDeclaration& opset) {
      return NormalizeDomain(opset.domain).empty() && opset.Find(primitive.name) != nullptr;
    };
    if (std::ranges::none_of(opsets, has_it)) missing.emplace_back(primitive.name);
  }
  return missing;
}

NamedTensors CpuBackend::invoke_backend_subgraph(std::string_view graph, int64_t opset,
                                                 const NamedTensors& inputs) const {
  try {
    Graph body = ReadGraph(graph);
    const std::vector<ValueInfo> outputs = body.outputs;
    std::vector<Tensor> results =
        Executable(WrapInBackendSubgraph(std::move(body), opset, inputs), device_, {}).Run(inputs);
    NamedTensors named;
    for (size_t i = 0; i < outputs.size(); ++i) named[outputs[i].name] = std::move(results[i]);
    return named;
  } catch (const std::exception&) {
    RethrowAt("subgraph");
  }
}

}  // namespace lanewise
