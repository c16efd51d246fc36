// Convolutions and pools, against loops that follow the specification.
#include <algorithm>
#include <array>
#include <cmath>
#include <span>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include "tests/support/guarded_buffer.h"
#include "tests/support/model_builder.h"
#include "tests/support/testing.h"

namespace lanewise {
namespace {

Ints Coordinates(size_t index, std::span<const int64_t> dims) {
  Ints coordinates(dims.size());
  for (size_t axis = dims.size(); axis-- > 0; index /= static_cast<size_t>(dims[axis]))
    coordinates[axis] = static_cast<int64_t>(index) % dims[axis];
  return coordinates;
}

struct Geometry {
  Ints extents, taps, strides, dilations, pads;

  Attributes attributes() const {
    return {{"kernel_shape", taps}, {"strides", strides}, {"dilations", dilations}, {"pads", pads}};
  }
  int64_t Room(size_t i) const {
    return extents[i] + pads[i] + pads[taps.size() + i] - (taps[i] - 1) * dilations[i] - 1;
  }
  Ints Outputs() const {
    Ints outputs;
    for (size_t i = 0; i < taps.size(); ++i) outputs.push_back(Room(i) / strides[i] + 1);
    return outputs;
  }
  // Calls visit(output pixel, tap, input pixel) for each tap that is not in the padding.
  template <class Visit>
  void ForEachTap(const Visit& visit) const {
    const Ints outputs = Outputs();
    for (size_t pixel = 0; pixel < Count(outputs); ++pixel) {
      for (size_t tap = 0; tap < Count(taps); ++tap) {
        const Ints at = Coordinates(pixel, outputs);
        const Ints step = Coordinates(tap, taps);
        int64_t source = 0;
        for (size_t i = 0; i < taps.size() && source >= 0; ++i) {
          const int64_t x = at[i] * strides[i] + step[i] * dilations[i] - pads[i];
          source = x < 0 || x >= extents[i] ? -1 : source * extents[i] + x;
        }
        if (source >= 0) visit(pixel, tap, static_cast<size_t>(source));
      }
    }
  }
  static size_t Count(const Ints& dims) { return static_cast<size_t>(Shape(dims).element_count()); }
};

Shape Image(int64_t first, int64_t second, const Ints& extents) {
  Shape shape{first, second};
  for (const int64_t extent : extents) shape.push_back(extent);
  return shape;
}

Tensor FromDoubles(ElementType type, const Shape& shape, const std::vector<double>& values) {
  return Make(type, shape, {values.begin(), values.end()});
}

class Windows : public IsaTest {
 protected:
  int64_t Between(int64_t low, int64_t high) {
    return low + static_cast<int64_t>(random_() % static_cast<uint64_t>(high - low + 1));
  }

  Geometry RandomGeometry(size_t rank) {
    Geometry g{.pads = Ints(2 * rank)};
    for (size_t i = 0; i < rank; ++i) {
      g.taps.push_back(Between(1, 3));
      g.strides.push_back(Between(1, 4) == 1 ? Between(2, 3) : 1);
      g.dilations.push_back(Between(1, 4) == 1 ? 2 : 1);
      g.pads[i] = Between(0, 2);
      g.pads[rank + i] = Between(0, 2);
      g.extents.push_back(Between(1, i + 1 == rank ? 12 : 4));
      g.extents[i] -= std::min<int64_t>(g.Room(i), 0);
    }
    return g;
  }

  // Small whole numbers, whose sums are exact.
  Tensor Whole(ElementType type, const Shape& shape) {
    return Guarded(
        Run("Cast", {Uniform(kInt8, shape, random_, 3)}, {{"to", static_cast<int64_t>(type)}}));
  }

