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
  // Results that are larger together are computed on every run.
  static constexpr size_t kMostEntryBytes = size_t{4} << 20;

  explicit ShapeCache(const Plan& plan) : plan_(plan) {}

  // Starts a run whose inputs are in their slots. If their shapes are known, puts the results in
  // theirs and returns true.
  bool Restore(std::span<AnyValue> slots);
  // Otherwise it is told what each step that runs once per shape has made.
  void Record(const Step& step, std::span<const AnyValue> slots);

 private:
  struct Entry {
    std::vector<int64_t> key;
    std::vector<Tensor> results;
    size_t bytes = 0;
  };

  const Plan& plan_;
  // The latest first. A Frame is discarded after an error, so none is left half made.
  std::vector<Entry> entries_;
  std::vector<int64_t> key_;
  bool records_ = false;
};

}  // namespace lanewise

#endif  // LANEWISE_RUNTIME_EXEC_SHAPE_CACHE_H_
