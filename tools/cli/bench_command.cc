#include <algorithm>
#include <chrono>
#include <iostream>
#include <nlohmann/json.hpp>
#include <optional>
#include <vector>

#include "inputs.h"
#include "profile.h"
#include "text.h"

namespace lanewise::cli {
namespace {

// The seconds that each run took, in ascending order.
std::vector<double> TimeRuns(const Session& session, const NamedTensors& inputs,
                             const Arguments& arguments) {
  using Clock = std::chrono::steady_clock;
  constexpr size_t kWarmUps = 2;
  constexpr size_t kLeastRuns = 5;
  constexpr size_t kMostRuns = 1'000'000;
  for (size_t i = 0; i < kWarmUps; ++i) session.Run(inputs, arguments.run_options());
  std::vector<double> times;
  for (double total = 0;
       times.size() < kLeastRuns || (total < arguments.seconds && times.size() < kMostRuns);
       total += times.back()) {
    const RunOptions options = arguments.run_options();
    const Clock::time_point start = Clock::now();
    session.Run(inputs, options);
    times.push_back(std::chrono::duration<double>(Clock::now() - start).count());
  }
  std::ranges::sort(times);
  return times;
}

}  // namespace

int Bench(const Arguments& arguments) {
  constexpr size_t kMostProfiledRuns = 100;
  const Session session(arguments.model, arguments.options);
  const NamedTensors inputs = GivenOrRandomInputs(session, arguments);
  const std::vector<double> times = TimeRuns(session, inputs, arguments);
  const auto percentile = [&](size_t percent) { return times[times.size() * percent / 100]; };
  std::optional<Profile> profile;
  if (arguments.profile)
    profile.emplace(session, inputs, arguments, std::min(times.size(), kMostProfiledRuns))
        .WriteTrace(arguments.trace_file);
  if (arguments.json) {
    nlohmann::ordered_json document = {
        {"isa", ToString(session.isa())}, {"threads", session.threads()},
        {"runs", times.size()},           {"median_seconds", percentile(50)},
        {"p10_seconds", percentile(10)},  {"p90_seconds", percentile(90)}};
    if (profile) document["steps"] = profile->ToJson();
    PrintJson(document);
    return kSuccess;
  }
  for (const auto& [name, tensor] : inputs)
    std::cout << "input " << Printable(name) << ": " << ToString(tensor) << '\n';
  std::cout << "isa " << ToString(session.isa()) << ", threads " << session.threads() << ", runs "
            << times.size() << '\n'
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
