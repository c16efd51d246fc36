#ifndef LANEWISE_DISPATCH_THREAD_POOL_H_
#define LANEWISE_DISPATCH_THREAD_POOL_H_

#include <atomic>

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

 private:
  class Crew;

  size_t threads_;
  std::atomic<Crew*> crew_{nullptr};
};

}  // namespace lanewise

#endif  // LANEWISE_DISPATCH_THREAD_POOL_H_
