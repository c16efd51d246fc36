// The rewrites of quantised graphs: which steps they leave, and that the results stay.
#include <cstring>
#include <string>
#include <utility>
#include <vector>

#include "tests/support/model_builder.h"
#include "tests/support/testing.h"

namespace lanewise {
namespace {

class QuantizedGraphs : public testing::TestWithParam<ElementType> {
 protected:
  struct Parameters {
    std::string scale;
    std::string zero_point;
  };

  // Op, Constant and Fed add to the model, and return the name of the new value.
  std::string Op(const std::string& op, const Names& inputs, const Attributes& attributes = {}) {
    const std::string name = "v" + std::to_string(++count_);
    model_.Node(op, inputs, {name}, attributes);
    return name;
  }
  std::string Constant(const Tensor& tensor) {
    const std::string name = "c" + std::to_string(++count_);
    model_.Initializer(name, tensor);
    return name;
  }
  std::string Fed(const Tensor& tensor, bool declares_shape = true) {
    const std::string name = "x" + std::to_string(++count_);
    model_.Input(name, tensor.type(),
                 declares_shape ? Ints(tensor.shape().begin(), tensor.shape().end())
                                : Ints(tensor.rank(), -1));
    inputs_[name] = tensor;
    return name;
  }

  // `zero` counts from the middle of the type's range.
  Parameters Coded(Real scale, Real zero = -9) {
    return {Constant(Floats({}, {scale})),
            Constant(Make(GetParam(), {}, {zero + (GetParam() == kUint8 ? 128 : 0)}))};
  }
  std::string Q(const std::string& value, const Parameters& p) {
    return Op("QuantizeLinear", {value, p.scale, p.zero_point});
  }
  std::string Dq(const std::string& codes, const Parameters& p) {
    return Op("DequantizeLinear", {codes, p.scale, p.zero_point});
  }
  std::string Activation(const Shape& shape, const Parameters& p) {
    return Dq(Fed(RandomBits(GetParam(), shape, random_)), p);
  }

  // Scales are 2^-7 and 2^-8 in turn along `axis`.
  static Tensor AlternatingScales(int64_t count, Real factor = 1) {
    std::vector<Real> scales;
    while (std::ssize(scales) < count)
      scales.push_back(factor * (scales.size() % 2 == 0 ? 0x1p-7L : 0x1p-8L));
    return Floats({count}, scales);
  }
  std::string Weights(const Shape& shape, int64_t axis) {
    return Op("DequantizeLinear",
              {Constant(RandomBits(kInt8, shape, random_)),
               Constant(AlternatingScales(shape[static_cast<size_t>(axis)]))},
              {{"axis", axis}});
  }
  std::string Bias(int64_t count, Real input_scale) {
    return Op("DequantizeLinear",
              {Constant(Uniform(kInt32, {count}, random_, 9000)),
               Constant(AlternatingScales(count, input_scale))},
              {{"axis", 0}});
  }

  // Holds the result to that of the graph as written, and returns the steps without any Transpose.
  std::string StepsFor(const std::string& result, double tolerance = 1) {
    const Session session = model_.Output(result).Load();
    EXPECT_TRUE(
        Near(session.Run(inputs_)[0], model_.Load({.optimize = false}).Run(inputs_)[0], tolerance));
    std::string text;
    for (const StepInfo& step : session.steps()) {
      if (step.operators == "Transpose") continue;
      text += (text.empty() ? "" : " ") + step.operators;
      if (const size_t reason = step.method.find("stays float: "); reason != std::string::npos)
        text += " (" + step.method.substr(reason) + ")";
    }
    weight_bytes_ = model_.Load().memory_bytes();
    model_ = ModelBuilder();
    inputs_.clear();
    return text;
  }

