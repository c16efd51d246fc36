// The subcommands. Each returns the exit status, or throws an error for main to print.
#ifndef LANEWISE_TOOLS_CLI_COMMANDS_H_
#define LANEWISE_TOOLS_CLI_COMMANDS_H_

#include <stdexcept>
#include <string>
#include <vector>

#include "lanewise/options.h"
#include "lanewise/run_options.h"

namespace lanewise::cli {

inline constexpr int kSuccess = 0;
inline constexpr int kFailure = 1;
inline constexpr int kWrongCall = 2;

// The command line is at fault, not a model or an input.
class UsageError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

struct Arguments {
  Options options;
  bool json = false;
  std::string model;
  // NAME=FILE.
  std::vector<std::string> inputs;
  std::string output_folder;
  std::vector<std::string> case_folders;
  // NAME=SIZE, for the dynamic dimensions of random inputs.
  std::vector<std::string> dims;
  double seconds = 1;
  bool profile = false;
  std::string trace_file = "lanewise-trace.json";
  // Seconds for each run. 0 for no limit.
  double timeout = 0;

  // The deadline counts from this call, so call it just before each run.
  RunOptions run_options() const {
    return timeout == 0 ? RunOptions() : RunOptions{DeadlineAfter(timeout)};
  }
};

int Info(const Arguments& arguments);
int Ops(const Arguments& arguments);
int Run(const Arguments& arguments);
int Test(const Arguments& arguments);
int Check(const Arguments& arguments);
int Explain(const Arguments& arguments);
int Bench(const Arguments& arguments);
int Compare(const Arguments& arguments);

}  // namespace lanewise::cli

#endif  // LANEWISE_TOOLS_CLI_COMMANDS_H_