  // The reference for Conv and ConvTranspose. Both pair the same pixels through the same taps, with
  // input and output exchanged.
  static Tensor Convolve(const Geometry& g, const Tensor& data, const Tensor& weights,
                         const Tensor& bias, size_t groups, bool transposed) {
    const std::vector<double> x = Doubles(data);
    const std::vector<double> w = Doubles(weights);
    const auto batch = static_cast<size_t>(data.shape()[0]);
    const auto filters = static_cast<size_t>(weights.shape()[0]);
    const auto depth = static_cast<size_t>(weights.shape()[1]);
    const size_t wide = Geometry::Count(g.extents);
    const size_t narrow = Geometry::Count(g.Outputs());
    const size_t taps = Geometry::Count(g.taps);
    const Shape shape =
        Image(data.shape()[0], bias.shape()[0], transposed ? g.extents : g.Outputs());
    std::vector<double> y;
    for (size_t i = 0; i < batch * bias.size(); ++i)
      y.insert(y.end(), transposed ? wide : narrow,
               static_cast<double>(GetElement(bias, i % bias.size())));
    g.ForEachTap([&](size_t pixel, size_t tap, size_t source) {
      for (size_t i = 0; i < batch * filters; ++i) {
        const size_t first = i / (filters / groups) * depth * wide + source;
        const double* weight = &w[i % filters * depth * taps + tap];
        const double* from = x.data();
        double* to = y.data();
        for (size_t c = 0; c < depth; ++c)
          to[transposed ? first + c * wide : i * narrow + pixel] +=
              weight[c * taps] * from[transposed ? i * narrow + pixel : first + c * wide];
      }
    });
    return FromDoubles(data.type(), shape, y);
  }

  // Relu of a Conv, in a model whose input or output has its channels last if the flag says so.
  // With `output_last`, the Conv's own result is also added as a residual. The arguments and the
  // result of this function always have their channels first.
  Tensor ConvolveInOrder(const Tensor& data, const Tensor& weights, const Tensor& bias,
                         const Attributes& attributes, bool input_last, bool output_last) {
    Ints to_last{0};
    Ints to_first{0, static_cast<int64_t>(data.rank()) - 1};
    for (int64_t axis = 2; axis < static_cast<int64_t>(data.rank()); ++axis) {
      to_last.push_back(axis);
      to_first.push_back(axis - 1);
    }
    to_last.push_back(1);
    const auto transposed = [&](const Tensor& image, const Ints& order) {
      return Guarded(Run("Transpose", {image}, {{"perm", order}}));
    };
    ModelBuilder model;
    model.Input("x").Initializer("w", weights).Initializer("b", bias);
    NamedTensors inputs{{"x", input_last ? transposed(data, to_last) : data}};
    if (input_last) model.Node("Transpose", {"x"}, {"image"}, {{"perm", to_first}});
    model.Node("Conv", {input_last ? "image" : "x", "w", "b"}, {"c"}, attributes);
    if (!output_last)
      return model.Node("Relu", {"c"}, {"y"}).Output("y").Load(options()).Run(inputs)[0];
    inputs["r"] = transposed(Run("Conv", {data, weights, bias}, attributes), to_last);
    model.Input("r").Node("Transpose", {"r"}, {"residual"}, {{"perm", to_first}});
    model.Node("Add", {"c", "residual"}, {"s"}).Node("Relu", {"s"}, {"z"});
    model.Node("Transpose", {"z"}, {"y"}, {{"perm", to_last}}).Output("y");
    return transposed(model.Load(options()).Run(inputs)[0], to_first);
  }

  void ExpectRightInEachOrder(const Geometry& g, int64_t groups, int64_t depth, int64_t filters) {
    const Tensor weights = Whole(kFloat32, Image(filters, depth, g.taps));
    const Tensor bias = Whole(kFloat32, {filters});
    const Tensor data = Whole(kFloat32, Image(2, depth * groups, g.extents));
    const Tensor sums = Convolve(g, data, weights, bias, static_cast<size_t>(groups), false);
    Attributes attributes = g.attributes();
    attributes["group"] = groups;
    for (const bool input_last : {false, true}) {
      for (const bool output_last : {false, true}) {
        EXPECT_TRUE(Same(ConvolveInOrder(data, weights, bias, attributes, input_last, output_last),
                         Run("Relu", {output_last ? Run("Add", {sums, sums}) : sums})))
            << ToString(data) << " by " << ToString(weights) << " " << input_last << " "
            << output_last;
      }
    }
  }

