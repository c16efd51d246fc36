#include "core/fork_safe_lock.h"

#include <cstdlib>

#include "tests/support/testing.h"

namespace lanewise {
namespace {

TEST(ForkSafeLockDeathTest, AChildDoesNotWaitForItsParentsThreads) {
  ForkSafeLock::State taken{0};
  ForkSafeLock::State vacant{0};
  const ForkSafeLock lock(taken);
  EXPECT_EXIT(std::_Exit(!ForkSafeLock(taken).held() && ForkSafeLock(vacant).held() ? 0 : 1),
              testing::ExitedWithCode(0), "");
}

}  // namespace
}  // namespace lanewise
