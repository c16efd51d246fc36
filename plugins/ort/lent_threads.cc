#include "plugins/ort/lent_threads.h"

namespace lanewise::ort {

void LentThreads::ParallelFor(size_t count, const std::function<void(size_t)>& task) {
  using Task = std::function<void(size_t)>;
  const OrtKernelContext* kernel = kernel_;
  if (kernel == nullptr) {
    for (size_t i = 0; i < count; ++i) task(i);
    return;
  }
  // ONNX Runtime's pool does not allow a loop within a loop.
  const Loan none(nullptr);
  const auto call = [](void* erased, size_t i) { (*static_cast<const Task*>(erased))(i); };
  Ort::ThrowOnError(
      Ort::GetApi().KernelContext_ParallelFor(kernel, call, count, 0, const_cast<Task*>(&task)));
}

}  // namespace lanewise::ort
