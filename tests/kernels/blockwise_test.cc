// Products with blockwise weights against sums in float64, at each length of tail.
#include <cmath>
#include <vector>

#include "dispatch/blockwise/blockwise_product.h"
#include "tests/support/variants.h"

namespace lanewise {
namespace {

class Blockwise : public VariantTest {
 protected:
  struct Weights {
    BlockwiseShape shape;
    Tensor codes;
    Tensor scales;
    Tensor zero_points;

    double CodeIn(const Tensor& packed, size_t row_bytes, size_t column, size_t i) const {
      const uint8_t byte = packed.values<uint8_t>()[column * row_bytes + i * shape.bits / 8];
      return (byte >> (i * shape.bits % 8)) & ((1 << shape.bits) - 1);
    }
    double At(size_t k, size_t column) const {
      const size_t block = k / shape.block_depth;
      const double zero_point = zero_points.defined()
                                    ? CodeIn(zero_points, shape.zero_point_bytes(), column, block)
                                    : 1 << (shape.bits - 1);
      return (CodeIn(codes, shape.code_bytes(), column, k) - zero_point) *
             static_cast<double>(GetElement(scales, column * shape.blocks() + block));
    }
  };

  Weights AnyWeights(const BlockwiseShape& shape, bool has_zero_points, ElementType scale_type) {
    const auto each_column = [&](size_t count) {
      return Shape{static_cast<int64_t>(shape.columns), static_cast<int64_t>(count)};
    };
    return {shape, Guarded(RandomBits(kUint8, each_column(shape.code_bytes()), random_)),
            Guarded(Uniform(scale_type, each_column(shape.blocks()), random_)),
            has_zero_points
                ? Guarded(RandomBits(kUint8, each_column(shape.zero_point_bytes()), random_))
                : Tensor()};
  }

  Tensor Multiply(const Tensor& a, const Weights& b, RowRounding rounding) {
    const BlockwiseWeights packed(
        device_, {b.shape, b.codes, b.scales, b.zero_points.defined() ? &b.zero_points : nullptr},
        true);
    Tensor c = Guarded(Tensor(kFloat32, {a.shape()[0], static_cast<int64_t>(b.shape.columns)}));
    MultiplyBlockwise(device_, {kFloat32, static_cast<size_t>(a.shape()[0]), Guarded(a).data(),
                                &packed, c.mutable_data(), rounding});
    return c;
  }

  // Rounding to int8 may move an element of A by half the quantisation step of its group. That step
  // may itself be rounded, in units of 1/32767 of the largest element in the row.
  void ExpectWithinBound(const Tensor& a, const Weights& b, RowRounding rounding) {
    const std::vector<double> c = Doubles(Multiply(a, b, rounding));
    const std::span values = a.values<float>();
    const size_t depth = b.shape.depth;
    const auto peak = [](std::span<const float> part) {
      return std::abs(double{std::ranges::max(part, {}, [](float x) { return std::abs(x); })});
    };
    const size_t group = b.shape.block_depth % 32 == 0 ? 32 : 16;
    const double share = std::array{0.0, 0.5, 0.5 / 254}[static_cast<size_t>(rounding)];
    for (size_t i = 0; i < c.size(); ++i) {
      const std::span row = values.subspan(i / b.shape.columns * depth, depth);
      const double unit = peak(row) / 32767;
      double sum = 0;
      double bound = 0;
      for (size_t first = 0; first < depth; first += group) {
        const size_t count = std::min(group, depth - first);
        const double step = (peak(row.subspan(first, count)) + 2 * unit) / 127;
        for (size_t k = first; k < first + count; ++k) {
          const double weight = b.At(k, i % b.shape.columns);
          sum += row[k] * weight;
          bound += std::abs(weight) * (share * step + 1e-6 * std::abs(row[k]));
        }
      }
      ASSERT_NEAR(c[i], sum, bound) << "element " << i;
    }
  }

