// What opsets 28 and 29 changed, where ONNX's node cases leave edges out.
#include <cmath>
#include <numeric>

#include "tests/support/testing.h"

namespace lanewise {
namespace {

class NewestOpsets : public IsaTest {};
LANEWISE_ON_EACH_ISA(NewestOpsets);

TEST_P(NewestOpsets, SignedShiftsFillWithTheSign) {
  for (const ElementType type : kSignedTypes.members()) {
    const Real bits = 8 * static_cast<Real>(ElementSize(type));
    const std::vector inputs = {Make(type, {5}, {-7, -7, 7, -7, 1}),
                                Make(type, {5}, {1, bits, -1, -1, bits - 1})};
    EXPECT_TRUE(Same(Run("BitShift", inputs, {{"direction", "RIGHT"}}),
                     Make(type, {5}, {-4, -1, 0, -1, 0})));
    EXPECT_TRUE(Same(Run("BitShift", inputs, {{"direction", "LEFT"}}),
                     Make(type, {5}, {-14, 0, 0, 0, -std::pow(2.0L, bits - 1)})));
    EXPECT_TRUE(Fails([&] { Run("BitShift", inputs, {{"direction", "LEFT"}}, 27); }, {"opset 27"}));
  }
}

TEST_P(NewestOpsets, GemmOfAnyRankIsAMatMulAndAnAdd) {
  const Tensor b = Iota(kFloat32, {4, 5});
  for (const Shape& shape : {Shape{4}, {3, 4}, {2, 3, 4}, {2, 1, 4, 4}, {0, 3, 4}}) {
    const Tensor a = Iota(kFloat32, shape);
    const Tensor product = Run("MatMul", {a, b});
    Ints swap(shape.rank());
    std::iota(swap.begin(), swap.end(), 0);
    if (shape.rank() > 1) std::swap(swap.back(), swap[shape.rank() - 2]);
    for (const Tensor& c : {Floats({}, {3}), Iota(kFloat32, {5}), product}) {
      const Tensor expected = Run("Add", {product, c});
      EXPECT_TRUE(Same(Run("Gemm", {a, b, c}), expected));
      EXPECT_TRUE(
          Same(Run("Gemm", {Run("Transpose", {a}, {{"perm", swap}}), Run("Transpose", {b}), c},
                   {{"transA", 1}, {"transB", 1}}),
               expected));
    }
  }
  EXPECT_TRUE(Fails([&] { Run("Gemm", {Iota(kFloat32, {4}), b}, {}, 28); }, {"rank 2"}));
  EXPECT_TRUE(Fails([&] { Run("Gemm", {Floats({}, {1}), b}); }, {"scalar"}));
}

TEST_P(NewestOpsets, ScatterMeansNeitherOverflowNorTouchOtherElements) {
  const auto mean = [&](ElementType type, const std::vector<Real>& data,
                        const std::vector<Real>& updates) {
    const Tensor by_element =
        Run("ScatterElements", {Make(type, {3}, data), List({0, -1, 0}), Make(type, {3}, updates)},
            {{"reduction", "mean"}});
    EXPECT_TRUE(Same(
        Run("ScatterND",
            {Make(type, {3}, data), Make(kInt32, {3, 1}, {0, -1, 0}), Make(type, {3}, updates)},
            {{"reduction", "mean"}}),
        by_element));
    return by_element;
  };
  for (const ElementType type : kSignedTypes.members())
    EXPECT_TRUE(Same(mean(type, {127, 5, -1}, {127, -2, 126}), Make(type, {3}, {126, 5, -2})));
  constexpr Real kMost = UINT64_MAX;
  EXPECT_TRUE(
      Same(mean(kUint64, {kMost, 5, 1}, {kMost, 2, kMost}), Make(kUint64, {3}, {kMost, 5, 1})));
  EXPECT_TRUE(Same(mean(kFloat16, {6e4, -0.0L, kInf}, {6e4, -kInf, 6e4}),
                   Make(kFloat16, {3}, {6e4, -0.0L, kNan})));
  EXPECT_TRUE(Same(mean(kFloat64, {0x1p1023L, 5, 1}, {0x1p1023L, kInf, 0x1p1023L}),
                   Make(kFloat64, {3}, {0x1p1023L, 5, kInf})));
  EXPECT_TRUE(Fails([&] { mean(kBool, {0, 0, 0}, {1, 1, 1}); }, {"'mean'", "bool"}));
}

TEST_P(NewestOpsets, SpaceToDepthUndoesDepthToSpaceInEitherMode) {
  const Tensor deep = Iota(kInt32, {2, 12, 2, 3});
  for (const char* mode : {"DCR", "CRD"}) {
    const Attributes attributes{{"blocksize", 2}, {"mode", mode}};
    EXPECT_TRUE(
        Same(Run("SpaceToDepth", {Run("DepthToSpace", {deep}, attributes)}, attributes), deep));
  }
}

TEST_P(NewestOpsets, FlooredModOfZerosAndInfinities) {
  EXPECT_TRUE(Same(
      Run("Mod", {Floats({6}, {0, -0.0L, 3, 3, kInf, 3}), Floats({6}, {-2, 2, kInf, -kInf, 2, 0})}),
      Floats({6}, {-0.0L, 0, 3, -kInf, kNan, kNan})));
}

}  // namespace
}  // namespace lanewise
