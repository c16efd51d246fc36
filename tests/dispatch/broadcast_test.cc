#include <cstring>

#include "core/broadcast.h"
#include "tests/support/guarded_buffer.h"
#include "tests/support/testing.h"

namespace lanewise {
namespace {

class Broadcasting : public IsaTest {
 protected:
  static Tensor WrittenOut(const Tensor& operand, const Shape& shape) {
    Tensor full(operand.type(), shape);
    const size_t size = ElementSize(operand.type());
    for (size_t i = 0; i < full.size(); ++i) {
      std::memcpy(static_cast<char*>(full.mutable_data()) + i * size,
                  static_cast<const char*>(operand.data()) +
                      BroadcastIndex(operand.shape(), shape, i) * size,
                  size);
    }
    return full;
  }

  // The operator must give what it gives on operands that were repeated by a naive index loop.
  void Check(std::string_view op, ElementType type, const std::vector<Shape>& shapes) {
    Shape result;
    for (const Shape& shape : shapes) result = BroadcastShapes(result, shape);
    std::vector<Tensor> operands;
    std::vector<Tensor> full;
    std::string description;
    for (const Shape& shape : shapes) {
      operands.push_back(
          Guarded(RandomBits(op == "Where" && operands.empty() ? kBool : type, shape, random_)));
      full.push_back(WrittenOut(operands.back(), result));
      description += ToString(shape);
    }
    ASSERT_TRUE(Same(Run(op, operands), Run(op, full))) << description;
  }

  Shape RandomOperand(const Shape& result) {
    Shape shape;
    for (size_t axis = random_() % 4 == 0 ? random_() % (result.rank() + 1) : 0;
         axis < result.rank(); ++axis) {
      shape.push_back(random_() % 2 == 0 ? 1 : result[axis]);
    }
    return shape;
  }
};
LANEWISE_ON_EACH_ISA(Broadcasting);

TEST_P(Broadcasting, RowsAndColumnsOfEveryShortLength) {
  for (const ElementType type : {kUint8, kFloat16, kFloat32, kFloat64}) {
    for (int64_t run = 2; run < 70; run += run < 18 ? 1 : 13) {
      const int64_t rows = 2500 / run;
      Check("Sub", type, {{rows, run}, {run}});
      Check("Sub", type, {{rows, 1}, {rows, run}});
      Check("Sub", type, {{rows / 3, 1, run}, {3, 1}});
    }
  }
}

TEST_P(Broadcasting, LongRowsAndManyChunks) {
  for (const ElementType type : {kFloat16, kFloat32}) {
    Check("Sub", type, {{3, 20000}, {20000}});
    Check("Sub", type, {{2, 3, 1100}, {3, 1}});
    Check("Sub", type, {{2, 50, 7, 7}, {50, 1, 1}});
    Check("Sub", type, {{130, 1}, {130}});
    Check("Sub", type, {{4, 1, 4, 1, 4, 1, 3}, {5, 1, 3, 1, 2, 1}});
  }
}

TEST_P(Broadcasting, RandomShapes) {
  const std::vector<ElementType> types = kNumericTypes.members();
  for (size_t trial = 0; trial < 300; ++trial) {
    Shape result;
    for (size_t axis = 0; axis < trial % 9; ++axis) {
      const bool small = result.element_count() > 500;
      result.push_back(
          random_() % 40 == 0 ? 0 : static_cast<int64_t>(1 + random_() % (small ? 2 : 12)));
    }
    const ElementType type = types[random_() % types.size()];
    Check(trial % 2 == 0 ? "Sub" : "Less", type, {RandomOperand(result), RandomOperand(result)});
    Check("Where", type, {RandomOperand(result), RandomOperand(result), RandomOperand(result)});
  }
}

TEST_P(Broadcasting, MismatchNamesTheOperatorAndBothShapes) {
  EXPECT_TRUE(Fails([&] { Run("Add", {Iota(kFloat32, {2, 3}), Iota(kFloat32, {4})}); },
                    {"Add", "[2, 3]", "[4]", "broadcast"}));
}

}  // namespace
}  // namespace lanewise
