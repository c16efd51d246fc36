#include "platform/process.h"

#include <gtest/gtest.h>

#include <thread>

namespace lanewise::platform {
namespace {

bool IsBlocked(int signal) {
  sigset_t mask;
  pthread_sigmask(SIG_BLOCK, nullptr, &mask);
  return sigismember(&mask, signal) == 1;
}

TEST(ScopedSignalBlock, NewThreadsInheritItAndTheCallerIsRestored) {
  const bool blocked_before = IsBlocked(SIGUSR1);
  {
    const ScopedSignalBlock blocked;
    std::thread([] {
      EXPECT_TRUE(IsBlocked(SIGUSR1));
      EXPECT_FALSE(IsBlocked(SIGSEGV));
    }).join();
  }
  EXPECT_EQ(IsBlocked(SIGUSR1), blocked_before);
}

}  // namespace
}  // namespace lanewise::platform
