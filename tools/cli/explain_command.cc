#include <algorithm>
#include <chrono>
#include <iomanip>
#include <iostream>
#include <nlohmann/json.hpp>
#include <optional>
#include <string>
#include <vector>

#include "text.h"
#include "trial_inputs.h"

namespace lanewise::cli {
namespace {

struct Explanation {
  std::string isa;
  std::vector<StepInfo> steps;
  size_t weight_bytes;
  // These come from a trial run: the types and shapes of each step's outputs, the memory used apart
  // from the weights, and the error if the run failed.
  std::vector<std::vector<std::string>> results;
  size_t buffer_bytes = 0;
  std::string failure;
  // Absent if the model declares too little to generate them.
  std::optional<TrialInputs> inputs;
};

// The plan is the same for all inputs, but shapes and memory are known only by running it.
void TryRun(const Session& session, const Arguments& arguments, Explanation& explanation) {
  constexpr std::chrono::seconds kPatience{10};
  RunOptions options = arguments.run_options();
  if (!options.deadline) options.deadline = std::chrono::steady_clock::now() + kPatience;
  options.on_step = [&](const RunOptions::StepReport& report) {
    std::vector<std::string>& results = explanation.results[report.step];
    results.clear();
    for (const Tensor* output : report.outputs) results.push_back(ToString(*output));
  };
  try {
    explanation.inputs.emplace(session, arguments).Run(session, options);
    explanation.buffer_bytes = session.memory_bytes() - explanation.weight_bytes;
  } catch (const UsageError&) {
    throw;
  } catch (const std::exception& error) {
    if (!arguments.inputs.empty()) throw;
    explanation.failure = error.what();
  }
}

void PrintPlanAsJson(const Explanation& explanation) {
  auto steps = nlohmann::ordered_json::array();
  for (const StepInfo& step : explanation.steps) {
    steps.push_back({{"graph", step.graph},
                     {"operators", step.operators},
                     {"method", step.method},
                     {"isa", explanation.isa},
                     {"nodes", step.nodes},
                     {"inputs", step.inputs},
                     {"outputs", step.outputs},
                     {"results", explanation.results[steps.size()]},
                     {"once_per_shape", step.once_per_shape}});
  }
  nlohmann::ordered_json document = {{"steps", steps}, {"weight_bytes", explanation.weight_bytes}};
  if (explanation.failure.empty()) {
    document["buffer_bytes"] = explanation.buffer_bytes;
  } else {
    document["failure"] = explanation.failure;
  }
  if (explanation.inputs) explanation.inputs->AddTo(document);
  PrintJson(document);
}

void PrintPlanAsText(const Explanation& explanation) {
  if (explanation.inputs) explanation.inputs->Print();
  for (size_t i = 0; i < explanation.steps.size(); ++i) {
    const StepInfo& step = explanation.steps[i];
    if (step.graph != (i == 0 ? 0 : explanation.steps[i - 1].graph))
      std::cout << "subgraph " << step.graph << ":\n";
    std::cout << std::setw(4) << i << "  " << Printable(step.operators) << "  [" << explanation.isa
              << (step.method.empty() ? "" : ", " + step.method)
              << (step.once_per_shape ? ", once per input shape" : "") << "]\n      "
              << Printable(Join(step.inputs, ", ")) << " -> " << Printable(Join(step.outputs, ", "))
              << "  " << Join(explanation.results[i], ", ") << '\n';
  }
  const auto is_fused = [](const StepInfo& step) {
    return step.operators.find('+') != std::string::npos;
  };
  std::cout << explanation.steps.size() << " steps, "
            << std::ranges::count_if(explanation.steps, is_fused) << " fused, "
            << std::ranges::count_if(explanation.steps, &StepInfo::once_per_shape)
            << " once per input shape\n"
            << "memory: " << FormatBytes(explanation.weight_bytes) << " of weights, "
            << (explanation.failure.empty()
                    ? FormatBytes(explanation.buffer_bytes) + " of buffers for these shapes"
                    : "buffers unknown, since a trial run failed: " + explanation.failure)
            << '\n';
}

}  // namespace

int Explain(const Arguments& arguments) {
  const Session session(arguments.model, arguments.options);
  Explanation explanation{ToString(session.isa()), session.steps(), session.memory_bytes()};
  explanation.results.resize(explanation.steps.size());
  TryRun(session, arguments, explanation);
  arguments.json ? PrintPlanAsJson(explanation) : PrintPlanAsText(explanation);
  return kSuccess;
}

}  // namespace lanewise::cli
