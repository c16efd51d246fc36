#include "plugins/ort/lent_threads.h"

#include <algorithm>
#include <utility>

namespace lanewise::ort {
namespace {

// Threads are counted until the parallel loops have taken this long in all, so that one which was
// asleep has had time to join in.
constexpr std::chrono::milliseconds kCountingTime{30};

thread_local const LentThreads::Loan* current_loan = nullptr;

}  // namespace

LentThreads::Loan::Loan(const OrtKernelContext* kernel, size_t concurrency)
    : kernel_(kernel), concurrency_(concurrency), outer_(std::exchange(current_loan, this)) {}

LentThreads::Loan::~Loan() { current_loan = outer_; }

size_t LentThreads::concurrency() const {
  return current_loan != nullptr ? current_loan->concurrency_ : 1;
}

void LentThreads::ParallelFor(size_t count, const Task& task) {
  if (current_loan == nullptr || current_loan->kernel_ == nullptr) {
    for (size_t i = 0; i < count; ++i) task(i);
  } else if (is_counted_) {
    RunLoop(*current_loan, count, task);
  } else {
    RunLoopAndCount(*current_loan, count, task);
  }
}

void LentThreads::RunLoop(const Loan& loan, size_t count, const Task& task) {
  auto run_task = [&](size_t i) {
    // ONNX Runtime's pool does not allow a loop within a loop.
    const Loan without_threads(nullptr, loan.concurrency_);
    task(i);
  };
  const auto call = [](void* erased, size_t i) { (*static_cast<decltype(run_task)*>(erased))(i); };
  Ort::ThrowOnError(
      Ort::GetApi().KernelContext_ParallelFor(loan.kernel_, call, count, 0, &run_task));
}

void LentThreads::RunLoopAndCount(const Loan& loan, size_t count, const Task& task) {
  const std::thread::id caller = std::this_thread::get_id();
  const auto start = std::chrono::steady_clock::now();
  RunLoop(loan, count, [&](size_t i) {
    task(i);
    if (std::this_thread::get_id() == caller) return;
    const std::lock_guard lock(mutex_);
    helpers_.insert(std::this_thread::get_id());
  });
  const std::lock_guard lock(mutex_);
  counting_time_ += std::chrono::steady_clock::now() - start;
  if (counting_time_ < kCountingTime) return;
  count_ = std::min(helpers_.size() + 1, DefaultThreadCount());
  is_counted_ = true;
}

}  // namespace lanewise::ort
