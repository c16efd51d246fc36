#include "platform/process.h"

#include <pthread.h>
#include <unistd.h>

#include <atomic>
#include <initializer_list>

namespace lanewise::platform {

int ProcessId() { return getpid(); }

uint32_t ForkDepth() {
  static std::atomic<uint32_t> depth{0};
  [[maybe_unused]] static const int kRegistered = pthread_atfork(nullptr, nullptr, [] { ++depth; });
  return depth.load(std::memory_order_relaxed);
}

ScopedSignalBlock::ScopedSignalBlock() {
  sigset_t all;
  sigfillset(&all);
  for (const int fault : {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGPROF}) sigdelset(&all, fault);
  pthread_sigmask(SIG_BLOCK, &all, &previous_);
}

ScopedSignalBlock::~ScopedSignalBlock() { pthread_sigmask(SIG_SETMASK, &previous_, nullptr); }

}  // namespace lanewise::platform
