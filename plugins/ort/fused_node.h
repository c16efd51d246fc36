#ifndef LANEWISE_PLUGINS_ORT_FUSED_NODE_H_
#define LANEWISE_PLUGINS_ORT_FUSED_NODE_H_

#include <set>
#include <string>

#include "lanewise/session.h"
#include "plugins/ort/lent_threads.h"

namespace lanewise::ort {

// A fragment that ONNX Runtime has made into one node, and the Session that runs it.
class FusedNode : public OrtNodeComputeInfo {
 public:
  // `threads` is the executor of `context`.
  FusedNode(const Context& context, const LentThreads& threads, Ort::ConstGraph fragment,
            Ort::ConstNode node, const std::set<std::string>& model_inputs);

 private:
  void Run(OrtKernelContext* kernel) const;

  Session session_;
  const LentThreads& threads_;
};

}  // namespace lanewise::ort

#endif  // LANEWISE_PLUGINS_ORT_FUSED_NODE_H_
