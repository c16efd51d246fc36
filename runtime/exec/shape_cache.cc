#include "runtime/exec/shape_cache.h"

#include <algorithm>
#include <span>

#include "core/any_value_internals.h"

namespace lanewise {

bool ShapeCache::Restore(std::span<AnyValue> slots) {
  key_.clear();
  for (const ValueId input : plan_.graphs[FlatModel::kMainGraph].inputs) {
    const Shape& shape = slots[input].tensor().shape();
    key_.insert(key_.end(), shape.begin(), shape.end());
    key_.push_back(-1);
  }
  auto found = std::ranges::find(entries_, key_, &Entry::key);
  records_ = found == entries_.end();
  if (records_) {
    if (entries_.size() < kMostEntries) entries_.emplace_back();
    found = entries_.end() - 1;
    found->key = key_;
    found->results.assign(plan_.shape_results.size(), Tensor());
    found->bytes = 0;
  }
  std::rotate(entries_.begin(), found, found + 1);
  const Entry& entry = entries_.front();
  if (records_ || entry.bytes > kMostEntryBytes) return false;
  for (size_t i = 0; i < entry.results.size(); ++i)
    TensorInternals::AssignView(AnyValueInternals::TensorOf(slots[plan_.shape_results[i]]),
                                entry.results[i]);
  return true;
}

void ShapeCache::Record(const Step& step, std::span<const AnyValue> slots) {
  Entry& entry = entries_.front();
  for (const ValueId output : step.outputs) {
    const auto place = std::ranges::lower_bound(plan_.shape_results, output);
    if (!records_ || place == plan_.shape_results.end() || *place != output) continue;
    entry.bytes += slots[output].tensor().byte_size();
    records_ = entry.bytes <= kMostEntryBytes;
    // A copy, since the step's own memory goes back to the buffer cache.
    if (records_)
      entry.results[static_cast<size_t>(place - plan_.shape_results.begin())] =
          slots[output].tensor().Clone();
    if (!records_) entry.results.clear();
  }
}

}  // namespace lanewise
