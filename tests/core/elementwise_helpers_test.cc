#include <functional>

#include "tests/support/guarded_buffer.h"
#include "tests/support/testing.h"

namespace lanewise {
namespace {

constexpr int32_t kFloat = 1;
constexpr int32_t kBoolCode = 9;

TEST(Helpers, BroadcastInfoDescribesBothOperands) {
  const BroadcastInfo info = CheckBinaryBroadcast("Add", "FLOAT", kFloat, Iota(kFloat32, {2, 1, 4}),
                                                  Iota(kFloat32, {3, 1}));
  EXPECT_EQ(info.shape, (Ints{2, 3, 4}));
  EXPECT_EQ(info.shape_x, (Ints{2, 1, 4}));
  EXPECT_EQ(info.shape_y, (Ints{1, 3, 1}));
  EXPECT_EQ(info.strides_x, (Ints{4, 0, 1}));
  EXPECT_EQ(info.strides_y, (Ints{0, 1, 0}));
  EXPECT_EQ(info.element_count, 24);
  EXPECT_EQ(info.nx, 8);
  EXPECT_EQ(info.ny, 3);
}

TEST(Helpers, AgreeWithANaiveIndexLoop) {
  Random random(1);
  for (size_t trial = 0; trial < 900; ++trial) {
    std::array<Ints, 2> dims;
    Ints result;
    for (size_t axis = 0; axis < trial % 9; ++axis) {
      const int64_t dim =
          std::array{0, 1, 1, 1, 2, 2, 2, 2, 2, 3, 3, 3, 3, 3, 4, axis < 2 ? 70 : 1}[random() % 16];
      const size_t repeating = random() % 4;
      for (size_t i = 0; i < 2; ++i) dims[i].push_back(i == repeating ? 1 : dim);
      result.push_back(dim);
    }
    Ints& shorter = dims[trial % 2];
    while (!shorter.empty() && shorter.front() == 1) shorter.erase(shorter.begin());
    const Tensor x = Guarded(Uniform(kFloat32, dims[0], random));
    const Tensor y = Guarded(Uniform(kFloat32, dims[1], random));
    Tensor difference(kFloat32, result);
    Tensor less(kBool, result);
    const BroadcastInfo info = CheckBinaryBroadcastInOut("Less", "FLOAT", kFloat, x, y);
    for (size_t i = 0; i < difference.size(); ++i) {
      const size_t at_x = BroadcastIndex(x.shape(), result, i);
      const float a = x.values<float>()[at_x];
      const float b = y.values<float>()[BroadcastIndex(y.shape(), result, i)];
      difference.mutable_values<float>()[i] = a - b;
      less.mutable_values<bool>()[i] = a < b;
      int64_t by_strides = 0;
      auto rest = static_cast<int64_t>(i);
      for (size_t axis = result.size(); axis-- > 0; rest /= result[axis])
        by_strides += rest % result[axis] * info.strides_x[axis];
      ASSERT_EQ(by_strides, at_x);
    }
    ASSERT_EQ(info.shape, result);
    ASSERT_TRUE(
        Same(BinaryElementwiseAlloc<float, float>("Sub", "FLOAT", kFloat, x, y, std::minus()),
             difference));
    ASSERT_TRUE(Same(BinaryElementwiseAllocInOut<float, uint8_t>("Less", "FLOAT", kFloat, "BOOL",
                                                                 kBoolCode, x, y, std::less()),
                     less));
  }
}

TEST(Helpers, TheOutputMayOverlapAnInput) {
  Tensor x = Floats({3}, {1, 2, 3});
  BinaryElementwise<float, float>("Add", "FLOAT", kFloat, x,
                                  Tensor::Borrow({}, x.values<float>().first(1)), x, std::plus());
  EXPECT_TRUE(Same(x, Floats({3}, {2, 3, 4})));
}

TEST(Helpers, FailuresNameTheOperatorTypeAndShapesAndWriteNothing) {
  const Tensor x = Iota(kFloat32, {2, 3});
  Tensor output = Iota(kFloat32, {2, 3});
  const auto add = [&](const Tensor& y, Tensor& into) {
    BinaryElementwise<float, float>("MyAdd", "FLOAT", kFloat, x, y, into, std::plus());
  };
  EXPECT_TRUE(
      Fails([&] { add(Iota(kFloat32, {4}), output); }, {"MyAdd", "FLOAT", "[2, 3]", "[4]"}));
  EXPECT_TRUE(
      Fails([&] { add(Iota(kInt32, {3}), output); }, {"MyAdd", "FLOAT", "[2, 3]", "int32[3]"}));
  EXPECT_TRUE(Fails([&] { add(Iota(kFloat32, {5, 1, 1}), output); },
                    {"MyAdd", "FLOAT", "[5, 2, 3]", "[2, 3]", "[5, 1, 1]"}));
  EXPECT_THROW(add(Iota(kFloat32, {4}), output), std::invalid_argument);
  EXPECT_THROW(add(Tensor(), output), std::invalid_argument);
  EXPECT_THROW(
      (BinaryElementwise<double, double>("MyAdd", "FLOAT", kFloat, x, x, output, std::plus())),
      std::invalid_argument);
  EXPECT_THROW((BinaryElementwiseInOut<float, bool>("Less", "FLOAT", kFloat, "BOOL", kBoolCode, x,
                                                    x, output, std::less())),
               std::invalid_argument);
  Tensor read_only = Tensor::Borrow({2, 3}, output.values<float>());
  EXPECT_THROW(add(x, read_only), std::invalid_argument);
  EXPECT_TRUE(Same(output, x));
}

TEST(Helpers, PreallocatedOutputIsCheckedForTypeShapeAndSize) {
  const Tensor output(kFloat32, {2, 3});
  EXPECT_NO_THROW(CheckPreallocatedOutput("Add", "FLOAT", kFloat, {2, 3}, 24, output));
  EXPECT_THROW(CheckPreallocatedOutput("Add", "INT32", 6, {2, 3}, 24, output),
               std::invalid_argument);
  EXPECT_THROW(CheckPreallocatedOutput("Add", "FLOAT", kFloat, {2, 3}, 28, output),
               std::invalid_argument);
  EXPECT_TRUE(Fails([&] { CheckPreallocatedOutput("Add", "FLOAT", kFloat, {3, 2}, 24, output); },
                    {"Add", "FLOAT", "[3, 2]", "[2, 3]"}));
}

TEST(Helpers, SizesThatOverflowAreRefused) {
  // The huge tensors are never read, so one float can stand in for their memory.
  const float memory = 0;
  const auto huge = [&](const Shape& shape) {
    return Tensor::Borrow(kFloat32, shape, &memory, 4 * static_cast<size_t>(shape.element_count()));
  };
  for (const int64_t dim : {1LL << 31, 1LL << 32}) {
    EXPECT_THROW(CheckBinaryBroadcast("Add", "FLOAT", kFloat, huge({dim, 1}), huge({dim})),
                 std::invalid_argument);
    EXPECT_THROW((BinaryElementwiseAlloc<float, float>("Add", "FLOAT", kFloat, huge({dim, 1}),
                                                       huge({dim}), std::plus())),
                 std::invalid_argument);
  }
}

}  // namespace
}  // namespace lanewise
