#include <string>
#include <unordered_map>
#include <utility>

#include "runtime/rewrites/rewrites.h"

namespace lanewise {
namespace {
constexpr size_t kLargestMergedConstant = 256;

// A key is a string of bytes that two nodes or constants share only if they are equal.
template <typename T>
void AppendKey(std::string& key, std::span<const T> values) {
  const size_t count = values.size();
  key.append(reinterpret_cast<const char*>(&count), sizeof(count));
  if (count != 0) key.append(reinterpret_cast<const char*>(values.data()), values.size_bytes());
}

void AppendTensorKey(std::string& key, const Tensor& tensor) {
  key += static_cast<char>(tensor.type());
  AppendKey(key, tensor.shape().dims());
  AppendKey(key, std::span(static_cast<const char*>(tensor.data()), tensor.byte_size()));
}

// Returns false for a kind that has no key.
template <typename T>
bool AppendAttributeKey(std::string& key, const T& value) {
  if constexpr (std::is_arithmetic_v<T>) {
    AppendKey(key, std::span(&value, 1));
  } else if constexpr (std::is_same_v<T, Tensor>) {
    AppendTensorKey(key, value);
  } else if constexpr (requires { requires std::is_arithmetic_v<typename T::value_type>; }) {
    AppendKey(key, std::span(value));
  } else {
    return false;
  }
  return true;
}

std::optional<std::string> KeyOf(const FlatNode& node) {
  if (!node.traits().deterministic || !node.subgraphs.empty() || node.fusion) return std::nullopt;
  std::string key = Text(node.domain, ":", node.definition->declaration.name, " ", node.opset, " ",
                         node.outputs.size(), " ");
  AppendKey(key, std::span(node.inputs));
  for (const auto& [name, attribute] : node.attributes) {
    AppendKey(key, std::span(name));
    key += static_cast<char>(attribute.index());
    if (!std::visit([&](const auto& value) { return AppendAttributeKey(key, value); }, attribute))
      return std::nullopt;
  }
  return key;
}

bool MergeSmallConstants(Editor& editor) {
  bool changed = false;
  std::unordered_map<std::string, ValueId> seen;
  for (ValueId id = 0; id < editor.model().values.size(); ++id) {
    const Tensor& constant = editor.model().values[id].constant;
    if (!constant.defined() || constant.byte_size() > kLargestMergedConstant ||
        editor.ReadCount(id) == 0)
      continue;
    std::string key;
    AppendTensorKey(key, constant);
    const auto [first, is_new] = seen.emplace(std::move(key), id);
    if (is_new) continue;
    editor.Redirect(id, first->second);
    changed = true;
  }
  return changed;
}

}  // namespace

bool MergeDuplicates(Editor& editor) {
  bool changed = MergeSmallConstants(editor);
  for (FlatGraph& graph : editor.model().graphs) {
    std::unordered_map<std::string, const FlatNode*> seen;
    for (const FlatNode& node : graph.nodes) {
      const auto is_its_own = [&](ValueId input) {
        return input != kNoValue && editor.model().values[input].constant.defined() &&
               editor.ReadCount(input) == 1;
      };
      // A node that alone reads one of its constants has no duplicate, so it needs no key.
      if (std::ranges::any_of(node.inputs, is_its_own)) continue;
      std::optional<std::string> key = KeyOf(node);
      if (!key) continue;
      const FlatNode*& first = seen[std::move(*key)];
      // An edit may have emptied the first one since.
      if (first == nullptr || first->outputs.empty()) {
        first = &node;
        continue;
      }
      const std::vector<ValueId> outputs = node.outputs;
      for (size_t i = 0; i < outputs.size(); ++i) editor.Redirect(outputs[i], first->outputs[i]);
      changed = true;
    }
  }
  return changed;
}

}  // namespace lanewise
