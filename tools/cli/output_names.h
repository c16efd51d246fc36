#ifndef LANEWISE_TOOLS_CLI_OUTPUT_NAMES_H_
#define LANEWISE_TOOLS_CLI_OUTPUT_NAMES_H_

#include <string>
#include <vector>

namespace lanewise::cli {

// A file name, less its extension, for each of a model's output names. They stay within their
// folder, and differ even where the file system ignores case. A name that is already safe is kept.
std::vector<std::string> FileStems(const std::vector<std::string>& names);

}  // namespace lanewise::cli

#endif  // LANEWISE_TOOLS_CLI_OUTPUT_NAMES_H_
