// The inputs of a run that only measures a model: those given with -i, and generated ones for the
// rest.
#ifndef LANEWISE_TOOLS_CLI_TRIAL_INPUTS_H_
#define LANEWISE_TOOLS_CLI_TRIAL_INPUTS_H_

#include <nlohmann/json_fwd.hpp>
#include <string>
#include <vector>

#include "commands.h"
#include "lanewise/session.h"

namespace lanewise::cli {

class TrialInputs {
 public:
  TrialInputs(const Session& session, const Arguments& arguments);

  const NamedTensors& tensors() const { return tensors_; }

  // If the run fails, the error also says which inputs were generated, and how to change them.
  std::vector<Tensor> Run(const Session& session, const RunOptions& options) const;

  // Both give each input's type and shape, and the dynamic dimensions that were left at 1.
  void Print() const;
  void AddTo(nlohmann::ordered_json& document) const;

 private:
  std::string DimAdvice() const;

  NamedTensors tensors_;
  std::vector<std::string> generated_;
  // As --dim would name them.
  std::vector<std::string> unset_dims_;
};

}  // namespace lanewise::cli

#endif  // LANEWISE_TOOLS_CLI_TRIAL_INPUTS_H_
