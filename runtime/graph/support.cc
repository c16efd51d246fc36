#include "runtime/graph/support.h"

#include <algorithm>
#include <map>

#include "core/fail.h"
#include "opset/schema/attribute_type.h"
#include "opset/schema/registry.h"
#include "runtime/graph/backend_subgraph.h"
#include "runtime/graph/use_index.h"

namespace lanewise {
namespace {

std::vector<std::string> ProblemsOf(const FlatNode& node) {
  if (node.custom != nullptr || IsBackendSubgraph(node)) return {};
  if (node.definition == nullptr) return {AbsenceOf(node.domain, node.op_type)};
  std::vector<std::string> problems;
  const OperatorDeclaration& declaration = node.definition->declaration;
  if (std::string problem = VersionProblem(*node.definition, node.opset); !problem.empty())
    problems.push_back(std::move(problem));
  for (const auto& [name, attribute] : node.attributes) {
    if (const auto* unsupported = std::get_if<UnsupportedAttribute>(&attribute)) {
      problems.push_back(
          Text("unsupported attribute ", Quoted(name), ", ", unsupported->description));
    }
  }
  TypeSet handled = kAllTypes | declaration.types.newest();
  for (const TypeRelation& relation : declaration.relations) handled = handled | relation.types;
  for (const TypeRelation& relation : declaration.relations) {
    if (relation.kind != TypeRelation::Kind::kTypeFromAttribute) continue;
    const std::optional<ElementType> type = AttributeType(relation, node.attributes);
    if (type && !handled.contains(*type))
      problems.push_back(Text("unsupported type ", *type, " for ", declaration.name));
  }
  return problems;
}

}  // namespace

std::vector<std::string> FindUnsupported(FlatModel& model) {
  struct Occurrences {
    const FlatNode* first;
    size_t count = 0;
  };
  std::map<std::string, Occurrences> found;
  for (const FlatGraph& graph : model.graphs) {
    for (const FlatNode& node : graph.nodes) {
      for (std::string& problem : ProblemsOf(node))
        ++found.try_emplace(std::move(problem), Occurrences{&node}).first->second.count;
    }
  }
  std::vector<std::string> problems;
  for (const auto& [problem, where] : found) {
    problems.push_back(Text(problem, ", at ", where.first->label,
                            where.count > 1 ? Text(" and ", where.count - 1, " more") : ""));
  }
  if (model.unusable.empty()) return problems;
  const UseIndex uses(model);
  for (const auto& [value, error] : model.unusable) {
    if (uses.ReadCount(value) == 0) continue;
    if (error.code() != ErrorCode::kUnsupported) throw Error(error);
    problems.emplace_back(error.what());
  }
  return problems;
}

void RequireSupport(FlatModel& model) {
  constexpr size_t kMostListed = 3;
  const std::vector<std::string> problems = FindUnsupported(model);
  if (problems.empty()) return;
  std::string message = problems.front();
  for (size_t i = 1; i < std::min(problems.size(), kMostListed); ++i) message += "; " + problems[i];
  if (problems.size() > kMostListed) {
    message += Text("; and ", problems.size() - kMostListed, " more, which `lanewise check` lists");
  }
  FailUnsupported(message);
}

}  // namespace lanewise
