// Quantising, arithmetic on bytes, and the narrow types, against scalar arithmetic.
#include <algorithm>
#include <array>
#include <cmath>

#include "tests/support/variants.h"

namespace lanewise {
namespace {

class Quantizing : public VariantTest {
 protected:
  Tensor Run(std::string_view op, const std::vector<Tensor>& inputs,
             const Attributes& attributes = {}) const {
    std::vector<Tensor> guarded;
    for (const Tensor& input : inputs) guarded.push_back(Guarded(input));
    return Call(context_, op, guarded, attributes);
  }

  Tensor CastTo(ElementType type, const Tensor& tensor, bool saturates = true) const {
    return Run("Cast", {tensor},
               {{"to", static_cast<int64_t>(type)}, {"saturate", saturates ? 1 : 0}});
  }

  void ExpectTrueDivision(const std::vector<float>& values, float scale,
                          const Tensor& zero_point) const {
    const Tensor x = Tensor::From<float>({std::ssize(values)}, values);
    Tensor expected(zero_point.type(), x.shape());
    for (size_t i = 0; i < values.size(); ++i) {
      const float rounded = std::nearbyint(values[i] / scale);
      SetElement(expected, i, std::isnan(rounded) ? -kInf : rounded + GetElement(zero_point, 0));
    }
    ASSERT_TRUE(Same(Run("QuantizeLinear", {x, Floats({}, {scale}), zero_point}), expected))
        << scale;
  }

