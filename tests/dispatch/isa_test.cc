#include <cfenv>
#include <cstdlib>

#include "dispatch/float_mode.h"
#include "tests/support/testing.h"

namespace lanewise {
namespace {

class IsaCap : public testing::Test {
 protected:
  static Isa DefaultUnder(const char* cap) {
    setenv("LANEWISE_ISA", cap, 1);
    return DefaultIsa();
  }
  void TearDown() override { unsetenv("LANEWISE_ISA"); }
};

TEST_F(IsaCap, LimitsTheDefault) {
  EXPECT_EQ(DefaultUnder(""), AvailableIsas().back());
  for (const Isa isa : AvailableIsas()) EXPECT_EQ(DefaultUnder(ToString(isa).c_str()), isa);
  EXPECT_EQ(DefaultUnder(ToString(CompiledIsas().back()).c_str()), AvailableIsas().back());
}

TEST_F(IsaCap, YieldsToAnExplicitChoice) {
  DefaultUnder(ToString(AvailableIsas().front()).c_str());
  EXPECT_EQ(Context({.isa = AvailableIsas().back()}).isa(), AvailableIsas().back());
}

TEST_F(IsaCap, AnUnknownNameIsAnError) {
  EXPECT_TRUE(Fails([] { DefaultUnder("avx3"); },
                    {"LANEWISE_ISA", "'avx3'", ToString(AvailableIsas().front())}));
}

TEST(Isas, OneThatTheCpuLacksIsAnErrorThatListsTheOthers) {
  const Isa foreign = AvailableIsas().front() == Isa::kNeon ? Isa::kAvx2 : Isa::kNeon;
  EXPECT_TRUE(Fails([&] { const Context context({.isa = foreign}); },
                    {ToString(foreign), "not available", ToString(AvailableIsas().back())}));
}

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
