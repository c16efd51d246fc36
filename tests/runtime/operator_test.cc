#include "tests/support/testing.h"

namespace lanewise {
namespace {

class Operators : public testing::Test {
 protected:
  Context context_;
  Operator add_{context_, "Add", {kFloat32, kFloat32}};
};

TEST_F(Operators, AllocateOrFillTheCallersMemory) {
  std::vector<float> memory = {1, 2, 3};
  Tensor borrowed = Tensor::Borrow({3}, std::span(memory));
  EXPECT_TRUE(Same(add_(borrowed, Floats({}, {1})), Floats({3}, {2, 3, 4})));
  add_.RunInto(borrowed, borrowed, borrowed);
  EXPECT_EQ(memory, (std::vector<float>{2, 4, 6}));
}

TEST_F(Operators, AnOutputMayOverlapAnInputInAnyWay) {
  Tensor memory = Iota(kFloat32, {101});
  Tensor shifted = Tensor::Borrow({100}, memory.mutable_values<float>().last(100));
  add_.RunInto(shifted, Tensor::Borrow({100}, memory.values<float>().first(100)), Floats({}, {0}));
  EXPECT_TRUE(Same(shifted, Iota(kFloat32, {100})));

  Tensor square = Iota(kFloat32, {2, 2});
  Operator(context_, "MatMul", {kFloat32, kFloat32}).RunInto(square, square, square);
  EXPECT_TRUE(Same(square, Floats({2, 2}, {2, 3, 6, 11})));
}

TEST_F(Operators, AResultIsNeverAViewOfTheInput) {
  const Tensor input = Iota(kFloat32, {4});
  EXPECT_NE(Call(context_, "Reshape", {input, List({2, 2})}).data(), input.data());
}

TEST_F(Operators, MisuseIsNamedAndWritesNothing) {
  const Tensor x = Iota(kFloat32, {3});
  Tensor output = Iota(kFloat32, {4});
  EXPECT_TRUE(Fails([&] { add_.RunInto(output, x, x); }, {"Add", "preallocated", "[4]", "[3]"}));
  EXPECT_TRUE(Same(output, Iota(kFloat32, {4})));
  EXPECT_TRUE(Fails([&] { add_(x, Iota(kInt32, {3})); }, {"Add", "input 1", "float32", "int32"}));
  EXPECT_TRUE(Fails([&] { add_(x); }, {"Add", "2 inputs"}));
  EXPECT_TRUE(
      Fails([&] { Call(context_, "Add", {x, Iota(kInt32, {3})}); }, {"Add", "float32", "int32"}));
  EXPECT_EQ(CodeOf([&] { Call(context_, "Add", {x}); }), ErrorCode::kInvalidArgument);
  EXPECT_EQ(CodeOf([&] { Call(context_, "Frobnicate", {x}); }), ErrorCode::kUnsupported);
}

}  // namespace
}  // namespace lanewise
