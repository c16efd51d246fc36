// Edge cases of the operators that move elements. The random graphs in tests/python cover the rest.
#include <string>

#include "tests/support/guarded_buffer.h"
#include "tests/support/testing.h"

namespace lanewise {
namespace {

class Movement : public IsaTest {};
LANEWISE_ON_EACH_ISA(Movement);

TEST_P(Movement, ExpandAndTileWriteNothingPastTheEnd) {
  for (const ElementType type : {kUint8, kFloat16, kFloat32, kInt64}) {
    for (const int64_t width : {1, 3, 8, 40}) {
      for (const int64_t repeats : {2, 17, 301}) {
        const Tensor data = Guarded(Uniform(type, {2, 1, width}, random_, 100));
        for (const std::string op : {"Expand", "Tile"}) {
          Tensor output = Guarded(Tensor(type, {2, repeats, width}));
          Operator(context_, op, {type, kInt64}).RunInto(output, data, List({1, repeats, 1}));
          for (size_t i = 0; i < output.size(); ++i)
            ASSERT_EQ(GetElement(output, i),
                      GetElement(data, BroadcastIndex(data.shape(), output.shape(), i)));
        }
      }
    }
  }
}

TEST_P(Movement, PadCropsAndReachesAroundSeveralTimes) {
  const auto pad = [&](const char* mode, int64_t before, int64_t after) {
    return Run("Pad", {List({1, 2, 3}), List({before, after})}, {{"mode", mode}});
  };
  EXPECT_TRUE(Same(pad("reflect", 5, 0), List({2, 1, 2, 3, 2, 1, 2, 3})));
  EXPECT_TRUE(Same(pad("wrap", 4, 1), List({3, 1, 2, 3, 1, 2, 3, 1})));
  EXPECT_TRUE(Same(pad("edge", -1, 2), List({2, 3, 3, 3})));
  EXPECT_TRUE(Same(pad("constant", -4, 3), List({0, 0})));
  EXPECT_TRUE(Same(pad("constant", 2, -4), List({0})));
  EXPECT_TRUE(Fails([&] { pad("edge", -3, 1); }, {"no element"}));
  EXPECT_TRUE(Fails([&] { pad("constant", INT64_MAX, INT64_MIN); }, {"cannot pad"}));
}

TEST_P(Movement, IndicesOutOfRangeAreErrors) {
  const Tensor data = Floats({2}, {1, 2});
  const Tensor update = Floats({1}, {9});
  for (const int64_t index : {int64_t{2}, int64_t{-3}, INT64_MIN}) {
    const Tensor tuple = List({index}).Reshaped({1, 1});
    EXPECT_TRUE(Fails([&] { Run("GatherElements", {data, List({index})}); }, {"out of range"}));
    EXPECT_TRUE(Fails([&] { Run("GatherND", {data, tuple}); }, {"out of range"}));
    EXPECT_TRUE(
        Fails([&] { Run("ScatterElements", {data, List({index}), update}); }, {"out of range"}));
    EXPECT_TRUE(Fails([&] { Run("ScatterND", {data, tuple, update}); }, {"out of range"}));
    EXPECT_TRUE(Same(Run("OneHot", {List({index}), List({2}), data}), Floats({1, 2}, {1, 1})));
  }
  EXPECT_TRUE(
      Fails([&] { Run("Compress", {data, Make(kBool, {3}, {0, 0, 1})}); }, {"out of range"}));
}

TEST_P(Movement, NegativeZeroAndNanSurvive) {
  const Tensor data = Floats({2}, {-0.0, kNan});
  EXPECT_TRUE(Same(Run("Trilu", {data.Reshaped({1, 2})}), data.Reshaped({1, 2})));
  EXPECT_TRUE(Same(Run("OneHot", {List({1}), List({2}), data}), data.Reshaped({1, 2})));
  EXPECT_TRUE(Same(
      Run("ScatterElements", {data, List({0, 1}), Floats({2}, {kNan, 1})}, {{"reduction", "max"}}),
      Floats({2}, {kNan, kNan})));
  EXPECT_TRUE(Same(Run("NonZero", {data}), List({1}).Reshaped({1, 1})));
}

TEST_P(Movement, RangeIsExactAtTheEndsOfInt64) {
  const auto range = [&](int64_t start, int64_t limit, int64_t delta) {
    return Run("Range", {List({start}), List({limit}), List({delta})});
  };
  EXPECT_TRUE(Same(range(INT64_MIN, INT64_MAX, INT64_MAX), List({INT64_MIN, -1, INT64_MAX - 1})));
  EXPECT_TRUE(Same(range(5, INT64_MIN, INT64_MIN), List({5, INT64_MIN + 5})));
  EXPECT_TRUE(Same(range(3, 3, 1), List({})));
  EXPECT_TRUE(Fails([&] { range(0, 1, 0); }, {"no end"}));
  EXPECT_TRUE(Fails([&] { Run("Range", {Floats({}, {0}), Floats({}, {kNan}), Floats({}, {1})}); },
                    {"no end"}));
}

TEST_P(Movement, ResizeReckonsSizesAsExportersDo) {
  EXPECT_EQ(Run("Resize", {Iota(kFloat32, {10}), Tensor(), Floats({1}, {0.7})}).size(), 7);
  EXPECT_TRUE(Same(Run("Resize", {Make(kUint8, {2}, {0, 255}), Tensor(), Tensor(), List({4})},
                       {{"mode", "linear"}}),
                   Make(kUint8, {4}, {0, 64, 191, 255})));
  EXPECT_TRUE(Same(Run("Resize", {List({1, 2}), Floats({1}, {2})}, {}, 10), List({1, 1, 2, 2})));
  EXPECT_TRUE(
      Fails([&] { Run("Resize", {List({1}), Tensor(), Floats({1}, {kNan})}); }, {"out of range"}));
  EXPECT_TRUE(Fails([&] { Run("Resize", {List({1})}); }, {"'scales' or 'sizes'"}));
}

TEST_P(Movement, TrainingIsAnError) {
  const Tensor one = Floats({1}, {1});
  EXPECT_TRUE(Fails([&] { Run("Dropout", {one, Tensor(), Make(kBool, {}, {1})}); }, {"training"}));
  EXPECT_TRUE(
      Fails([&] { Run("BatchNormalization", {one, one, one, one, one}, {{"training_mode", 1}}); },
            {"training"}));
  EXPECT_TRUE(Same(RunAll("Dropout", {one}, {}, 2, 9)[1], one));
}

TEST_P(Movement, ResizeAlignsCornersWithTheRoundedLength) {
  EXPECT_TRUE(Same(Run("Resize", {Iota(kFloat32, {7}), Tensor(), Floats({1}, {0.5})},
                       {{"mode", "linear"}, {"coordinate_transformation_mode", "align_corners"}}),
                   Floats({3}, {0, 3, 6})));
}

TEST_P(Movement, NearestResizeTakesAScaleAsItWasMeant) {
  const Attributes floor{{"coordinate_transformation_mode", "asymmetric"},
                         {"nearest_mode", "floor"}};
  EXPECT_TRUE(Same(Run("Resize", {Iota(kInt64, {12}), Tensor(), Floats({1}, {1.0L / 3})}, floor),
                   List({0, 3, 6, 9})));
  EXPECT_TRUE(Same(Run("Resize", {Iota(kInt64, {15}), Tensor(), Floats({1}, {0.2})}, floor),
                   List({0, 5, 10})));
}

}  // namespace
}  // namespace lanewise
