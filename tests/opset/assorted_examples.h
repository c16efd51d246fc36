// The examples of the recurrent, signal, vision, random and further mathematical operators.
#ifndef LANEWISE_TESTS_OPSET_ASSORTED_EXAMPLES_H_
#define LANEWISE_TESTS_OPSET_ASSORTED_EXAMPLES_H_

#include <map>
#include <string_view>

#include "tests/opset/example.h"

namespace lanewise {

inline std::multimap<std::string_view, Example> AssortedExamples(ElementType type) {
  const auto mixed = [&](const Shape& shape) { return Mixed(type, shape); };
  const auto number = [&](Real value) { return Make(type, {}, {value}); };
  const auto count = [](Real value) { return Make(kInt64, {}, {value}); };
  const Tensor matrix = mixed({2, 3});
  const Tensor image = mixed({2, 3, 4, 6});
  const Tensor lengths = Make(kInt32, {2}, {4, 2});
  const Tensor state = mixed({1, 2, 5});
  const auto layer = [&](int64_t gates) {
    return std::vector{mixed({4, 2, 3}),
                       mixed({1, 5 * gates, 3}),
                       mixed({1, 5 * gates, 5}),
                       mixed({1, 10 * gates}),
                       lengths,
                       state};
  };
  std::vector<Tensor> lstm = layer(4);
  lstm.insert(lstm.end(), {state, mixed({1, 15})});
  const Tensor scale = Floats({1}, {0.001});
  const Tensor zero = Make(kInt8, {1}, {1});
  const Attributes seeded = {{"seed", 1.0f}};
  const Attributes drawn = {
      {"seed", 1.0f}, {"shape", Ints{2, 3}}, {"dtype", static_cast<int64_t>(type)}};
  const Attributes drawn_like = {{"seed", 1.0f}, {"dtype", 1}};
  const Attributes window = {{"kernel_shape", Ints{2, 3}}, {"strides", Ints{1, 2}}};
  const Tensor places = Make(kInt64, {1, 1, 2}, {1, 2});
  const Tensor boxes = Make(type, {1, 4, 4}, {0, 0, 1, 1, 0, 0, 1, 1.25, 3, 3, 4, 4, 5, 5, 6, 6});
  return {
      {"AffineGrid", {{mixed({1, 2, 3}), List({1, 3, 4, 5})}}},
      {"Bernoulli",
       {{Make(type, {64}, std::vector<Real>(64, kFloatTypes.contains(type) ? 0.5 : 1))}, seeded}},
      {"BlackmanWindow", {{number(5)}}},
      {"CenterCropPad", {{matrix, List({4, 2})}}},
      {"Col2Im", {{mixed({1, 4, 2}), List({5}), List({2})}, {{"strides", Ints{3}}}}},
      {"CumProd", {{matrix, List({1})}}},
      {"DFT", {{mixed({3, 5, 2}), count(6), count(1)}}},
      {"DFT", {{mixed({3, 5, 1})}, {{"onesided", 1}}}},
      {"DeformConv",
       {{image, mixed({5, 3, 2, 3}), mixed({2, 12, 3, 2}), mixed({5}), mixed({2, 6, 3, 2})},
        window}},
      {"Det", {{mixed({2, 3, 3})}}},
      {"DynamicQuantizeLSTM",
       {{lstm[0], Mixed(kInt8, {1, 3, 20}), Mixed(kInt8, {1, 5, 20}), lstm[3], lengths, state,
         state, lstm[7], scale, zero, scale, zero},
        {{"clip", 50.0f}, {"activations", std::vector<std::string>(3, "Softsign")}},
        3}},
      {"Einsum", {{mixed({5, 2, 3}), mixed({4, 3})}, {{"equation", "...j,kj->k..."}}}},
      {"GRU", {layer(3), {{"activations", std::vector<std::string>(2, "Softsign")}}, 2}},
      {"GlobalLpPool", {{image}}},
      {"GridSample", {{image, Floats({2, 1, 2, 2}, {-1, -1, 0.5, 0.25, 0, 0, -0.5, 1})}}},
      {"HammingWindow", {{number(5)}}},
      {"HannWindow", {{number(5)}}},
      {"LRN", {{image}, {{"size", 3}}}},
      {"LSTM", {lstm, {{"activations", std::vector<std::string>(3, "Softsign")}}, 3}},
      {"LpPool", {{image}, window}},
      {"MaxRoiPool",
       {{image, Make(type, {1, 5}, {1, 0, 1, 4, 3})}, {{"pooled_shape", Ints{2, 5}}}}},
      {"MaxUnpool", {{mixed({1, 1, 2}), places, List({1, 1, 5})}, {{"kernel_shape", Ints{2}}}}},
      {"MaxUnpool", {{mixed({1, 1, 2}), places}, {{"kernel_shape", Ints{2}}}}},
      {"MeanVarianceNormalization", {{image}}},
      {"MelWeightMatrix",
       {{number(3), number(16), number(3), Floats({}, {0}), Floats({}, {0.75})}}},
      {"Multinomial", {{matrix}, {{"seed", 1.0f}, {"sample_size", 50}}}},
      {"NegativeLogLikelihoodLoss", {{matrix, List({2, 0}), mixed({3})}, {{"reduction", "none"}}}},
      {"NonMaxSuppression",
       {{boxes, Make(type, {1, 1, 4}, {4, 3, 2, 1}), List({4}), Floats({}, {0.5}),
         Floats({}, {1.5})}}},
      {"RNN", {layer(1), {{"activations", std::vector<std::string>{"Softsign"}}}, 2}},
      {"RandomNormal", {{}, drawn}},
      {"RandomNormalLike", {{matrix}, drawn_like}},
      {"RandomUniform", {{}, drawn}},
      {"RandomUniformLike", {{matrix}, drawn_like}},
      {"ReverseSequence", {{matrix, List({2, 1, 2})}}},
      {"RoiAlign",
       {{image, Make(type, {1, 4}, {0, 1, 4, 3}), List({1})},
        {{"output_height", 2}, {"output_width", 5}}}},
      {"STFT", {{mixed({2, 11, 1}), count(3), mixed({4})}}},
      {"STFT", {{mixed({2, 11, 2}), count(3), Tensor(), count(4)}, {{"onesided", 0}}}},
      {"SoftmaxCrossEntropyLoss", {{matrix, List({2, 0}), mixed({3})}, {}, 2}},
      {"Unique", {{matrix}, {}, 4}},
      {"Upsample", {{image, Floats({4}, {1, 1, 2, 1.5})}, {{"mode", "linear"}}}},
  };
}

}  // namespace lanewise

#endif  // LANEWISE_TESTS_OPSET_ASSORTED_EXAMPLES_H_
