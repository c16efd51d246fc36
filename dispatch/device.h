#ifndef LANEWISE_DISPATCH_DEVICE_H_
#define LANEWISE_DISPATCH_DEVICE_H_

#include <cstddef>
#include <functional>
#include <memory>

#include "core/buffer_cache.h"
#include "core/weight_arena.h"
#include "core/weight_store.h"
#include "dispatch/float_mode.h"
#include "kernels/kernel_table.h"
#include "lanewise/options.h"

namespace lanewise {

class ThreadPool;

// What a Session or a Context computes with: one ISA's kernels, threads and cached memory.
// Thread-safe.
class Device {
 public:
  // A device that several models use has a `store`, through which they share their weights.
  explicit Device(const Options& options, std::unique_ptr<WeightStore> store = nullptr);

  Isa isa() const { return isa_; }
  Precision precision() const { return precision_; }
  size_t threads() const { return concurrency_varies_ ? PresentConcurrency() : threads_; }
  bool optimizes() const { return optimize_; }
  bool allows_winograd() const { return winograd_; }
  const KernelTable& kernels() const { return kernels_; }
  // The CPU feature in use for integer products, or "".
  std::string_view dot_product_feature() const { return dot_product_feature_; }
  bool has_dot_products() const { return isa_ == Isa::kSve || !dot_product_feature_.empty(); }
  // Whether kernels that wait for memory rely on software prefetches, far ahead.
  bool prefetches_far() const { return prefetches_far_; }
  BufferCache& cache() { return cache_; }
  WeightArena& weights() { return weights_; }
  WeightStore* weight_store() const { return weight_store_.get(); }
  bool confines_external_data() const { return confine_external_data_; }
  size_t memory_limit() const { return memory_limit_; }

  // Hold one while kernels run on the calling thread.
  ScopedFloatMode EnterFloatMode() const { return ScopedFloatMode(flush_to_zero_); }

  // Work is counted in elements of a float32 Add in cache, at about 0.1 ns each. Less than this
  // stays on the caller, since handing it over would cost more than it saves.
  static constexpr size_t kLeastParallelWork = 300'000;
  // The lower threshold for the few steps that follow a multithreaded one. Their input lies in
  // several cores' caches, so a lone thread would wait longer for it than a handover takes.
  static constexpr size_t kLeastFollowingWork = kLeastParallelWork / 4;
  // The higher threshold for a lone step while the workers sleep. Waking them takes about 50 µs.
  static constexpr size_t kLeastWakingWork = 2'000'000;

  // A run can be stopped after each slice of about this much work. That is 5 ms, which leaves room
  // for estimates to be far too low, as they are on narrow vectors and on fresh pages.
  static constexpr size_t kSliceWork = 50'000'000;

  static bool Exceeds(size_t count, size_t work_each, size_t limit) {
    size_t work = 0;
    return __builtin_mul_overflow(count, work_each, &work) || work >= limit;
  }
  bool WorthThreads(size_t count, size_t work_each) const {
    return count > 1 && Exceeds(count, work_each, kLeastFollowingWork) && threads() > 1 &&
           MayShare(Exceeds(count, work_each, kLeastParallelWork));
  }

  // Calls body(begin, end) on ranges that together cover 0 to `count`, and passes on an exception
  // from any. Results must not depend on where the ranges are cut. The caller's Interruption is
  // checked between slices, and reaches a WorkMeter or a nested ParallelFor in `body`.
  template <class Body>
  void ParallelFor(size_t count, size_t work_each, const Body& body) {
    if (Exceeds(count, work_each, kSliceWork)) [[unlikely]] {
      DistributeInSlices(count, work_each, std::cref(body));
    } else if (WorthThreads(count, work_each)) {
      Distribute(count, work_each, std::cref(body));
    } else if (count != 0) {
      body(size_t{0}, count);
    }
  }

 private:
  static bool MayShare(bool is_long);
  size_t PresentConcurrency() const;
  size_t TaskCount(size_t count, size_t work_each) const;
  void Distribute(size_t count, size_t work_each, const std::function<void(size_t, size_t)>& body);
  void DistributeInSlices(size_t count, size_t work_each,
                          const std::function<void(size_t, size_t)>& body);
  void DistributeStoppably(size_t count, size_t work_each,
                           const std::function<void(size_t, size_t)>& body);

  Isa isa_;
  Precision precision_;
  const KernelTable& kernels_;
  std::string_view dot_product_feature_;
  bool prefetches_far_;
  size_t threads_;
  std::shared_ptr<Executor> executor_;
  // The executor, unless that is the host's.
  ThreadPool* own_pool_;
  bool concurrency_varies_;
  bool flush_to_zero_;
  bool optimize_;
  bool winograd_;
  bool confine_external_data_;
  size_t memory_limit_;
  BufferCache cache_;
  WeightArena weights_{cache_};
  std::unique_ptr<WeightStore> weight_store_;
};

// Hold one while an operator reorders its input, computes, and reorders the result. If the two
// tensors are small and the work is brief, this keeps all three steps on the caller: shared steps
// would pass the data between cores twice, which takes longer than they save.
class ScopedReordering {
 public:
  ScopedReordering(size_t bytes, size_t work);
  ScopedReordering(const ScopedReordering&) = delete;
  ScopedReordering& operator=(const ScopedReordering&) = delete;
  ~ScopedReordering();

 private:
  bool stayed_before_;
};

}  // namespace lanewise

#endif  // LANEWISE_DISPATCH_DEVICE_H_
