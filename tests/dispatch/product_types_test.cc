// Products whose operands are stored in other types than they are summed in.
#include <algorithm>
#include <array>

#include "dispatch/product/matmul.h"
#include "tests/support/guarded_buffer.h"
#include "tests/support/testing.h"

namespace lanewise {
namespace {

constexpr std::array<ProductTypes, 5> kMixedProductTypes = {ProductTypes(kFloat16),
                                                            ProductTypes(kBFloat16),
                                                            {kFloat16, kFloat16, kFloat32},
                                                            {kFloat32, kFloat16, kFloat16},
                                                            {kBFloat16, kFloat32, kFloat16}};

class ProductsOfMixedTypes : public IsaTest {
 protected:
  enum class Layout : uint8_t { kByRows, kByColumns, kScattered };

  struct Operand {
    Tensor storage;
    Matrix matrix;
  };

  Tensor As(ElementType type, const Tensor& tensor) const {
    return Run("Cast", {tensor}, {{"to", static_cast<int64_t>(type)}});
  }
  Tensor Draw(ElementType type, size_t count, bool whole) {
    const Shape shape{static_cast<int64_t>(count)};
    return Guarded(As(type, Uniform(whole ? kInt8 : kFloat32, shape, random_, 8)));
  }
  // Rows and columns have gaps between them, and the last element ends against an unmapped page.
  Operand DrawMatrix(ElementType type, size_t rows, size_t columns, Layout layout, bool whole) {
    Matrix matrix{nullptr, columns == 1 ? 1 : columns + 1, 1};
    if (layout == Layout::kByColumns) matrix = {nullptr, 1, rows + 2};
    if (layout == Layout::kScattered) matrix = {nullptr, 2 * columns + 1, 2};
    const size_t last = (rows - 1) * matrix.row_stride + (columns - 1) * matrix.column_stride;
    Tensor storage = Draw(type, rows * columns == 0 ? 0 : last + 1, whole);
    matrix.data = storage.data();
    return {storage, matrix};
  }
  // Whole numbers make every float32 sum exact, so the only rounding is that to the type of C.
  void CheckWithEpilogue(ProductTypes types, size_t rows, size_t depth, size_t columns,
                         size_t variant) {
    const Operand a = DrawMatrix(types.a, rows, depth, Layout(variant % 3), true);
    const Operand b = DrawMatrix(types.b, depth, columns, Layout(variant / 3 % 3), true);
    const PackedMatrices packed(device_, PackedMatrices::Use::kOnce,
                                {types.b, b.matrix, depth, columns});
    Operand c = DrawMatrix(types.c, rows, columns, Layout::kByRows, true);
    const Tensor residual = Draw(types.c, c.storage.size(), true);
    const Tensor bias = Run("Add", {Draw(kFloat32, columns, true), Floats({}, {1.0 / 256})});
    const bool accumulates = variant % 5 == 4;
    ProgramBuilder builder(device_.kernels());
    const ElementwiseProgram negate =
        builder.Finish(builder.Apply("Neg", {builder.Input(types.c)}));

    const std::vector<double> left = Doubles(a.storage);
    const std::vector<double> right = Doubles(b.storage);
    Tensor expected = c.storage.Clone();
    for (size_t i = 0; i < rows * columns; ++i) {
      const size_t at = i / columns * c.matrix.row_stride + i % columns;
      Real sum = GetElement(bias, i % columns) + GetElement(residual, at) +
                 (accumulates ? GetElement(expected, at) : 0);
      for (size_t k = 0; k < depth; ++k) {
        sum += left[i / columns * a.matrix.row_stride + k * a.matrix.column_stride] *
               right[k * b.matrix.row_stride + i % columns * b.matrix.column_stride];
      }
      SetElement(expected, at, -std::clamp<Real>(sum, -300, 700));
    }
    Multiply(device_, {types,
                       rows,
                       depth,
                       columns,
                       a.matrix,
                       variant % 4 == 3 ? packed[0] : b.matrix,
                       c.storage.mutable_data(),
                       c.matrix.row_stride,
                       accumulates,
                       {{bias.data(), residual.data(), true, -300, 700}, &negate}});
    ASSERT_TRUE(Same(c.storage, expected))
        << rows << " x " << depth << " x " << columns << ", variant " << variant;
  }

