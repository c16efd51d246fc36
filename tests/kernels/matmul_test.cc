#include <cmath>

#include "tests/support/guarded_buffer.h"
#include "tests/support/model_builder.h"
#include "tests/support/testing.h"

namespace lanewise {
namespace {

class MatMul : public IsaTest {
 protected:
  // Whole numbers, small enough for every sum to be exact in float32.
  Tensor Whole(ElementType type, const Shape& shape) {
    return Run("Cast", {Uniform(kUnsignedTypes.contains(type) ? kUint8 : kInt8, shape, random_, 8)},
               {{"to", static_cast<int64_t>(type)}});
  }

  // The product by a plain loop. Both operands must have rank 2 or more.
  static Tensor Naive(const Tensor& a, const Tensor& b, const Shape& batch) {
    const auto rows = static_cast<size_t>(a.shape()[a.rank() - 2]);
    const auto depth = static_cast<size_t>(a.shape().back());
    const auto columns = static_cast<size_t>(b.shape().back());
    Shape shape = batch;
    shape.push_back(a.shape()[a.rank() - 2]);
    shape.push_back(b.shape().back());
    Tensor product(a.type(), shape);
    const std::vector<double> left = Doubles(a);
    const std::vector<double> right = Doubles(b);
    for (size_t i = 0; i < product.size(); ++i) {
      const size_t matrix = i / columns / rows;
      const double* row =
          left.data() +
          (BroadcastIndex(a.shape().dims().first(a.rank() - 2), batch, matrix) * rows +
           i / columns % rows) *
              depth;
      const size_t column =
          BroadcastIndex(b.shape().dims().first(b.rank() - 2), batch, matrix) * depth * columns +
          i % columns;
      double sum = 0;
      for (size_t k = 0; k < depth; ++k) sum += row[k] * right[column + k * columns];
      SetElement(product, i, sum);
    }
    return product;
  }

