// Recognises Gelu and Swish, which are x times a gate.
// Exporters multiply the same factors in every order, so a product is matched as a whole.
#include <cmath>
#include <numbers>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include "runtime/rewrites/rewrites.h"

namespace lanewise {
namespace {

// A product of the form coefficient * x^power * others, where x is the activation's input.
struct Monomial {
  double coefficient = 1;
  int power = 0;
  std::vector<ValueId> others;

  // How far off a constant may be, relative to its true value, since it is rounded to its type.
  double tolerance = 0;

  bool Is(double wanted, int wanted_power, size_t other_count = 0) const {
    return power == wanted_power && others.size() == other_count &&
           std::abs(coefficient / wanted - 1) < tolerance;
  }
};

class ActivationMatcher {
 public:
  explicit ActivationMatcher(Editor& editor) : editor_(editor) {}

  bool Rewrite(FlatNode& node) {
    if ((!Matches(&node, "Mul") && !Matches(&node, "Div")) || !editor_.IsFloat(node.outputs[0]))
      return false;
    std::vector<ValueId> candidates;
    ListFactors(node.outputs[0], kDepth, candidates);
    for (const ValueId x : candidates) {
      x_ = x;
      const Monomial whole = Expand(node.outputs[0]);
      if (whole.power != 1 || whole.others.size() != 1 || editor_.ReadCount(whole.others[0]) != 1)
        continue;
      if (std::optional<FlatNode> fused = MatchGate(node, whole)) {
        editor_.Replace(node, std::move(*fused));
        return true;
      }
    }
    return false;
  }

 private:
  static constexpr int kDepth = 3;

  void ListFactors(ValueId value, int depth, std::vector<ValueId>& found) const {
    const FlatNode* node = editor_.Producer(value);
    if (depth == 0 || (!Matches(node, "Mul") && !Matches(node, "Div"))) return;
    for (const ValueId input : node->inputs) {
      found.push_back(input);
      ListFactors(input, depth - 1, found);
    }
  }

  void MultiplyBy(ValueId value, int depth, Monomial& product) const {
    const FlatNode* node = depth == 0 ? nullptr : editor_.Producer(value);
    const double second = node != nullptr && node->inputs.size() == 2
                              ? editor_.Scalar(node->inputs[1]).value_or(0)
                              : 0;
    if (value == x_) {
      ++product.power;
    } else if (const std::optional<double> scalar = editor_.Scalar(value)) {
      product.coefficient *= *scalar;
    } else if (Matches(node, "Mul")) {
      for (const ValueId input : node->inputs) MultiplyBy(input, depth - 1, product);
    } else if (Matches(node, "Div") && second != 0) {
      product.coefficient /= second;
      MultiplyBy(node->inputs[0], depth - 1, product);
    } else if (Matches(node, "Pow") && node->inputs[0] == x_ && (second == 2.0 || second == 3.0)) {
      product.power += second == 2.0 ? 2 : 3;
    } else {
      product.others.push_back(value);
    }
  }

  Monomial Expand(ValueId value) const {
    const ElementType type = editor_.TypeOf(x_);
    Monomial product{.tolerance = type == ElementType::kFloat16    ? 0x1p-10
                                  : type == ElementType::kBFloat16 ? 0x1p-7
                                                                   : 2e-7};
    MultiplyBy(value, kDepth, product);
    return product;
  }

  // If `value` is the sum x^power + y, returns y.
  std::optional<ValueId> AddedTo(ValueId value, int power) const {
    const FlatNode* sum = editor_.Producer(value, "Add");
    for (size_t i = 0; sum != nullptr && i < 2; ++i) {
      if (Expand(sum->inputs[i]).Is(1, power)) return sum->inputs[1 - i];
    }
    return std::nullopt;
  }

  // sqrt(2 / pi) (x + 0.044715 x^3), with or without x factored out.
  bool IsTanhArgument(ValueId value) const {
    const Monomial outer = Expand(value);
    if (outer.power > 1 ||
        !outer.Is(std::numbers::sqrt2 * std::numbers::inv_sqrtpi, outer.power, 1))
      return false;
    const std::optional<ValueId> cubic = AddedTo(outer.others[0], 1 - outer.power);
    return cubic && Expand(*cubic).Is(0.044715, 3 - outer.power);
  }

  std::optional<FlatNode> MatchGate(const FlatNode& node, const Monomial& whole) const {
    const auto make = [&](std::string_view op, Attributes attributes) {
      return MakeNode(node, op, {x_}, node.outputs[0], std::move(attributes));
    };
    if (const FlatNode* sigmoid = editor_.Producer(whole.others[0], "Sigmoid")) {
      const Monomial argument = Expand(sigmoid->inputs[0]);
      const auto alpha = static_cast<float>(argument.coefficient);
      if (whole.coefficient != 1 || argument.power != 1 || !argument.others.empty() ||
          alpha != argument.coefficient || !(alpha > 0))
        return std::nullopt;
      return make("Swish", {{"alpha", alpha}});
    }
    const std::optional<ValueId> curve = AddedTo(whole.others[0], 0);
    // float64 would show the difference between a constant of few digits and the true one.
    if (!curve || whole.coefficient != 0.5 || editor_.TypeOf(x_) == ElementType::kFloat64)
      return std::nullopt;
    if (const FlatNode* erf = editor_.Producer(*curve, "Erf");
        erf != nullptr && Expand(erf->inputs[0]).Is(1 / std::numbers::sqrt2, 1))
      return make("Gelu", {});
    if (const FlatNode* tanh = editor_.Producer(*curve, "Tanh");
        tanh != nullptr && IsTanhArgument(tanh->inputs[0]))
      return make("Gelu", {{"approximate", "tanh"}});
    return std::nullopt;
  }

  Editor& editor_;
  // The activation's input, as the match in progress supposes it.
  ValueId x_ = kNoValue;
};

}  // namespace

bool RecogniseActivations(Editor& editor) {
  ActivationMatcher matcher(editor);
  return editor.ForEachNode([&](FlatNode& node) { return matcher.Rewrite(node); });
}

}  // namespace lanewise
