#include <vector>

#include "tests/support/guarded_buffer.h"
#include "tests/support/testing.h"

namespace lanewise {
namespace {

class Transposes : public IsaTest {};
LANEWISE_ON_EACH_ISA(Transposes);

TEST_P(Transposes, OfManyShapesAndEveryElementSize) {
  for (const ElementType type : {kUint8, kUint16, kFloat32, kInt64}) {
    for (const int64_t rows : {1, 2, 3, 4, 5, 8, 9, 16, 19, 33, 70, 131}) {
      for (const int64_t columns : {2, 3, 4, 7, 8, 17, 32, 67}) {
        const Tensor data = Guarded(Uniform(type, {2, rows, columns}, random_, 100));
        Tensor output = Guarded(Tensor(type, {2, columns, rows}));
        Operator(context_, "Transpose", {type}, {{"perm", Ints{0, 2, 1}}}).RunInto(output, data);
        const std::vector<double> x = Doubles(data);
        const std::vector<double> y = Doubles(output);
        const auto down = static_cast<size_t>(rows);
        const auto across = static_cast<size_t>(columns);
        size_t wrong = 0;
        for (size_t i = 0; i < x.size(); ++i)
          wrong += x[i] == y[(i / across / down * across + i % across) * down + i / across % down]
                       ? 0
                       : 1;
        ASSERT_EQ(wrong, 0) << ToString(data);
      }
    }
  }
}

}  // namespace
}  // namespace lanewise