  ModelBuilder model_;
  NamedTensors inputs_;
  Random random_{1};
  int count_ = 0;
  size_t weight_bytes_ = 0;
};
INSTANTIATE_TEST_SUITE_P(Types, QuantizedGraphs, testing::Values(kUint8, kInt8),
                         [](const auto& instance) { return ToString(instance.param); });

TEST_P(QuantizedGraphs, ConvTakesEitherBiasAndAClamp) {
  const auto conv = [&](const std::string& bias) {
    return Op("Conv", {Activation({2, 5, 6, 7}, Coded(0.125)), Weights({70, 5, 3, 3}, 0), bias},
              {{"pads", Ints{1, 1, 1, 1}}});
  };
  EXPECT_EQ(StepsFor(Q(Op("Relu", {conv(Bias(70, 0.125))}), Coded(0.25)), 0),
            "Conv+Relu+QuantizeLinear");
  // In the next two cases, the bias does not have the scale of the integer sums.
  EXPECT_EQ(StepsFor(Q(conv(Bias(70, 0.3)), Coded(0.3))), "Conv+QuantizeLinear");
  const std::string clipped = Op("Clip", {conv(Constant(Uniform(kFloat32, {70}, random_))),
                                          Constant(Floats({}, {-1})), Constant(Floats({}, {6}))});
  EXPECT_EQ(StepsFor(Q(clipped, Coded(0.3))), "Conv+Clip+QuantizeLinear");
}

TEST_P(QuantizedGraphs, AFloatResultTakesAnEpilogue) {
  for (const int64_t groups : {1, 20}) {
    const std::string x = Activation({1, 20, 6, 7}, Coded(0.125));

    const std::string conv =
        Op("Conv",
           {x, Weights({20, 20 / groups, 1, 1}, 0), Constant(Uniform(kFloat32, {20}, random_))},
           {{"group", groups}});
    const std::string residual = Op("Conv", {x, Weights({20, 20, 1, 1}, 0)});
    EXPECT_EQ(StepsFor(Op("Tanh", {Op("Add", {conv, residual})}), 1e-4), "Conv Conv+Add+Tanh");
  }
}

TEST_P(QuantizedGraphs, GemmAndMatMulTakeTheirBiases) {
  EXPECT_EQ(
      StepsFor(
          Q(Op("Gemm", {Activation({7, 33}, Coded(0.125)), Weights({20, 33}, 0), Bias(20, 0.125)},
               {{"transB", 1}}),
            Coded(0.25)),
          0),
      "Gemm+QuantizeLinear");
  const std::string weights = Op("Transpose", {Weights({20, 33}, 0)}, {{"perm", Ints{1, 0}}});
  const std::string product = Op("MatMul", {Activation({2, 7, 33}, Coded(0.125)), weights});
  EXPECT_EQ(
      StepsFor(Q(Op("Add", {Constant(Uniform(kFloat32, {20}, random_)), product}), Coded(0.3))),
      "MatMul+Add+QuantizeLinear");
}

TEST_P(QuantizedGraphs, AProductOfActivationsNeverWraps) {
  for (const int64_t depth : {9, 40'000}) {
    // Each sum is 255 * 255 * depth.
    const auto operand = [&](const Shape& shape) {
      Tensor codes(GetParam(), shape);
      std::memset(codes.mutable_data(), GetParam() == kUint8 ? 255 : 127, codes.byte_size());
      return Dq(Op("Reshape", {Fed(codes.Reshaped({depth}), false),
                               Constant(shape[0] == 1 ? List({1, -1}) : List({-1, 1}))}),
                Coded(1, -128));
    };
    const std::string a = operand({1, depth});
    const std::string b = operand({depth, 1});
    EXPECT_EQ(StepsFor(Q(Op("MatMul", {a, b}), Coded(1000 * static_cast<Real>(depth)))),
              "Reshape Reshape MatMul+QuantizeLinear");
  }
}

TEST_P(QuantizedGraphs, OneDequantizeServesSeveralReaders) {
  const Parameters p = Coded(0.125);
  const std::string x = Activation({1, 6, 5, 5}, p);
  const std::string branch = Dq(Q(Op("Conv", {x, Weights({6, 6, 1, 1}, 0)}), p), p);
  const std::string sum = Dq(Q(Op("Relu", {Op("Add", {x, branch})}), p), p);
  const std::string gate = Dq(Q(Op("GlobalAveragePool", {x}), p), p);
  EXPECT_EQ(StepsFor(Q(Op("Mul", {sum, gate}), Coded(0.5))),
            "Conv+QuantizeLinear GlobalAveragePool+QuantizeLinear "
            "Add+Relu+QuantizeLinear+Mul+QuantizeLinear");
}

TEST_P(QuantizedGraphs, PoolsAndMovesStayInBytes) {
  const Attributes window = {{"kernel_shape", Ints{3, 2}}, {"pads", Ints{1, 0, 1, 1}}};
  const auto steps = [&](const std::string& op, const Attributes& attributes,
                         const std::vector<Tensor>& others = {}) {
    const Parameters p = Coded(0.125);
    Names inputs{Activation({2, 4, 5, 6}, p)};
    for (const Tensor& other : others) inputs.push_back(other.defined() ? Constant(other) : "");
    return StepsFor(Q(Op(op, inputs, attributes), p), 0);
  };
  EXPECT_EQ(steps("MaxPool", window), "MaxPool+QuantizeLinear");
  EXPECT_EQ(steps("AveragePool", window), "AveragePool+QuantizeLinear");
  EXPECT_EQ(steps("Pad", {}, {List({0, 0, 1, 1, 0, 0, 2, 0})}), "Pad+QuantizeLinear");
  EXPECT_EQ(steps("Resize", {}, {Tensor(), Floats({4}, {1, 1, 2, 2})}), "Resize+QuantizeLinear");
  EXPECT_EQ(steps("Flatten", {}), "Flatten");
  EXPECT_EQ(steps("Gather", {{"axis", 1}}, {List({3, 0})}), "Gather");
}

TEST_P(QuantizedGraphs, AShapeNeedsNoDequantizing) {
  EXPECT_EQ(StepsFor(Op("Shape", {Dq(Fed(Iota(GetParam(), {2, 3}), false), Coded(0.125))}), 0),
            "Shape");
}

TEST_P(QuantizedGraphs, AFedScaleLendsTheResultNoAxis) {
  const Parameters p = Coded(0.125);
  const std::string a = Fed(Make(GetParam(), {}, {3}));
  model_.graph().mutable_input(0)->mutable_type()->mutable_tensor_type()->clear_shape();
  const std::string scalar = Op("Reshape", {a, Constant(List({}))});
  const Names inputs = {
      scalar, Fed(Floats({1}, {0.5})), "", Constant(Make(GetParam(), {1}, {5})), p.scale, "",
      p.scale};
  EXPECT_EQ(StepsFor(Op("com.microsoft::QLinearMul", inputs), 0), "Reshape QLinearMul");
}

TEST_P(QuantizedGraphs, ConcatRecodesOnlyWhatDiffers) {
  const Parameters p = Coded(0.125);
  const std::string same = Activation({2, 3}, p);
  const std::string other = Activation({2, 4}, Coded(0.3));
  EXPECT_EQ(StepsFor(Q(Op("Concat", {same, other}, {{"axis", 1}}), p), 0),
            "DequantizeLinear+QuantizeLinear Concat+QuantizeLinear");
}

TEST_P(QuantizedGraphs, APairThatLosesInformationStays) {
  const Parameters coarse = Coded(4);
  const Parameters fine = Coded(0.125);
  EXPECT_EQ(StepsFor(Q(Dq(Q(Activation({300}, fine), coarse), coarse), fine), 0),
            "DequantizeLinear+QuantizeLinear+DequantizeLinear+QuantizeLinear");
  const Parameters p = Coded(0.125);
  EXPECT_EQ(StepsFor(Dq(Q(Fed(Uniform(kFloat32, {300}, random_, 40)), p), p), 0),
            "QuantizeLinear+DequantizeLinear");
}

TEST_P(QuantizedGraphs, AChainOfOneInputIsNoFloatStep) {
  const std::string x = Activation({300}, Coded(0.125));
  EXPECT_EQ(StepsFor(Q(Op("Tanh", {Op("Mul", {x, Op("Sigmoid", {x})})}), Coded(0.01)), 0)
                .find("stays float"),
            std::string::npos);
}

TEST_P(QuantizedGraphs, ExplainSaysWhyAStepStaysFloat) {
  EXPECT_EQ(
      StepsFor(Q(Op("Softmax", {Activation({3, 9}, Coded(0.125))}), Coded(0.01)), 0),
      "DequantizeLinear Softmax (stays float: the operator has no form for bytes) QuantizeLinear");
  EXPECT_EQ(StepsFor(Op("MatMul", {Activation({3, 9}, Coded(0.125)), Weights({9, 4}, 0)}), 1e-4),
            "DequantizeLinear MatMul (stays float: its weights have scales along their depth)");
}

TEST_P(QuantizedGraphs, LargeWeightsAreNeverFoldedToFloats) {
  EXPECT_EQ(
      StepsFor(Op("MatMul", {Fed(Uniform(kFloat32, {2, 300}, random_)), Weights({300, 400}, 1)}),
               1e-3),
      "DequantizeLinear MatMul (stays float: its first operand is not quantised)");
  EXPECT_LT(weight_bytes_, 2 * 300 * 400);
}

TEST_P(QuantizedGraphs, DynamicProductsKeepTheirBits) {
  for (const bool convolves : {false, true}) {
    model_.Node("DynamicQuantizeLinear", {Fed(Uniform(kFloat32, {2, 20, 13, 20}, random_))},
                {"a", "a_scale", "a_zero"});
    const std::string weights =
        Constant(RandomBits(GetParam(), convolves ? Shape{70, 20, 1, 3} : Shape{20, 70}, random_));
    const std::string sums =
        Op(convolves ? "ConvInteger" : "MatMulInteger",
           {"a", weights, "a_zero", Constant(Make(GetParam(), {}, {convolves ? 0.0L : 5}))});
    const Shape by_column = convolves ? Shape{1, 70, 1, 1} : Shape{70};
    const std::string scale =
        Op("Mul", {"a_scale", Constant(Uniform(kFloat32, by_column, random_, 0.01))});
    const std::string scaled = Op("Mul", {Op("Cast", {sums}, {{"to", 1}}), scale});
    EXPECT_EQ(
        StepsFor(Op("Gelu", {Op("Add", {scaled, Constant(Uniform(kFloat32, by_column, random_))})}),
                 0),
        std::string("DynamicQuantizeLinear ") + (convolves ? "ConvInteger" : "MatMulInteger") +
            "+Cast+Mul+Add+Gelu");
  }
}

TEST(QuantizedOperators, NameWhatIsWrong) {
  const Context context;
  const Tensor codes = Iota(kUint8, {2, 3});
  const Tensor three = Floats({3}, {1, 2, 3});
  const auto fails = [&](std::string_view op, const std::vector<Tensor>& inputs,
                         const Attributes& attributes, const std::string& cause) {
    EXPECT_TRUE(Fails([&] { Call(context, op, inputs, attributes); }, {cause}));
  };
  fails("DequantizeLinear", {codes, three}, {{"axis", 0}}, "axis 0 of [2, 3] needs [2]");
  fails("DequantizeLinear", {codes, three, Iota(kUint8, {2})}, {}, "zero point has the shape [2]");
  fails("DequantizeLinear", {codes, Iota(kFloat32, {2, 1})}, {{"block_size", 2}},
        "in blocks of 2 needs [2, 2]");
  fails("QuantizeLinear", {three, three, Iota(kUint8, {3})}, {{"output_dtype", 3}},
        "type conflict");
  fails("MatMulInteger", {codes, Iota(kInt8, {3, 4}), Iota(kUint8, {3})}, {},
        "one for each of 2 rows");
  fails("ConvInteger",
        {Iota(kUint8, {1, 1, 3}), Iota(kUint8, {2, 1, 1}), Tensor(), Iota(kUint8, {3})}, {},
        "each of 2 output channels");
  fails("BitCast", {codes}, {{"to", 1}}, "uint8 has 8 bits, but float32 has 32");
  fails("Pack", {codes}, {{"bits", 2}}, "the code 5 is not below the radix, 4");
  fails("Pack", {codes}, {{"radix", 3}, {"group_size", 40}}, "below 2^63");
  fails("Unpack", {codes, Make(kInt64, {}, {99})}, {{"bits", 2}}, "needs 25 words");
  fails("Unpack", {Make(kUint8, {1}, {243}), Make(kInt64, {}, {5})},
        {{"radix", 3}, {"group_size", 5}}, "not below 3 to the power of 5");
  fails("DequantizePacked", {Iota(kUint8, {17})}, {{"format", "gguf:q4_0"}, {"shape", Ints{32}}},
        "a list of 18 bytes");
  fails("DequantizePacked", {Iota(kUint8, {18})}, {{"format", "q4"}, {"shape", Ints{32}}},
        "unsupported format 'q4'");
}

}  // namespace
}  // namespace lanewise
