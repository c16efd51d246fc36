// Products in scaled int16, against sums in float64.
#include <algorithm>
#include <array>
#include <cmath>
#include <functional>
#include <numeric>

#include "dispatch/product/matmul.h"
#include "dispatch/product/scaled_rows.h"
#include "tests/support/variants.h"

namespace lanewise {
namespace {

class ScaledProducts : public VariantTest {
 protected:
  Tensor Draw(size_t rows, size_t columns, double scale = 4) {
    return Uniform(kFloat32, {static_cast<int64_t>(rows), static_cast<int64_t>(columns)}, random_,
                   scale);
  }
  static size_t Rows(const Tensor& matrix) { return static_cast<size_t>(matrix.shape()[0]); }
  static size_t Columns(const Tensor& matrix) { return static_cast<size_t>(matrix.shape()[1]); }
  Tensor Apply(std::string_view op, const std::vector<Tensor>& inputs,
               const Attributes& attributes = {}) const {
    return Call(context_, op, inputs, attributes);
  }
  Tensor As(ElementType type, const Tensor& tensor) const {
    return Apply("Cast", {tensor}, {{"to", static_cast<int64_t>(type)}});
  }

  // B packed as scaled int16, or an undefined tensor if its values are out of range.
  Tensor Packed(const Tensor& b, bool by_columns = false) {
    const Tensor stored = Guarded(by_columns ? Apply("Transpose", {b}) : b);
    const Matrix matrix =
        by_columns ? Matrix{stored.data(), 1, Rows(b)} : Matrix{stored.data(), Columns(b)};
    ScaledPacker packer(device_);
    Tensor packed =
        Guarded(Tensor(kUint8, {static_cast<int64_t>(packer.PackedBytes(Rows(b), Columns(b)))}));
    return packer.Pack({b.type(), matrix, Rows(b), Columns(b)}, packed.mutable_data()) ? packed
                                                                                       : Tensor();
  }

  struct How {
    bool a_by_columns = false;
    bool b_by_columns = false;
    bool converts_ahead = false;
    ElementType result_type = kFloat32;
    Epilogue epilogue{};
  };
  Tensor Times(const Tensor& a, const Tensor& b, const How& how) {
    const size_t depth = Columns(a);
    Tensor left = Guarded(how.a_by_columns ? Apply("Transpose", {a}) : a);
    Matrix matrix = how.a_by_columns ? Matrix{left.data(), 1, Rows(a)} : Matrix{left.data(), depth};
    if (how.converts_ahead) {
      left = Guarded(ScaleRows(device_, matrix, a.type(), Rows(a), depth));
      matrix = {left.data(), Columns(left)};
    }
    const Tensor packed = Packed(b, how.b_by_columns);
    Tensor c = Guarded(Tensor(how.result_type, {a.shape()[0], b.shape()[1]}));
    Multiply(device_, {{left.type(), kScaledType, c.type()},
                       Rows(a),
                       depth,
                       Columns(b),
                       matrix,
                       {.data = packed.data(), .packed = true},
                       c.mutable_data(),
                       Columns(b),
                       false,
                       how.epilogue});
    return c;
  }
  Tensor Times(const Tensor& a, const Tensor& b) { return Times(a, b, How()); }

  // The documented bound, summed over the blocks of depths. A subnormal result also has the
  // rounding error of float32.
  static testing::AssertionResult WithinBound(const Tensor& c, const Tensor& a, const Tensor& b) {
    const std::vector<double> left = Doubles(a);
    const std::vector<double> right = Doubles(b);
    const std::vector<double> result = Doubles(c);
    const size_t depth = Columns(a);
    const size_t columns = Columns(b);
    for (size_t i = 0; i < result.size(); ++i) {
      double sum = 0;
      double bound = 0;
      for (size_t first = 0; first < depth; first += BlockDepth(depth)) {
        const size_t count = std::min(BlockDepth(depth), depth - first);
        double a_squares = 0;
        double b_squares = 0;
        const double* x = &left[i / columns * depth + first];
        const double* y = &right[first * columns + i % columns];
        for (size_t k = 0; k < count; ++k) {
          sum += x[k] * y[k * columns];
          a_squares += x[k] * x[k];
          b_squares += y[k * columns] * y[k * columns];
        }
        bound += std::sqrt(static_cast<double>(count) * a_squares * b_squares) / 32000;
        if (a_squares * b_squares != 0) bound += 0x1p-150;
      }
      if (!(std::abs(result[i] - sum) <= bound))
        return testing::AssertionFailure()
               << ToString(a) << " by " << ToString(b) << ": element " << i << " is " << result[i]
               << ", not " << sum << " within " << bound;
    }
    return testing::AssertionSuccess();
  }

