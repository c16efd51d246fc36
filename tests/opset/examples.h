// A valid call of each operator. The tests of declarations, traits and shape rules all go by these,
// so a new operator needs an entry here unless the default suits it.
//
// A good example has dimensions that differ, does real work, and gives each input that can decide a
// shape.
#ifndef LANEWISE_TESTS_OPSET_EXAMPLES_H_
#define LANEWISE_TESTS_OPSET_EXAMPLES_H_

#include <algorithm>
#include <map>
#include <vector>

#include "opset/schema/registry.h"
#include "tests/opset/assorted_examples.h"
#include "tests/opset/language_examples.h"

namespace lanewise {

// `type` is that of the main operand.
inline std::vector<Example> ExamplesOf(const OperatorDefinition& definition, ElementType type) {
  const OperatorDeclaration& op = definition.declaration;
  const auto mixed = [&](const Shape& shape) { return Mixed(type, shape); };
  const auto number = [&](Real value) { return Make(type, {}, {value}); };
  const Tensor matrix = mixed({2, 3});
  const Tensor row = mixed({3});
  const Tensor image = mixed({2, 3, 4, 6});
  const Tensor corner = Make(kInt64, {1, 2}, {0, 1});
  const Tensor flags = Make(kBool, {3}, {1, 0, 1});
  const Attributes window = {{"kernel_shape", Ints{2, 3}}, {"strides", Ints{1, 2}}};
  const Attributes filled = {{"dims", Ints{2, 3}}, {"dtype", static_cast<int64_t>(type)}};
  // For the quantised operators. Their scales keep results apart, and within the codes' range.
  const Tensor zero = number(2);
  const Tensor unit = Floats({}, {0.5});

  const Tensor weights = Mixed(kInt8, {3, 4});
  const Tensor filter = Mixed(kInt8, {5, 3, 2, 3});
  const Tensor weight_zero = Make(kInt8, {}, {1});

  const std::vector<Tensor> requantizing = {image, unit, zero, Floats({}, {0.03125}), zero};
  const std::vector<Tensor> binary = {
      row, unit, zero, mixed({2, 1}), unit, number(1), Floats({}, {0.25}), zero};
  const auto bit_twin = static_cast<int64_t>(UnsignedOfSize(ElementSize(type)));
  std::multimap<std::string_view, Example> listed = {
      {"AveragePool", {{image}, window}},
      {"BatchNormalization", {{image, row, row, row, row}}},
      {"BitCast", {{matrix}, {{"to", bit_twin}}}},
      {"BitShift", {{row, matrix}, {{"direction", "LEFT"}}}},
      {"Cast", {{matrix}, {{"to", 6}}}},
      {"CastLike", {{matrix, List({1})}}},
      {"Clip", {{matrix, number(2), number(5)}}},
      {"Compress", {{matrix, flags}, {{"axis", 1}}}},
      {"Concat", {{image, mixed({2, 1, 4, 6})}, {{"axis", 1}}}},
      {"Constant", {{}, {{"value", matrix}}}},
      {"ConstantOfShape", {{List({2, 3})}, {{"value", mixed({1})}}}},
      {"Conv", {{image, mixed({5, 3, 2, 3}), mixed({5})}, window}},
      {"ConvInteger", {{image, filter, zero, weight_zero}, window}},
      {"ConvTranspose", {{image, mixed({3, 5, 2, 3}), mixed({5})}, window}},
      {"CumSum", {{matrix, List({1})}}},
      {"DepthToSpace", {{mixed({1, 8, 3, 5})}, {{"blocksize", 2}}}},
      {"DequantizeLinear", {{matrix, Floats({3}, {1, 2, 3}), row}}},
      {"DequantizePacked", {{mixed({36})}, {{"format", "gguf:q4_0"}, {"shape", Ints{2, 32}}}}},
      {"Dot", {{row, row}}},
      {"Dropout", {{matrix}, {}, 2}},
      {"DynamicQuantizeLinear", {{matrix}, {}, 3}},
      {"DynamicQuantizeMatMul", {{matrix, weights, unit, weight_zero, mixed({4})}}},
      {"Expand", {{matrix, List({4, 1, 3})}}},
      {"Flatten", {{image}, {{"axis", 2}}}},
      {"Gather", {{matrix, corner}, {{"axis", 1}}}},
      {"GatherElements", {{matrix, corner}}},
      {"GatherND", {{image, corner}}},
      {"Gemm", {{matrix, mixed({3, 4}), mixed({4})}}},
      {"Gemm", {{matrix, mixed({4, 2})}, {{"transA", 1}, {"transB", 1}}}},
      {"GlobalAveragePool", {{image}}},
      {"GlobalMaxPool", {{image}}},
      {"GroupNormalization", {{image, row, row}, {{"num_groups", 1}}}},
      {"InstanceNormalization", {{image, row, row}}},
      {"LayerNormalization", {{matrix, row, row}, {}, 3}},
      {"MatMul", {{mixed({5, 2, 3}), mixed({3, 4})}}},
      {"MatMulInteger", {{matrix, weights, zero, weight_zero}}},
      {"MatMulIntegerToFloat",
       {{matrix, weights, unit, unit, zero, weight_zero, Mixed(kFloat32, {4})}}},
      {"MaxPool", {{image}, window, 2}},
      {"OneHot", {{matrix, Make(kInt64, {}, {5}), Floats({2}, {0, 1})}}},
      {"Ones", {{}, filled}},
      {"PRelu",
       {{Make(type, {2, 3}, {1, 0, 3, 4, 5, kUnsignedTypes.contains(type) ? 6 : -6.0L}), row}}},
      {"Pack", {{matrix}, {{"bits", 3}}}},
      {"Pad", {{image, List({1, 0, 2, 3}), number(1), List({1, 3})}}},
      {"QGemm", {{matrix, unit, zero, weights, unit, weight_zero, Mixed(kInt32, {2, 1})}}},
      {"QLinearAdd", {binary}},
      {"QLinearAveragePool", {requantizing, window}},
      {"QLinearConcat",
       {{unit, zero, matrix, unit, zero, mixed({2, 1}), Floats({}, {2}), zero}, {{"axis", 1}}}},
      {"QLinearConv",
       {{image, unit, zero, filter, unit, weight_zero, unit, zero, Mixed(kInt32, {5})}, window}},
      {"QLinearGlobalAveragePool", {requantizing}},
      {"QLinearLeakyRelu", {requantizing}},
      {"QLinearMatMul", {{matrix, unit, zero, weights, unit, weight_zero, unit, zero}}},
      {"QLinearMul", {binary}},
      {"QLinearSigmoid", {requantizing}},
      {"QLinearSoftmax",
       {{image, unit, Tensor(), Floats({}, {0.0078125}), number(0)}, {{"opset", 13}}}},
      {"QuantizeLinear", {{matrix, Floats({3}, {1, 2, 3}), Mixed(kUint8, {3})}}},
      {"RMSNormalization", {{matrix, row}}},
      {"Range", {{number(1), number(7), number(2)}}},
      {"Reshape", {{matrix, List({-1, 2})}}},
      {"Resize", {{image, Tensor(), Tensor(), List({2, 3, 5, 7})}, {{"mode", "linear"}}}},
      {"Resize", {{image, Tensor(), Floats({4}, {1, 1, 2, 0.5})}}},
      {"Scatter", {{matrix, corner, mixed({1, 2})}}},
      {"ScatterElements", {{matrix, corner, mixed({1, 2})}, {{"reduction", "max"}}}},
      {"ScatterND", {{matrix, corner, mixed({1})}, {{"reduction", "add"}}}},
      {"Slice", {{image, List({1}), List({5}), List({3}), List({1})}}},
      {"SpaceToDepth", {{image}, {{"blocksize", 2}}}},
      {"Split", {{image, List({1, 2})}, {{"axis", 1}}, 2}},
      {"Squeeze", {{mixed({1, 2, 1}), List({0})}}},
      {"Tile", {{matrix, List({2, 3})}}},
      {"TopK", {{matrix, List({2})}, {}, 2}},
      {"Trilu", {{matrix, List({1})}}},
      {"Unpack", {{matrix, Make(kInt64, {}, {type == kUint8 ? 5.0L : 23})}, {{"bits", 4}}}},
      {"Unsqueeze", {{matrix, List({0})}}},
      {"Where", {{flags, mixed({2, 1}), number(0)}}},
      {"Zeros", {{}, filled}},
  };
  listed.merge(LanguageExamples(type));
  listed.merge(AssortedExamples(type));
  const std::string qualified = std::string(definition.domain) + "::" + std::string(op.name);
  const std::string_view key = listed.contains(qualified) ? qualified : op.name;
  std::vector<Example> examples;
  for (auto [entry, end] = listed.equal_range(key); entry != end; ++entry)
    examples.push_back(entry->second);
  if (!examples.empty()) return examples;

  const auto has = [&](TypeRelation::Kind kind) {
    return std::ranges::count(op.relations, kind, &TypeRelation::kind) != 0;
  };
  if (has(relations::kReducedShape)) return {{{matrix, List({1})}}};
  if (has(relations::kBroadcastShape) && op.inputs.max > 1) return {{{row, mixed({2, 1})}}};
  return {{std::vector(op.inputs.min, matrix)}};
}

// Operators with subgraphs or sequences need a model. Their tests are in control_flow_test.cc and
// tests/python/test_sequences.py.
inline bool HasExamples(const OperatorDefinition& op) {
  return op.link == nullptr || op.traits.view;
}

}  // namespace lanewise

#endif  // LANEWISE_TESTS_OPSET_EXAMPLES_H_
