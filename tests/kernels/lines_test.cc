// The operators that work along an axis, beyond the sums and extremes of reduce_test.cc.
#include <algorithm>
#include <cmath>
#include <functional>
#include <map>
#include <numeric>
#include <string>
#include <vector>

#include "tests/support/guarded_buffer.h"
#include "tests/support/testing.h"

namespace lanewise {
namespace {

using Line = std::vector<double>;

class Lines : public IsaTest {
 protected:
  // Calls check(data, axis) for short and long lines along inner, middle and outer axes.
  template <class Check>
  void ForEachLayout(ElementType type, double scale, const Check& check) {
    for (int64_t length = 1; length < 150; length += length < 35 ? 1 : 19) {
      for (const int64_t axis : {0, 1, 2})
        check(Guarded(Uniform(type, {2, 1 + length % 5, length}, random_, scale)), axis);
    }
    for (const Shape& shape : {Shape{531, 3}, Shape{37, 16}, Shape{2, 2100}}) {
      for (const int64_t axis : {0, 1}) check(Guarded(Uniform(type, shape, random_, scale)), axis);
    }
  }

  // `reference` maps a line of `data` to the expected line of `result`. The tolerance is relative
  // to the largest expected magnitude in the line, or to 1 if that is larger.
  template <class Reference>
  static void ExpectLines(const Tensor& data, int64_t axis, const Tensor& result, double tolerance,
                          const Reference& reference) {
    Shape kept;
    Shape result_kept;
    const auto groups = Groups(data.shape(), {axis}, kept);
    const auto places = Groups(result.shape(), {axis}, result_kept);
    ASSERT_EQ(kept, result_kept);
    const Line x = Doubles(data);
    const Line y = Doubles(result);
    for (size_t g = 0; g < groups.size(); ++g) {
      Line line;
      for (const size_t i : groups[g]) line.push_back(x[i]);
      const Line expected = reference(line);
      ASSERT_EQ(expected.size(), places[g].size());
      double scale = 1;
      for (const double value : expected) scale = std::max(scale, std::abs(value));
      for (size_t i = 0; i < expected.size(); ++i) {
        ASSERT_NEAR(y[places[g][i]], expected[i], tolerance * scale)
            << ToString(data) << " axis " << axis << " line " << g;
      }
    }
  }

