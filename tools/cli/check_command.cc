#include <algorithm>
#include <iostream>
#include <nlohmann/json.hpp>

#include "commands.h"
#include "lanewise/opset.h"
#include "lanewise/proto_util.h"
#include "lanewise/version.h"
#include "opsets.h"
#include "text.h"

namespace lanewise::cli {
namespace {

constexpr std::string_view kLacking = "lacking";
constexpr std::string_view kUnknown = "unknown";

// The name of the opset that has the operator, or else kLacking or kUnknown.
std::string_view GroupOf(const CpuBackend& backend, const ModelReport::Use& use) {
  for (const OpsetDeclaration& opset : AllOpsets(backend)) {
    if (NormalizeDomain(opset.domain) == use.domain && opset.Find(use.name) != nullptr)
      return opset.name;
  }
  return IsStandardOperator(use.domain, use.name) ? kLacking : kUnknown;
}

std::vector<std::string> Advice(const CpuBackend& backend, const ModelReport& report) {
  const auto has = [&](std::string_view group) {
    return std::ranges::any_of(report.operators,
                               [&](const auto& use) { return GroupOf(backend, use) == group; });
  };
  std::vector<std::string> advice;
  if (has(kLacking)) {
    advice.emplace_back(
        "Lacking operators are standard ones on text, image files, training or classical machine "
        "learning. Do that work outside the model, and cut it off with onnx.utils.extract_model.");
  }
  if (has(kUnknown)) {
    advice.emplace_back(
        "Unknown operators usually belong to another runtime. Export the model with standard "
        "operators, or supply them as custom operators (docs/extending.md).");
  }
  if (advice.empty() && !report.problems.empty()) {
    advice.push_back("Export or convert the model for an opset from 7 to " +
                     std::to_string(kNewestOnnxOpset) +
                     ", with the types that `lanewise ops` lists.");
  }
  return advice;
}

void PrintAsJson(const CpuBackend& backend, const ModelReport& report) {
  auto operators = nlohmann::ordered_json::array();
  for (const ModelReport::Use& use : report.operators) {
    operators.push_back({{"domain", use.domain},
                         {"name", use.name},
                         {"class", ToString(use.operator_class)},
                         {"opset", GroupOf(backend, use)},
                         {"nodes", use.node_count},
                         {"has_problem", use.has_problem}});
  }
  PrintJson({{"supported", report.problems.empty()},
             {"operators", operators},
             {"problems", report.problems},
             {"advice", Advice(backend, report)}});
}

void PrintAsText(const std::string& model, const CpuBackend& backend, const ModelReport& report) {
  std::cout << Printable(model)
            << (report.problems.empty() ? ": lanewise can run it\n" : ": lanewise cannot run it\n");
  for (const std::string& problem : report.problems) std::cout << "  " << problem << '\n';
  std::vector<std::string_view> groups;
  for (const OpsetDeclaration& opset : AllOpsets(backend)) groups.push_back(opset.name);
  groups.insert(groups.end(), {kLacking, kUnknown});
  for (const std::string_view group : groups) {
    std::vector<std::string> names;
    for (const ModelReport::Use& use : report.operators) {
      if (GroupOf(backend, use) != group) continue;
      names.push_back(Printable(use.domain.empty() ? use.name : use.domain + "::" + use.name) +
                      " (" + std::to_string(use.node_count) + ")");
    }
    if (!names.empty()) std::cout << group << ": " << Join(names, ", ") << '\n';
  }
  for (const std::string& line : Advice(backend, report)) std::cout << line << '\n';
}

}  // namespace

int Check(const Arguments& arguments) {
  const CpuBackend backend(arguments.options);
  const ModelReport report = backend.Check(arguments.model);
  arguments.json ? PrintAsJson(backend, report) : PrintAsText(arguments.model, backend, report);
  return report.problems.empty() ? kSuccess : kFailure;
}

}  // namespace lanewise::cli
