// The part of examples.h that covers the operators of language models.
#ifndef LANEWISE_TESTS_OPSET_LANGUAGE_EXAMPLES_H_
#define LANEWISE_TESTS_OPSET_LANGUAGE_EXAMPLES_H_

#include <map>

#include "tests/opset/example.h"

namespace lanewise {

// A key has the prefix "com.microsoft::" only where ONNX has an operator of the same name.
inline std::multimap<std::string_view, Example> LanguageExamples(ElementType type) {
  const auto mixed = [&](const Shape& shape) { return Mixed(type, shape); };
  const auto ints = [](const Shape& shape, const std::vector<Real>& values) {
    return Make(kInt32, shape, values);
  };
  const Tensor none;
  // Three new tokens, each with two heads of size four, and a cache of five past tokens.
  const Tensor tokens = mixed({1, 3, 8});
  const Tensor cache = mixed({1, 2, 5, 4});
  const Tensor heads = mixed({1, 2, 3, 4});
  const Tensor row = mixed({8});
  const Tensor table = mixed({9, 2});
  const Tensor positions = Make(kInt64, {1, 3}, {4, 0, 2});
  const Tensor ids = ints({1, 3}, {1, 0, 1});
  const Tensor codes = Mixed(kUint8, {3, 16});
  // The small scale keeps any one key from taking all the weight.
  const Attributes two_heads = {{"num_heads", 2}, {"scale", 0.01f}};
  const Attributes grouped = {
      {"num_heads", 2}, {"kv_num_heads", 2}, {"scale", 0.01f}, {"do_rotary", 1}};
  return {
      {"Attention", {{heads, heads, heads, mixed({3, 8}), cache, cache}, {{"scale", 0.01f}}, 4}},
      {"com.microsoft::Attention",
       {{tokens, mixed({8, 24}), mixed({24}), ints({1}, {4}), mixed({2, 1, 2, 5, 4}), none,
         ints({}, {1})},
        {{"num_heads", 2}, {"scale", 1e-5f}, {"past_present_share_buffer", 1}},
        2}},
      {"BiasGelu", {{tokens, row}}},
      {"CausalConvWithState", {{tokens, mixed({3, 1, 4}), mixed({3}), mixed({1, 3, 3})}, {}, 2}},
      {"EmbedLayerNormalization",
       {{ids, ids, mixed({2, 8}), mixed({4, 8}), mixed({2, 8}), row, row, ids, ids}, {}, 3}},
      {"FusedMatMul", {{tokens, mixed({5, 8})}, {{"transB", 1}, {"alpha", 0.5f}}}},
      {"GatherBlockQuantized",
       {{codes, List({2, 0}), mixed({3, 2}), Mixed(kUint8, {3, 1})}, {{"block_size", 16}}}},
      {"GroupQueryAttention",
       {{tokens, tokens, tokens, cache, cache, ints({1}, {3}), ints({}, {5}), table, table,
         positions, mixed({1, 1, 3, 6}), mixed({2})},
        grouped,
        3}},
      {"GroupedMatMul", {{mixed({1, 8}), mixed({5, 8, 2}), positions, mixed({5, 2})}}},
      {"LinearAttention",
       {{tokens, tokens, tokens, mixed({1, 2, 4, 4})},
        {{"q_num_heads", 2}, {"kv_num_heads", 2}, {"update_rule", "linear"}},
        2}},
      {"MatMulNBits",
       {{mixed({2, 20}), codes, mixed({3, 2}), Mixed(kUint8, {3, 1})},
        {{"K", 20}, {"N", 3}, {"block_size", 16}}}},
      {"MultiHeadAttention",
       {{tokens, tokens, tokens, mixed({24}), ints({1}, {4}), none, cache, cache, ints({}, {1})},
        two_heads,
        4}},
      {"RotaryEmbedding", {{heads, table, table, positions}}},
      {"com.microsoft::RotaryEmbedding", {{heads, positions, table, table}}},
      {"SimplifiedLayerNormalization", {{tokens, row}, {}, 2}},
      {"SkipLayerNormalization", {{tokens, tokens, row, row, row}, {}, 4}},
      {"SkipSimplifiedLayerNormalization", {{tokens, tokens, row, row}, {}, 4}},
      {"TensorScatter", {{cache, heads, List({1})}}},
  };
}

}  // namespace lanewise

#endif  // LANEWISE_TESTS_OPSET_LANGUAGE_EXAMPLES_H_
