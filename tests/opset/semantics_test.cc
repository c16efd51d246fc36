// What the ONNX package's node cases leave out: old versions, edges, and errors.
#include <algorithm>
#include <utility>

#include "tests/support/testing.h"

namespace lanewise {
namespace {

class Semantics : public IsaTest {
 protected:
  Tensor matrix_ = Iota(kFloat32, {2, 3});
};
LANEWISE_ON_EACH_ISA(Semantics);

TEST_P(Semantics, AttributesThatBecameInputs) {
  EXPECT_TRUE(Same(Run("ReduceSum", {matrix_}, {{"axes", Ints{1}}}, 12), Floats({2, 1}, {3, 12})));
  EXPECT_TRUE(Same(Run("ReduceMax", {matrix_}, {{"axes", Ints{-2}}, {"keepdims", 0}}, 17),
                   Floats({3}, {3, 4, 5})));
  EXPECT_TRUE(
      Same(Run("Slice", {matrix_}, {{"starts", Ints{1}}, {"ends", Ints{9}}, {"axes", Ints{1}}}, 9),
           Floats({2, 2}, {1, 2, 4, 5})));
  EXPECT_EQ(Run("Unsqueeze", {matrix_}, {{"axes", Ints{-1, 0}}}, 12).shape(), Shape({1, 2, 3, 1}));
  EXPECT_EQ(Run("Squeeze", {Iota(kInt8, {1, 2, 1})}, {{"axes", Ints{2}}}, 12).shape(),
            Shape({1, 2}));
  EXPECT_TRUE(Same(RunAll("Split", {matrix_}, {{"split", Ints{2, 1}}, {"axis", 1}}, 2, 12)[1],
                   Floats({2, 1}, {2, 5})));
}

TEST_P(Semantics, TheOtherVersionsSpellingIsAnError) {
  EXPECT_TRUE(Fails([&] { Run("ReduceSum", {matrix_}, {{"axes", Ints{1}}}, 13); },
                    {"ReduceSum", "no attribute 'axes'", "13"}));
  EXPECT_TRUE(Fails([&] { Run("ReduceMean", {matrix_, List({1})}, {}, 17); },
                    {"ReduceMean", "'axes'", "18"}));
  EXPECT_TRUE(Fails([&] { Run("Unsqueeze", {matrix_}); }, {"'axes' is missing"}));
  EXPECT_TRUE(
      Fails([&] { Run("Softmax", {matrix_}, {{"axis", 1.0f}}); }, {"'axis'", "FLOAT", "INT"}));
}

TEST_P(Semantics, VersionsAndTypesOutsideTheSchemaAreRefused) {
  const Tensor bytes = Iota(kInt8, {2});
  EXPECT_TRUE(Fails([&] { Run("Add", {bytes, bytes}, {}, 13); }, {"Add", "int8", "opset 13"}));
  EXPECT_EQ(CodeOf([&] { Run("Add", {matrix_, matrix_}, {}, 6); }), ErrorCode::kUnsupported);
  EXPECT_EQ(CodeOf([&] { Run("Gelu", {matrix_}, {}, 19); }), ErrorCode::kUnsupported);
  EXPECT_EQ(CodeOf([&] { Run("Relu", {matrix_}, {}, kNewestOnnxOpset + 1); }),
            ErrorCode::kUnsupported);
  EXPECT_TRUE(Same(Run("Relu", {matrix_}, {}, 6), matrix_));
}

TEST_P(Semantics, SoftmaxFlattensBefore13) {
  const Tensor zeros = Floats({1, 2, 2}, {0, 0, 0, 0});
  EXPECT_TRUE(Same(Run("Softmax", {zeros}, {}, 12), Floats({1, 2, 2}, {0.25, 0.25, 0.25, 0.25})));
  EXPECT_TRUE(
      Same(Run("Softmax", {zeros}, {{"axis", 1}}, 13), Floats({1, 2, 2}, {0.5, 0.5, 0.5, 0.5})));
}

TEST_P(Semantics, PowOfMixedTypes) {
  const auto pow = [&](ElementType base_type, Real base, ElementType exponent_type, Real exponent) {
    return GetElement(
        Run("Pow", {Make(base_type, {}, {base}), Make(exponent_type, {}, {exponent})}), 0);
  };
  EXPECT_EQ(pow(kInt64, 3, kInt8, 39), 4052555153018976267.0L);
  EXPECT_EQ(pow(kInt32, -1, kUint64, 0x1p64L - 1), -1);
  EXPECT_EQ(pow(kInt32, 3, kInt64, 21), 1870418611);
  EXPECT_EQ(pow(kInt32, 2, kInt64, -1), 0);
  EXPECT_EQ(pow(kInt32, 10, kFloat32, 20), INT32_MAX);
  EXPECT_EQ(pow(kFloat32, -1, kInt32, 16777217), -1);
  EXPECT_EQ(pow(kFloat64, -1, kInt64, 0x1p53L + 1), -1);
  EXPECT_EQ(pow(kFloat16, 2, kFloat64, -24), 0x1p-24);
  EXPECT_TRUE(Fails([&] { pow(kInt64, 0, kInt32, -1); }, {"Pow", "negative power"}));
  for (const int base : {3, 5, 7, 10, 11, 123, 1001}) {
    Real exact = base;
    for (int exponent = 1; exact < 0x1p53; ++exponent, exact *= base)
      ASSERT_EQ(pow(kInt64, base, kFloat32, exponent), exact);
  }
}

TEST_P(Semantics, EmptyReductions) {
  const Tensor none(kFloat32, {2, 0});
  EXPECT_TRUE(Same(Run("ReduceSum", {none, List({1})}), Floats({2, 1}, {0, 0})));
  EXPECT_TRUE(Same(Run("ReduceMean", {none}), Floats({1, 1}, {kNan})));
  EXPECT_TRUE(Same(Run("ReduceMax", {none}), Floats({1, 1}, {-kInf})));
  EXPECT_TRUE(Same(Run("ReduceMin", {Tensor(kInt8, {0})}), Make(kInt8, {1}, {127})));
  EXPECT_TRUE(Same(Run("ReduceMin", {Tensor(kBool, {0})}), Make(kBool, {1}, {1})));
  EXPECT_EQ(Run("ReduceSum", {none, List({0})}).shape(), Shape({1, 0}));
  EXPECT_TRUE(
      Fails([&] { Run("ReduceMean", {Tensor(kInt32, {0})}); }, {"ReduceMean", "undefined"}));
}

TEST_P(Semantics, NoAxesReduceAllOrNothing) {
  for (const char* op : {"ReduceSum", "ReduceMean", "ReduceMax", "ReduceMin"}) {
    for (const std::vector<Tensor>& inputs :
         {std::vector{matrix_}, std::vector{matrix_, List({})}}) {
      EXPECT_TRUE(Same(Run(op, inputs, {{"noop_with_empty_axes", 1}}), matrix_));
      EXPECT_EQ(Run(op, inputs).shape(), Shape({1, 1}));
    }
    EXPECT_TRUE(Same(Run(op, {Floats({}, {7})}), Floats({}, {7})));
  }
}

TEST_P(Semantics, AnIntegerMeanTruncatesAndDoesNotOverflow) {
  EXPECT_TRUE(
      Same(Run("ReduceMean", {Make(kInt32, {2, 2}, {INT32_MAX, INT32_MAX, -1, -2}), List({1})}),
           Make(kInt32, {2, 1}, {INT32_MAX, -1})));
}

TEST_P(Semantics, SliceClampsEveryBound) {
  const auto slice = [&](int64_t start, int64_t end, int64_t step) {
    return Run("Slice", {Iota(kInt64, {5}), List({start}), List({end}), Tensor(), List({step})});
  };
  EXPECT_TRUE(Same(slice(INT64_MAX, INT64_MIN, -2), List({4, 2, 0})));
  EXPECT_TRUE(Same(slice(-1, INT64_MAX, -1), List({})));
  EXPECT_TRUE(Same(slice(INT64_MIN, INT64_MIN, -1), List({0})));
  EXPECT_TRUE(Same(slice(3, -9, INT64_MIN), List({3})));
  EXPECT_TRUE(Same(slice(INT64_MIN, INT64_MAX, INT64_MAX), List({0})));
  EXPECT_TRUE(Fails([&] { slice(0, 1, 0); }, {"Slice", "step is 0"}));
}

TEST_P(Semantics, Reshape) {
  EXPECT_EQ(Run("Reshape", {matrix_, List({0, -1, 1})}).shape(), Shape({2, 3, 1}));
  EXPECT_EQ(Run("Reshape", {Tensor(kBool, {3, 0}), List({0, 5})}, {{"allowzero", 1}}).shape(),
            Shape({0, 5}));
  EXPECT_EQ(Run("Reshape", {Iota(kBool, {1}), List({})}).shape(), Shape());
  for (const Ints& bad : {Ints{4, -1}, Ints{-1, -1}, Ints{2, 3, 0}, Ints{-2, 3}, Ints{5}}) {
    EXPECT_TRUE(
        Fails([&] { Run("Reshape", {matrix_, List(bad)}); }, {"Reshape", "[2, 3]", ToString(bad)}));
  }
}

TEST_P(Semantics, SplitLengths) {
  const std::vector<Tensor> uneven = RunAll("Split", {Iota(kInt64, {7})}, {{"num_outputs", 3}}, 3);
  EXPECT_TRUE(Same(uneven[1], List({3, 4, 5})));
  EXPECT_TRUE(Same(uneven[2], List({6})));
  EXPECT_TRUE(Fails([&] { RunAll("Split", {Iota(kInt64, {7})}, {}, 3, 13); }, {"equal parts"}));
  EXPECT_TRUE(
      Fails([&] { RunAll("Split", {Iota(kInt64, {7}), List({8, -1})}, {}, 2); }, {"add up"}));
}

TEST_P(Semantics, BadAxesIndicesAndShapesAreErrors) {
  EXPECT_TRUE(Fails([&] { Run("Gather", {matrix_, List({0, 2})}); },
                    {"Gather", "index 2", "out of range", "[2, 3]"}));
  EXPECT_TRUE(Fails([&] { Run("Gather", {matrix_, Make(kInt32, {}, {-3})}); }, {"index -3"}));
  EXPECT_TRUE(
      Fails([&] { Run("Transpose", {matrix_}, {{"perm", Ints{0, 0}}}); }, {"Transpose", "twice"}));
  EXPECT_TRUE(Fails([&] { Run("Transpose", {matrix_}, {{"perm", Ints{0}}}); }, {"perm"}));
  EXPECT_TRUE(Fails([&] { Run("Softmax", {matrix_}, {{"axis", 2}}); }, {"axis 2", "rank 2"}));
  EXPECT_TRUE(Fails([&] { Run("Squeeze", {matrix_, List({0})}); }, {"not 1"}));
  EXPECT_TRUE(Fails([&] { Run("Unsqueeze", {matrix_, Iota(kInt64, {40})}); }, {"limit"}));
  EXPECT_TRUE(Fails([&] { Run("Concat", {matrix_, Iota(kFloat32, {3, 2})}, {{"axis", 0}}); },
                    {"[2, 3]", "[3, 2]"}));
  EXPECT_TRUE(Fails([&] { Run("MatMul", {matrix_, matrix_}); }, {"MatMul", "[2, 3] and [2, 3]"}));
  EXPECT_TRUE(
      Fails([&] { Run("Dot", {matrix_, Iota(kFloat32, {3})}); }, {"Dot", "[2, 3] and [3]"}));
  EXPECT_TRUE(Fails([&] { Run("Dot", {Floats({}, {1}), Floats({}, {1})}); }, {"rank 1"}));
  EXPECT_TRUE(Fails([&] { Run("Gemm", {matrix_, matrix_, Iota(kFloat32, {3})}, {{"transB", 1}}); },
                    {"C", "[3]", "[2, 2]"}));
}

TEST_P(Semantics, RandomTransposesAndSlicesMatchAnIndexLoop) {
  for (size_t trial = 0; trial < 200; ++trial) {
    Shape shape;
    Ints order;
    for (int64_t axis = 0; axis < static_cast<int64_t>(1 + trial % 5); ++axis) {
      shape.push_back(static_cast<int64_t>(1 + random_() % (shape.element_count() < 40 ? 37 : 4)));
      order.push_back(axis);
    }
    std::ranges::shuffle(order, random_);
    const Tensor data = RandomBits(UnsignedOfSize(size_t{1} << trial % 4), shape, random_);
    const Tensor transposed = Run("Transpose", {data}, {{"perm", order}});
    const Tensor mirrored =
        Run("Slice", {data, List({-1}), List({INT64_MIN}), List({order[0]}), List({-1})});
    for (size_t i = 0; i < data.size(); ++i) {
      Ints at(shape.rank());
      auto rest = static_cast<int64_t>(i);
      for (size_t axis = shape.rank(); axis-- > 0; rest /= shape[axis])
        at[axis] = rest % shape[axis];
      int64_t permuted = 0;
      int64_t flipped = 0;
      for (size_t axis = 0; axis < shape.rank(); ++axis) {
        permuted = permuted * transposed.shape()[axis] + at[static_cast<size_t>(order[axis])];
        flipped = flipped * shape[axis] +
                  (std::cmp_equal(axis, order[0]) ? shape[axis] - 1 - at[axis] : at[axis]);
      }
      ASSERT_EQ(GetElement(transposed, static_cast<size_t>(permuted)), GetElement(data, i))
          << ToString(data) << ToString(order);
      ASSERT_EQ(GetElement(mirrored, static_cast<size_t>(flipped)), GetElement(data, i));
    }
  }
}

TEST_P(Semantics, MatMulOfVectorsDropsTheirAxis) {
  EXPECT_TRUE(Same(Run("MatMul", {matrix_, Floats({3}, {1, 1, 1})}), Floats({2}, {3, 12})));
  EXPECT_TRUE(Same(Run("MatMul", {Floats({2}, {1, 1}), matrix_.Reshaped({1, 2, 3})}),
                   Floats({1, 3}, {3, 5, 7})));
}

TEST_P(Semantics, GemmScales) {
  for (const ElementType type : kWideTypes.members()) {
    const Tensor c = Make(type, {2, 1}, {10, 20});
    EXPECT_TRUE(Same(Run("Gemm", {Tensor(type, {2, 0}), Tensor(type, {0, 1}), c}, {{"beta", 0.5f}}),
                     Make(type, {2, 1}, {5, 10})));
    EXPECT_TRUE(
        Same(Run("Gemm", {c, Make(type, {1, 1}, {2}), c}, {{"alpha", 3.0f}, {"beta", -1.0f}}),
             Make(type, {2, 1}, {50, 100})));
  }
  const Tensor large = List({(1LL << 60) + 1}).Reshaped({1, 1});
  EXPECT_TRUE(Same(Run("Gemm", {large, List({1}).Reshaped({1, 1}), large}, {{"alpha", 2.0f}}),
                   List({3 * ((1LL << 60) + 1)}).Reshaped({1, 1})));
  EXPECT_TRUE(Same(
      Run("Gemm", {Floats({1, 1}, {2}), Floats({1, 1}, {3}), Floats({}, {kNan})}, {{"beta", 0.0f}}),
      Floats({1, 1}, {6})));
}

TEST_P(Semantics, ZerosAndOnes) {
  EXPECT_TRUE(Same(Run("Zeros", {}, {{"dims", Ints{2}}}), Floats({2}, {0, 0})));
  EXPECT_TRUE(Same(Run("Ones", {}, {{"dims", Ints{}}}), Floats({}, {1})));
  for (const ElementType type : kAllTypes.members()) {
    EXPECT_TRUE(
        Same(Run("Ones", {}, {{"dims", Ints{3, 99}}, {"dtype", static_cast<int64_t>(type)}}),
             Make(type, {3, 99}, std::vector<Real>(297, 1))));
  }
  EXPECT_TRUE(Fails([&] { Run("Zeros", {}, {{"dims", Ints{2, -1}}}); }, {"Zeros", "negative"}));
  EXPECT_TRUE(Fails([&] { Run("Ones", {}); }, {"'dims' is missing"}));
}

TEST_P(Semantics, ConstantHasSeveralSpellings) {
  EXPECT_TRUE(Same(Run("Constant", {}, {{"value_float", 1.5f}}), Floats({}, {1.5})));
  EXPECT_TRUE(Same(Run("Constant", {}, {{"value_ints", Ints{4, 5}}}), List({4, 5})));
  EXPECT_TRUE(Fails([&] { Run("Constant", {}, {{"value_int", 1}, {"value_float", 1.0f}}); },
                    {"exactly one"}));
}

}  // namespace
}  // namespace lanewise
