// Products and convolutions of bytes, against sums taken one term at a time.
#include <algorithm>
#include <array>
#include <cmath>

#include "tests/support/variants.h"

namespace lanewise {
namespace {

// Sums wrap like int32.
Tensor SumsOfProducts(const Tensor& a, const Tensor& b, const Tensor& a_zero,
                      const Tensor& b_zero) {
  const auto rows = static_cast<size_t>(a.shape()[0]);
  const auto depth = static_cast<size_t>(a.shape()[1]);
  const auto columns = static_cast<size_t>(b.shape()[1]);
  std::vector<int> centred(b.size());
  for (size_t i = 0; i < centred.size(); ++i)
    centred[i] = CodeAt(b, i) - CodeAt(b_zero, i % columns);
  std::vector<int32_t> sums(rows * columns);
  for (size_t i = 0; i < rows * depth; ++i) {
    const int64_t factor = CodeAt(a, i) - CodeAt(a_zero, i / depth);
    int32_t* row = sums.data() + i / depth * columns;
    const int* weights = centred.data() + i % depth * columns;
    for (size_t j = 0; j < columns; ++j)
      row[j] = static_cast<int32_t>(row[j] + factor * weights[j]);
  }
  return Tensor::From<int32_t>({a.shape()[0], b.shape()[1]}, sums);
}

// The documented rounding. Sum i is in the column i / inner % columns.
Tensor Requantized(const Tensor& sums, size_t inner, float a_scale, const Tensor& b_scales,
                   float scale, const Tensor& zero_point) {
  Tensor codes(zero_point.type(), sums.shape());
  const float low = codes.type() == kInt8 ? -128 : 0;
  for (size_t i = 0; i < sums.size(); ++i) {
    const float factor = a_scale * b_scales.values<float>()[i / inner % b_scales.size()] / scale;
    const float code = std::nearbyint(static_cast<float>(sums.values<int32_t>()[i]) * factor) +
                       static_cast<float>(CodeAt(zero_point, 0));
    static_cast<uint8_t*>(codes.mutable_data())[i] =
        static_cast<uint8_t>(static_cast<int>(std::clamp(code, low, low + 255)));
  }
  return codes;
}

class IntegerProducts : public VariantTest {
 protected:
  // At random: no zero point, a scalar one, or a list of `count`.
  Tensor ZeroPoints(ElementType type, int64_t count) {
    const int64_t kind = Between(0, 3);
    return kind < 2 ? Tensor() : Codes(type, kind == 2 ? Shape() : Shape{count});
  }

  // Small weights suit the saturating instructions, and a few large ones need extra steps.
  Tensor Weights(ElementType type, const Shape& shape) {
    const int64_t kind = Between(0, 3);
    return kind == 0 ? Codes(type, shape)
                     : Codes(type, shape, kind == 1 ? 1 << 30 : 150, kind == 3 ? 60 : 20);
  }

  void CheckProduct(int64_t rows, int64_t depth, int64_t columns) {
    const Tensor a = Codes(AnyByteType(), {rows, depth});
    const Tensor b = Weights(AnyByteType(), {depth, columns});
    const Tensor a_zero = ZeroPoints(a.type(), rows);
    const Tensor b_zero = ZeroPoints(b.type(), columns);
    const size_t first_constant = std::array<size_t, 4>{1, 1, 1, 4}[random_() % 4];
    ASSERT_TRUE(Same(RunNode("MatMulInteger", {a, b, a_zero, b_zero}, first_constant),
                     SumsOfProducts(a, b, a_zero, b_zero)))
        << ToString(a) << " by " << ToString(b);
  }

  Tensor Scales(const Shape& shape) {
    Tensor scales(kFloat32, shape);
    for (float& scale : scales.mutable_values<float>())
      scale = static_cast<float>(Between(100, 999)) / 1e5f;
    return scales;
  }

  struct Geometry {
    Shape input;
    Shape weights;
    int64_t groups;
    Ints strides;
    Ints dilations;
    Ints pads;

    Attributes attributes() const {
      return {{"group", groups}, {"strides", strides}, {"dilations", dilations}, {"pads", pads}};
    }
  };

  Geometry AnyGeometry() {
    const int64_t kind = Between(0, 3);
    const bool is_depthwise = kind == 0;
    const int64_t groups = is_depthwise ? Between(2, 70) : kind == 1 ? Between(2, 3) : 1;
    const int64_t inputs = is_depthwise ? 1 : Between(1, 9);
    Geometry geometry{{Between(1, 2), groups * inputs},
                      {groups * (is_depthwise ? Between(2, 4) / 2 : Between(1, 36)), inputs},
                      groups};
    const int64_t rank = Between(1, 3);
    Ints pads_after;
    for (int64_t axis = 0; axis < rank; ++axis) {
      const int64_t taps = Between(1, rank == 1 ? 5 : rank == 2 ? 3 : 2);
      const int64_t dilation = Between(0, 3) == 0 ? Between(2, 7) : 1;
      geometry.weights.push_back(taps);
      geometry.dilations.push_back(dilation);
      geometry.strides.push_back(Between(0, 2) == 0 ? Between(2, 5) : 1);
      geometry.pads.push_back(Between(0, 2) / 2 * Between(1, 2));
      pads_after.push_back(Between(0, 2) / 2 * Between(1, 2));
      geometry.input.push_back((taps - 1) * dilation +
                               Between(1, axis + 1 == rank ? 36 / rank / rank : 2));
    }
    geometry.pads.insert(geometry.pads.end(), pads_after.begin(), pads_after.end());
    return geometry;
  }

