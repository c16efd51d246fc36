// A hook for language bindings. Not for direct use.
#ifndef LANEWISE_DETAIL_ALLOCATION_WATCHER_H_
#define LANEWISE_DETAIL_ALLOCATION_WATCHER_H_

#include <cstddef>

#include "lanewise/export.h"

namespace lanewise::detail {

// While it lives, it is told whenever a run on this thread is about to take a large buffer. That is
// the earliest sign that the run will be long, since a step takes its buffers before it computes.
class LANEWISE_API AllocationWatcher {
 public:
  // More than any CPU core writes in 10 microseconds.
  static constexpr size_t kLargeBytes = size_t{1} << 20;

  AllocationWatcher(void (*on_large)(void* context), void* context);
  AllocationWatcher(const AllocationWatcher&) = delete;
  AllocationWatcher& operator=(const AllocationWatcher&) = delete;
  ~AllocationWatcher();

  // Calls this thread's innermost watcher, if there is one.
  static void NotifyOfLarge();

 private:
  void (*on_large_)(void*);
  void* context_;
  const AllocationWatcher* outer_;
};

}  // namespace lanewise::detail

#endif  // LANEWISE_DETAIL_ALLOCATION_WATCHER_H_
