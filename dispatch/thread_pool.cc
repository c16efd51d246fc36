#include "dispatch/thread_pool.h"

#include <algorithm>
#include <array>
#include <bitset>
#include <chrono>
#include <condition_variable>
#include <memory>
#include <mutex>
#include <system_error>
#include <thread>
#include <vector>

#include "core/memory.h"
#include "platform/process.h"
#include "platform/wake_placement.h"

namespace lanewise {
namespace {

// Long enough to bridge the serial steps of a run and the gap between two runs, since a sleeping
// thread can take longer to wake than a whole step lasts.
constexpr std::chrono::microseconds kSpinTime{1000};
// A yield takes a microsecond, and most waits between the steps of a run are over in a few.
constexpr std::chrono::microseconds kTimeBeforeYielding{10};

// Spins until `done()` or, if `may_give_up`, until kSpinTime is over. Returns done().
template <class Done>
bool SpinUntil(bool may_give_up, Done done) {
  const auto start = std::chrono::steady_clock::now();
  for (;;) {
    for (int i = 0; i < 64; ++i) {
      if (done()) return true;
#if defined(__x86_64__)
      __builtin_ia32_pause();
#else
      asm volatile("isb");
#endif
    }
    const auto waited = std::chrono::steady_clock::now() - start;
    if (may_give_up && waited >= kSpinTime) return false;
    // With more threads than CPUs, the one being waited for may need this CPU.
    if (waited >= kTimeBeforeYielding) std::this_thread::yield();
  }
}

// The tasks are dealt into contiguous shares. Each thread drains its own and then the others, so
// from one step to the next it tends to meet the data that is already in its cache.
class Job {
 public:
  Job(size_t count, size_t threads, const std::function<void(size_t)>& task)
      : task_(task), share_count_(std::min({count, threads, kMostShares})) {
    for (size_t i = 0; i < share_count_; ++i) {
      shares_[i].next.store(count * i / share_count_, std::memory_order_relaxed);
      shares_[i].end = count * (i + 1) / share_count_;
    }
  }

  void Work(size_t thread) {
    for (size_t i = 0; i < share_count_; ++i) {
      Share& share = shares_[(thread + i) % share_count_];
      // Each write to a share moves its cache line, so a drained one is only read.
      size_t index = i == 0 ? 0 : share.next.load(std::memory_order_relaxed);
      while (index < share.end &&
             (index = share.next.fetch_add(1, std::memory_order_relaxed)) < share.end) {
        task_(index++);
      }
    }
  }

  // A helper's last access to the job.
  void Leave() { departed_.fetch_add(1, std::memory_order_release); }

  void AwaitHelpers(size_t count) const {
    SpinUntil(false, [&] { return departed_.load(std::memory_order_acquire) == count; });
  }

 private:
  static constexpr size_t kMostShares = 16;

  struct alignas(kAlignment) Share {
    std::atomic<size_t> next;
    size_t end;
  };

  const std::function<void(size_t)>& task_;
  size_t share_count_;
  std::atomic<size_t> departed_{0};
  std::array<Share, kMostShares> shares_;
};

class alignas(kAlignment) Worker {
 public:
  explicit Worker(size_t number) : number_(number), thread_([this] { Serve(); }) {}
  Worker(const Worker&) = delete;
  Worker& operator=(const Worker&) = delete;
  ~Worker() {
    stopping_.store(true);
    Wake();
    thread_.join();
  }

  bool Offer(Job* job) {
    void* idle = nullptr;
    return mailbox_.compare_exchange_strong(idle, job);
  }

  // Succeeds unless the worker has taken the job.
  bool Withdraw(Job* job) {
    void* offered = job;
    return mailbox_.load() == job && mailbox_.compare_exchange_strong(offered, nullptr);
  }

  bool asleep() const { return asleep_.load(); }

  void Wake() {
    {
      const std::lock_guard lock(mutex_);
      if (asleep_.load()) placement_.BarThisCpu(thread_.native_handle());
    }
    wakeup_.notify_one();
  }

