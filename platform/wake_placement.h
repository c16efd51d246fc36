#ifndef LANEWISE_PLATFORM_WAKE_PLACEMENT_H_
#define LANEWISE_PLATFORM_WAKE_PLACEMENT_H_

#include <pthread.h>
#include <sched.h>
#include <utility>

namespace lanewise::platform {

// Makes a sleeping thread wake on another CPU than the thread that wakes it.
//
// In a virtual machine, Linux can mistake an idle CPU for a busy one, and then runs the woken
// thread on its waker's CPU, where the two share one core for many milliseconds. So the waker
// removes its own CPU from the sleeper's affinity, and the sleeper restores it once awake. Not
// thread-safe.
class WakePlacement {
 public:
  // Called by the waker, before it wakes `sleeper`.
  void BarThisCpu(pthread_t sleeper) {
    const int cpu = sched_getcpu();
    if (barred_ || cpu < 0 || cpu >= CPU_SETSIZE ||
        pthread_getaffinity_np(sleeper, sizeof(allowed_), &allowed_) != 0)
      return;
    cpu_set_t others = allowed_;
    CPU_CLR(cpu, &others);
    barred_ =
        CPU_COUNT(&others) != 0 && pthread_setaffinity_np(sleeper, sizeof(others), &others) == 0;
  }

  // Called by the thread that has woken.
  void Restore() {
    if (std::exchange(barred_, false))
      pthread_setaffinity_np(pthread_self(), sizeof(allowed_), &allowed_);
  }

 private:
  bool barred_ = false;
  cpu_set_t allowed_;
};

}  // namespace lanewise::platform

#endif  // LANEWISE_PLATFORM_WAKE_PLACEMENT_H_
