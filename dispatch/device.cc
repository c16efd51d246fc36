#include "dispatch/device.h"

#include <algorithm>
#include <atomic>
#include <chrono>
#include <exception>
#include <thread>
#include <utility>

#include "core/fail.h"
#include "core/memory.h"
#include "dispatch/cpu.h"
#include "dispatch/interruption.h"
#include "dispatch/tables.h"
#include "dispatch/thread_pool.h"

namespace lanewise {
namespace {

// How many more of this thread's steps use the lower threshold, Device::kLeastFollowingWork.
thread_local int following_steps = 0;
// Enough for a squeeze-and-excitation block, whose last step reads the block's input again.
constexpr int kFollowingSteps = 6;
// Set by a ScopedReordering.
thread_local bool stays_on_caller = false;

size_t ConcurrencyOf(const Executor& executor) {
  return std::clamp<size_t>(executor.concurrency(), 1, kMaxThreads);
}

size_t ThreadCount(const Options& options) {
  if (options.executor) return ConcurrencyOf(*options.executor);
  if (options.threads > kMaxThreads) {
    FailArgument(options.threads, " threads is above the limit of ", kMaxThreads);
  }
  return options.threads == 0 ? DefaultThreadCount() : options.threads;
}

// The first item of a task, when `count` items are shared evenly among `tasks`.
size_t TaskStart(size_t task, size_t tasks, size_t count) {
  return count / tasks * task + count % tasks * task / tasks;
}

// Carries the first exception from any thread to the caller.
class FirstFailure {
 public:
  // Skips `action` if there has been a failure.
  template <class Action>
  void Try(const Action& action) noexcept {
    try {
      if (!happened()) action();
    } catch (...) {
      if (!happened_.test_and_set()) exception_ = std::current_exception();
    }
  }
  bool happened() const { return happened_.test(); }
  // Call this once all threads have returned.
  void Rethrow() const {
    if (exception_) std::rethrow_exception(exception_);
  }

