#include <numeric>
#include <optional>
#include <span>
#include <string>
#include <type_traits>
#include <unordered_map>
#include <utility>
#include <variant>
#include <vector>

#include "runtime/graph/prepare_node.h"
#include "runtime/rewrites/rewrites.h"

namespace lanewise {
namespace {

constexpr size_t kLargestMergedConstant = 256;

// Keys are bytes that are equal only for equal things.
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
  if (node.definition == nullptr || !node.subgraphs.empty() || node.fusion) return std::nullopt;
  std::string key = Text(node.op_type, " ", node.opset, " ", node.outputs.size(), " ");
  AppendKey(key, std::span(node.inputs));
  for (const auto& [name, attribute] : node.attributes) {
    AppendKey(key, std::span(name));
    key += static_cast<char>(attribute.index());
    if (!std::visit([&](const auto& value) { return AppendAttributeKey(key, value); }, attribute))
      return std::nullopt;
  }
  return key;
}

bool PassesThrough(const FlatModel& model, const FlatNode& node) {
  if (node.Is("Dropout")) {
    const Tensor* trains =
        node.inputs.size() > 2 ? &model.values[node.inputs[2]].constant : nullptr;
    return node.outputs.size() == 1 &&
           (trains == nullptr || (trains->size() == 1 && !trains->values<bool>()[0]));
  }
  return (node.Is("Identity") || node.Is("Cast") || node.Is("CastLike")) &&
         model.values[node.inputs[0]].type == model.values[node.outputs[0]].type;
}

}  // namespace

bool MergeDuplicates(FlatModel& model, Device& device) {
  std::vector<ValueId> same_as(model.values.size());
  std::iota(same_as.begin(), same_as.end(), 0);
  bool changed = false;
  const auto redirect = [&](std::vector<ValueId>& values) {
    for (ValueId& value : values) {
      if (value == kNoValue || same_as[value] == value) continue;
      value = same_as[value];
      changed = true;
    }
  };
  std::unordered_map<std::string, ValueId> constants;
  for (ValueId id = 0; id < model.values.size(); ++id) {
    const Tensor& constant = model.values[id].constant;
    if (!constant.defined() || constant.byte_size() > kLargestMergedConstant) continue;
    std::string key;
    AppendTensorKey(key, constant);
    same_as[id] = constants.emplace(std::move(key), id).first->second;
  }
  for (FlatGraph& graph : model.graphs) {
    std::unordered_map<std::string, const FlatNode*> seen;
    for (FlatNode& node : graph.nodes) {
      redirect(node.inputs);
      if (PassesThrough(model, node)) {
        // For its errors alone.
        PrepareNode(model, device, node, false);
        same_as[node.outputs[0]] = node.inputs[0];
      } else if (std::optional<std::string> key = KeyOf(node)) {
        const FlatNode& first = *seen.emplace(std::move(*key), &node).first->second;
        for (size_t i = 0; i < node.outputs.size(); ++i)
          same_as[node.outputs[i]] = first.outputs[i];
      }
    }
    redirect(graph.outputs);
  }
  return changed;
}

}  // namespace lanewise