  static void ScaleRow(Tensor& matrix, size_t row, double factor) {
    for (float& x : matrix.mutable_values<float>().subspan(row * Columns(matrix), Columns(matrix)))
      x = static_cast<float>(x * factor);
  }
  Tensor Row(const Tensor& matrix, size_t row) const {
    return Apply("Gather", {matrix, List({static_cast<int64_t>(row)})});
  }

  Context context_{options()};
  Device device_{options()};
};
LANEWISE_ON_EACH_VARIANT(ScaledProducts);

TEST_P(ScaledProducts, EveryTailOfEachDimension) {
  for (size_t columns = 1; columns <= 130; ++columns) {
    const Tensor a = Draw(1 + columns % 13, 1 + columns * 7 % 41);
    const Tensor b = Draw(Columns(a), columns);
    ASSERT_TRUE(WithinBound(Times(a, b), a, b));
  }
}

TEST_P(ScaledProducts, SeveralBlocksInEachDirection) {
  for (const auto [rows, depth, columns] :
       {std::array<size_t, 3>{271, 9, 5}, {7, 3, 801}, {13, 1041, 7}, {1, 513, 400}}) {
    const Tensor a = Draw(rows, depth);
    const Tensor b = Draw(depth, columns);
    EXPECT_TRUE(WithinBound(Times(a, b), a, b));
  }
}

TEST_P(ScaledProducts, LayoutsTypesAndConvertingAheadKeepTheBits) {
  for (size_t variant = 0; variant < 24; ++variant) {
    const ElementType type = std::array{kFloat32, kFloat16, kBFloat16}[variant / 8];
    const Tensor a =
        As(type, Draw(1 + random_() % 20, variant % 3 == 0 ? 530 : 1 + random_() % 70));
    const Tensor b = As(type, Draw(Columns(a), 1 + random_() % 70));
    EXPECT_TRUE(
        Same(Times(a, b, {(variant & 1) != 0, (variant & 2) != 0, (variant & 4) != 0, type}),
             As(type, Times(As(kFloat32, a), As(kFloat32, b)))))
        << variant;
  }
}

TEST_P(ScaledProducts, TheEpilogueFollowsTheLastBlock) {
  for (const ElementType type : {kFloat32, kFloat16}) {
    for (const auto [rows, depth, columns] :
         {std::array<size_t, 3>{7, 30, 401}, {7, 520, 64}, {2, 520, 1570}}) {
      const Tensor a = Draw(rows, depth);
      const Tensor b = Apply("Tile", {Draw(depth, columns % 10 == 0 ? 10 : columns),
                                      List({1, columns % 10 == 0 ? 157 : 1})});
      const Tensor bias = Guarded(Draw(1, columns));
      const Tensor residual = Guarded(As(type, Draw(rows, columns)));
      ProgramBuilder builder(device_.kernels());
      const ElementwiseProgram negate = builder.Finish(builder.Apply("Neg", {builder.Input(type)}));
      const Tensor sum = Apply("Add", {Apply("Add", {Times(a, b), bias}), As(kFloat32, residual)});
      EXPECT_TRUE(
          Same(Times(a, b,
                     {.result_type = type,
                      .epilogue = {{bias.data(), residual.data(), true, -30, 70}, &negate}}),
               Apply("Neg", {As(type, Apply("Clip", {sum, Floats({}, {-30}), Floats({}, {70})}))})))
          << columns;
    }
  }
}

// A sum is largest where a row and a column are parallel, and all their elements round up. Varying
// the last element moves the others through every fraction.
TEST_P(ScaledProducts, TheWorstOperandsDoNotOverflow) {
  constexpr size_t kCount = 48;
  double largest = 0;
  for (const size_t depth : {4u, 5u, 511u, 512u}) {
    Tensor a = Draw(kCount, depth);
    const std::span<float> values = a.mutable_values<float>();
    for (size_t i = 0; i < values.size(); ++i) {
      const size_t row = i / depth;
      values[i] = (i % depth == depth - 1 ? 1 + static_cast<float>(row) / 256 : 1) *
                  (row % 2 == 0 ? 1.0f : -1.0f);
    }
    const Tensor b = Apply("Transpose", {a});
    const Tensor c = Times(a, b);
    const Tensor rows = ScaleRows(device_, {a.data(), depth}, kFloat32, kCount, depth);
    for (size_t i = 0; i < kCount; ++i) {
      // An overflow would flip the sign.
      const double last = values[i * depth + depth - 1];
      for (size_t j = 0; j < kCount; ++j) {
        const double other = values[j * depth + depth - 1];
        ASSERT_NEAR(
            c.values<float>()[i * kCount + j] /
                (std::copysign(static_cast<double>(depth - 1), last * other) + last * other),
            1, 1e-3);
      }
      double squares = 0;
      for (const double x : rows.values<int16_t>().subspan(i * Columns(rows), depth))
        squares += x * x;
      largest = std::max(largest, std::sqrt(squares));
    }
  }
  // Rounding raises the norm of these rows by nearly the most that the overflow bound allows for.
  EXPECT_GT(largest, kScaledRowNorm + 10);
  EXPECT_LT(largest, kScaledRowNorm + 12);
}

TEST_P(ScaledProducts, OutlierChannelsAndLoneElements) {
  for (const double outlier : {30.0, 1e4, 1e12}) {
    Tensor transposed = Draw(200, 7);
    Tensor b = Draw(200, 20);
    ScaleRow(transposed, 3, outlier);
    ScaleRow(b, outlier < 100 ? 3 : 150, outlier);
    const Tensor a = Apply("Transpose", {transposed});
    EXPECT_TRUE(WithinBound(Times(a, b), a, b)) << outlier;
  }
}

TEST_P(ScaledProducts, RowsOfEveryMagnitude) {
  for (const size_t depth : {1u, 37u, 512u}) {
    // From all zeros, through the subnormals, to the largest finite numbers.
    Tensor a = Draw(depth < 512 ? 280 : 10, depth, 1);
    for (size_t row = 0; row < Rows(a); ++row)
      ScaleRow(a, row, std::ldexp(0.9999, -151 + static_cast<int>(row * 279 / (Rows(a) - 1))));
    const Tensor small = Draw(depth, 3, 0x1p-12);
    EXPECT_TRUE(WithinBound(Times(a, small), a, small));
    // The bound needs each row at nearly its full norm, unless it is too small to be rounded.
    const Tensor scaled = ScaleRows(device_, {a.data(), depth}, kFloat32, Rows(a), depth);
    for (size_t row = 0; row < Rows(a); ++row) {
      const auto norm = [&](const auto& values) {
        return std::sqrt(std::inner_product(values.begin(), values.end(), values.begin(), 0.0,
                                            std::plus(), std::multiplies<double>()));
      };
      const double in_least_steps = norm(a.values<float>().subspan(row * depth, depth)) * 0x1p149;
      ASSERT_GE(norm(scaled.values<int16_t>().subspan(row * Columns(scaled), depth)),
                std::min(in_least_steps, 32700.0) * 0.999)
          << row;
    }
    // Large weights show whether tiny rows keep their precision.
    const Tensor tiny = Apply("Slice", {a, List({0}), List({a.shape()[0] / 2})});
    const Tensor large = Draw(depth, 3, 0x1p100);
    EXPECT_TRUE(WithinBound(Times(tiny, large), tiny, large));
  }
}

TEST_P(ScaledProducts, ColumnsOfEveryMagnitudeInRange) {
  Tensor transposed = Draw(206, 37, 1);
  for (size_t row = 0; row < Rows(transposed); ++row)
    ScaleRow(transposed, row, row == 0 ? 0 : std::ldexp(1, static_cast<int>(row) - 98));
  const Tensor b = Apply("Transpose", {transposed});
  const Tensor a = Draw(3, 37);
  EXPECT_TRUE(WithinBound(Times(a, b), a, b));
  for (const Real value : {kInf, -kInf, kNan, Real{1e-35L}, Real{1e35L}}) {
    Tensor refused = b.Clone();
    SetElement(refused, 36 * Columns(b), value);
    EXPECT_FALSE(Packed(refused).defined()) << value;
  }
}

TEST_P(ScaledProducts, ARowDependsOnNoOtherAndOnNoThread) {
  Tensor a = Draw(29, 600);
  const Tensor b = Draw(600, 200);
  ScaleRow(a, 2, 0);
  ScaleRow(a, 5, 1e30);
  ScaleRow(a, 6, 1e-41);
  SetElement(a, 9 * 600 + 599, kNan);
  SetElement(a, 10 * 600, kInf);
  const Tensor c = Times(a, b);
  for (const size_t row : {0u, 2u, 3u, 5u, 6u, 8u, 11u, 28u})
    EXPECT_TRUE(Same(Row(c, row), Times(Row(a, row), b))) << row;
  for (const double x : Doubles(Row(c, 2))) ASSERT_EQ(x, 0);
  for (const size_t row : {9u, 10u}) {
    for (const double x : Doubles(Row(c, row))) ASSERT_TRUE(std::isnan(x));
  }
  threads_ = 3;
  Device threaded(options());
  const Tensor packed = Packed(b);
  Tensor shared(kFloat32, c.shape());
  Multiply(threaded, {{kFloat32, kScaledType, kFloat32},
                      29,
                      600,
                      200,
                      {a.data(), 600},
                      {.data = packed.data(), .packed = true},
                      shared.mutable_data(),
                      200});
  EXPECT_TRUE(Same(shared, c));
}

}  // namespace
}  // namespace lanewise