  static double Tolerance(ElementType type) {
    return kFloatTypes.contains(type)
               ? (ElementSize(type) == 2 ? 1 : 16) * static_cast<double>(accuracy::Ulp(type, 1))
               : 0;
  }
};
LANEWISE_ON_EACH_ISA(Lines);

template <class Term>
double SumOf(const Line& line, const Term& term) {
  Real sum = 0;
  for (const double x : line) sum += term(x);
  return static_cast<double>(sum);
}

TEST_P(Lines, CompositeReductions) {
  const auto square = [](double x) { return x * x; };
  const std::map<std::string, std::function<double(const Line&)>> references = {
      {"ReduceL1",
       [](const Line& line) { return SumOf(line, [](double x) { return std::abs(x); }); }},
      {"ReduceL2", [&](const Line& line) { return std::sqrt(SumOf(line, square)); }},
      {"ReduceSumSquare", [&](const Line& line) { return SumOf(line, square); }},
      {"ReduceLogSumExp", [](const Line& line) {
         return std::log(SumOf(line, [](double x) { return std::exp(x); }));
       }}};
  for (const auto& entry : references) {
    for (const ElementType type : {kFloat32, kFloat64, kInt64}) {
      const bool truncates = type == kInt64;
      ForEachLayout(type, 4, [&](const Tensor& data, int64_t axis) {
        ExpectLines(data, axis, Run(entry.first, {data, List({axis})}), Tolerance(type),
                    [&](const Line& line) {
                      return Line{truncates ? std::trunc(entry.second(line)) : entry.second(line)};
                    });
      });
    }
  }
}

// Powers of two multiply exactly, and most are 1 or -1 so that long products stay in range.
TEST_P(Lines, ReduceProdTakesEveryFactorOnce) {
  for (const ElementType type : {kFloat32, kFloat64, kInt64}) {
    ForEachLayout(type, 1, [&](Tensor data, int64_t axis) {
      const size_t rarity = 2 + static_cast<size_t>(data.shape()[static_cast<size_t>(axis)]) / 16;
      for (size_t i = 0; i < data.size(); ++i)
        SetElement(data, i, (random_() % rarity == 0 ? 2 : 1) * (random_() % 2 == 0 ? 1 : -1));
      ExpectLines(data, axis, Run("ReduceProd", {data, List({axis})}), 0, [](const Line& line) {
        return Line{std::reduce(line.begin(), line.end(), 1.0, std::multiplies())};
      });
    });
  }
}

TEST_P(Lines, CompositeReductionsOfSeveralAxesNoAxesAndNoElements) {
  const Tensor data = Floats({2, 2, 2}, {1, -2, 0, 0, 2, 4, 3, -4});
  EXPECT_TRUE(Same(Run("ReduceL2", {data, List({0, 2})}), Floats({1, 2, 1}, {5, 5})));
  EXPECT_TRUE(Same(Run("ReduceSumSquare", {Floats({1}, {-3})}, {{"noop_with_empty_axes", 1}}),
                   Floats({1}, {9})));
  EXPECT_TRUE(Same(Run("ReduceL1", {Floats({1}, {-3}), List({})}, {{"noop_with_empty_axes", 1}}),
                   Floats({1}, {3})));
  EXPECT_TRUE(Same(Run("ReduceProd", {Floats({0}, {})}), Floats({1}, {1})));
  EXPECT_TRUE(Same(Run("ReduceLogSum", {Floats({0}, {})}), Floats({1}, {-kInf})));
  EXPECT_TRUE(Same(Run("ReduceLogSumExp",
                       {Floats({4, 2}, {-kInf, -kInf, kInf, 1, 3e38, 0, kNan, 1}), List({1})}),
                   Floats({4, 1}, {-kInf, kInf, 3e38, kNan})));
}

TEST_P(Lines, ArgMaxAndArgMinTakeTheFirstOrLastOfEquals) {
  for (const ElementType type : {kFloat32, kFloat64, kFloat16, kInt8, kUint32, kInt64}) {
    ForEachLayout(type, 20, [&](const Tensor& data, int64_t axis) {
      ExpectLines(data, axis, Run("ArgMax", {data}, {{"axis", axis}}), 0, [](const Line& line) {
        return Line{static_cast<double>(std::ranges::max_element(line) - line.begin())};
      });
      ExpectLines(data, axis, Run("ArgMin", {data}, {{"axis", axis}, {"select_last_index", 1}}), 0,
                  [](const Line& line) {
                    return Line{static_cast<double>(
                        line.rend() - std::min_element(line.rbegin(), line.rend()) - 1)};
                  });
    });
  }
}

TEST_P(Lines, NanWinsAndZerosTie) {
  for (const int64_t length : {3, 70}) {
    for (int64_t place = 0; place < length; ++place) {
      Tensor data = Uniform(kFloat32, {length}, random_);
      SetElement(data, static_cast<size_t>(place), kNan);
      EXPECT_TRUE(Same(Run("ArgMax", {data}), List({place})));
      EXPECT_TRUE(Same(Run("ArgMin", {data}), List({place})));
      EXPECT_EQ(GetElement(Run("Hardmax", {data}), static_cast<size_t>(place)), 1);
      EXPECT_TRUE(Same(RunAll("TopK", {data, List({1})}, {}, 2)[1], List({place})));
      EXPECT_FALSE(Same(RunAll("TopK", {data, List({1})}, {{"largest", 0}}, 2)[1], List({place})));
    }
  }
  const Tensor zeros = Floats({2}, {-0.0, 0});
  EXPECT_TRUE(Same(Run("ArgMax", {zeros}), List({0})));
  EXPECT_TRUE(Same(RunAll("TopK", {zeros, List({2})}, {}, 2)[0], zeros));
  EXPECT_TRUE(Fails([&] { Run("ArgMax", {Floats({0}, {})}); }, {"empty"}));
  EXPECT_TRUE(Fails([&] { RunAll("TopK", {zeros, List({3})}, {}, 2); }, {"K is 3"}));
}

TEST_P(Lines, TopKIsAStableSort) {
  for (const ElementType type : {kFloat32, kBFloat16, kInt16, kUint64}) {
    ForEachLayout(type, 30, [&](const Tensor& data, int64_t axis) {
      const size_t k =
          1 + random_() %
                  std::min<size_t>(static_cast<size_t>(data.shape()[static_cast<size_t>(axis)]), 9);
      const bool largest = random_() % 2 == 0;
      const std::vector<Tensor> top = RunAll("TopK", {data, List({static_cast<int64_t>(k)})},
                                             {{"axis", axis}, {"largest", largest ? 1 : 0}}, 2);
      for (const size_t output : {0, 1}) {
        ExpectLines(data, axis, top[output], 0, [&](const Line& line) {
          std::vector<size_t> order(line.size());
          std::iota(order.begin(), order.end(), 0);
          std::sort(order.begin(), order.end(), [&](size_t a, size_t b) {
            if (line[a] == line[b]) return a < b;
            return largest ? line[a] > line[b] : line[a] < line[b];
          });
          Line best;
          for (size_t i = 0; i < k; ++i)
            best.push_back(output == 0 ? line[order[i]] : static_cast<double>(order[i]));
          return best;
        });
      }
    });
  }
}

TEST_P(Lines, CumSumInEitherDirection) {
  for (const ElementType type : {kFloat32, kFloat16, kInt32, kUint64}) {
    ForEachLayout(type, 9, [&](const Tensor& data, int64_t axis) {
      const auto flags = static_cast<int64_t>(random_() % 4);
      ExpectLines(
          data, axis,
          Run("CumSum", {data, List({axis})}, {{"exclusive", flags % 2}, {"reverse", flags / 2}}),
          Tolerance(type), [&](Line line) {
            if (flags / 2 != 0) std::ranges::reverse(line);
            flags % 2 != 0 ? std::exclusive_scan(line.begin(), line.end(), line.begin(), 0.0)
                           : std::partial_sum(line.begin(), line.end(), line.begin());
            if (flags / 2 != 0) std::ranges::reverse(line);
            return line;
          });
    });
  }
}

TEST_P(Lines, LogSoftmaxAndLpNormalization) {
  for (const ElementType type : {kFloat32, kFloat64, kFloat16}) {
    ForEachLayout(type, 9, [&](const Tensor& data, int64_t axis) {
      ExpectLines(
          data, axis, Run("LogSoftmax", {data}, {{"axis", axis}}), Tolerance(type), [](Line line) {
            const double total = std::log(SumOf(line, [](double x) { return std::exp(x); }));
            for (double& x : line) x -= total;
            return line;
          });
      ExpectLines(data, axis, Run("LpNormalization", {data}, {{"axis", axis}}), Tolerance(type),
                  [](Line line) {
                    const double norm = std::sqrt(SumOf(line, [](double x) { return x * x; }));
                    for (double& x : line) x /= norm;
                    return line;
                  });
    });
  }
  EXPECT_TRUE(Same(Run("LpNormalization", {Floats({2}, {0, 0})}), Floats({2}, {0, 0})));
}

TEST_P(Lines, LayerAndRmsNormalization) {
  for (const ElementType type : {kFloat32, kFloat64, kFloat16}) {
    for (int64_t length = 1; length < 700; length += length < 70 ? 1 : 311) {
      const Tensor data = Guarded(Uniform(type, {19, length}, random_));
      const Tensor scale = Guarded(Uniform(type, {length}, random_, 1));
      const Tensor bias = Guarded(Uniform(type, {length}, random_, 1));
      const Line factors = Doubles(scale);
      const Line shifts = Doubles(bias);
      for (const bool centres : {true, false}) {
        const Attributes epsilon = {{"epsilon", 0.5f}};
        const Tensor result = centres ? Run("LayerNormalization", {data, scale, bias}, epsilon)
                                      : Run("RMSNormalization", {data, scale}, epsilon);
        ExpectLines(data, 1, result, Tolerance(type), [&](Line line) {
          const auto count = static_cast<double>(length);
          const double mean = centres ? SumOf(line, std::identity()) / count : 0;
          const double deviation = std::sqrt(
              SumOf(line, [&](double x) { return (x - mean) * (x - mean); }) / count + 0.5);
          for (size_t i = 0; i < line.size(); ++i)
            line[i] = (line[i] - mean) / deviation * factors[i] + (centres ? shifts[i] : 0);
          return line;
        });
      }
    }
  }
}

TEST_P(Lines, AVarianceSurvivesALargeMean) {
  const Tensor data = Floats({1, 1, 4}, {1e6 - 1, 1e6 + 1, 1e6 - 1, 1e6 + 1});
  const Tensor one = Floats({1}, {1});
  const Tensor expected = Floats({1, 1, 4}, {0, 2, 0, 2});
  EXPECT_TRUE(Near(Run("LayerNormalization", {data, one, one}), expected, 1e-5));
  EXPECT_TRUE(Near(Run("InstanceNormalization", {data, one, one}), expected, 1e-5));
  EXPECT_TRUE(
      Near(Run("GroupNormalization", {data, one, one}, {{"num_groups", 1}}), expected, 1e-5));
}

TEST_P(Lines, AFlatLineNormalisesToItsBias) {
  const Attributes tiny{{"epsilon", 1e-12f}};
  for (const ElementType type : {kFloat32, kFloat64}) {
    for (const int64_t length : {3, 7, 24, 25, 100, 768, 5001}) {
      const auto flat = [&](const Shape& shape, Real value) {
        return Make(type, shape, std::vector<Real>(shape.element_count(), value));
      };
      for (const Real value : {0.1L, -3.3L, 1000.7L, 1e20L}) {
        const Tensor bias = Uniform(type, {length}, random_);
        const auto layer =
            RunAll("LayerNormalization", {flat({length}, value), flat({length}, 1), bias}, tiny, 3);
        EXPECT_TRUE(Same(layer[0], bias)) << length << " of " << value;
        EXPECT_NEAR(Doubles(layer[2])[0], 1e6, 1);
        const std::vector inputs = {flat({1, 2, length}, value), flat({2}, 1), flat({2}, 0.25)};
        EXPECT_TRUE(Same(Run("InstanceNormalization", inputs, tiny), flat({1, 2, length}, 0.25)));
        EXPECT_TRUE(
            Same(Run("GroupNormalization", inputs, {{"epsilon", 1e-12f}, {"num_groups", 1}}),
                 flat({1, 2, length}, 0.25)));
      }
    }
  }
}

TEST_P(Lines, AFlatLineLeavesItsNeighboursBitsAlone) {
  for (const int64_t length : {9, 100}) {
    const Tensor row = Uniform(kFloat32, {1, length}, random_);
    const Tensor scale = Uniform(kFloat32, {length}, random_);
    const Tensor both =
        Run("Concat", {row, Floats({1, length}, std::vector<Real>(length, 7.7))}, {{"axis", 0}});
    EXPECT_TRUE(Same(Run("Slice", {Run("LayerNormalization", {both, scale}), List({0}), List({1})}),
                     Run("LayerNormalization", {row, scale})));
  }
}

TEST_P(Lines, ALoneRowHasTheBitsOfOneInABatch) {
  for (const ElementType type : {kFloat32, kFloat64, kFloat16}) {
    for (int64_t length = 1; length < 30; ++length) {
      const Tensor row = Guarded(Uniform(type, {1, length}, random_));
      const Tensor batch =
          Run("Concat", {row, Uniform(type, {20, length}, random_)}, {{"axis", 0}});
      const Tensor scale = Guarded(Uniform(type, {length}, random_));
      const auto expect_same = [&](const auto& compute) {
        EXPECT_TRUE(Same(compute(row), Run("Slice", {compute(batch), List({0}), List({1})})));
      };
      expect_same([&](const Tensor& x) { return Run("Softmax", {x}); });
      expect_same([&](const Tensor& x) { return Run("LogSoftmax", {x}); });
      expect_same([&](const Tensor& x) { return Run("LayerNormalization", {x, scale, scale}); });
      expect_same([&](const Tensor& x) { return Run("CumSum", {x, List({1})}); });
      expect_same([&](const Tensor& x) { return Run("ReduceSum", {x, List({1})}); });
      expect_same([&](const Tensor& x) { return Run("ArgMax", {x}, {{"axis", 1}}); });
    }
  }
}

TEST_P(Lines, ALoneSoftmaxTreatsSpecialValuesAsABatchDoes) {
  constexpr Real kInfinity = std::numeric_limits<Real>::infinity();
  for (const Real special : {Real{0}, -Real{0}, Real{-100}, Real{1e30}, kInfinity, -kInfinity,
                             std::numeric_limits<Real>::quiet_NaN()}) {
    for (int64_t length = 1; length < 25; ++length) {
      for (int64_t place = 0; place < length; ++place) {
        std::vector<Real> scores(length, -0.25);
        scores[place] = special;
        const Tensor row = Guarded(Floats({1, length}, scores));
        const Tensor batch = Run("Softmax", {Run("Concat", {row, row}, {{"axis", 0}})});
        EXPECT_TRUE(Same(Run("Softmax", {row}), Run("Slice", {batch, List({0}), List({1})})));
      }
    }
  }
}

TEST_P(Lines, TheLogOfANearCertaintyKeepsItsDigits) {
  for (const auto& [type, gap] : {std::pair{kFloat32, 18.0L}, {kFloat32, 60}, {kFloat64, 40}}) {
    for (const int64_t length : {2, 3, 40, 300}) {
      std::vector<Real> line(length, -gap);
      line[length / 2] = 0;
      const auto expected = static_cast<double>(std::log1p((length - 1) * std::exp(-gap)));
      for (const int64_t axis : {0, 1}) {
        const Tensor twice =
            Run("Expand", {Make(type, axis == 0 ? Shape{length, 1} : Shape{1, length}, line),
                           List(axis == 0 ? Ints{1, 2} : Ints{2, 1})});
        const Tensor best = Run("ReduceMax", {Run("LogSoftmax", {twice}, {{"axis", axis}})});
        EXPECT_NEAR(Doubles(best)[0], -expected, 1e-6 * expected) << length;
        EXPECT_NEAR(Doubles(Run("ReduceLogSumExp", {twice, List({axis})}))[1], expected,
                    1e-6 * expected);
      }
    }
  }
  EXPECT_TRUE(Near(Run("LogSoftmax", {Floats({3}, {5, -95, 5})}),
                   Floats({3}, {-std::log(2.0L), -100 - std::log(2.0L), -std::log(2.0L)}), 1e-5));
}

}  // namespace
}  // namespace lanewise