  Context context_{options()};
};
LANEWISE_ON_EACH_VARIANT(Quantizing);

TEST_P(Quantizing, DividesTrulyBesideEachTie) {
  for (int round = 0; round < 12; ++round) {
    // The last few scales have all significand bits set, where a reciprocal is least exact.
    const auto significand =
        static_cast<float>(round < 9 ? Between(1 << 23, (1 << 24) - 1) : (1 << 24) - 1);
    const float scale = std::ldexp(significand, static_cast<int>(Between(-100, 50)));
    std::vector<float> values;
    for (int code = -130; code < 130; ++code) {
      const float tie = (static_cast<float>(code) + 0.5f) * scale;
      values.insert(values.end(), {std::nextafter(tie, 0.0f), tie, std::nextafter(tie, 2 * tie)});
    }
    ExpectTrueDivision(values, scale,
                       round % 2 == 0 ? Make(kInt8, {}, {1}) : Make(kUint8, {}, {127}));
  }
}

TEST_P(Quantizing, SaturatesSpecialValuesAtEveryLength) {
  const std::vector<Real> specials = SpecialValues(kFloat32);
  for (const ElementType type : {kUint8, kInt8, kUint16, kInt16}) {
    for (const float scale : {0.5f, -3.0f, 1e-15f, 1e-40f, 0.0f}) {
      std::vector<float> values;
      while (values.size() < 2 * specials.size() + 70)
        values.push_back(static_cast<float>(specials[values.size() % specials.size()]));
      ExpectTrueDivision(values, scale, Make(type, {}, {3}));
    }
  }
  for (size_t length = 0; length < 70; ++length)
    ExpectTrueDivision(std::vector(length, 2.5f), 1, Make(kUint8, {}, {7}));
}

TEST_P(Quantizing, GivesEachElementItsOwnParameters) {
  // By axis, in whole blocks, and in ragged ones.
  for (const int64_t block : {0, 5, 4, 11}) {
    const Shape shape{3, 10, 7};
    const Shape parameters = block == 0 ? Shape{10} : Shape{3, (10 + block - 1) / block, 7};
    const Tensor codes = Codes(kInt8, shape);
    const Tensor zero_points = Codes(kInt8, parameters);
    const Tensor scales = Run("Exp", {Uniform(kFloat32, parameters, random_)});
    Tensor values(kFloat32, shape);
    for (int64_t i = 0; i < shape.element_count(); ++i) {
      const auto at = static_cast<size_t>(
          block == 0 ? i / 7 % 10 : (i / 70 * parameters[1] + i / 7 % 10 / block) * 7 + i % 7);
      values.mutable_values<float>()[static_cast<size_t>(i)] =
          static_cast<float>(CodeAt(codes, static_cast<size_t>(i)) - CodeAt(zero_points, at)) *
          scales.values<float>()[at];
    }
    EXPECT_TRUE(Same(Run("DequantizeLinear", {codes, scales, zero_points}, {{"block_size", block}}),
                     values));
    EXPECT_TRUE(
        Same(Run("QuantizeLinear", {values, scales, zero_points}, {{"block_size", block}}), codes));
  }
}

TEST_P(Quantizing, DynamicQuantizeLinearFindsTheExtremesAnywhere) {
  const Operator quantize(context_, "DynamicQuantizeLinear", {kFloat32});
  const auto run = [&](const std::vector<Real>& values) {
    const Tensor x = Guarded(Floats({std::ssize(values)}, values));
    std::vector<Tensor> results(3);
    quantize.Run(std::array{&x}, results);
    return results;
  };
  for (size_t length = 2; length < 70; ++length) {
    std::vector<Real> values(length, 1);
    values[length - 1] = length % 2 == 0 ? -102 : 408;
    values[length / 3] = length % 2 == 0 ? 408 : -102;
    const std::vector<Tensor> results = run(values);
    EXPECT_EQ(GetElement(results[1], 0), 2);
    EXPECT_EQ(GetElement(results[2], 0), 51);
    EXPECT_EQ(GetElement(results[0], length - 1), length % 2 == 0 ? 0 : 255);
  }
  EXPECT_EQ(GetElement(run({})[1], 0), 1);
  EXPECT_EQ(GetElement(run({0, -0.0})[1], 0), 1);
  for (const Real nan : {kNan, -kNan}) EXPECT_TRUE(std::isnan(GetElement(run({1, nan, -1})[1], 0)));
}

TEST_P(Quantizing, AddsAndMultipliesBytesToTheNearestCode) {
  for (int round = 0; round < 24; ++round) {
    const ElementType type = AnyByteType();
    const bool adds = round % 2 == 0;
    const int64_t length = Between(1, 200);
    const Tensor a = Codes(type, {2, length});
    const Tensor b = Codes(type, round % 3 == 0 ? Shape{2, 1} : a.shape());
    const std::array zeros = {Codes(type, {}), Codes(type, {}), Codes(type, {})};
    const double scale = round < 20 ? (adds ? 0.4375 : 5) : 0x1p-30;
    const Tensor result = RunNode(adds ? "com.microsoft::QLinearAdd" : "com.microsoft::QLinearMul",
                                  {a, Floats({}, {0.3125}), zeros[0], b, Floats({}, {0.1875}),
                                   zeros[1], Floats({}, {scale}), zeros[2]},
                                  round % 4 < 2 ? 1 : 8);
    const double low = type == kInt8 ? -128 : 0;
    for (size_t i = 0; i < a.size(); ++i) {
      const double x = (CodeAt(a, i) - CodeAt(zeros[0], 0)) * 0.3125;
      const double y =
          (CodeAt(b, BroadcastIndex(b.shape(), a.shape(), i)) - CodeAt(zeros[1], 0)) * 0.1875;
      const double exact =
          std::clamp((adds ? x + y : x * y) / scale + CodeAt(zeros[2], 0), low, low + 255);
      ASSERT_NEAR(CodeAt(result, i), exact, 0.501) << round;
    }
  }
}

TEST_P(Quantizing, ALookupTableGivesTheBitsOfTheComputedSigmoid) {
  for (const int64_t length : {1, 15, 63, 65, 1000}) {
    const Tensor x = Codes(AnyByteType(), {length});
    const std::vector inputs = {x, Floats({}, {0.04}), Codes(x.type(), {}), Floats({}, {0.004}),
                                Codes(x.type(), {})};
    EXPECT_TRUE(Same(RunNode("com.microsoft::QLinearSigmoid", inputs, 1),
                     RunNode("com.microsoft::QLinearSigmoid", inputs, 5)));
  }
}

// A tensor of a narrow type, packed one bit at a time.
Tensor Packed(ElementType type, const std::vector<int>& codes) {
  Tensor tensor(type, {std::ssize(codes)});
  auto* bytes = static_cast<uint8_t*>(tensor.mutable_data());
  std::fill_n(bytes, tensor.byte_size(), 0);
  const size_t bits = ElementBits(type);
  for (size_t bit = 0; bit < codes.size() * bits; ++bit)
    bytes[bit / 8] |= static_cast<uint8_t>(((codes[bit / bits] >> (bit % bits)) & 1) << (bit % 8));
  return tensor;
}

bool SameBytes(const Tensor& a, const Tensor& b) {
  return a.type() == b.type() && a.shape() == b.shape() &&
         std::equal(static_cast<const char*>(a.data()),
                    static_cast<const char*>(a.data()) + a.byte_size(),
                    static_cast<const char*>(b.data()));
}

TEST_P(Quantizing, SmallFloatsRoundToTheNearestEvenCode) {
  struct Format {
    ElementType type;
    int mantissa_bits;
    int bias;
    int largest_code;
  };
  for (const auto [type, mantissa_bits, bias, largest_code] : {Format{kFloat8E4M3FN, 3, 7, 126},
                                                               {kFloat8E4M3FNUZ, 3, 8, 127},
                                                               {kFloat8E5M2, 2, 15, 123},
                                                               {kFloat8E5M2FNUZ, 2, 16, 127},
                                                               {kFloat6E2M3, 3, 1, 31},
                                                               {kFloat6E3M2, 2, 3, 31},
                                                               {kFloat4E2M1, 1, 1, 7}}) {
    const auto value_of = [&, bits = mantissa_bits, least = 1 - bias - mantissa_bits](int code) {
      const int steps_up = std::max((code >> bits) - 1, 0);
      return std::ldexp(Real(code - (steps_up << bits)), least + steps_up);
    };
    std::vector<int> codes;
    std::vector<Real> exact;
    std::vector<Real> near;
    const auto add = [&, sign = 1 << (ElementBits(type) - 1)](Real value, int code) {
      const bool negates = code != 0 && codes.size() % 2 == 0;
      codes.push_back(code + (negates ? sign : 0));
      exact.push_back(negates ? -value_of(code) : value_of(code));
      near.push_back(negates ? -value : value);
    };
    for (int code = 0; code < largest_code; ++code) {
      // float32 cannot tell these neighbours from the tie.
      const Real tie = (value_of(code) + value_of(code + 1)) / 2;
      add(tie * (1 - 0x1p-40L), code);
      add(tie, code + code % 2);
      add(tie * (1 + 0x1p-40L), code + 1);
    }
    add(1e30L, largest_code);
    add(kInf, largest_code);
    const Shape shape{std::ssize(codes)};
    EXPECT_TRUE(SameBytes(CastTo(type, Make(kFloat64, shape, near)), Packed(type, codes)))
        << ToString(type);
    EXPECT_TRUE(Same(CastTo(kFloat32, Packed(type, codes)), Floats(shape, exact)))
        << ToString(type);
    if (ElementBits(type) != 8) continue;
    const Real beyond = type == kFloat8E5M2 ? kInf : kNan;
    EXPECT_TRUE(Same(CastTo(kFloat32, CastTo(type, Floats({3}, {1e30, -kInf, kNan}), false)),
                     Floats({3}, {beyond, -beyond, kNan})));
  }
}

TEST_P(Quantizing, ExponentsRoundAsAsked) {
  const Tensor x = Floats({7}, {0x1p-127L, 0x1.8p-127L, 1, 1.25, 1.5, 0x1.8p127L, kNan});
  const auto rounded = [&](const char* mode, int saturates) {
    return CastTo(kFloat32,
                  Run("Cast", {x}, {{"to", 24}, {"round_mode", mode}, {"saturate", saturates}}));
  };
  EXPECT_TRUE(Same(rounded("up", 1), Floats({7}, {0x1p-127L, 0x1p-126L, 1, 2, 2, 0x1p127L, kNan})));
  EXPECT_TRUE(
      Same(rounded("down", 1), Floats({7}, {0x1p-127L, 0x1p-127L, 1, 1, 1, 0x1p127L, kNan})));
  EXPECT_TRUE(
      Same(rounded("nearest", 0), Floats({7}, {0x1p-127L, 0x1p-126L, 1, 1, 2, kNan, kNan})));
}

TEST_P(Quantizing, AnyBitAboveTheLeastExponentRoundsUp) {
  std::vector<Real> values;
  for (int bit = 0; bit < 22; ++bit) values.push_back(0x1p-127L + std::ldexp(0x1p-149L, bit));
  const Tensor codes = Run("Cast", {Floats({22}, values)}, {{"to", 24}, {"round_mode", "up"}});
  EXPECT_TRUE(Same(CastTo(kFloat32, codes), Floats({22}, std::vector<Real>(22, 0x1p-126L))));
}

TEST_P(Quantizing, SmallIntegersArePackedAtEveryLength) {
  for (const ElementType type : {kInt4, kUint4, kInt2, kUint2}) {
    const int count = 1 << ElementBits(type);
    const int lowest = type == kInt4 || type == kInt2 ? -count / 2 : 0;
    for (const size_t length : {0, 1, 2, 3, 5, 31, 33, 64, 127, 129, 259, 1030}) {
      std::vector<int> codes;
      while (codes.size() < length)
        codes.push_back(static_cast<int>(Between(lowest, lowest + count - 1)));
      const Tensor values = Floats({std::ssize(codes)}, {codes.begin(), codes.end()});
      EXPECT_TRUE(Same(CastTo(kFloat32, Packed(type, codes)), values));
      EXPECT_TRUE(SameBytes(CastTo(type, values), Packed(type, codes)));
    }
    EXPECT_TRUE(SameBytes(Run("QuantizeLinear", {Floats({3}, {-99, 99, 1.5}), Floats({}, {3})},
                              {{"output_dtype", static_cast<int64_t>(type)}}),
                          Packed(type, {lowest, lowest + count - 1, 0})));
  }
}

}  // namespace
}  // namespace lanewise
