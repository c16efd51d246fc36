#ifndef LANEWISE_PLUGINS_ORT_LENT_THREADS_H_
#define LANEWISE_PLUGINS_ORT_LENT_THREADS_H_

#include <atomic>
#include <chrono>
#include <mutex>
#include <optional>
#include <set>
#include <thread>

#include "lanewise/options.h"
#include "plugins/ort/api.h"

namespace lanewise::ort {

// The threads of an ONNX Runtime session. They can be reached only through the context of a kernel
// that is running, so work outside a Loan, such as packing weights, stays on the caller.
//
// ONNX Runtime does not tell how many threads it has, and work that is cut for too many runs up to
// a third slower. So the first loops are cut for all CPUs, and count the threads that take part.
class LentThreads final : public Executor {
 public:
  using Task = std::function<void(size_t)>;

  // While it exists, lanewise's loops on this thread use the threads behind `kernel`, if any.
  class Loan {
   public:
    Loan(const OrtKernelContext* kernel, size_t concurrency);
    Loan(const Loan&) = delete;
    Loan& operator=(const Loan&) = delete;
    ~Loan();

   private:
    friend class LentThreads;

    const OrtKernelContext* kernel_;
    // Fixed for the whole run, as Options::concurrency_varies requires.
    size_t concurrency_;
    const Loan* outer_;
  };

  // `count` is the user's own figure for the threads. Without it, the first loops count them.
  explicit LentThreads(std::optional<size_t> count)
      : count_(count ? *count : DefaultThreadCount()), is_counted_(count.has_value()) {}

  Loan Borrow(const OrtKernelContext* kernel) const { return {kernel, count_}; }

  size_t concurrency() const override;
  void ParallelFor(size_t count, const Task& task) override;

 private:
  static void RunLoop(const Loan& loan, size_t count, const Task& task);
  void RunLoopAndCount(const Loan& loan, size_t count, const Task& task);

  std::atomic<size_t> count_;
  std::atomic<bool> is_counted_;
  std::mutex mutex_;
  // The threads, besides the callers, that have run a task.
  std::set<std::thread::id> helpers_;
  std::chrono::nanoseconds counting_time_{0};
};

}  // namespace lanewise::ort

#endif  // LANEWISE_PLUGINS_ORT_LENT_THREADS_H_
