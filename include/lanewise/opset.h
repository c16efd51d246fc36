// What the CPU backend declares, and checks of models and other backends against it.
#ifndef LANEWISE_OPSET_H_
#define LANEWISE_OPSET_H_

#include <filesystem>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "lanewise/declaration.h"
#include "lanewise/session.h"

namespace lanewise {

// The floor: the 30 operators that every backend is expected to have.
inline constexpr std::string_view kOnnxDomain = "ai.onnx";
inline constexpr int64_t kOnnxVersion = 1;
LANEWISE_API extern const std::span<const OperatorDeclaration> kPrimitiveOps;
LANEWISE_API extern const OpsetDeclaration kOnnxV1Opset;

// Activations, creation and a few more, which another backend may lack.
inline constexpr std::string_view kExtensionDomain = kOnnxDomain;
inline constexpr int64_t kExtensionVersion = 2;
LANEWISE_API extern const std::span<const OperatorDeclaration> kExtensionOps;
LANEWISE_API extern const OpsetDeclaration kExtensionOpset;

// Every other ONNX operator that lanewise has.
inline constexpr std::string_view kStandardDomain = kOnnxDomain;
inline constexpr int64_t kStandardVersion = 3;
LANEWISE_API extern const std::span<const OperatorDeclaration> kStandardOps;
LANEWISE_API extern const OpsetDeclaration kStandardOpset;

// The node that carries a collapsed part of a graph in its `body` attribute. It is in no opset.
inline constexpr std::string_view kFrameworkDomain = "ai.bytesandbrains.framework";
inline constexpr std::string_view kBackendSubgraph = "BackendSubgraph";

class Device;

enum class OperatorClass { kPrimitive, kExtension, kUnsupported };

// "primitive", "extension" or "unsupported".
LANEWISE_API std::string ToString(OperatorClass operator_class);

// Whether ONNX defines the operator, whether or not lanewise has it. In ONNX's further domains,
// such as ai.onnx.ml, any name counts.
LANEWISE_API bool IsStandardOperator(std::string_view domain, std::string_view name);

// What a model asks of the backend.
struct LANEWISE_LAYOUT(2) ModelReport {
  struct Use {
    std::string domain;  // "" for ONNX's own.
    std::string name;
    // By its name alone.
    OperatorClass operator_class;
    size_t node_count;
    // Whether a problem names one of these nodes, as for its types or its attributes.
    bool has_problem = false;
  };

  // By domain and name. Functions and subgraphs count as the operators inside them.
  std::vector<Use> operators;
  // Each operator, opset version, type and attribute that the model needs and lanewise lacks.
  std::vector<std::string> problems;
};

class LANEWISE_API CpuBackend {
 public:
  explicit CpuBackend(const Options& options = {});

  const OpsetDeclaration& atomic_opset() const;
  // `extension`, `standard`, and then `microsoft`, whose domain is com.microsoft.
  std::span<const OpsetDeclaration> extension_opsets() const;

  // Goes by the name alone. BackendSubgraph, which is in no opset but runs, is an extension.
  OperatorClass Classify(std::string_view domain, std::string_view name) const;

  // The check to make before installing a model: it has no problem if a Session would load it, and
  // its declared shapes are within lanewise's limits. One that is invalid throws Error.
  ModelReport Check(const std::filesystem::path& path) const;
  ModelReport Check(const ModelBytes& model) const;
  // The same for a Session that will have these operators, which count as extensions.
  ModelReport Check(const std::filesystem::path& path,
                    const std::vector<CustomOperator>& custom_operators) const;
  ModelReport Check(const ModelBytes& model,
                    const std::vector<CustomOperator>& custom_operators) const;
  ModelReport Check(const GraphBuilder& graph,
                    const std::vector<CustomOperator>& custom_operators = {}) const;

  // The primitives that another backend's opsets, taken together, lack.
  std::vector<std::string> MissingPrimitives(std::span<const OpsetDeclaration> opsets) const;
  std::vector<std::string> MissingPrimitives(const OpsetDeclaration& opset) const {
    return MissingPrimitives(std::span(&opset, 1));
  }

  // Plans a serialized GraphProto under the given ONNX opset version and runs it, as a
  // BackendSubgraph node runs its body. Inputs whose type the graph leaves open take the tensor's.
  NamedTensors invoke_backend_subgraph(std::string_view graph, int64_t opset,
                                       const NamedTensors& inputs) const;

 private:
  std::shared_ptr<Device> device_;
};

}  // namespace lanewise

#endif  // LANEWISE_OPSET_H_
