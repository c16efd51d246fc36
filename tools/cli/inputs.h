// A model's inputs, from the files named on the command line.
#ifndef LANEWISE_TOOLS_CLI_INPUTS_H_
#define LANEWISE_TOOLS_CLI_INPUTS_H_

#include <string>
#include <vector>

#include "commands.h"
#include "lanewise/session.h"

namespace lanewise::cli {

// Each argument is NAME=FILE, or FILE for a model with one input. NumPy's default types are
// converted to the input's, with a note on standard error.
NamedTensors LoadInputs(const Session& session, const std::vector<std::string>& arguments);

}  // namespace lanewise::cli

#endif  // LANEWISE_TOOLS_CLI_INPUTS_H_
