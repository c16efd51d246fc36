#include "opset/schema/node_setup.h"

#include <algorithm>

#include "core/attributes.h"

namespace lanewise {

PackedWeights& NodeSetup::packed(size_t i) const {
  inputs_[i].packed->ShareThrough(device_.weight_store(), *inputs_[i].constant);
  return *inputs_[i].packed;
}

const Attribute* NodeSetup::Take(std::string_view name) {
  const Attribute* attribute = FindAttribute(attributes_, name);
  return attribute == nullptr ? nullptr : read_.emplace_back(attribute);
}

int64_t NodeSetup::Int(std::string_view name, int64_t fallback) {
  const auto* value = Find<int64_t>(name);
  return value != nullptr ? *value : fallback;
}

float NodeSetup::Float(std::string_view name, float fallback) {
  // A caller who writes alpha = 2 means 2.0.
  if (const auto* whole = std::get_if<int64_t>(Take(name))) return static_cast<float>(*whole);
  const auto* value = Find<float>(name);
  return value != nullptr ? *value : fallback;
}

size_t NodeSetup::Choice(std::string_view name, std::initializer_list<std::string_view> choices) {
  const auto* value = Find<std::string>(name);
  if (value == nullptr) return 0;
  const auto* found = std::ranges::find(choices, *value);
  if (found != choices.end()) return static_cast<size_t>(found - choices.begin());
  std::vector<std::string> words;
  for (const std::string_view choice : choices) words.push_back(Quoted(choice));
  FailModel("the attribute ", Quoted(name), " is ", Quoted(*value), ", but must be ",
            JoinWords(words, " or "));
}

void NodeSetup::RefuseKind(std::string_view name, const Attribute& found, const Attribute& wanted) {
  static constexpr std::string_view kKinds[std::variant_size_v<Attribute>] = {
      "INT", "FLOAT", "STRING", "INTS", "FLOATS", "STRINGS", "TENSOR", "GRAPH", "unsupported"};
  FailModel("the attribute ", Quoted(name), " is ", kKinds[found.index()], ", but must be ",
            kKinds[wanted.index()]);
}

NodeSetup::Subgraph NodeSetup::TakeSubgraph(std::string_view name) {
  const auto found = subgraphs_.find(name);
  if (found == subgraphs_.end()) FailModel("the GRAPH attribute ", Quoted(name), " is missing");
  return std::move(subgraphs_.extract(found).mapped());
}

void NodeSetup::RefuseUnreadAttributes() const {
  if (!subgraphs_.empty())
    FailModel("the operator has no GRAPH attribute ", Quoted(subgraphs_.begin()->first));
  for (const auto& [name, attribute] : attributes_) {
    // Tools annotate nodes with attributes that start with two underscores, which ONNX's checker
    // allows.
    if (name.starts_with("__") || std::ranges::find(read_, &attribute) != read_.end()) continue;
    FailModel("the operator has no attribute ", Quoted(name), " in opset ", opset_);
  }
}

}  // namespace lanewise
