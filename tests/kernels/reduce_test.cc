#include <algorithm>
#include <cmath>

#include "tests/support/guarded_buffer.h"
#include "tests/support/testing.h"

namespace lanewise {
namespace {

double Epsilon(ElementType type) {
  return kFloatTypes.contains(type) ? static_cast<double>(accuracy::Ulp(type, 1)) : 0;
}

class Reductions : public IsaTest {
 protected:
  void Check(const std::string& op, const Tensor& data, const Ints& axes) {
    Shape kept;
    const auto groups = Groups(data.shape(), axes, kept);
    const Tensor result = Run(op, {Guarded(data), List(axes)});
    ASSERT_EQ(result.shape(), kept);
    for (size_t g = 0; g < groups.size(); ++g) {
      Real sum = 0;
      Real norm = 0;
      Real highest = -kInf;
      Real lowest = kInf;
      for (const size_t i : groups[g]) {
        const Real value = GetElement(data, i);
        sum += value;
        norm += std::abs(value);
        highest = std::max(highest, value);
        lowest = std::min(lowest, value);
      }
      const Real divisor = op == "ReduceMean" ? static_cast<Real>(groups[g].size()) : 1;
      const bool sums = op == "ReduceSum" || op == "ReduceMean";
      const Real expected = accuracy::RoundTo(data.type(), sums                ? sum / divisor
                                                           : op == "ReduceMax" ? highest
                                                                               : lowest);
      ASSERT_LE(std::abs(GetElement(result, g) - expected),
                sums ? 2 * Epsilon(data.type()) * norm / divisor : 0)
          << op << " of " << ToString(data) << " over " << ToString(axes) << ", element " << g;
    }
  }