  static constexpr std::array kRoundings{RowRounding::kNone, RowRounding::kInt8,
                                         RowRounding::kTwoInt8};
  Device device_{options()};
};
LANEWISE_ON_EACH_VARIANT(Blockwise);

TEST_P(Blockwise, EachTail) {
  for (size_t columns = 1; columns <= 70; ++columns) {
    SCOPED_TRACE(columns);
    const auto rows = static_cast<int64_t>(columns % 4 == 0 ? 1 : columns % 18 + 1);
    const int64_t depth = Between(1, 80);
    const BlockwiseShape shape{size_t{2} << Between(0, 2), static_cast<size_t>(16 * Between(1, 4)),
                               static_cast<size_t>(depth), columns};
    const Weights b = AnyWeights(shape, Between(0, 1) == 1,
                                 std::array{kFloat32, kFloat16, kBFloat16}[columns % 3]);
    const Tensor a = Uniform(kFloat32, {rows, depth}, random_);
    for (const RowRounding rounding : kRoundings) ExpectWithinBound(a, b, rounding);
  }
}

TEST_P(Blockwise, FewRowsMeetEachNumberOfPanels) {
  for (size_t columns = 97; columns < 400; columns += 23) {
    SCOPED_TRACE(columns);
    const BlockwiseShape shape{size_t{2} << Between(0, 2), static_cast<size_t>(16 * Between(1, 2)),
                               40, columns};
    const Weights b = AnyWeights(shape, Between(0, 1) == 1,
                                 std::array{kFloat32, kFloat16, kBFloat16}[columns % 3]);
    const Tensor a = Uniform(kFloat32, {Between(1, 3), 40}, random_);
    for (const RowRounding rounding : kRoundings) ExpectWithinBound(a, b, rounding);
  }
}

TEST_P(Blockwise, TheLargestSumsAreExact) {
  for (const size_t bits : {2, 4, 8}) {
    for (const int64_t rows : {1, 9}) {
      for (const bool codes_are_high : {false, true}) {
        Weights b = AnyWeights({bits, 64, 64, 2}, true, kFloat32);
        b.scales = Floats({2, 1}, {1, 1});
        std::ranges::fill(b.codes.mutable_values<uint8_t>(), codes_are_high ? 255 : 0);
        // Zero points that differ take another path than those that are all alike.
        b.zero_points = Make(kUint8, {2, 1}, {0, 255});
        const Tensor a =
            Floats({rows, 64}, std::vector<Real>(static_cast<size_t>(rows) * 64, -127));
        const Real most = 64 * 127 * ((1 << bits) - 1);
        const Tensor c = Multiply(a, b, RowRounding::kInt8);
        EXPECT_EQ(GetElement(c, c.size() - 2), codes_are_high ? -most : 0);
        EXPECT_EQ(GetElement(c, c.size() - 1), codes_are_high ? 0 : most);
      }
    }
  }
}

TEST_P(Blockwise, RowsOfAnyMagnitudeKeepToThemselves) {
  const Weights b = AnyWeights({4, 32, 600, 5}, false, kFloat32);
  Tensor a = Uniform(kFloat32, {5, 600}, random_);
  for (size_t i = 0; i < a.size(); ++i) {
    const double of_group = i / 32 % 2 == 0 ? 1 : 1e-3;
    SetElement(a, i, GetElement(a, i) * of_group * std::array{1e30, 1.0, 0.0, 1e-25, 1.0}[i / 600]);
  }
  for (const RowRounding rounding : kRoundings) {
    ExpectWithinBound(a, b, rounding);
    const std::vector<double> usual = Doubles(Multiply(a, b, rounding));
    for (const Real special : {kInf, kNan}) {
      Tensor spoilt = a.Clone();
      SetElement(spoilt, 1199, special);
      const std::vector<double> c = Doubles(Multiply(spoilt, b, rounding));
      for (size_t i = 0; i < c.size(); ++i)
        EXPECT_TRUE(i / 5 == 1 ? !std::isfinite(c[i]) : c[i] == usual[i]) << i;
    }
  }
}

TEST_P(Blockwise, ARoundedRowHasTheSameBitsAlone) {
  const Weights b = AnyWeights({4, 32, 200, 150}, true, kFloat32);
  const Tensor a = Uniform(kFloat32, {11, 200}, random_);
  Tensor last(kFloat32, {1, 200});
  std::ranges::copy(a.values<float>().last(200), last.mutable_values<float>().begin());
  for (const RowRounding rounding : {RowRounding::kInt8, RowRounding::kTwoInt8}) {
    EXPECT_TRUE(std::ranges::equal(Multiply(last, b, rounding).values<float>(),
                                   Multiply(a, b, rounding).values<float>().last(150)));
  }
}

}  // namespace
}  // namespace lanewise
