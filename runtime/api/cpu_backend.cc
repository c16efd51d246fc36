#include <algorithm>

#include "lanewise/opset.h"
#include "opset/schema/registry.h"
#include "runtime/api/model_check.h"
#include "runtime/api/model_source.h"
#include "runtime/exec/executable.h"
#include "runtime/graph/backend_subgraph.h"

namespace lanewise {
namespace {

template <class Source>
ModelReport CheckSource(const Source& source, Device& device,
                        std::span<const CustomOperator> custom_operators) {
  return WithModel(source, device, [&](Model model) {
    return CheckModel(std::move(model), device, custom_operators);
  });
}

}  // namespace

std::string ToString(OperatorClass operator_class) {
  if (operator_class == OperatorClass::kPrimitive) return "primitive";
  return operator_class == OperatorClass::kExtension ? "extension" : "unsupported";
}

CpuBackend::CpuBackend(const Options& options) : device_(std::make_shared<Device>(options)) {}

const OpsetDeclaration& CpuBackend::atomic_opset() const { return kOnnxV1Opset; }

std::span<const OpsetDeclaration> CpuBackend::extension_opsets() const { return ExtensionOpsets(); }

OperatorClass CpuBackend::Classify(std::string_view domain, std::string_view name) const {
  return ClassOfOperator(domain, name);
}

ModelReport CpuBackend::Check(const std::filesystem::path& path) const { return Check(path, {}); }

ModelReport CpuBackend::Check(const ModelBytes& model) const { return Check(model, {}); }

ModelReport CpuBackend::Check(const std::filesystem::path& path,
                              const std::vector<CustomOperator>& custom_operators) const {
  return CheckSource(path, *device_, custom_operators);
}

ModelReport CpuBackend::Check(const ModelBytes& model,
                              const std::vector<CustomOperator>& custom_operators) const {
  return CheckSource(model, *device_, custom_operators);
}

ModelReport CpuBackend::Check(const GraphBuilder& graph,
                              const std::vector<CustomOperator>& custom_operators) const {
  return CheckSource(graph, *device_, custom_operators);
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
