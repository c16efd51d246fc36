// Running a whole model.
//
//   const Session session("model.onnx");
//   std::vector<Tensor> outputs = session.Run({{"x", x}});
#ifndef LANEWISE_SESSION_H_
#define LANEWISE_SESSION_H_

#include <filesystem>
#include <memory>
#include <set>
#include <span>
#include <string_view>
#include <vector>

#include "lanewise/any_value.h"
#include "lanewise/context.h"
#include "lanewise/custom_operator.h"
#include "lanewise/graph_builder.h"
#include "lanewise/options.h"
#include "lanewise/run_options.h"
#include "lanewise/tensor.h"
#include "lanewise/value_info.h"

namespace lanewise {

// A serialized ModelProto in memory. It need not outlive the call that reads it.
struct ModelBytes {
  std::string_view bytes;
  // External data is looked for by its location in `files`, and then in `folder` if there is one.
  std::filesystem::path folder{};
  std::map<std::string, std::string_view, std::less<>> files{};
};

// What a file says of its model.
struct ModelDescription {
  std::string producer_name;
  std::string domain;
  int64_t version = 0;
  std::string doc_string;
  std::string graph_name;
  std::string graph_doc_string;
};

// One step of a Session's plan.
struct StepInfo {
  // 0 for the main graph; subgraphs, such as a Loop's body, have others.
  size_t graph = 0;
  // The operators whose work it does, such as "Conv+Add+Relu".
  std::string operators;
  // The model's nodes, as errors name them.
  std::string nodes;
  // How it is computed, where there is a choice, and in a quantised model why it stays float.
  std::string method;
  std::vector<std::string> inputs;
  std::vector<std::string> outputs;
  // Whether it depends on the inputs' shapes alone, and is skipped when they were seen recently.
  bool once_per_shape = false;
};

// A model with its types checked and its kernels chosen. Any number of threads may run it at once.
// Copies share the model.
class LANEWISE_API Session {
 public:
  explicit Session(const std::filesystem::path& path, const Options& options = {},
                   const std::vector<CustomOperator>& custom_operators = {});
  explicit Session(const ModelBytes& model, const Options& options = {},
                   const std::vector<CustomOperator>& custom_operators = {});
  explicit Session(const GraphBuilder& graph, const Options& options = {},
                   const std::vector<CustomOperator>& custom_operators = {});

  // These take their options from `context`, and share its threads, buffers and weights.
  Session(const Context& context, const std::filesystem::path& path,
          const std::vector<CustomOperator>& custom_operators = {});
  Session(const Context& context, const ModelBytes& model,
          const std::vector<CustomOperator>& custom_operators = {});
  Session(const Context& context, const GraphBuilder& graph,
          const std::vector<CustomOperator>& custom_operators = {});

  // The inputs that every run needs.
  std::span<const ValueInfo> inputs() const;
  // Inputs that have an initializer, which a run may override.
  std::span<const ValueInfo> optional_inputs() const;
  std::span<const ValueInfo> outputs() const;
  // The outputs with the dimensions that follow from those of inputs(), whatever the model
  // declares. An open dimension that always equals one of an input is named after it, as in "x[0]".
  std::span<const ValueInfo> inferred_outputs() const;
  const ModelDescription& description() const;
  // The model's metadata_props.
  const std::map<std::string, std::string>& metadata() const;
  // The locations of its external data, relative to the model's folder.
  const std::set<std::string>& external_files() const;

  Isa isa() const;
  Precision precision() const;
  size_t threads() const;

  // Returns a tensor for each of outputs(). None shares memory with an input, a weight, another
  // output or an earlier run's.
  std::vector<Tensor> Run(const NamedTensors& inputs, const RunOptions& options = {}) const;

  // The same by position: inputs(), then as many of optional_inputs() as wanted, where an undefined
  // tensor keeps the default. An undefined output is allocated. A defined one is the caller's: it
  // must have the result's type and shape, and after an error its contents are unspecified. Pass
  // one tensor as both a key-value cache's past and its present to have it grow in place.
  void Run(std::span<const Tensor> inputs, std::span<Tensor> outputs) const;
  void Run(std::span<const Tensor> inputs, std::span<Tensor> outputs,
           const RunOptions& options) const;

  // The same for a model whose inputs or outputs include sequences or optional values, which Run
  // refuses. An output that holds a tensor beforehand is the caller's memory, if its kind is
  // kTensor.
  void RunValues(std::span<const AnyValue> inputs, std::span<AnyValue> outputs,
                 const RunOptions& options = {}) const;

  // The plan. Its steps and their wording may change from release to release.
  std::vector<StepInfo> steps() const;
  // What counts against Options::memory_limit now, in all of its Context if it has one.
  size_t memory_bytes() const;

  // Gives idle memory back to the system.
  void trim() const;

 private:
  class Impl;
  std::shared_ptr<const Impl> impl_;
};

}  // namespace lanewise

#endif  // LANEWISE_SESSION_H_
