#include "dispatch/float_mode.h"

#include <cfenv>

#include "tests/support/testing.h"

namespace lanewise {
namespace {

class FloatMode : public IsaTest {
 protected:
  Tensor tiny_ = Floats({1}, {0x1p-140});
  Tensor doubled_ = Floats({1}, {0x1p-139});
};
LANEWISE_ON_EACH_ISA(FloatMode);

TEST_P(FloatMode, SubnormalsAreKeptWhateverTheCallerSet) {
  Tensor sum;
  volatile float probe = 0x1p-140f;
  {
    const ScopedFloatMode host_flushes(true);
    sum = Run("Add", {tiny_, tiny_});
    probe = probe + probe;
  }
  EXPECT_TRUE(Same(sum, doubled_));
  EXPECT_EQ(probe, 0) << "the caller's mode was not restored";
}

// Intel's CPUs take some hundred cycles for each vector operation that underflows.
TEST_P(FloatMode, ActivationsOfLargeValuesDoNotUnderflowOnTheWay) {
  const Tensor x = Floats({8}, {-80, -60, -45, -30, 30, 45, 60, 80});
  for (const char* op : {"Softplus", "Sigmoid", "Tanh", "Erf", "Elu", "Mish"}) {
    std::feclearexcept(FE_UNDERFLOW);
    Run(op, {x});
    EXPECT_EQ(std::fetestexcept(FE_UNDERFLOW), 0) << op;
  }
}

TEST_P(FloatMode, FlushingIsAnOption) {
  const Context flushing({.isa = GetParam(), .flush_to_zero = true});
  EXPECT_TRUE(Same(Call(flushing, "Add", {tiny_, tiny_}), Floats({1}, {0})));
  EXPECT_TRUE(Same(Run("Add", {tiny_, tiny_}), doubled_));
}

TEST_P(FloatMode, TheCallersRoundingIsIgnoredAndRestored) {
  const Tensor one = Floats({1}, {1});
  std::fesetround(FE_UPWARD);
  const Tensor sum = Run("Add", {one, tiny_});
  const int mode = std::fegetround();
  std::fesetround(FE_TONEAREST);
  EXPECT_TRUE(Same(sum, one));
  EXPECT_EQ(mode, FE_UPWARD);
}

}  // namespace
}  // namespace lanewise
