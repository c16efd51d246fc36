#ifndef LANEWISE_PLUGINS_ORT_LENT_THREADS_H_
#define LANEWISE_PLUGINS_ORT_LENT_THREADS_H_

#include <utility>

#include "lanewise/options.h"
#include "plugins/ort/api.h"

namespace lanewise::ort {

// The threads of an ONNX Runtime session. They can be reached only through the context of a kernel
// that is running, so work outside a Loan, such as packing weights, stays on the caller.
class LentThreads final : public Executor {
 public:
  // While it exists, lanewise's loops on this thread use the threads behind `kernel`, if any.
  class Loan {
   public:
    explicit Loan(const OrtKernelContext* kernel) : before_(std::exchange(kernel_, kernel)) {}
    Loan(const Loan&) = delete;
    Loan& operator=(const Loan&) = delete;
    ~Loan() { kernel_ = before_; }

   private:
    const OrtKernelContext* before_;
  };

  explicit LentThreads(size_t concurrency) : concurrency_(concurrency) {}

  size_t concurrency() const override { return concurrency_; }
  void ParallelFor(size_t count, const std::function<void(size_t)>& task) override;

 private:
  static inline thread_local const OrtKernelContext* kernel_ = nullptr;

  size_t concurrency_;
};

}  // namespace lanewise::ort

#endif  // LANEWISE_PLUGINS_ORT_LENT_THREADS_H_