 private:
  void Serve() {
    const auto called = [this] { return mailbox_.load() != nullptr || stopping_.load(); };
    while (!stopping_.load()) {
      if (!SpinUntil(true, called)) {
        std::unique_lock lock(mutex_);
        asleep_.store(true);
        // Any wake-up resumes the spinning, even if the job was withdrawn: more are likely to come.
        if (!called()) wakeup_.wait(lock);  // NOLINT(bugprone-spuriously-wake-up-functions)
        asleep_.store(false);
        placement_.Restore();
      }
      void* offered = mailbox_.load();
      if (offered == nullptr || !mailbox_.compare_exchange_strong(offered, this)) continue;
      auto* job = static_cast<Job*>(offered);
      job->Work(number_);
      mailbox_.store(nullptr, std::memory_order_release);
      job->Leave();
    }
  }

  // Null when idle, then the Job on offer, then this worker while it works.
  std::atomic<void*> mailbox_{nullptr};
  std::atomic<bool> asleep_{false};
  std::atomic<bool> stopping_{false};
  size_t number_;
  std::mutex mutex_;
  std::condition_variable wakeup_;
  platform::WakePlacement placement_;
  std::thread thread_;
};

}  // namespace

class ThreadPool::Crew {
 public:
  explicit Crew(size_t worker_count) {
    workers_.reserve(worker_count);
    // Threads inherit this mask, which leaves the host's signals to the host's threads.
    const platform::ScopedSignalBlock blocked;
    try {
      while (workers_.size() < worker_count)
        workers_.push_back(std::make_unique<Worker>(workers_.size() + 1));
    } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch)
      // The system has no more threads to give. Fewer compute the same result.
    }
  }

  // Whether the workers stayed behind in a parent process. Costs a system call.
  bool orphaned() const { return process_ != platform::ProcessId(); }

  // The first worker is offered every job, so it is the last to fall asleep.
  bool asleep() const { return !workers_.empty() && workers_.front()->asleep(); }

  // Returns whether any worker took part.
  bool Run(size_t count, const std::function<void(size_t)>& task) {
    Job job(count, workers_.size() + 1, task);
    std::bitset<kMaxThreads> offered;
    size_t helpers = 0;
    for (size_t i = 0; i < workers_.size() && helpers + 1 < count; ++i) {
      if (!workers_[i]->Offer(&job)) continue;
      offered[i] = true;
      ++helpers;
      if (workers_[i]->asleep() && !orphaned()) workers_[i]->Wake();
    }
    job.Work(0);
    for (size_t i = 0; i < workers_.size(); ++i) {
      if (offered[i] && workers_[i]->Withdraw(&job)) --helpers;
    }
    job.AwaitHelpers(helpers);
    return helpers != 0;
  }

 private:
  int process_ = platform::ProcessId();
  std::vector<std::unique_ptr<Worker>> workers_;
};

ThreadPool::~ThreadPool() {
  // An orphaned crew is left alone: its threads cannot be joined, and its locks may be held.
  Crew* crew = crew_.load();
  if (crew != nullptr && !crew->orphaned()) delete crew;
}

bool ThreadPool::DeclinesBriefJob() {
  const Crew* crew = crew_.load();
  if (crew == nullptr || !crew->asleep()) return false;
  const auto now = std::chrono::steady_clock::now();
  return now - last_declined_.exchange(now) >= kSpinTime;
}

void ThreadPool::ParallelFor(size_t count, const std::function<void(size_t)>& task) {
  Crew* crew = crew_.load();
  if (crew == nullptr) {
    auto hired = std::make_unique<Crew>(threads_ - 1);
    if (crew_.compare_exchange_strong(crew, hired.get())) crew = hired.release();
  }
  if (!crew->Run(count, task) && crew->orphaned()) crew_.compare_exchange_strong(crew, nullptr);
}

}  // namespace lanewise