  void CheckSoftmax(const Tensor& data, int64_t axis) {
    Shape kept;
    const Tensor result = Run("Softmax", {Guarded(data)}, {{"axis", axis}});
    for (const std::vector<size_t>& group : Groups(data.shape(), {axis}, kept)) {
      Real sum = 0;
      for (const size_t i : group) sum += std::exp(GetElement(data, i));
      for (const size_t i : group) {
        const Real expected = std::exp(GetElement(data, i)) / sum;
        ASSERT_LE(accuracy::UlpError(data.type(), GetElement(result, i), expected),
                  ElementSize(data.type()) == 2 ? 1 : 16)
            << ToString(data) << " axis " << axis << ", element " << i;
      }
    }
  }
};
LANEWISE_ON_EACH_ISA(Reductions);

TEST_P(Reductions, EveryLengthAlongRowsAndColumns) {
  for (const std::string op : {"ReduceSum", "ReduceMean", "ReduceMax", "ReduceMin"}) {
    for (const ElementType type : kOnnxV1Opset.Find(op)->types.newest().members()) {
      for (int64_t length = 1; length < 300; length += length < 68 ? 1 : 37) {
        const Tensor data = Uniform(type, {3, length}, random_, 100);
        Check(op, data, {1});
        Check(op, data, {0});
      }
    }
  }
}

TEST_P(Reductions, LongAxesSpanSeveralBlocks) {
  for (const ElementType type : {kFloat32, kFloat64, kInt32}) {
    for (const char* op : {"ReduceSum", "ReduceMax"}) {
      Check(op, Uniform(type, {2, 6500}, random_, 100), {1});
      Check(op, Uniform(type, {70, 531}, random_, 100), {0});
      Check(op, Uniform(type, {3001, 3}, random_, 100), {0});
      Check(op, Uniform(type, {1001, 5}, random_, 100), {1});
    }
  }
}

TEST_P(Reductions, RandomShapesAndAxes) {
  for (int trial = 0; trial < 150; ++trial) {
    Shape shape;
    Ints axes;
    for (int64_t axis = 0, rank = 1 + trial % 5; axis < rank; ++axis) {
      shape.push_back(static_cast<int64_t>(1 + random_() % 6));
      if (random_() % 2 == 0 || (axes.empty() && axis == rank - 1)) axes.push_back(axis);
    }
    Check(trial % 2 == 0 ? "ReduceSum" : "ReduceMin", Uniform(kFloat32, shape, random_), axes);
  }
}

TEST_P(Reductions, NanPropagatesFromEveryPosition) {
  for (const ElementType type : kFloatTypes.members()) {
    for (const int64_t length : {5, 150}) {
      Tensor diagonal = Uniform(type, {length, length}, random_);
      for (int64_t i = 0; i < length; ++i)
        SetElement(diagonal, static_cast<size_t>(i * (length + 1)), i % 2 == 0 ? kNan : -kNan);
      const Tensor all_nan =
          Make(type, {length}, std::vector<Real>(static_cast<size_t>(length), kNan));
      for (const char* op : {"ReduceMax", "ReduceMin", "ReduceSum"}) {
        for (const int64_t axis : {0, 1})
          EXPECT_TRUE(Same(Run(op, {diagonal, List({axis})}, {{"keepdims", 0}}), all_nan)) << op;
      }
    }
  }
}

TEST_P(Reductions, NegativeZeroIsLessThanPositiveZero) {
  const Tensor zeros = Floats({3, 2}, {0.0, -0.0, -0.0, 0.0, -0.0, -0.0});
  EXPECT_TRUE(Same(Run("ReduceMax", {zeros, List({1})}), Floats({3, 1}, {0.0, 0.0, -0.0})));
  EXPECT_TRUE(Same(Run("ReduceMin", {zeros, List({1})}), Floats({3, 1}, {-0.0, -0.0, -0.0})));
  EXPECT_TRUE(Same(Run("ReduceSum", {zeros, List({1})}), Floats({3, 1}, {0.0, 0.0, -0.0})));
}

TEST_P(Reductions, ErrorGrowsFarSlowerThanLength) {
  constexpr int64_t kCount = 1 << 21;
  Tensor tenths(kFloat32, {kCount});
  std::ranges::fill(tenths.mutable_values<float>(), 0.1f);
  const Real exact = Real{0.1f} * kCount;
  EXPECT_TRUE(Near(Run("ReduceSum", {tenths}), Floats({1}, {exact}), 0.2));
  EXPECT_TRUE(Near(Run("ReduceSum", {tenths.Reshaped({kCount / 2, 2}), List({0})}),
                   Floats({1, 2}, {exact / 2, exact / 2}), 0.1));
  EXPECT_TRUE(Near(Run("Dot", {tenths, tenths}), Floats({}, {exact * 0.1f}), 0.02));
}

TEST_P(Reductions, SixteenBitFloatsAccumulateInFloat32) {
  for (const ElementType half : kHalfTypes.members()) {
    const Tensor ones = Make(half, {4096}, std::vector<Real>(4096, 1));
    EXPECT_TRUE(Same(Run("ReduceSum", {ones}), Make(half, {1}, {4096})));
    EXPECT_TRUE(Same(Run("MatMul", {ones, ones}), Make(half, {}, {4096})));
  }
  EXPECT_TRUE(
      Same(Run("ReduceMean", {Make(kFloat16, {2}, {60000, 60000})}), Make(kFloat16, {1}, {60000})));
}

TEST_P(Reductions, SoftmaxAlongAnyAxis) {
  for (const ElementType type : kFloatTypes.members()) {
    for (int64_t length = 1; length < 90; length += length < 34 ? 1 : 11) {
      for (const int64_t axis : {0, 1, 2})
        CheckSoftmax(Uniform(type, {2, 3, length}, random_), axis);
    }
  }
  CheckSoftmax(Uniform(kFloat32, {700, 3}, random_), 1);
  CheckSoftmax(Uniform(kFloat32, {700, 3}, random_), 0);
  CheckSoftmax(Uniform(kFloat32, {2, 2500}, random_), 1);
  CheckSoftmax(Uniform(kFloat32, {2, 2500}, random_), 0);
}

TEST_P(Reductions, SoftmaxSpecialValues) {
  const Tensor input = Floats({5, 2}, {-kInf, -kInf, -kInf, 5, 3e38, 3e38, 1, kNan, -3e38, 3e38});
  const Tensor expected = Floats({5, 2}, {kNan, kNan, 0, 1, 0.5, 0.5, kNan, kNan, 0, 1});
  EXPECT_TRUE(Same(Run("Softmax", {input}), expected));
  EXPECT_TRUE(Same(Run("Softmax", {Run("Transpose", {input})}, {{"axis", 0}}),
                   Run("Transpose", {expected})));
}

TEST_P(Reductions, DotOfEveryLength) {
  for (const ElementType type : kWideTypes.members()) {
    for (int64_t length = 0; length < 140; ++length) {
      // Small whole numbers, so that every order of addition is exact.
      const auto small = [&] {
        return Guarded(Run("Cast", {Uniform(kUint8, {2, length}, random_)},
                           {{"to", static_cast<int64_t>(type)}}));
      };
      const Tensor a = small();
      const Tensor b = small();
      std::vector<Real> sums(2);
      for (size_t i = 0; i < a.size(); ++i)
        sums[i * 2 / a.size()] += GetElement(a, i) * GetElement(b, i);
      ASSERT_TRUE(Same(Run("Dot", {a, b}), Make(type, {2}, sums)));
    }
  }
}

}  // namespace
}  // namespace lanewise
