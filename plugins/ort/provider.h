#ifndef LANEWISE_PLUGINS_ORT_PROVIDER_H_
#define LANEWISE_PLUGINS_ORT_PROVIDER_H_

#include "lanewise/context.h"
#include "lanewise/opset.h"
#include "plugins/ort/api.h"

namespace lanewise::ort {

// The execution provider of one ONNX Runtime session. Its fragments share a Context.
class Provider : public OrtEp {
 public:
  explicit Provider(const OrtSessionOptions* session_options);

 private:
  void Claim(Ort::ConstGraph graph, OrtEpGraphSupportInfo* claims) const;

  Context context_;
  // Without rewrites, so that checking a node packs no weights.
  CpuBackend backend_{{.optimize = false}};
};

}  // namespace lanewise::ort

#endif  // LANEWISE_PLUGINS_ORT_PROVIDER_H_