  Device device_{options()};
};
LANEWISE_ON_EACH_ISA(ProductsOfMixedTypes);

TEST_P(ProductsOfMixedTypes, RoundOnceAfterTheEpilogueInEveryLayout) {
  for (size_t variant = 0; variant < 180; ++variant) {
    CheckWithEpilogue(kMixedProductTypes[variant / 36], 1 + random_() % 14, random_() % 24,
                      variant % 7 == 0 ? 1 : 1 + random_() % 70, variant);
  }
}

TEST_P(ProductsOfMixedTypes, SeveralBlocksInEachDirection) {
  for (const size_t variant : {0u, 3u, 4u, 7u, 8u, 11u}) {
    const ProductTypes types = kMixedProductTypes[variant % 5];
    CheckWithEpilogue(types, 271, 3, 5, variant);
    CheckWithEpilogue(types, 7, 2, 531, variant);
    CheckWithEpilogue(types, 2, 521, 261, variant);
  }
  CheckWithEpilogue(kFloat16, 70, 1001, 1, 0);
}

TEST_P(ProductsOfMixedTypes, PackedWeightsOf16BitsWithFewRowsAndWithMany) {
  for (const size_t rows : {1u, 2u, 7u, 16u, 17u}) {
    CheckWithEpilogue(kFloat16, rows, 5, 150, 3);
    CheckWithEpilogue(kBFloat16, rows, 520, 9, 7);
  }
}

TEST_P(ProductsOfMixedTypes, BatchesHaveTheBitsOfFloat32) {
  // The count, rows, depth and columns: tiny products, ordinary ones, and dot products.
  for (const auto [count, rows, depth, columns] :
       {std::array<size_t, 4>{301, 3, 2, 3}, {3, 9, 530, 21}, {2, 5, 100, 1}}) {
    for (const ProductTypes types : kMixedProductTypes) {
      const Tensor a = Draw(types.a, count * rows * depth, false);
      const Tensor b = Draw(types.b, count * depth * columns, false);
      const auto dims = [](auto... sizes) { return Shape{static_cast<int64_t>(sizes)...}; };
      Tensor c = Guarded(Tensor(types.c, dims(count, rows, columns)));
      const bool repeats_a = types.a == kFloat16 && types.c == kFloat32;
      const Tensor wide_a = As(kFloat32, a);
      Multiply(device_,
               {types,
                rows,
                depth,
                columns,
                {a.data(), depth},
                {b.data(), columns},
                c.mutable_data(),
                columns},
               {dims(count),
                {repeats_a ? 0 : static_cast<int64_t>(rows * depth)},
                {static_cast<int64_t>(depth * columns)}});
      const Shape a_shape = dims(repeats_a ? 1 : count, rows, depth);
      const Tensor left = Tensor::Borrow(
          a_shape, wide_a.values<float>().first(static_cast<size_t>(a_shape.element_count())));
      const Tensor right = As(kFloat32, b).Reshaped(dims(count, depth, columns));
      EXPECT_TRUE(Same(c, As(types.c, Run("MatMul", {left, right})))) << depth;
    }
  }
}

TEST_P(ProductsOfMixedTypes, AVeryLongRowHasTheBitsOfOneDot) {
  for (const ElementType type : {kFloat32, kFloat64, kBFloat16}) {
    constexpr size_t kDepth = 200'003;
    const Tensor a = Draw(type, kDepth, false);
    const Tensor b = Draw(type, kDepth, false);
    const ElementType wide = ComputeType(type);
    Tensor expected(wide, {1});
    device_.kernels().reduce.dot[TypeIndex(wide)]({As(wide, a).data(), 1, kDepth, kDepth},
                                                  As(wide, b).data(), 0, expected.mutable_data());
    Tensor c(wide, {1});
    Multiply(
        device_,
        {{type, type, wide}, 1, kDepth, 1, {a.data(), kDepth}, {b.data(), 1}, c.mutable_data(), 1});
    EXPECT_TRUE(Same(c, expected));
  }
}

TEST_P(ProductsOfMixedTypes, NoOperandIsWidenedWhole) {
  // In float32, the largest operand of each would take 16 MiB.
  for (const auto [rows, depth, columns] : {std::array<size_t, 3>{4096, 1024, 2},
                                            {2, 2048, 2048},
                                            {2048, 2, 2048},
                                            {1, size_t{1} << 22, 1}}) {
    const std::vector<uint16_t> zeros(size_t{1} << 22);
    std::vector<uint16_t> c(rows * columns, 1);
    Device device(options());
    Multiply(device, {kFloat16,
                      rows,
                      depth,
                      columns,
                      {zeros.data(), depth},
                      {zeros.data(), columns},
                      c.data(),
                      columns});
    EXPECT_EQ(c.back(), 0);
    EXPECT_LT(device.cache().total_bytes(), size_t{2} << 20) << rows;
  }
}

TEST_P(ProductsOfMixedTypes, TypesWithoutAKernelAreAnError) {
  EXPECT_TRUE(Fails([&] { ChooseProductKernel(device_, {kFloat64, kFloat32, kFloat32}); },
                    {"no product of float64 and float32"}));
  EXPECT_TRUE(Fails([&] { ChooseProductKernel(device_, kBool); }, {"no product of bool"}));
}

}  // namespace
}  // namespace lanewise