  // The float64 Conv has its own scalar reference, and is exact for such small integers.
  static Tensor SumsOfConv(const Geometry& geometry, const Tensor& x, const Tensor& w,
                           const Tensor& x_zero, const Tensor& w_zero, const Tensor& bias) {
    const auto centred = [](const Tensor& codes, const Tensor& zero_points) {
      std::vector<double> values(codes.size());
      const size_t each = values.size() / static_cast<size_t>(codes.shape()[0]);
      for (size_t i = 0; i < values.size(); ++i)
        values[i] = CodeAt(codes, i) - CodeAt(zero_points, i / each);
      return Tensor::From<double>(codes.shape(), values);
    };
    const Context plain({.isa = AvailableIsas().front(), .threads = 1});
    const Tensor addend = bias.defined() ? Call(plain, "Cast", {bias}, {{"to", 11}}) : bias;
    return Call(plain, "Cast",
                {Call(plain, "Conv", {centred(x, x_zero), centred(w, w_zero), addend},
                      geometry.attributes())},
                {{"to", 6}});
  }

  void CheckConv(const Geometry& geometry) {
    const Tensor x = Codes(AnyByteType(), geometry.input);
    const Tensor w = Weights(AnyByteType(), geometry.weights);
    const int64_t outputs = geometry.weights[0];
    const Tensor x_zero = Codes(x.type(), {});
    Tensor w_zero = ZeroPoints(w.type(), outputs);
    const size_t first_constant = Between(0, 3) == 0 ? 9 : 1;
    SCOPED_TRACE(ToString(x) + " by " + ToString(w));
    if (Between(0, 1) == 0) {
      ASSERT_TRUE(Same(
          RunNode("ConvInteger", {x, w, x_zero, w_zero}, first_constant, geometry.attributes()),
          SumsOfConv(geometry, x, w, x_zero, w_zero, {})));
      return;
    }
    if (!w_zero.defined()) w_zero = Make(w.type(), {}, {w.type() == kInt8 ? 0.0L : 128});
    const Tensor w_scale = Scales({outputs});
    const Tensor y_zero = Codes(AnyByteType(), {});
    const Tensor bias = Uniform(kInt32, {outputs}, random_, 5000);
    const Tensor sums = SumsOfConv(geometry, x, w, x_zero, w_zero, bias);
    ASSERT_TRUE(Same(RunNode("QLinearConv",
                             {x, Floats({}, {0.5}), x_zero, w, w_scale, w_zero, Floats({}, {0.375}),
                              y_zero, bias},
                             first_constant, geometry.attributes()),
                     Requantized(sums, static_cast<size_t>(sums.shape().Product(2, sums.rank())),
                                 0.5, w_scale, 0.375, y_zero)));
  }
};
LANEWISE_ON_EACH_VARIANT(IntegerProducts);

TEST_P(IntegerProducts, AreExactAtEveryTail) {
  for (int64_t rows = 0; rows <= 13; ++rows) CheckProduct(rows, 24, 70);
  for (int64_t depth = 0; depth <= 18; ++depth) CheckProduct(7, depth, 19);
  for (int64_t columns = 0; columns <= 81; ++columns) CheckProduct(6, 16, columns);
  for (int round = 0; round < 20; ++round)
    CheckProduct(Between(1, 20), Between(1, 100), Between(1, 140));

  const Isa isa = GetParam().isa;
  const bool has_dot = GetParam().cpu_features || isa == Isa::kSve;
  const bool saturates = !has_dot && isa != Isa::kBaseline && isa != Isa::kNeon;
  EXPECT_EQ(methods_.contains("int8 dot products"), has_dot);
  EXPECT_EQ(methods_.contains("int8 as int16"), !has_dot);
  EXPECT_EQ(methods_.contains("int8 by 2"), saturates);
  EXPECT_EQ(methods_.contains("int8 by 4"), saturates);
}

TEST_P(IntegerProducts, AreExactInBlocksAndOnThreads) {
  threads_ = 2;
  CheckProduct(600, 9, 300);
  CheckProduct(7, 2100, 200);
}

TEST_P(IntegerProducts, NeverSaturate) {
  // One weight in each `period` is extreme. The periods differ so that each method of multiplying
  // bytes meets extreme weights.
  for (const int64_t period : {1, 2, 61, 509}) {
    for (const Real extreme : {-128, 127}) {
      std::vector<Real> weights(64 * 48, period == 61 ? extreme / 2 : 0);
      for (size_t i = 0; i < weights.size(); i += static_cast<size_t>(period))
        weights[i] = weights[(i + 48) % weights.size()] = extreme;
      const Tensor a = Make(kUint8, {7, 64}, std::vector<Real>(7 * 64, 255));
      const Tensor b = Make(kInt8, {64, 48}, weights);
      EXPECT_TRUE(Same(RunNode("MatMulInteger", {a, b}, 1), SumsOfProducts(a, b, {}, {})))
          << period;
    }
  }
}

TEST_P(IntegerProducts, WeightsAtTheLimitOfSixteenBitsAreExact) {
  const Tensor a = Make(kUint8, {6, 256}, std::vector<Real>(6 * 256, 255));
  // Where the other weights are 0, four depths share a 16-bit lane. Where they are 40, four could
  // saturate it, so only two do.
  for (const Real usual : {0, 40}) {
    for (const Real total : {128, 129, -128, -129}) {
      std::vector<Real> weights(256 * 16, usual);
      const Real half = std::trunc(total / 2);
      weights[0] = weights[1] = half;
      weights[16] = weights[4 * 16 + 1] = total - half;
      const Tensor b = Make(kInt8, {256, 16}, weights);
      EXPECT_TRUE(Same(RunNode("MatMulInteger", {a, b}, 1), SumsOfProducts(a, b, {}, {}))) << total;
    }
  }
}

TEST_P(IntegerProducts, WrapInInt32) {
  constexpr int64_t kDepth = 70'000;
  Tensor a(kUint8, {1, kDepth});
  Tensor b(kInt8, {kDepth, 1});
  std::ranges::fill(a.mutable_values<uint8_t>(), 255);
  std::ranges::fill(b.mutable_values<int8_t>(), -128);
  EXPECT_EQ(RunNode("MatMulInteger", {a, b}, 1).values<int32_t>()[0],
            static_cast<int32_t>(kDepth * 255 * -128));
}

TEST_P(IntegerProducts, RequantizeByColumn) {
  for (int round = 0; round < 30; ++round) {
    const int64_t columns = Between(1, 90);
    const Tensor a = Codes(AnyByteType(), {Between(1, 14), Between(1, 20)});
    const Tensor b = Weights(kInt8, {a.shape()[1], columns});
    const Tensor a_zero = Codes(a.type(), {});
    const Tensor b_zero = round % 3 == 0 ? Codes(kInt8, {columns}) : Make(kInt8, {}, {0});
    const Tensor b_scale = Scales({columns});
    const Tensor y_zero = Codes(AnyByteType(), {});
    // The tiny scale takes values far beyond int32.
    const float scale = round % 5 == 0 ? 1e-20f : 0.25f;
    ASSERT_TRUE(Same(
        RunNode("QLinearMatMul",
                {a, Floats({}, {0.5}), a_zero, b, b_scale, b_zero, Floats({}, {scale}), y_zero}, 1),
        Requantized(SumsOfProducts(a, b, a_zero, b_zero), 1, 0.5, b_scale, scale, y_zero)));
  }
}

TEST_P(IntegerProducts, BatchesBroadcastWithTheirOwnZeroPoints) {
  const Tensor a = Codes(kUint8, {2, 1, 7, 5});
  const Tensor b = Codes(kInt8, {3, 5, 18});
  const Tensor a_zero = Codes(kUint8, {2, 1, 7, 1});
  const Tensor b_zero = Codes(kInt8, {3, 1, 18});
  const Tensor sums = RunNode("MatMulInteger", {a, b, a_zero, b_zero}, 4);
  ASSERT_EQ(sums.shape(), (Shape{2, 3, 7, 18}));
  const auto part = [](const Tensor& whole, size_t index, const Shape& shape) {
    const size_t bytes = ByteCount(whole.type(), static_cast<size_t>(shape.element_count()));
    return Tensor::Borrow(whole.type(), shape,
                          static_cast<const char*>(whole.data()) + index * bytes, bytes);
  };
  for (size_t i = 0; i < 6; ++i) {
    EXPECT_TRUE(Same(part(sums, i, {7, 18}),
                     SumsOfProducts(part(a, i / 3, {7, 5}), part(b, i % 3, {5, 18}),
                                    part(a_zero, i / 3, {7}), part(b_zero, i % 3, {18}))));
  }
}

TEST_P(IntegerProducts, ConvolutionsOfAnyGeometry) {
  for (int round = 0; round < 60; ++round) CheckConv(AnyGeometry());
}

TEST_P(IntegerProducts, ConvolutionsInBlocksAndOnThreads) {
  threads_ = 2;
  CheckConv({{1, 8, 24, 25}, {40, 8, 3, 3}, 1, {1, 1}, {1, 1}, {1, 1, 1, 1}});
  CheckConv({{1, 200, 3, 41}, {200, 1, 3, 3}, 200, {1, 1}, {1, 1}, {1, 1, 1, 1}});
}

TEST_P(IntegerProducts, HugeDilationsTakeLittleMemory) {
  constexpr int64_t kFar = 1 << 30;
  for (const int64_t groups : {1, 2}) {
    CheckConv({{1, 2, 3, 5},
               {2, 2 / groups, 3, 3},
               groups,
               {1, 1},
               {kFar, kFar},
               {kFar, kFar, kFar, kFar}});
  }
}

}  // namespace
}  // namespace lanewise
