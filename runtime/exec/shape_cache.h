#ifndef LANEWISE_RUNTIME_EXEC_SHAPE_CACHE_H_
#define LANEWISE_RUNTIME_EXEC_SHAPE_CACHE_H_

#include <span>
#include <vector>

#include "runtime/exec/plan.h"

namespace lanewise {

// A plan's shape_results for the input shapes that one Frame has seen last.
class ShapeCache {
 public:
  static constexpr size_t kMostEntries = 8;
  // If one run's results exceed this in all, they are not kept.
  static constexpr size_t kMostEntryBytes = size_t{4} << 20;

  explicit ShapeCache(const Plan& plan) : plan_(plan) {}

  // Starts a run whose inputs are in their slots. If their shapes are known, puts the results in
  // theirs and returns true.
  bool Restore(std::span<AnyValue> slots);
  // If Restore returned false, call this after each once-per-shape step, to keep its results.
  void Record(const Step& step, std::span<const AnyValue> slots);

 private:
  struct Entry {
    std::vector<int64_t> key;
    std::vector<Tensor> results;
    size_t bytes = 0;
  };

  const Plan& plan_;
  // The most recently used entry is first. A Frame is discarded after an error, so no entry is left
  // half filled.
  std::vector<Entry> entries_;
  std::vector<int64_t> key_;
  bool records_ = false;
};

}  // namespace lanewise

#endif  // LANEWISE_RUNTIME_EXEC_SHAPE_CACHE_H_
