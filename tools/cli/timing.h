#ifndef LANEWISE_TOOLS_CLI_TIMING_H_
#define LANEWISE_TOOLS_CLI_TIMING_H_

#include <algorithm>
#include <chrono>
#include <vector>

#include "commands.h"
#include "lanewise/session.h"

namespace lanewise::cli {

struct TimingPlan {
  size_t warm_ups;
  size_t least_runs;
  double seconds;
};

// The seconds that each run took, in ascending order.
inline std::vector<double> TimeRuns(const Session& session, const NamedTensors& inputs,
                                    const Arguments& arguments, const TimingPlan& plan) {
  using Clock = std::chrono::steady_clock;
  constexpr size_t kMostRuns = 1'000'000;
  for (size_t i = 0; i < plan.warm_ups; ++i) session.Run(inputs, arguments.run_options());
  std::vector<double> times;
  for (double total = 0;
       times.size() < plan.least_runs || (total < plan.seconds && times.size() < kMostRuns);
       total += times.back()) {
    const RunOptions options = arguments.run_options();
    const Clock::time_point start = Clock::now();
    session.Run(inputs, options);
    times.push_back(std::chrono::duration<double>(Clock::now() - start).count());
  }
  std::ranges::sort(times);
  return times;
}

}  // namespace lanewise::cli

#endif  // LANEWISE_TOOLS_CLI_TIMING_H_
