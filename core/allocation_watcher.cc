#include "lanewise/detail/allocation_watcher.h"

#include <utility>

namespace lanewise::detail {
namespace {

thread_local const AllocationWatcher* innermost_watcher = nullptr;

}  // namespace

AllocationWatcher::AllocationWatcher(void (*on_large)(void*), void* context)
    : on_large_(on_large), context_(context), outer_(std::exchange(innermost_watcher, this)) {}

AllocationWatcher::~AllocationWatcher() { innermost_watcher = outer_; }

void AllocationWatcher::NotifyOfLarge() {
  if (const AllocationWatcher* watcher = innermost_watcher) watcher->on_large_(watcher->context_);
}

}  // namespace lanewise::detail
