#include "runtime/api/model_check.h"

#include <algorithm>
#include <functional>
#include <map>

#include "opset/schema/registry.h"
#include "runtime/exec/plan.h"
#include "runtime/graph/backend_subgraph.h"
#include "runtime/graph/custom_routine.h"
#include "runtime/graph/dead_nodes.h"
#include "runtime/graph/flatten.h"
#include "runtime/graph/infer_shapes.h"
#include "runtime/graph/prepare_node.h"
#include "runtime/graph/solve_types.h"
#include "runtime/graph/support.h"

namespace lanewise {
namespace {

// Runs one stage of loading. An "unsupported" error is added to `problems`; any other propagates.
void Try(const std::function<void()>& stage, std::vector<std::string>& problems) {
  try {
    stage();
  } catch (const Error& error) {
    if (error.code() != ErrorCode::kUnsupported) throw;
    problems.emplace_back(error.what());
  }
}

// Prepares each node by itself, so that one's problem does not hide the next. It packs no weights.
std::vector<std::string> ProblemsOfNodes(FlatModel& flat, Device& device) {
  std::vector<std::string> problems = FindUnsupported(flat);
  if (problems.empty()) Try([&] { SolveTypes(flat); }, problems);
  if (!problems.empty()) return problems;
  for (const FlatGraph& graph : flat.graphs) {
    for (const FlatNode& node : graph.nodes) {
      if (node.definition == nullptr || !node.subgraphs.empty()) continue;
      try {
        PrepareNode(flat, device, node, false);
      } catch (const Error& error) {
        // Other errors are left for MakePlan to report, since a rewrite may drop the node.
        if (error.code() == ErrorCode::kUnsupported) problems.emplace_back(error.what());
      }
    }
  }
  return problems;
}

}  // namespace

OperatorClass ClassOfOperator(std::string_view domain, std::string_view name) {
  if (domain == kFrameworkDomain && name == kBackendSubgraph) return OperatorClass::kExtension;
  const OperatorDefinition* definition = FindOperator(domain, name);
  if (definition == nullptr) return OperatorClass::kUnsupported;
  return definition->domain.empty() && kOnnxV1Opset.Find(name) != nullptr
             ? OperatorClass::kPrimitive
             : OperatorClass::kExtension;
}

ModelReport CheckModel(Model model, Device& device,
                       std::span<const CustomOperator> custom_operators) {
  CheckCustomOperators(custom_operators);
  FlatModel flat = Flatten(model, custom_operators);
  RemoveDeadNodes(flat);
  ModelReport report{.problems = ProblemsOfNodes(flat, device)};
  std::vector<std::string> of_running;
  if (report.problems.empty()) of_running = ShapesBeyondLimits(flat, device);
  // MakePlan's verdict is final, since constants can add a problem and rewrites can remove one.
  std::vector<std::string> of_planning;
  flat.values.clear();
  Try([&] { MakePlan(std::move(model), device, custom_operators); }, of_planning);
  if (of_planning.empty() || report.problems.empty()) report.problems = std::move(of_planning);
  if (report.problems.empty()) report.problems = std::move(of_running);

  std::map<std::pair<std::string, std::string>, ModelReport::Use> uses;
  for (const FlatGraph& graph : flat.graphs) {
    for (const FlatNode& node : graph.nodes) {
      if (IsBackendSubgraph(node)) continue;
      ModelReport::Use& use = uses[{node.domain, node.op_type}];
      if (use.node_count == 0) {
        use = {
            node.domain, node.op_type,
            node.custom ? OperatorClass::kExtension : ClassOfOperator(node.domain, node.op_type)};
      }
      ++use.node_count;
      const auto names_node = [&](const std::string& problem) {
        return problem.find(node.label) != std::string::npos;
      };
      use.has_problem = use.has_problem || std::ranges::any_of(report.problems, names_node);
    }
  }
  for (auto& [key, use] : uses) report.operators.push_back(std::move(use));
  return report;
}

}  // namespace lanewise
