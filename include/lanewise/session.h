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

#include "lanewise/custom_operator.h"
#include "lanewise/options.h"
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

// A model with its types checked and its kernels chosen. Any number of threads may run it at once.
// Copies share the model.
class LANEWISE_API Session {
 public:
  explicit Session(const std::filesystem::path& path, const Options& options = {},
                   const std::vector<CustomOperator>& custom_operators = {});
  explicit Session(const ModelBytes& model, const Options& options = {},
                   const std::vector<CustomOperator>& custom_operators = {});

  // The inputs that every run needs.
  std::span<const ValueInfo> inputs() const;
  // Inputs that have an initializer, which a run may override.
  std::span<const ValueInfo> optional_inputs() const;
  std::span<const ValueInfo> outputs() const;
  // The model's metadata_props.
  const std::map<std::string, std::string>& metadata() const;
  // The locations of its external data, relative to the model's folder.
  const std::set<std::string>& external_files() const;

  Isa isa() const;
  size_t threads() const;

  // Returns a tensor for each of outputs(). None shares memory with an input, a weight, another
  // output or an earlier run's.
  std::vector<Tensor> Run(const NamedTensors& inputs) const;

  // The same by position: inputs(), then as many of optional_inputs() as wanted, where an undefined
  // tensor keeps the default. An undefined output is allocated. A defined one is the caller's: it
  // must have the result's type and shape, and after an error its contents are unspecified.
  void Run(std::span<const Tensor> inputs, std::span<Tensor> outputs) const;

  // Gives idle memory back to the system.
  void trim() const;

 private:
  class Impl;
  std::shared_ptr<const Impl> impl_;
};

}  // namespace lanewise

#endif  // LANEWISE_SESSION_H_
