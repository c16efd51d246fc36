#include "opset/onnx/recurrent/activations.h"

#include <algorithm>
#include <array>
#include <string>

namespace lanewise {
namespace {

struct KnownActivation {
  Activation defaults;
  // How many of alpha and beta it takes.
  size_t parameter_count;
};

constexpr KnownActivation kKnownActivations[] = {
    {{"Sigmoid"}, 0},
    {{"Tanh"}, 0},
    {{"Relu"}, 0},
    {{"Softsign"}, 0},
    {{"Softplus"}, 0},
    {{"LeakyRelu", {0.01f}}, 1},
    {{"Elu", {1}}, 1},
    {{"ThresholdedRelu", {1}}, 1},
    {{"Affine", {1, 0}}, 2},
    {{"HardSigmoid", {0.2f, 0.5f}}, 2},
    {{"ScaledTanh", {1, 1}}, 2},
};

// Converters write the names in either case.
const KnownActivation& FindActivation(std::string_view name) {
  const auto lower = [](char letter) { return letter | 0x20; };
  for (const KnownActivation& known : kKnownActivations) {
    if (std::ranges::equal(known.defaults.name, name, {}, lower, lower)) return known;
  }
  FailModel("the attribute 'activations' has ", Quoted(name), ", which ONNX does not define");
}

}  // namespace

std::vector<Activation> ReadActivations(NodeSetup& node, CellKind kind, size_t directions) {
  std::vector<std::string> names = {"Sigmoid", "Tanh", "Tanh"};
  if (kind == CellKind::kRnn) names = {"Tanh"};
  if (kind == CellKind::kGru) names.pop_back();
  const size_t each = names.size();
  const auto* given = node.Find<std::vector<std::string>>("activations");
  if (given != nullptr && !given->empty()) {
    // RNN's schema lists two as the default, whatever the direction.
    if (given->size() != each * directions && !(kind == CellKind::kRnn && given->size() == 2))
      FailModel("the attribute 'activations' must have ", Counted(each * directions, "name"));
    names = *given;
  }
  const std::array lists = {node.Find<std::vector<float>>("activation_alpha"),
                            node.Find<std::vector<float>>("activation_beta")};
  std::array<size_t, 2> taken{};
  std::vector<Activation> activations;
  for (size_t i = 0; i < each * directions; ++i) {
    const KnownActivation& known = FindActivation(names[i % names.size()]);
    Activation& activation = activations.emplace_back(known.defaults);
    for (size_t p = 0; p < known.parameter_count; ++p) {
      if (lists[p] != nullptr && taken[p] < lists[p]->size())
        activation.parameters[p] = (*lists[p])[taken[p]++];
    }
  }
  return activations;
}

}  // namespace lanewise
