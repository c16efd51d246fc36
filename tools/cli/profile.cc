#include "profile.h"

#include <algorithm>
#include <chrono>
#include <filesystem>
#include <fstream>
#include <iomanip>
#include <iostream>
#include <map>
#include <nlohmann/json.hpp>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "text.h"

namespace lanewise::cli {

Profile::Profile(const Session& session, const NamedTensors& inputs, const Arguments& arguments,
                 size_t runs) {
  for (StepInfo& info : session.steps()) steps_.push_back({std::move(info)});
  std::vector<std::vector<double>> samples(steps_.size());
  for (size_t run = 0; run < runs; ++run) {
    events_.clear();
    RunOptions options = arguments.run_options();
    options.on_step =
        [&, origin = std::chrono::steady_clock::now()](const RunOptions::StepReport& report) {
          const auto since_origin = [&](auto time) {
            return std::chrono::duration<double>(time - origin).count();
          };
          events_.push_back({report.step, since_origin(report.start), since_origin(report.end)});
          if (run == 0 && !report.outputs.empty())
            steps_[report.step].result = ToString(*report.outputs[0]);
        };
    session.Run(inputs, options);
    const std::vector<double> seconds = OwnSeconds();
    for (size_t i = 0; i < steps_.size(); ++i) samples[i].push_back(seconds[i]);
  }
  for (size_t i = 0; i < steps_.size(); ++i) {
    std::ranges::sort(samples[i]);
    steps_[i].seconds = samples[i][runs / 2];
  }
}

// Each step's time, less that of the steps nested in it. Nested steps come first in events_.
std::vector<double> Profile::OwnSeconds() const {
  std::vector<double> seconds(steps_.size());
  std::vector<const Event*> outermost;
  for (const Event& event : events_) {
    seconds[event.step] += event.end - event.start;
    for (; !outermost.empty() && outermost.back()->start >= event.start; outermost.pop_back())
      seconds[event.step] -= outermost.back()->end - outermost.back()->start;
    outermost.push_back(&event);
  }
  return seconds;
}

void Profile::Print() const {
  constexpr size_t kMostRows = 20;
  using Rows = std::vector<std::pair<std::string, double>>;
  double total = 0;
  std::map<std::string, double> by_operator;
  Rows by_step;
  for (const Timed& step : steps_) {
    if (step.result.empty()) continue;
    total += step.seconds;
    by_operator[step.info.operators +
                (step.info.method.empty() ? "" : " (" + step.info.method + ")")] += step.seconds;
    by_step.emplace_back(step.info.operators + " -> " + step.info.outputs[0] + " " + step.result,
                         step.seconds);
  }
  const auto print = [&](std::string_view title, Rows rows) {
    std::ranges::sort(rows, std::greater(), &Rows::value_type::second);
    std::cout << '\n'
              << std::setw(12) << "time" << std::setw(8) << "share" << "  " << title << '\n'
              << std::fixed << std::setprecision(1);
    for (const auto& [name, seconds] : std::span(rows).first(std::min(rows.size(), kMostRows))) {
      std::cout << std::setw(12) << FormatSeconds(seconds) << std::setw(7) << 100 * seconds / total
                << "%  " << Printable(name) << '\n';
    }
  };
  print("operators", {by_operator.begin(), by_operator.end()});
  print("step", by_step);
}

nlohmann::ordered_json Profile::ToJson() const {
  auto steps = nlohmann::ordered_json::array();
  for (const Timed& step : steps_)
    steps.push_back({{"operators", step.info.operators},
                     {"nodes", step.info.nodes},
                     {"result", step.result},
                     {"seconds", step.seconds}});
  return steps;
}

void Profile::WriteTrace(const std::string& path) const {
  auto events = nlohmann::ordered_json::array();
  for (const Event& event : events_) {
    const Timed& step = steps_[event.step];
    events.push_back({{"name", step.info.operators},
                      {"ph", "X"},
                      {"pid", 1},
                      {"tid", 1},
                      {"ts", event.start * 1e6},
                      {"dur", (event.end - event.start) * 1e6},
                      {"args", {{"nodes", step.info.nodes}, {"result", step.result}}}});
  }
  const nlohmann::ordered_json trace = {{"traceEvents", events}};
  const std::string unfinished = path + ".unfinished";
  std::ofstream file(unfinished);
  file << trace.dump(-1, ' ', true, nlohmann::json::error_handler_t::replace) << '\n';
  file.close();
  std::error_code error(file ? 0 : errno, std::generic_category());
  if (file) std::filesystem::rename(unfinished, path, error);
  if (file && !error) return;
  const std::string cause = error.message();
  std::filesystem::remove(unfinished, error);
  throw std::runtime_error(Printable(path) + ": cannot write the trace: " + cause);
}

}  // namespace lanewise::cli
