#include "dispatch/device.h"

#include <algorithm>
#include <atomic>
#include <exception>

#include "core/fail.h"
#include "core/memory.h"
#include "dispatch/interruption.h"
#include "dispatch/tables.h"
#include "dispatch/thread_pool.h"

namespace lanewise {
namespace {

size_t ThreadCount(const Options& options) {
  if (options.executor) return std::clamp<size_t>(options.executor->concurrency(), 1, kMaxThreads);
  if (options.threads > kMaxThreads) {
    FailArgument(options.threads, " threads is above the limit of ", kMaxThreads);
  }
  return options.threads == 0 ? DefaultThreadCount() : options.threads;
}

}  // namespace

Device::Device(const Options& options)
    : isa_(options.isa ? *options.isa : DefaultIsa()),
      kernels_(TableFor(isa_)),
      threads_(ThreadCount(options)),
      executor_(options.executor ? options.executor : std::make_shared<ThreadPool>(threads_)),
      flush_to_zero_(options.flush_to_zero),
      optimize_(options.optimize),
      winograd_(options.winograd),
      memory_limit_(options.memory_limit != 0 ? options.memory_limit : DefaultMemoryLimit()),
      cache_(options.cache_bytes, memory_limit_) {}

void Device::DistributeInSlices(size_t count, size_t work_each,
                                const std::function<void(size_t, size_t)>& body) {
  const Interruption* interruption = Interruption::current();
  const size_t slice = interruption == nullptr ? count : DivideUp(kSliceWork, work_each) * threads_;
  for (size_t first = 0; first < count; first += slice) {
    if (interruption != nullptr) interruption->Check();
    const size_t length = std::min(slice, count - first);
    const auto shifted = [&](size_t begin, size_t end) { body(first + begin, first + end); };
    WorthThreads(length, work_each) ? Distribute(length, work_each, std::cref(shifted))
                                    : shifted(0, length);
  }
}

void Device::Distribute(size_t count, size_t work_each,
                        const std::function<void(size_t, size_t)>& body) {
  // Several tasks for each thread let the others make up for one that starts late.
  constexpr size_t kTasksPerThread = 8;
  constexpr size_t kLeastTaskWork = kLeastParallelWork / 6;
  size_t tasks = std::min(count / DivideUp(kLeastTaskWork, work_each), threads_ * kTasksPerThread);
  if (tasks > threads_ && tasks != count) tasks -= tasks % threads_;

  std::atomic_flag failed;
  std::exception_ptr failure;
  const auto run_task = [&](size_t task) noexcept {
    const auto start_of = [&](size_t i) { return count / tasks * i + count % tasks * i / tasks; };
    try {
      const ScopedFloatMode mode = EnterFloatMode();
      body(start_of(task), start_of(task + 1));
    } catch (...) {
      if (!failed.test_and_set()) failure = std::current_exception();
    }
  };
  executor_->ParallelFor(tasks, std::cref(run_task));
  if (failure) std::rethrow_exception(failure);
}

}  // namespace lanewise