  Session WithConstantWeights(const std::string& op, const Tensor& weights, const Tensor& bias,
                              const Attributes& attributes) const {
    return ModelBuilder(22)
        .Input("x", weights.type())
        .Initializer("w", weights)
        .Initializer("b", bias)
        .Node(op, {"x", "w", "b"}, {"y"}, attributes)
        .Output("y")
        .Load(options());
  }
};
LANEWISE_ON_EACH_ISA(Windows);

// Rows this long are convolved in boxes, by planes, or by the tiles for the usual depthwise
// windows.
TEST_P(Windows, ConvolutionsOfLongRowsInEitherOrder) {
  for (size_t trial = 0; trial < 96; ++trial) {
    Geometry g = RandomGeometry(1 + trial % 3);
    g.taps.back() = std::array{1, 2, 3, 3, 3, 5, 5, 7}[trial % 8];
    g.extents.back() = trial % 12 == 0 ? Between(900, 2000) : Between(20, 70);
    const bool depthwise = trial % 4 >= 2;
    const int64_t groups = depthwise ? Between(2, 21) : Between(1, 3);
    const int64_t depth = depthwise ? 1 : trial % 24 == 4 ? 100 : Between(1, 9);
    const int64_t filters = groups * (depthwise ? 1 : Between(1, trial % 2 == 0 ? 6 : 26));
    ExpectRightInEachOrder(g, groups, depth, filters);
  }
}

// These images are large enough for tiles of several rows, and have enough output channels for
// several panels of weights.
TEST_P(Windows, ConvolutionsOfLargeImagesInEitherOrder) {
  for (size_t trial = 0; trial < 36; ++trial) {
    const int64_t taps = std::array{3, 1, 3, 5, 3, 7}[trial % 6];
    const int64_t stride = trial % 5 == 4 ? 2 : 1;
    const Geometry g{{Between(7, 15) * stride, Between(16, 50) * stride},
                     {taps, taps},
                     {stride, stride},
                     {1, 1},
                     {taps / 2, taps / 2, Between(0, taps / 2), Between(0, taps / 2)}};
    const bool depthwise = trial / 6 % 2 == 0;
    const int64_t groups = depthwise ? Between(1, 37) : 1;
    const int64_t filters = depthwise ? groups : Between(1, taps < 5 ? 80 : 10);
    const int64_t depth = depthwise ? 1 : Between(1, 3);
    ExpectRightInEachOrder(g, groups, depth, filters);
  }
}

TEST_P(Windows, ConvolutionsWhoseLastFiltersFillLittleOfAVector) {
  for (const int64_t filters : {7, 20, 36, 40, 67, 72}) {
    const Geometry g{{4, 57}, {3, 3}, {1, 1}, {1, 1}, {1, 1, 1, 0}};
    ExpectRightInEachOrder(g, 1, 7, filters);
  }
}

TEST_P(Windows, DepthwiseThreeByThreeWithEachEdgePaddedOrNot) {
  for (int64_t trial = 0; trial < 96; ++trial) {
    const int64_t stride = 1 + trial / 16 % 2;
    const Geometry g{{Between(3, 19), Between(3, 19)},
                     {3, 3},
                     {stride, stride},
                     {1, 1},
                     {trial % 2, trial / 2 % 2, trial / 4 % 2, trial / 8 % 2}};
    const int64_t channels = Between(8, 41);
    ExpectRightInEachOrder(g, channels, 1, channels);
    // Taps in the padding must be skipped: an infinite weight times zero would give NaN.
    Tensor weights = Whole(kFloat32, Image(channels, 1, g.taps));
    SetElement(weights, static_cast<size_t>(trial % 9), HUGE_VAL);
    const Tensor bias = Whole(kFloat32, {channels});
    const Tensor data = Whole(kFloat32, Image(1, channels, g.extents));
    Attributes attributes = g.attributes();
    attributes["group"] = channels;
    EXPECT_TRUE(Same(Run("Conv", {data, weights, bias}, attributes),
                     Convolve(g, data, weights, bias, bias.size(), false)))
        << trial;
  }
}

TEST_P(Windows, OneTapWithPaddingOnAnySide) {
  for (int64_t trial = 0; trial < 16; ++trial) {
    // The last trials have several boxes, of which some are all padding.
    const int64_t most = trial < 14 ? 3 : 90;
    const Geometry g{{Between(1, 9), Between(20, 40)},
                     {1, 1},
                     {1, 1},
                     {1, 1},
                     {Between(0, most), Between(0, most), Between(0, most), Between(0, most)}};
    const int64_t groups = Between(1, 2);
    ExpectRightInEachOrder(g, groups, Between(18, 24),
                           groups * (trial < 14 ? Between(17, 40) : 17));
  }
}

TEST_P(Windows, ConvTransposeOfFewOutputsInSeveralBands) {
  for (const auto& [g, groups] :
       {std::pair{Geometry{{122, 131}, {4, 3}, {2, 2}, {1, 1}, {1, 0, 1, 0}}, 1},
        {Geometry{{40002}, {9}, {3}, {2}, {5, 0}}, 2}}) {
    const Tensor weights = Whole(kFloat32, Image(2 * groups, 3, g.taps));
    const Tensor bias = Whole(kFloat32, {3 * groups});
    const Tensor data = Whole(kFloat32, Image(1, 2 * groups, g.Outputs()));
    Attributes attributes = g.attributes();
    attributes["group"] = groups;
    EXPECT_TRUE(Near(Run("ConvTranspose", {data, weights, bias}, attributes),
                     Convolve(g, data, weights, bias, static_cast<size_t>(groups), true), 0));
  }
}

TEST_P(Windows, ConvAndConvTransposeOfRandomGeometries) {
  for (size_t trial = 0; trial < 150; ++trial) {
    const ElementType type =
        std::array{kFloat32, kFloat32, kFloat64, kFloat32, kFloat16}[trial % 5];
    const Geometry g = RandomGeometry(1 + trial % 3);
    const bool depthwise = trial % 4 == 0;
    const int64_t groups = depthwise ? Between(2, trial % 3 == 2 ? 20 : 110) : Between(1, 2);
    const int64_t depth = depthwise ? 1 : Between(1, 6);
    const int64_t filters = groups * (depthwise ? Between(1, 2) : Between(1, 19));
    const Tensor weights = Whole(type, Image(filters, depth, g.taps));
    for (const bool transposed : {false, true}) {
      const Tensor data = Whole(
          type, transposed ? Image(2, filters, g.Outputs()) : Image(2, depth * groups, g.extents));
      const Tensor bias = Whole(type, {transposed ? depth * groups : filters});
      Attributes attributes = g.attributes();
      attributes["group"] = groups;
      Ints left_over;
      for (size_t i = 0; i < g.taps.size(); ++i) left_over.push_back(g.Room(i) % g.strides[i]);
      if (transposed) attributes["output_padding"] = left_over;
      const std::string op = transposed ? "ConvTranspose" : "Conv";
      const Tensor expected =
          Convolve(g, data, weights, bias, static_cast<size_t>(groups), transposed);
      ASSERT_TRUE(Near(Run(op, {data, weights, bias}, attributes), expected, 0))
          << op << " " << trial;
      ASSERT_TRUE(Near(WithConstantWeights(op, weights, bias, attributes).Run({{"x", data}})[0],
                       expected, 0))
          << op << " " << trial;
    }
  }
}

TEST_P(Windows, WinogradIsAccurateAndKeepsInfinityInItsPlace) {
  for (const auto& [inputs, filters, extents] : {std::tuple{32, 48, Ints{9, 14}},
                                                 {32, 32, Ints{23, 21}},
                                                 {19, 24, Ints{12, 13}},
                                                 {2064, 32, Ints{5, 5}}}) {
    const Geometry g{extents, {3, 3}, {1, 1}, {1, 1}, {1, 0, 1, 2}};
    const Tensor weights = Uniform(kFloat32, Image(filters, inputs, g.taps), random_, 1);
    const Tensor bias = Uniform(kFloat32, {filters}, random_);
    Tensor data = Guarded(Uniform(kFloat32, Image(1, inputs, extents), random_, 1));
    const Session session = WithConstantWeights("Conv", weights, bias, g.attributes());
    ASSERT_EQ(session.steps()[0].method, "Winograd");
    // The results have a spread of sqrt(inputs).
    EXPECT_TRUE(Near(session.Run({{"x", data}})[0], Convolve(g, data, weights, bias, 1, false),
                     2e-5 * std::sqrt(inputs)));
    SetElement(data, 7, kInf);
    EXPECT_TRUE(
        Same(session.Run({{"x", data}})[0], Run("Conv", {data, weights, bias}, g.attributes())));
  }
}

TEST_P(Windows, HandMadeWeightsAreConvolvedExactly) {
  const Geometry g{{16, 16}, {3, 3}, {1, 1}, {1, 1}, {1, 1, 1, 1}};
  const Shape shape = Image(32, 32, g.taps);
  const Tensor bias = Floats({32}, std::vector<Real>(32, 0));
  const Tensor mask = Run(
      "Cast",
      {Run("Greater", {Uniform(kFloat32, Image(1, 32, {16, 16}), random_), Floats({}, {3.98})})},
      {{"to", 1}});
  const auto expand = [&](const Tensor& part) {
    return Run("Expand", {part, List({32, 32, 3, 3})});
  };
  for (const Tensor& weights :
       {expand(Floats({}, {1})), expand(Floats({}, {1.0L / 9})),
        expand(Floats({3, 3}, {0.1, 0.2, 0.1, 0.2, 0.4, 0.2, 0.1, 0.2, 0.1})),
        expand(Uniform(kFloat32, {32, 32, 1, 1}, random_)),
        Run("Round", {Uniform(kFloat32, shape, random_, 100)})}) {
    EXPECT_TRUE(
        Same(WithConstantWeights("Conv", weights, bias, g.attributes()).Run({{"x", mask}})[0],
             Run("Conv", {mask, weights, bias}, g.attributes())));
  }
}

TEST_P(Windows, WithoutWinogradAHugePixelStaysInItsWindows) {
  const Tensor weights = Uniform(kFloat32, {32, 32, 3, 3}, random_);
  Tensor data = Uniform(kFloat32, {1, 32, 16, 16}, random_);
  SetElement(data, 37, 1e20);
  Options direct = options();
  direct.winograd = false;
  const Session session = ModelBuilder()
                              .Input("x")
                              .Initializer("w", weights)
                              .Node("Conv", {"x", "w"}, {"c"})
                              .Node("Relu", {"c"}, {"y"})
                              .Output("y")
                              .Load(direct);
  EXPECT_EQ(session.steps()[0].operators, "Conv+Relu");
  EXPECT_TRUE(Same(session.Run({{"x", data}})[0], Run("Relu", {Run("Conv", {data, weights})})));
}

TEST_P(Windows, PoolsOfRandomGeometries) {
  for (size_t trial = 0; trial < 150; ++trial) {
    const ElementType type = trial % 4 == 0 ? kFloat64 : kFloat32;
    Geometry g = RandomGeometry(1 + trial % 3);
    const size_t channels = 1 + trial % (trial < 90 ? 71 : 5);
    // The later trials have long rows and wide windows, which are pooled separably.
    if (trial >= 90) {
      g.extents.back() = trial % 9 == 0 ? 9000 : Between(41, 90);
      g.taps.back() = Between(1, 20);
      g.strides.back() = std::array{1, 2, 2, 3, 17}[trial / 3 % 5];
    }
    Tensor data =
        Guarded(Uniform(type, Image(1, static_cast<int64_t>(channels), g.extents), random_));
    SetElement(data, random_() % data.size(), kNan);
    const std::vector<double> x = Doubles(data);
    const size_t pixels = Geometry::Count(g.Outputs());
    std::vector<double> maxima(channels * pixels, -HUGE_VAL);
    std::vector<double> places(maxima.size(), -1);
    std::vector<double> means(maxima.size());
    std::vector<double> counts(pixels);
    g.ForEachTap([&](size_t pixel, size_t, size_t source) {
      ++counts[pixel];
      for (size_t i = pixel; i < maxima.size(); i += pixels, source += x.size() / channels) {
        means[i] += x[source];
        if (x[source] > maxima[i] || std::isnan(x[source]))
          std::tie(maxima[i], places[i]) = std::pair(x[source], static_cast<double>(source));
      }
    });
    const bool counts_padding = trial % 2 == 0;
    for (size_t i = 0; i < means.size(); ++i)
      means[i] /=
          counts_padding ? static_cast<double>(Geometry::Count(g.taps)) : counts[i % pixels];
    const Shape shape = Image(1, static_cast<int64_t>(channels), g.Outputs());
    Attributes attributes = g.attributes();
    const std::vector<Tensor> pooled = RunAll("MaxPool", {data}, attributes, 2);
    ASSERT_TRUE(Same(pooled[0], FromDoubles(type, shape, maxima))) << trial;
    ASSERT_TRUE(Same(pooled[1], FromDoubles(kInt64, shape, places))) << trial;
    attributes["count_include_pad"] = counts_padding ? 1 : 0;
    ASSERT_TRUE(Near(Run("AveragePool", {data}, attributes), FromDoubles(type, shape, means), 2e-6))
        << trial;
  }
}

TEST_P(Windows, AWindowThatOverhangsThePaddingCountsOnlyWhatIsThere) {
  const Tensor data = Floats({1, 1, 4}, {1, 2, 3, 4});
  Attributes attributes = {
      {"kernel_shape", Ints{3}}, {"strides", Ints{2}}, {"pads", Ints{1, 1}}, {"ceil_mode", 1}};
  EXPECT_TRUE(Same(Run("MaxPool", {data}, attributes), Floats({1, 1, 3}, {2, 4, 4})));
  EXPECT_TRUE(Same(Run("AveragePool", {data}, attributes), Floats({1, 1, 3}, {1.5, 3, 4})));
  attributes["count_include_pad"] = 1;
  EXPECT_TRUE(Same(Run("AveragePool", {data}, attributes), Floats({1, 1, 3}, {1, 3, 2})));
}

TEST_P(Windows, EmptyImagesAndNoChannels) {
  EXPECT_EQ(Run("Conv", {Floats({0, 1, 2}, {}), Floats({1, 1, 1}, {1})}).shape(), (Shape{0, 1, 2}));
  EXPECT_EQ(Run("MaxPool", {Floats({0, 1, 2}, {})}, {{"kernel_shape", Ints{2}}}).shape(),
            (Shape{0, 1, 1}));
  for (const int64_t taps : {1, 2}) {
    EXPECT_TRUE(
        Same(Run("Conv", {Floats({1, 0, taps}, {}), Floats({1, 0, taps}, {}), Floats({1}, {5})}),
             Floats({1, 1, 1}, {5})));
  }
  EXPECT_TRUE(
      Same(Run("ConvTranspose", {Floats({1, 0, 1}, {}), Floats({0, 1, 1}, {}), Floats({1}, {5})}),
           Floats({1, 1, 1}, {5})));
}

TEST_P(Windows, BadShapesAndAttributesAreErrors) {
  const Tensor image = Iota(kFloat32, {1, 2, 3, 3});
  const auto conv = [&](const Shape& weights, const Attributes& attributes) {
    return [=, this] { Run("Conv", {image, Iota(kFloat32, weights)}, attributes); };
  };
  EXPECT_TRUE(Fails(conv({1, 3, 1, 1}, {}), {"channels", "[1, 2, 3, 3]", "[1, 3, 1, 1]"}));
  EXPECT_TRUE(Fails(conv({1, 2, 4, 1}, {}), {"reaches beyond"}));
  EXPECT_TRUE(Fails(conv({1, 2, 1}, {}), {"rank"}));
  EXPECT_TRUE(Fails(conv({1, 2, 1, 1}, {{"strides", Ints{0, 1}}}), {"'strides'"}));
  EXPECT_TRUE(Fails(conv({1, 2, 1, 1}, {{"pads", Ints{1}}}), {"'pads'", "4 values"}));
  EXPECT_TRUE(Fails(conv({3, 1, 1, 1}, {{"group", 2}}), {"2 groups"}));
}

}  // namespace
}  // namespace lanewise
