#include <algorithm>
#include <iostream>
#include <nlohmann/json.hpp>
#include <optional>
#include <vector>

#include "profile.h"
#include "text.h"
#include "timing.h"
#include "trial_inputs.h"

namespace lanewise::cli {

int Bench(const Arguments& arguments) {
  constexpr size_t kMostProfiledRuns = 100;
  const Session session(arguments.model, arguments.options);
  const TrialInputs inputs(session, arguments);
  inputs.Run(session, arguments.run_options());
  const std::vector<double> times =
      TimeRuns(session, inputs.tensors(), arguments,
               {.warm_ups = 1, .least_runs = 5, .seconds = arguments.seconds});
  const auto percentile = [&](size_t percent) { return times[times.size() * percent / 100]; };
  std::optional<Profile> profile;
  if (arguments.profile)
    profile.emplace(session, inputs.tensors(), arguments, std::min(times.size(), kMostProfiledRuns))
        .WriteTrace(arguments.trace_file);
  if (arguments.json) {
    nlohmann::ordered_json document = {{"isa", ToString(session.isa())},
                                       {"threads", session.threads()},
                                       {"runs", times.size()},
                                       {"median_seconds", percentile(50)},
                                       {"p10_seconds", percentile(10)},
                                       {"p90_seconds", percentile(90)},
                                       {"precision", ToString(session.precision())}};
    inputs.AddTo(document);
    if (profile) document["steps"] = profile->ToJson();
    PrintJson(document);
    return kSuccess;
  }
  inputs.Print();
  std::cout << "isa " << ToString(session.isa()) << ", threads " << session.threads() << ", runs "
            << times.size() << ", precision " << ToString(session.precision()) << '\n'
            << "median " << FormatSeconds(percentile(50)) << ", spread "
            << FormatSeconds(percentile(10)) << " to " << FormatSeconds(percentile(90))
            << " (10th to 90th percentile)\n";
  if (profile) {
    profile->Print();
    std::cout << "\ntrace for Perfetto: " << Printable(arguments.trace_file) << '\n';
  }
  return kSuccess;
}

}  // namespace lanewise::cli
