#include <cstdlib>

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

}  // namespace
}  // namespace lanewise
