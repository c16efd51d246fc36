// Where the time of a run goes.
#ifndef LANEWISE_TOOLS_CLI_PROFILE_H_
#define LANEWISE_TOOLS_CLI_PROFILE_H_

#include <nlohmann/json_fwd.hpp>
#include <string>
#include <vector>

#include "commands.h"
#include "lanewise/session.h"

namespace lanewise::cli {

class Profile {
 public:
  // Runs the model `runs` times, and times each step.
  Profile(const Session& session, const NamedTensors& inputs, const Arguments& arguments,
          size_t runs);

  // Prints the time of each operator, and then the slowest steps.
  void Print() const;
  nlohmann::ordered_json ToJson() const;
  // Writes the last run in the trace event format that Perfetto and Chrome open.
  void WriteTrace(const std::string& path) const;

 private:
  struct Timed {
    StepInfo info;
    std::string result;
    // The median over the runs. That of an If or a Loop leaves out the steps within it.
    double seconds = 0;
  };
  // In seconds from the start of the run.
  struct Event {
    size_t step;
    double start;
    double end;
  };

  std::vector<double> OwnSeconds() const;

  std::vector<Timed> steps_;
  std::vector<Event> events_;
};

}  // namespace lanewise::cli

#endif  // LANEWISE_TOOLS_CLI_PROFILE_H_
