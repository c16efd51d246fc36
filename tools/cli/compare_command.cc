// `lanewise compare`: what the fast precision gains and costs on one model.
#include <algorithm>
#include <array>
#include <cmath>
#include <iomanip>
#include <iostream>
#include <nlohmann/json.hpp>
#include <vector>

#include "cast.h"
#include "text.h"
#include "timing.h"
#include "trial_inputs.h"

namespace lanewise::cli {
namespace {

// How an output under `fast` differs from the same under `exact`.
struct Deviation {
  bool same_shape = true;
  // The Euclidean norm of the difference, over that of the exact output.
  double relative_error = 0;
  double largest_difference = 0;
  // The elements that differ where one of the two is not finite. The figures above leave them out.
  size_t non_finite = 0;
};

Deviation DeviationOf(const Tensor& fast, const Tensor& exact) {
  if (fast.shape() != exact.shape()) return {.same_shape = false};
  const Tensor actual = CastTo(fast, ElementType::kFloat64);
  const Tensor expected = CastTo(exact, ElementType::kFloat64);
  const std::span<const double> xs = actual.values<double>();
  const std::span<const double> ys = expected.values<double>();
  Deviation deviation;
  long double error_squares = 0;
  long double exact_squares = 0;
  for (size_t i = 0; i < xs.size(); ++i) {
    if (!std::isfinite(xs[i]) || !std::isfinite(ys[i])) {
      if (xs[i] != ys[i] && !(std::isnan(xs[i]) && std::isnan(ys[i]))) ++deviation.non_finite;
      continue;
    }
    const long double difference = std::abs(xs[i] - ys[i]);
    error_squares += difference * difference;
    exact_squares += static_cast<long double>(ys[i]) * ys[i];
    deviation.largest_difference =
        std::max(deviation.largest_difference, static_cast<double>(difference));
  }
  if (error_squares != 0)
    deviation.relative_error = static_cast<double>(std::sqrt(error_squares / exact_squares));
  return deviation;
}

Session Load(const Arguments& arguments, Precision precision) {
  Options options = arguments.options;
  options.precision = precision;
  return Session(arguments.model, options);
}

struct Side {
  Side(const Arguments& arguments, Precision precision)
      : session(Load(arguments, precision)), weight_bytes(session.memory_bytes()) {}

  double median_seconds() const { return times[times.size() / 2]; }

  Session session;
  size_t weight_bytes;
  std::vector<Tensor> outputs;
  std::vector<double> times;
};

void PrintComparisonAsJson(const Side& exact, const Side& fast, const TrialInputs& inputs) {
  nlohmann::ordered_json document = {{"isa", ToString(exact.session.isa())},
                                     {"threads", exact.session.threads()}};
  for (const Side* side : {&exact, &fast}) {
    document[ToString(side->session.precision())] = {{"median_seconds", side->median_seconds()},
                                                     {"weight_bytes", side->weight_bytes}};
  }
  document["speedup"] = exact.median_seconds() / fast.median_seconds();
  auto& outputs = document["outputs"] = nlohmann::ordered_json::array();
  for (size_t i = 0; i < exact.outputs.size(); ++i) {
    const Deviation deviation = DeviationOf(fast.outputs[i], exact.outputs[i]);
    outputs.push_back(
        {{"name", exact.session.outputs()[i].name}, {"same_shape", deviation.same_shape}});
    if (!deviation.same_shape) continue;
    outputs.back().update({{"relative_error", deviation.relative_error},
                           {"largest_difference", deviation.largest_difference},
                           {"non_finite_differences", deviation.non_finite}});
  }
  inputs.AddTo(document);
  PrintJson(document);
}

void PrintComparisonAsText(const Side& exact, const Side& fast) {
  std::cout << "isa " << ToString(exact.session.isa()) << ", threads " << exact.session.threads()
            << '\n';
  for (const Side* side : {&exact, &fast}) {
    std::cout << std::left << std::setw(7) << ToString(side->session.precision()) + ":"
              << FormatSeconds(side->median_seconds()) << ", " << FormatBytes(side->weight_bytes)
              << " of weights\n";
  }
  std::cout << "speed-up: " << std::fixed << std::setprecision(2)
            << exact.median_seconds() / fast.median_seconds() << "x\n"
            << std::scientific << std::setprecision(1);
  for (size_t i = 0; i < exact.outputs.size(); ++i) {
    const Deviation deviation = DeviationOf(fast.outputs[i], exact.outputs[i]);
    std::cout << "output " << Printable(exact.session.outputs()[i].name) << ": ";
    if (!deviation.same_shape) {
      std::cout << ToString(fast.outputs[i]) << " under fast, but " << ToString(exact.outputs[i])
                << " under exact\n";
      continue;
    }
    std::cout << "relative error " << deviation.relative_error << ", largest difference "
              << deviation.largest_difference;
    if (deviation.non_finite != 0)
      std::cout << ", and " << deviation.non_finite << " elements differ in NaN or infinity";
    std::cout << '\n';
  }
}

}  // namespace

int Compare(const Arguments& arguments) {
  std::array sides{Side(arguments, Precision::kExact), Side(arguments, Precision::kFast)};
  const TrialInputs inputs(sides[0].session, arguments);
  for (Side& side : sides) side.outputs = inputs.Run(side.session, arguments.run_options());
  // The two take turns, so that a change in the machine's speed meets both.
  constexpr int kRounds = 5;
  for (int round = 0; round < kRounds; ++round) {
    for (Side& side : sides) {
      const std::vector<double> times =
          TimeRuns(side.session, inputs.tensors(), arguments,
                   {.warm_ups = 1, .least_runs = 1, .seconds = arguments.seconds / kRounds});
      side.times.insert(side.times.end(), times.begin(), times.end());
    }
  }
  for (Side& side : sides) std::ranges::sort(side.times);
  if (arguments.json) {
    PrintComparisonAsJson(sides[0], sides[1], inputs);
    return kSuccess;
  }
  inputs.Print();
  PrintComparisonAsText(sides[0], sides[1]);
  if (arguments.inputs.size() < sides[0].session.inputs().size())
    std::cout << "Some inputs were generated. Give real ones with -i to judge the error.\n";
  return kSuccess;
}

}  // namespace lanewise::cli
