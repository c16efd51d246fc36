#include "platform/cpu_features.h"

#include <gtest/gtest.h>

namespace lanewise::platform {
namespace {

TEST(CpuBrand, IsTextWithoutPadding) {
  const std::string brand = CpuBrand();
  ASSERT_FALSE(brand.empty());
  EXPECT_NE(brand.front(), ' ');
  EXPECT_NE(brand.back(), ' ');
  EXPECT_EQ(brand.find('\0'), std::string::npos);
}

#if defined(__x86_64__)

// Levels 2, 3 and 4 of the x86-64 ABI, less the features that no kernel uses. None has AES or
// PCLMUL.
constexpr X86Registers kV2{0x00980201, 0, 0};
constexpr X86Registers kV3{0x30981201, 0x00000128, 0x06};
constexpr X86Registers kV4{0x30981201, 0xD0030128, 0xE6};

int LevelOf(const X86Registers& registers) {
  const CpuFeatures features = DecodeCpuFeatures(registers);
  return 1 + int{features.sse4} + int{features.avx2} + int{features.avx512};
}

TEST(X86Features, EachLevelOfTheAbiGetsItsKernels) {
  EXPECT_EQ(LevelOf({}), 1);
  EXPECT_EQ(LevelOf(kV2), 2);
  EXPECT_EQ(LevelOf(kV3), 3);
  EXPECT_EQ(LevelOf(kV4), 4);
}

TEST(X86Features, VnniNeedsTheIsaThatItRefines) {
  const auto with_vnni = [](X86Registers registers) {
    registers.leaf7_ecx = 1 << 11;
    registers.leaf7_1_eax = 1 << 4;
    return DecodeCpuFeatures(registers);
  };
  EXPECT_FALSE(DecodeCpuFeatures(kV4).avx512_vnni || DecodeCpuFeatures(kV4).avx_vnni);
  EXPECT_TRUE(with_vnni(kV4).avx512_vnni && with_vnni(kV3).avx_vnni);
  EXPECT_FALSE(with_vnni(kV3).avx512_vnni || with_vnni(kV2).avx_vnni);
}

TEST(X86Features, TheDeepMissQueueStartsWithZen5) {
  const auto is_deep = [](uint32_t signature) {
    return DecodeCpuFeatures({.leaf1_eax = signature}).deep_miss_queue;
  };
  EXPECT_TRUE(is_deep(0x00B00F21));   // Turin
  EXPECT_FALSE(is_deep(0x00A10F11));  // Genoa
  EXPECT_FALSE(is_deep(0x000806F8));  // Sapphire Rapids
}

TEST(X86Features, OneMissingFeatureLowersTheLevel) {
  const auto clear_each_bit = [](auto X86Registers::* word) {
    for (int position = 0; position < 32; ++position) {
      const uint32_t bit = uint32_t{1} << position;
      if ((kV4.*word & bit) == 0) continue;
      X86Registers registers = kV4;
      registers.*word ^= bit;
      const int expected = (kV2.*word & bit) != 0 ? 1 : (kV3.*word & bit) != 0 ? 2 : 3;
      EXPECT_EQ(LevelOf(registers), expected) << "bit " << position;
    }
  };
  clear_each_bit(&X86Registers::leaf1_ecx);
  clear_each_bit(&X86Registers::leaf7_ebx);
  clear_each_bit(&X86Registers::xcr0);
}

#endif

}  // namespace
}  // namespace lanewise::platform
