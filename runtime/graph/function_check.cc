#include "runtime/graph/function_check.h"

#include <algorithm>
#include <set>

#include "core/fail.h"
#include "runtime/graph/flatten.h"

namespace lanewise {
namespace {

class CallWalker {
 public:
  explicit CallWalker(const Model& model) : model_(model) {}

  void VisitFunction(const FunctionImplId& id) {
    const auto function = model_.functions.find(id);
    if (function == model_.functions.end() || cleared_.contains(id)) return;
    if (const auto first = std::ranges::find(calls_, id); first != calls_.end()) {
      std::string chain;
      for (auto call = first; call != calls_.end(); ++call) chain += Text(Printable(*call), " -> ");
      FailModel("the function ", Quoted(id), " is recursive: ", chain, Printable(id));
    }
    if (calls_.size() > kMaxNesting)
      FailUnsupported("functions nest deeper than the limit of ", kMaxNesting);
    calls_.push_back(id);
    VisitNodes(function->second.nodes);
    calls_.pop_back();
    cleared_.insert(id);
  }

 private:
  void VisitNodes(const std::vector<Node>& nodes) {
    for (const Node& node : nodes) {
      VisitFunction(node.callee);
      for (const auto& [name, attribute] : node.attributes) {
        if (const auto* graph = std::get_if<std::shared_ptr<const Graph>>(&attribute))
          VisitNodes((*graph)->nodes);
      }
    }
  }

  const Model& model_;
  std::vector<std::string_view> calls_;
  std::set<std::string_view> cleared_;
};

}  // namespace

void RefuseRecursiveFunctions(const Model& model) {
  CallWalker walker(model);
  for (const auto& [id, function] : model.functions) walker.VisitFunction(id);
}

}  // namespace lanewise
