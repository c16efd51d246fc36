#include "plugins/ort/work.h"

#include <algorithm>
#include <string_view>

#include "plugins/ort/translation.h"

namespace lanewise::ort {
namespace {

// A pass over one element takes about as long as this many multiply-adds in a product.
constexpr double kWorkOfElement = 8;
// Taken for a dynamic dimension such as a sequence's length. A dynamic batch is taken as 1.
constexpr double kDynamicLength = 16;

// ONNX Runtime runs these without a copy, which a fragment's output would need.
constexpr std::string_view kViews[] = {"Flatten", "Identity", "Reshape", "Squeeze", "Unsqueeze"};

struct Product {
  std::string_view op_type;
  // The input that has the weights, or the right operand.
  size_t weights;
  // The weights' axis along which the results' columns or channels lie, or -1 for the last.
  int columns_axis;
};

constexpr Product kProducts[] = {
    {"Conv", 1, 0},         {"ConvInteger", 1, 0}, {"ConvTranspose", 1, 1},
    {"FusedMatMul", 1, -1}, {"GRU", 1, 0},         {"Gemm", 1, -1},
    {"LSTM", 1, 0},         {"MatMul", 1, -1},     {"MatMulInteger", 1, -1},
    {"MatMulNBits", 1, 0},  {"QLinearConv", 3, 0}, {"QLinearMatMul", 3, -1},
};

// At least 1 each. Empty if even the rank is unknown.
std::vector<double> LengthsOf(Ort::ConstValueInfo value) {
  std::vector<double> lengths;
  if (value == nullptr) return lengths;
  for (const int64_t dim : Describe(value).dims.value_or(std::vector<int64_t>())) {
    const double guess = lengths.empty() ? 1 : kDynamicLength;
    lengths.push_back(dim < 0 ? guess : std::max(1.0, static_cast<double>(dim)));
  }
  return lengths;
}

double ElementCount(std::span<const double> lengths) {
  double count = 1;
  for (const double length : lengths) count *= length;
  return count;
}

}  // namespace

double EstimateWork(Ort::ConstNode node) {
  const std::string op_type = node.GetOperatorType();
  if (std::ranges::count(kViews, op_type) != 0) return 0;
  const double results = ElementCount(LengthsOf(node.GetOutputs().at(0)));
  const auto* product = std::ranges::find(kProducts, op_type, &Product::op_type);
  if (product == std::end(kProducts)) return results * kWorkOfElement;

  std::vector<double> weights = LengthsOf(node.GetInputs().at(product->weights));
  const double weight_count = ElementCount(weights);
  if (weights.size() < 2) return results * weight_count;
  const double depth =
      product->columns_axis < 0 ? weights.end()[-2] : weight_count / weights[product->columns_axis];
  // Even one row reads all the weights.
  return std::max(results * depth, weight_count * kWorkOfElement);
}

}  // namespace lanewise::ort
