#include <iostream>
#include <nlohmann/json.hpp>

#include "commands.h"
#include "lanewise/opset.h"
#include "text.h"

namespace lanewise::cli {
namespace {

void PrintAsJson(const ModelReport& report) {
  auto operators = nlohmann::ordered_json::array();
  for (const ModelReport::Use& use : report.operators) {
    operators.push_back({{"domain", use.domain},
                         {"name", use.name},
                         {"class", ToString(use.operator_class)},
                         {"nodes", use.node_count}});
  }
  PrintJson({{"supported", report.problems.empty()},
             {"operators", operators},
             {"problems", report.problems}});
}

void PrintAsText(const std::string& model, const ModelReport& report) {
  for (const OperatorClass wanted :
       {OperatorClass::kPrimitive, OperatorClass::kExtension, OperatorClass::kUnsupported}) {
    std::vector<std::string> names;
    for (const ModelReport::Use& use : report.operators) {
      if (use.operator_class != wanted) continue;
      names.push_back(Printable(use.domain.empty() ? use.name : use.domain + "::" + use.name) +
                      " (" + std::to_string(use.node_count) + ")");
    }
    if (!names.empty()) std::cout << ToString(wanted) << ": " << Join(names, ", ") << '\n';
  }
  std::cout << Printable(model)
            << (report.problems.empty() ? ": lanewise can run it\n" : ": lanewise cannot run it\n");
  for (const std::string& problem : report.problems) std::cout << "  " << problem << '\n';
}

}  // namespace

int Check(const Arguments& arguments) {
  const ModelReport report = CpuBackend(arguments.options).Check(arguments.model);
  arguments.json ? PrintAsJson(report) : PrintAsText(arguments.model, report);
  return report.problems.empty() ? kSuccess : kFailure;
}

}  // namespace lanewise::cli
