#ifndef LANEWISE_TOOLS_CLI_OPSETS_H_
#define LANEWISE_TOOLS_CLI_OPSETS_H_

#include <vector>

#include "lanewise/opset.h"

namespace lanewise::cli {

inline std::vector<OpsetDeclaration> AllOpsets(const CpuBackend& backend) {
  std::vector<OpsetDeclaration> opsets = {backend.atomic_opset()};
  for (const OpsetDeclaration& opset : backend.extension_opsets()) opsets.push_back(opset);
  return opsets;
}

}  // namespace lanewise::cli

#endif  // LANEWISE_TOOLS_CLI_OPSETS_H_
