// The process that lanewise shares with its host: its identity and its signals.
#ifndef LANEWISE_PLATFORM_PROCESS_H_
#define LANEWISE_PLATFORM_PROCESS_H_

#include <csignal>
#include <cstdint>

namespace lanewise::platform {

// Changes in a forked child. Costs a system call.
int ProcessId();

// One more in a forked child than in its parent, counted from the first call. Needs no system call.
uint32_t ForkDepth();

// While it lives, this thread blocks all signals but faults and the profiler's. Threads that it
// starts meanwhile inherit that for good.
class ScopedSignalBlock {
 public:
  ScopedSignalBlock();
  ScopedSignalBlock(const ScopedSignalBlock&) = delete;
  ScopedSignalBlock& operator=(const ScopedSignalBlock&) = delete;
  ~ScopedSignalBlock();

 private:
  sigset_t previous_;
};

}  // namespace lanewise::platform

#endif  // LANEWISE_PLATFORM_PROCESS_H_
