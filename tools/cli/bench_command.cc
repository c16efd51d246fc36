#include <algorithm>
#include <charconv>
#include <chrono>
#include <iomanip>
#include <iostream>
#include <map>
#include <nlohmann/json.hpp>
#include <random>
#include <set>
#include <sstream>

#include "cast.h"
#include "commands.h"
#include "inputs.h"
#include "text.h"

namespace lanewise::cli {
namespace {

using DimSizes = std::map<std::string, int64_t>;

DimSizes ParseDims(const Session& session, const std::vector<std::string>& arguments) {
  std::set<std::string> symbols;
  for (const ValueInfo& info : session.inputs())
    symbols.insert(info.dim_names.begin(), info.dim_names.end());
  symbols.erase("");
  DimSizes sizes;
  for (const std::string& argument : arguments) {
    const size_t equals = argument.rfind('=');
    const char* end = argument.data() + argument.size();
    int64_t size = -1;
    if (equals == std::string::npos ||
        std::from_chars(argument.data() + equals + 1, end, size).ptr != end || size < 0) {
      throw UsageError("--dim takes NAME=SIZE, not " + Quoted(argument));
    }
    const std::string name = argument.substr(0, equals);
    if (!symbols.contains(name)) {
      throw UsageError(
          "the model has no dynamic dimension " + Quoted(name) + "; it has " +
          (symbols.empty() ? "none" : Printable(Join({symbols.begin(), symbols.end()}, ", "))));
    }
    sizes[name] = size;
  }
  return sizes;
}

// Integers are all 1, which is valid as a token, a mask and a divisor.
Tensor RandomInput(const ValueInfo& info, const DimSizes& sizes, std::mt19937& random) {
  if (!info.dims)
    throw std::runtime_error("the input " + Quoted(info.name) +
                             " has no declared shape, so give it with -i");
  Shape shape;
  for (const int64_t dim : *info.dims) {
    const auto size = sizes.find(info.dim_names[shape.rank()]);
    shape.push_back(dim != kUnknownDim ? dim : size != sizes.end() ? size->second : 1);
  }
  Tensor tensor(ElementType::kFloat32, shape);
  std::normal_distribution<float> normal;
  for (float& value : tensor.mutable_values<float>())
    value = kFloatTypes.contains(info.type) ? normal(random) : 1;
  return CastTo(tensor, info.type);
}

// The seconds that each run took, in ascending order.
std::vector<double> TimeRuns(const Session& session, const NamedTensors& named, double seconds) {
  using Clock = std::chrono::steady_clock;
  constexpr size_t kWarmUps = 2;
  constexpr size_t kLeastRuns = 5;
  constexpr size_t kMostRuns = 1'000'000;
  for (size_t i = 0; i < kWarmUps; ++i) session.Run(named);
  std::vector<double> times;
  for (double total = 0; times.size() < kLeastRuns || (total < seconds && times.size() < kMostRuns);
       total += times.back()) {
    const Clock::time_point start = Clock::now();
    session.Run(named);
    times.push_back(std::chrono::duration<double>(Clock::now() - start).count());
  }
  std::ranges::sort(times);
  return times;
}

std::string FormatSeconds(double seconds) {
  std::ostringstream text;
  text << std::fixed << std::setprecision(2) << seconds * (seconds < 1e-3 ? 1e6 : 1e3)
       << (seconds < 1e-3 ? " us" : " ms");
  return text.str();
}

}  // namespace

int Bench(const Arguments& arguments) {
  const Session session(arguments.model, arguments.options);
  NamedTensors inputs = LoadInputs(session, arguments.inputs);
  const DimSizes sizes = ParseDims(session, arguments.dims);
  std::mt19937 random(1);
  for (const ValueInfo& info : session.inputs()) {
    if (!inputs.contains(info.name)) inputs[info.name] = RandomInput(info, sizes, random);
  }
  const std::vector<double> times = TimeRuns(session, inputs, arguments.seconds);
  const auto percentile = [&](size_t percent) { return times[times.size() * percent / 100]; };
  if (arguments.json) {
    PrintJson({{"isa", ToString(session.isa())},
               {"threads", session.threads()},
               {"runs", times.size()},
               {"median_seconds", percentile(50)},
               {"p10_seconds", percentile(10)},
               {"p90_seconds", percentile(90)}});
    return kSuccess;
  }
  for (const auto& [name, tensor] : inputs)
    std::cout << "input " << Printable(name) << ": " << ToString(tensor) << '\n';
  std::cout << "isa " << ToString(session.isa()) << ", threads " << session.threads() << ", runs "
            << times.size() << '\n'
            << "median " << FormatSeconds(percentile(50)) << ", spread "
            << FormatSeconds(percentile(10)) << " to " << FormatSeconds(percentile(90))
            << " (10th to 90th percentile)\n";
  return kSuccess;
}

}  // namespace lanewise::cli
