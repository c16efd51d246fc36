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

// While this object lives, the calling thread blocks all signals except faults and SIGPROF. Threads
// started meanwhile inherit that mask and keep it, so they never receive the host's signals.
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
