#ifndef LANEWISE_PLUGINS_ORT_PROVIDER_H_
#define LANEWISE_PLUGINS_ORT_PROVIDER_H_

#include <set>
#include <string>

#include "lanewise/context.h"
#include "lanewise/opset.h"
#include "plugins/ort/lent_threads.h"

namespace lanewise::ort {

// The provider's options, with LentThreads as their executor.
Options ReadOptions(const OrtSessionOptions* session_options);

// The execution provider of one ONNX Runtime session. Its fragments share a Context.
class Provider : public OrtEp {
 public:
  // `options` are those of ReadOptions.
  explicit Provider(const Options& options);

 private:
  void Claim(Ort::ConstGraph graph, OrtEpGraphSupportInfo* claims);

  Context context_;
  std::shared_ptr<const LentThreads> threads_;
  std::set<std::string> model_inputs_;
  // Without rewrites, so that checking a node packs no weights.
  CpuBackend backend_{{.optimize = false}};
};

}  // namespace lanewise::ort

#endif  // LANEWISE_PLUGINS_ORT_PROVIDER_H_
