// tests/python/test_random.py tests the distributions.
#include <array>

#include "dispatch/tables.h"
#include "kernels/random/random_kernels.h"
#include "tests/support/guarded_buffer.h"
#include "tests/support/testing.h"

namespace lanewise {
namespace {

class RandomBitsKernel : public IsaTest {
 protected:
  static std::array<uint32_t, 2> DrawOne(uint64_t key, uint64_t counter) {
    std::array<uint32_t, 2> words{};
    TableFor(GetParam()).random.draw(key, counter, 1, words.data());
    return words;
  }
};
LANEWISE_ON_EACH_ISA(RandomBitsKernel);

TEST_P(RandomBitsKernel, GivesTheKnownAnswersOfThreefry) {
  using Words = std::array<uint32_t, 2>;
  EXPECT_EQ(DrawOne(0, 0), (Words{0x6b200159, 0x99ba4efe}));
  EXPECT_EQ(DrawOne(UINT64_MAX, UINT64_MAX), (Words{0x1cb996fc, 0xbb002be7}));
  EXPECT_EQ(DrawOne(0x0370734413198a2e, 0x85a308d3243f6a88), (Words{0xc4923a9c, 0x483df7a0}));
}

TEST_P(RandomBitsKernel, WordsFollowFromTheirCounterAlone) {
  for (size_t count = 1; count <= 70; ++count) {
    Tensor buffer = Guarded(Iota(kUint32, {static_cast<int64_t>(count), 2}));
    const std::span words = buffer.mutable_values<uint32_t>();
    TableFor(GetParam()).random.draw(7, 1000, count, words.data());
    for (size_t i = 0; i < words.size(); ++i) ASSERT_EQ(words[i], DrawOne(7, 1000 + i / 2)[i % 2]);
  }
}

}  // namespace
}  // namespace lanewise
