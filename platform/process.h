// The process that lanewise shares with its host: its identity and its signals.
#ifndef LANEWISE_PLATFORM_PROCESS_H_
#define LANEWISE_PLATFORM_PROCESS_H_

#include <csignal>

namespace lanewise::platform {

// Changes in a forked child. Costs a system call.
int ProcessId();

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
