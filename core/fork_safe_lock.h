#ifndef LANEWISE_CORE_FORK_SAFE_LOCK_H_
#define LANEWISE_CORE_FORK_SAFE_LOCK_H_

#include <atomic>
#include <chrono>
#include <cstdint>
#include <thread>

#include "platform/process.h"

namespace lanewise {

// A scoped spin lock for short critical sections, which cannot hang in a forked child. If a thread
// of the parent held the lock at the fork, nobody will release it and the data that it guards may
// be half updated. Then, and only then, held() is false, and the caller must leave that data alone.
class ForkSafeLock {
 public:
  // 0 when free, and else 1 + the ForkDepth() of the process that locked it.
  using State = std::atomic<uint32_t>;

  explicit ForkSafeLock(State& state) : state_(state) {
    constexpr size_t kSpins = 64;
    const uint32_t ours = platform::ForkDepth() + 1;
    for (size_t attempt = 0;; ++attempt) {
      uint32_t holder = 0;
      held_ = state_.compare_exchange_strong(holder, ours, std::memory_order_acquire);
      if (held_ || holder != ours) return;
      // Yielding is not enough if the holder has a lower priority.
      if (attempt >= 2 * kSpins) {
        std::this_thread::sleep_for(std::chrono::microseconds(50));
      } else if (attempt >= kSpins) {
        std::this_thread::yield();
      }
    }
  }
  ForkSafeLock(const ForkSafeLock&) = delete;
  ForkSafeLock& operator=(const ForkSafeLock&) = delete;
  ~ForkSafeLock() {
    if (held_) state_.store(0, std::memory_order_release);
  }

  bool held() const { return held_; }

 private:
  State& state_;
  bool held_ = false;
};

}  // namespace lanewise

#endif  // LANEWISE_CORE_FORK_SAFE_LOCK_H_