 private:
  std::atomic_flag happened_;
  std::exception_ptr exception_;
};

// Waits for done(), and checks `interruption` meanwhile.
template <class Done>
void CheckUntil(const Interruption& interruption, const Done& done) {
  using Clock = std::chrono::steady_clock;
  constexpr std::chrono::milliseconds kInterval{5};
  for (Clock::time_point checked = Clock::now(); !done(); std::this_thread::yield()) {
    if (Clock::now() - checked < kInterval) continue;
    interruption.Check();
    checked = Clock::now();
  }
}

}  // namespace

Device::Device(const Options& options, std::unique_ptr<WeightStore> store)
    : isa_(options.isa ? *options.isa : DefaultIsa()),
      precision_(options.precision ? *options.precision : DefaultPrecision()),
      kernels_(TableFor(isa_)),
      dot_product_feature_(options.cpu_features ? DotProductFeature(isa_) : ""),
      prefetches_far_(options.cpu_features && HasDeepMissQueue()),
      threads_(ThreadCount(options)),
      executor_(options.executor ? options.executor : std::make_shared<ThreadPool>(threads_)),
      own_pool_(options.executor ? nullptr : static_cast<ThreadPool*>(executor_.get())),
      concurrency_varies_(options.executor && options.concurrency_varies),
      flush_to_zero_(options.flush_to_zero),
      optimize_(options.optimize),
      winograd_(options.winograd),
      confine_external_data_(options.confine_external_data),
      memory_limit_(options.memory_limit != 0 ? options.memory_limit : DefaultMemoryLimit()),
      cache_(options.cache_bytes, memory_limit_, threads_ > 1 || concurrency_varies_),
      weight_store_(std::move(store)) {}

size_t Device::PresentConcurrency() const { return ConcurrencyOf(*executor_); }

bool Device::MayShare(bool is_long) { return !stays_on_caller && (is_long || following_steps > 0); }

void Device::DistributeInSlices(size_t count, size_t work_each,
                                const std::function<void(size_t, size_t)>& body) {
  const Interruption* interruption = Interruption::current();
  if (interruption == nullptr)
    return WorthThreads(count, work_each) ? Distribute(count, work_each, body) : body(0, count);
  // Threads meet after each round of slices, because a host's executor may give the caller no task,
  // and only the caller can ask about a cancellation. Rounds are long, as meeting idles threads.
  constexpr size_t kSlicesPerRound = 20;
  const size_t round = threads() == 1
                           ? DivideUp(kSliceWork, work_each)
                           : DivideUp(kSlicesPerRound * kSliceWork, work_each) * threads();
  for (size_t first = 0; first < count; first += round) {
    interruption->Check();
    const size_t length = std::min(round, count - first);
    const auto shifted = [&](size_t begin, size_t end) { body(first + begin, first + end); };
    WorthThreads(length, work_each) ? DistributeStoppably(length, work_each, std::cref(shifted))
                                    : shifted(0, length);
  }
}

size_t Device::TaskCount(size_t count, size_t work_each) const {
  // Several tasks for each thread let the others make up for one that starts late.
  constexpr size_t kTasksPerThread = 8;
  constexpr size_t kLeastTaskWork = kLeastParallelWork / 6;
  const size_t tasks = std::clamp<size_t>(count / DivideUp(kLeastTaskWork, work_each), 2,
                                          threads() * kTasksPerThread);
  return tasks > threads() && tasks != count ? tasks - tasks % threads() : tasks;
}

void Device::Distribute(size_t count, size_t work_each,
                        const std::function<void(size_t, size_t)>& body) {
  if (own_pool_ != nullptr && !Exceeds(count, work_each, kLeastWakingWork) &&
      own_pool_->DeclinesBriefJob())
    return body(0, count);
  const size_t tasks = TaskCount(count, work_each);
  FirstFailure failure;
  const auto run_task = [&](size_t task) noexcept {
    failure.Try([&] {
      const ScopedFloatMode mode = EnterFloatMode();
      body(TaskStart(task, tasks, count), TaskStart(task + 1, tasks, count));
    });
  };
  // Loops within the tasks do not count as following steps.
  const int left = std::exchange(following_steps, 0);
  executor_->ParallelFor(tasks, std::cref(run_task));
  following_steps = Exceeds(count, work_each, kLeastParallelWork) ? kFollowingSteps : left - 1;
  failure.Rethrow();
}

// RunOptions::is_cancelled may be called on the caller's thread alone. Every other thread therefore
// gets an Interruption of its own, which stops it at the deadline or once the caller has stopped.
void Device::DistributeStoppably(size_t count, size_t work_each,
                                 const std::function<void(size_t, size_t)>& body) {
  const Interruption* callers = Interruption::current();
  const size_t tasks =
      std::max(TaskCount(count, work_each), DivideUp(count, DivideUp(kSliceWork, work_each)));
  FirstFailure failure;
  const RunOptions following{.deadline = callers->options().deadline,
                             .is_cancelled = [&] { return failure.happened(); }};
  std::atomic<size_t> next = 0;
  std::atomic<size_t> finished = 0;
  const auto take_tasks = [&] {
    const ScopedFloatMode mode = EnterFloatMode();
    for (size_t task = 0; !failure.happened() && (task = next++) < tasks; ++finished) {
      Interruption::current()->Check();
      body(TaskStart(task, tasks, count), TaskStart(task + 1, tasks, count));
    }
  };
  const auto run_thread = [&](size_t) noexcept {
    failure.Try([&] {
      if (Interruption::current() != callers) {
        const Interruption follower(following);
        return take_tasks();
      }
      take_tasks();
      // The caller keeps checking while others finish long tasks. It may do so only in our own
      // pool, since a host's executor is promised that tasks do not wait for each other.
      if (own_pool_ != nullptr)
        CheckUntil(*callers, [&] { return finished == tasks || failure.happened(); });
    });
  };
  executor_->ParallelFor(std::min(threads(), tasks), std::cref(run_thread));
  failure.Rethrow();
}

ScopedReordering::ScopedReordering(size_t bytes, size_t work) : stayed_before_(stays_on_caller) {
  constexpr size_t kMostBytes = size_t{640} << 10;
  constexpr size_t kMostWork = 1'000'000;
  stays_on_caller |= bytes <= kMostBytes && work <= kMostWork;
}

ScopedReordering::~ScopedReordering() { stays_on_caller = stayed_before_; }

}  // namespace lanewise
