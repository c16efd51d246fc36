// The kernels behind LSTM, GridSample, Col2Im, NonMaxSuppression, Det and the running totals, at
// every tail length and against unmapped pages. tests/python has their attributes.
#include <cmath>
#include <utility>

#include "tests/support/guarded_buffer.h"
#include "tests/support/testing.h"

namespace lanewise {
namespace {

class Assorted : public IsaTest {
 protected:
  Tensor Values(ElementType type, const Shape& shape, double scale = 1) {
    return Guarded(Uniform(type, shape, random_, scale));
  }

  testing::AssertionResult Gives(std::string_view op, const std::vector<Tensor>& inputs,
                                 const Attributes& attributes, const Shape& shape,
                                 const std::vector<Real>& expected) {
    std::vector<ElementType> types;
    std::vector<const Tensor*> pointers;
    for (const Tensor& input : inputs) {
      types.push_back(input.type());
      pointers.push_back(&input);
    }
    Tensor result = Values(types[0], shape);
    Operator(context_, op, types, attributes).Run(pointers, {&result, 1});
    return Near(result, Make(types[0], shape, expected), types[0] == kFloat32 ? 1e-5 : 1e-13)
           << " for " << ToString(inputs[0]);
  }
};
LANEWISE_ON_EACH_ISA(Assorted);

TEST_P(Assorted, LstmOnOneSequence) {
  const auto sigmoid = [](double x) { return 1 / (1 + std::exp(-x)); };
  for (const size_t units : {1, 3, 7, 8, 15, 17, 33, 64, 65, 79, 100}) {
    const auto count = static_cast<int64_t>(units);
    const std::vector inputs = {Values(kFloat32, {3, 1, 1}), Values(kFloat32, {1, 4 * count, 1}),
                                Values(kFloat32, {1, 4 * count, count}, 0.3)};
    const std::vector<double> x = Doubles(inputs[0]), w = Doubles(inputs[1]),
                              r = Doubles(inputs[2]);
    std::vector<double> hidden(units), memory(units);
    std::vector<Real> expected;
    for (const double input : x) {
      std::vector<double> sums(4 * units);
      for (size_t i = 0; i < r.size(); ++i) sums[i / units] += r[i] * hidden[i % units];
      for (size_t u = 0; u < units; ++u) {
        const auto gate = [&](size_t which) {
          return sums[which * units + u] + input * w[which * units + u];
        };
        memory[u] = sigmoid(gate(2)) * memory[u] + sigmoid(gate(0)) * std::tanh(gate(3));
        expected.push_back(hidden[u] = sigmoid(gate(1)) * std::tanh(memory[u]));
      }
    }
    EXPECT_TRUE(Gives("LSTM", inputs, {}, {3, 1, 1, count}, expected)) << units;
  }
}

TEST_P(Assorted, SamplingAlongALine) {
  for (const ElementType type : {kFloat32, kFloat64}) {
    for (int64_t size = 1; size <= 70; ++size) {
      const auto [channels, points] = size % 2 == 0 ? std::pair<int64_t, int64_t>(size, 3)
                                                    : std::pair<int64_t, int64_t>(2, size);
      const std::vector inputs = {Values(type, {1, channels, 5}),
                                  Values(type, {1, points, 1}, 1.7)};
      std::vector<Real> expected;
      for (size_t channel = 0; std::cmp_less(channel, channels); ++channel) {
        for (const double point : Doubles(inputs[1])) {
          Real& sum = expected.emplace_back(0);
          for (size_t pixel = 0; pixel < 5; ++pixel)
            sum += GetElement(inputs[0], 5 * channel + pixel) *
                   std::max(0.0, 1 - std::abs(2 * point + 2 - static_cast<double>(pixel)));
        }
      }
      EXPECT_TRUE(
          Gives("GridSample", inputs, {{"align_corners", 1}}, {1, channels, points}, expected));
    }
  }
}

TEST_P(Assorted, SamplingReachesEveryPixelOfALongLine) {
  constexpr int64_t kLast = 1 << 16;
  std::vector<Real> centres;
  for (int64_t pixel = 0; pixel <= kLast; ++pixel) centres.push_back(Real{2} * pixel / kLast - 1);
  for (const ElementType type : {kFloat32, kFloat64}) {
    for (const int64_t channels : {1, 6}) {
      const Tensor image = Values(type, {1, channels, kLast + 1});
      for (const char* mode : {"linear", "nearest", "cubic"})
        EXPECT_TRUE(Same(Run("GridSample", {image, Make(type, {1, kLast + 1, 1}, centres)},
                             {{"align_corners", 1}, {"mode", mode}}),
                         image))
            << mode;
    }
  }
}

TEST_P(Assorted, APointOutsideReadsNoPixel) {
  for (const int64_t channels : {1, 20}) {
    const Tensor image =
        Floats({1, channels, 2}, std::vector<Real>(2 * static_cast<size_t>(channels), kInf));
    const Tensor grid = Floats({1, 5, 1}, {kNan, kInf, -kInf, 1e30, -3});
    for (const char* mode : {"linear", "nearest"})
      EXPECT_EQ(Doubles(Run("GridSample", {image, grid}, {{"mode", mode}})),
                std::vector<double>(5 * static_cast<size_t>(channels)));
  }
}

TEST_P(Assorted, FoldingPatches) {
  for (const ElementType type : {kFloat32, kFloat64}) {
    for (int64_t windows = 1; windows <= 35; ++windows) {
      const int64_t stride = 1 + windows % 3;
      const int64_t width = (windows - 1) * stride + 3;
      const Tensor patches = Values(type, {1, 3, windows});
      std::vector<Real> expected(static_cast<size_t>(width));
      for (int64_t i = 0; i < 3 * windows; ++i)
        expected[static_cast<size_t>(i % windows * stride + i / windows)] +=
            GetElement(patches, static_cast<size_t>(i));
      EXPECT_TRUE(Gives("Col2Im", {patches, List({width}), List({3})}, {{"strides", Ints{stride}}},
                        {1, 1, width}, expected));
    }
  }
}

TEST_P(Assorted, EachKeptBoxSuppressesItsTwin) {
  for (int64_t count = 1; count <= 40; ++count) {
    std::vector<Real> boxes, scores;
    for (int64_t i = 0; i < 2 * count; ++i) {
      const auto x = static_cast<Real>(i % count);
      boxes.insert(boxes.end(), {0, x, 1, x + (i < count ? 1 : 0.875)});
      scores.push_back(static_cast<Real>(-i));
    }
    const auto kept = [&](Real threshold) {
      return Run("NonMaxSuppression",
                 {Guarded(Floats({1, 2 * count, 4}, boxes)),
                  Guarded(Floats({1, 1, 2 * count}, scores)), List({99}), Floats({}, {threshold})})
          .shape()[0];
    };
    EXPECT_EQ(kept(0.75), count);
    EXPECT_EQ(kept(0.875), 2 * count);
  }
}

TEST_P(Assorted, DeterminantOfTheIdentityPlusAnOuterProduct) {
  for (const ElementType type : {kFloat32, kFloat64}) {
    for (size_t order = 1; order <= 35; ++order) {
      const auto side = static_cast<int64_t>(order);
      const std::vector<double> u = Doubles(Values(type, {side}, 0.4)),
                                v = Doubles(Values(type, {side}, 0.4));
      std::vector<Real> matrix;
      Real determinant = 1;
      // The rows are in reverse order, so that pivoting has to exchange them.
      for (size_t row = order; row-- > 0; determinant += u[row] * v[row]) {
        for (size_t column = 0; column < order; ++column)
          matrix.push_back((row == column ? 1 : 0) + u[row] * v[column]);
      }
      EXPECT_TRUE(Gives("Det", {Guarded(Make(type, {side, side}, matrix))}, {}, {},
                        {order / 2 % 2 == 0 ? determinant : -determinant}));
    }
  }
}

TEST_P(Assorted, RunningProductsAndLogSums) {
  for (int64_t width = 1; width <= 35; ++width) {
    const Shape shape{6, width};
    const Tensor x = Values(width % 2 == 0 ? kFloat32 : kFloat64, shape);
    for (const int64_t axis : {0, 1}) {
      std::vector<Real> products(x.size()), logs(x.size());
      Shape kept;
      for (const std::vector<size_t>& line : Groups(shape, {axis}, kept)) {
        Real product = 1, sum = 0;
        for (const size_t i : line) {
          products[i] = product *= GetElement(x, i);
          logs[i] = std::log(sum += std::exp(GetElement(x, i)));
        }
      }
      EXPECT_TRUE(Gives("CumProd", {x, List({axis})}, {}, shape, products));
      EXPECT_TRUE(Gives("LogCumSumExp", {x}, {{"axis", axis}}, shape, logs));
    }
  }
}

}  // namespace
}  // namespace lanewise
