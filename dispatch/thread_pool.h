#ifndef LANEWISE_DISPATCH_THREAD_POOL_H_
#define LANEWISE_DISPATCH_THREAD_POOL_H_

#include <atomic>
#include <chrono>

#include "lanewise/options.h"

namespace lanewise {

// The default Executor. A caller offers its job to whichever workers are idle and starts on it at
// once, so concurrent callers never wait for each other, nor anyone for a worker to wake.
//
// Workers start with the first job, spin briefly after each, and then sleep. A forked child starts
// its own.
class ThreadPool final : public Executor {
 public:
  // `threads` counts the caller.
  explicit ThreadPool(size_t threads) : threads_(threads) {}
  ThreadPool(const ThreadPool&) = delete;
  ThreadPool& operator=(const ThreadPool&) = delete;
  ~ThreadPool() override;

  size_t concurrency() const override { return threads_; }
  void ParallelFor(size_t count, const std::function<void(size_t)>& task) override;

  // Whether a brief job should stay on the caller, because waking the workers would cost more than
  // they save. A job that closely follows a declined one is not declined, as more are likely to
  // come.
  bool DeclinesBriefJob();

 private:
  class Crew;

  size_t threads_;
  std::atomic<Crew*> crew_{nullptr};
  std::atomic<std::chrono::steady_clock::time_point> last_declined_{};
};

}  // namespace lanewise

#endif  // LANEWISE_DISPATCH_THREAD_POOL_H_