  void Check(ElementType type, const Shape& a_shape, const Shape& b_shape,
             const Shape& batch = {}) {
    const Tensor a = Guarded(Whole(type, a_shape));
    const Tensor b = Guarded(Whole(type, b_shape));
    const Tensor expected = Naive(a, b, batch);
    Tensor output = Guarded(Tensor(type, expected.shape()));
    Operator(context_, "MatMul", {type, type}).RunInto(output, a, b);
    ASSERT_TRUE(Near(output, expected, 0)) << ToString(a) << " x " << ToString(b);
  }
};
LANEWISE_ON_EACH_ISA(MatMul);

TEST_P(MatMul, EveryTileShape) {
  for (const ElementType type : {kFloat32, kFloat64, kInt32, kUint64}) {
    for (int64_t columns = 1; columns < 84; columns += columns < 18 ? 1 : 5) {
      for (int64_t rows = 1; rows < 14; ++rows) Check(type, {rows, 3}, {3, columns});
    }
  }
}

TEST_P(MatMul, EveryType) {
  for (const ElementType type : kWideTypes.members()) Check(type, {7, 19}, {19, 70});
}

TEST_P(MatMul, SeveralBlocksInEachDirection) {
  for (const ElementType type : {kFloat32, kFloat64}) {
    Check(type, {7, 1100}, {1100, 67});
    Check(type, {1, 1100}, {1100, 131});
    Check(type, {700, 5}, {5, 18});
    Check(type, {37, 600}, {600, 1});
    Check(type, {3, 2}, {2, 1500});
  }
}

TEST_P(MatMul, BatchesBroadcast) {
  Check(kFloat32, {2, 3, 4, 5}, {2, 3, 5, 6}, {2, 3});
  Check(kFloat32, {2, 1, 4, 5}, {3, 5, 6}, {2, 3});
  Check(kFloat32, {4, 5}, {3, 5, 17}, {3});
  Check(kFloat32, {3, 4, 5}, {5, 17}, {3});
  Check(kFloat32, {3, 4, 5}, {1, 1, 5, 17}, {1, 3});
  for (int64_t size = 1; size < 6; ++size)
    Check(kFloat32, {101, size, size}, {101, size, size}, {101});
}

TEST_P(MatMul, EmptyDimensions) {
  Check(kFloat32, {3, 0}, {0, 20});
  Check(kFloat32, {0, 3}, {3, 2});
  Check(kFloat32, {2, 3}, {3, 0});
  Check(kInt64, {0, 2, 3}, {3, 2}, {0});
}

TEST_P(MatMul, BatchesOfTinyMatrices) {
  for (const ElementType type : {kFloat32, kFloat64, kInt32}) {
    for (int64_t n = 0; n < 100; ++n) {
      const int64_t count = 2 + n % 7;
      Check(type, {count, 1 + n % 4, 1 + n / 20}, {count, 1 + n / 20, 1 + n / 4 % 5}, {count});
    }
    Check(type, {3, 3}, {9, 3, 3}, {9});
  }
}

TEST_P(MatMul, FewRowsOrOneColumn) {
  for (const int64_t rows : {1, 2, 3, 4, 7}) {
    for (const int64_t columns : {1, 320, 333, 1088}) Check(kFloat32, {rows, 37}, {37, columns});
  }
  Check(kFloat32, {2, 530}, {530, 192});
  Check(kFloat64, {40, 600}, {600, 1});
}

TEST_P(MatMul, OneRowOrOneDepthWithEveryTail) {
  for (int64_t columns = 15; columns < 150; ++columns) {
    const int64_t depth = 1 + columns % 11;
    Check(columns % 3 == 0 ? kFloat64 : kFloat32, {2, 1, depth}, {2, depth, columns}, {2});
    Check(kFloat32, {depth, 1}, {1, columns});
  }
  Check(kFloat32, {1, 1100}, {1100, 1500});
}

TEST_P(MatMul, FewRowsTimesATransposedMatrix) {
  for (const ElementType type : {kFloat32, kFloat64, kInt32}) {
    for (int64_t rows = 1; rows < 6; ++rows) {
      const Tensor a = Guarded(Whole(type, {rows, 62 + rows * rows}));
      const Tensor b = Whole(type, {62 + rows * rows, 139});
      const Tensor bias = Guarded(Whole(type, {139}));
      EXPECT_TRUE(Same(Run("Gemm", {a, Guarded(Run("Transpose", {b})), bias}, {{"transB", 1}}),
                       Run("Add", {Naive(a, b, {}), bias})));
    }
  }
}

TEST_P(MatMul, EachOfFewRowsTimesATransposedMatrixHasTheBitsOfDot) {
  for (const int64_t depth : {64, 77, 300, 2048, 2049}) {
    const Tensor b = Guarded(Uniform(kFloat32, {37, depth}, random_));
    for (const int64_t rows : {2, 3, 4}) {
      const Tensor a = Guarded(Uniform(kFloat32, {rows, depth}, random_));
      const Tensor shape = List({rows, 37, depth});
      const Tensor dots = Run(
          "Dot", {Run("Expand", {a.Reshaped({rows, 1, depth}), shape}), Run("Expand", {b, shape})});
      EXPECT_TRUE(Same(Run("Gemm", {a, b}, {{"transB", 1}}), dots.Reshaped({rows, 37})));
    }
  }
}

TEST_P(MatMul, TallProductsOfFewColumnsAndBatchesOfSmallOnes) {
  for (const ElementType type : {kFloat32, kFloat64}) {
    for (int64_t columns = 1; columns < 58; columns += columns < 18 ? 1 : 3) {
      Check(type, {70, 1 + columns % 6}, {1 + columns % 6, columns});
      Check(type, {19, 17 - columns % 16, 33 - columns / 2}, {19, 33 - columns / 2, columns}, {19});
    }
  }
}

TEST_P(MatMul, NarrowLastPanelsOfManyRows) {
  for (const int64_t columns : {7, 16, 24, 32, 70, 96, 144, 151}) {
    Check(kFloat32, {41, 70}, {70, columns});
    Check(kFloat32, {25, 530}, {530, columns});
  }
}

TEST_P(MatMul, EveryMargin) {
  for (const int64_t whole : {0, 16, 32, 48, 64, 80, 128}) {
    for (int64_t margin = 1; margin < 10; ++margin) {
      for (const int64_t depth : {int64_t{5}, 32 + margin})
        Check(kFloat32, {20 + 4 * margin + margin / 3, depth}, {depth, whole + margin});
    }
  }
}

// Five rows are too few for the tiles that share the lanes of a margin.
TEST_P(MatMul, MarginsHaveTheBitsOfOrdinaryTiles) {
  for (const int64_t depth : {3, 18, 47, 530}) {
    for (const int64_t columns : {2, 7, 19, 24, 35, 40, 68, 70}) {
      const Session layer = ModelBuilder()
                                .Input("a")
                                .Input("residual")
                                .Initializer("b", Uniform(kFloat32, {depth, columns}, random_))
                                .Initializer("bias", Uniform(kFloat32, {columns}, random_))
                                .Node("Gemm", {"a", "b", "bias"}, {"biased"})
                                .Node("Add", {"biased", "residual"}, {"added"})
                                .Node("Relu", {"added"}, {"y"})
                                .Output("y")
                                .Load(options());
      Tensor a = Guarded(Uniform(kFloat32, {50, depth}, random_));
      SetElement(a, static_cast<size_t>(6 * depth), NAN);
      SetElement(a, static_cast<size_t>(32 * depth - 1), INFINITY);
      const Tensor residual = Guarded(Uniform(kFloat32, {50, columns}, random_));
      const Tensor all = layer.Run({{"a", a}, {"residual", residual}})[0];
      for (int64_t row = 0; row < 50; row += 5) {
        const auto five = [&](const Tensor& x) {
          return Run("Slice", {x, List({row}), List({row + 5})});
        };
        ASSERT_TRUE(Same(five(all), layer.Run({{"a", five(a)}, {"residual", five(residual)}})[0]))
            << depth << " x " << columns << " from row " << row;
      }
    }
  }
}

TEST_P(MatMul, IntegersWrap) {
  const Tensor large = Make(kInt32, {1, 2}, {INT32_MAX, 65536});
  EXPECT_TRUE(Same(Run("MatMul", {large, large.Reshaped({2, 1})}), Make(kInt32, {1, 1}, {1})));
  EXPECT_TRUE(Same(Run("MatMul", {List({(1LL << 53) + 1}), List({3})}),
                   Make(kInt64, {}, {(0x1p53L + 1) * 3})));
}

TEST_P(MatMul, TransposedAndPackedOperandsGiveTheSameBits) {
  for (const ElementType type : {kFloat32, kFloat64, kFloat16}) {
    for (const int64_t rows : {1, 5, 20}) {
      const Tensor a = Uniform(type, {rows, 600}, random_);
      const Tensor b = Uniform(type, {600, 75}, random_);
      const Tensor expected = Run("MatMul", {a, b});
      for (const int64_t flags : {0, 1, 2, 3}) {
        const Attributes attributes = {{"transA", flags % 2}, {"transB", flags / 2}};
        const Tensor left = Guarded(flags % 2 != 0 ? Run("Transpose", {a}) : a);
        const Tensor right = Guarded(flags / 2 != 0 ? Run("Transpose", {b}) : b);
        // One row and a fed B that is stored by columns are summed like Dot instead.
        const bool is_like_dot = rows == 1 && flags / 2 != 0;
        EXPECT_TRUE(Same(
            Run("Gemm", {left, right}, attributes),
            is_like_dot ? Run("Dot", {Run("Expand", {a, List({75, 600})}), right}).Reshaped({1, 75})
                        : expected));
        const Session packed = ModelBuilder()
                                   .Input("a", type)
                                   .Initializer("b", right)
                                   .Node("Gemm", {"a", "b"}, {"c"}, attributes)
                                   .Output("c")
                                   .Load(options());
        EXPECT_TRUE(Same(packed.Run({{"a", left}})[0], expected));
      }
    }
  }
}

TEST_P(MatMul, SmallLinearLayersHaveTheBitsOfFedWeights) {
  for (const int64_t depth : {1, 7, 64, 130}) {
    for (const int64_t columns : {2, 10, 16, 64, 75, 130}) {
      const Tensor b = Uniform(kFloat32, {depth, columns}, random_);
      const Tensor bias = Uniform(kFloat32, {columns}, random_);
      const Session layers = ModelBuilder()
                                 .Input("a")
                                 .Initializer("b", b)
                                 .Initializer("bias", bias)
                                 .Node("Gemm", {"a", "b", "bias"}, {"biased"})
                                 .Node("MatMul", {"a", "b"}, {"plain"})
                                 .Output("biased")
                                 .Output("plain")
                                 .Load(options());
      for (const int64_t rows : {0, 1, 2, 5, 6, 7}) {
        const Tensor a = Guarded(Uniform(kFloat32, {rows, depth}, random_));
        const std::vector<Tensor> results = layers.Run({{"a", a}});
        EXPECT_TRUE(Same(results[0], Run("Gemm", {a, b, bias})));
        EXPECT_TRUE(Same(results[1], Run("MatMul", {a, b})));
      }
      EXPECT_TRUE(Fails([&] { layers.Run({{"a", Iota(kFloat32, {1, depth + 1})}}); },
                        {"inner dimensions differ"}));
    }
  }
}

TEST_P(MatMul, RoundingErrorIsSmallBesideTheOperandsNorms) {
  const Tensor a = Uniform(kFloat32, {4, 5000}, random_, 1);
  const Tensor b = Uniform(kFloat32, {5000, 9}, random_, 1);
  // Each operand's norm is about sqrt(5000 / 3).
  EXPECT_TRUE(Near(Run("MatMul", {a, b}), Naive(a, b, {}), 0x1p-23 * 5000 / 3));
}

}  // namespace
}  // namespace lanewise
