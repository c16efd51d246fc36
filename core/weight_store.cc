#include "core/weight_store.h"

#include <random>

#define XXH_INLINE_ALL
#include "xxhash.h"

namespace lanewise {

WeightStore::WeightStore() {
  std::random_device entropy;
  seed_ = std::uniform_int_distribution<uint64_t>()(entropy);
}

WeightStore::Digest WeightStore::DigestOf(const Tensor& weight) const {
  const std::string header = ToString(weight);
  const uint64_t seed = XXH3_128bits_withSeed(header.data(), header.size(), seed_).low64;
  const XXH128_hash_t hash = XXH3_128bits_withSeed(weight.data(), weight.byte_size(), seed);
  return {hash.low64, hash.high64};
}

std::shared_ptr<const void> WeightStore::Get(
    const Key& key, const std::function<std::shared_ptr<const void>()>& make) {
  // Held while make() runs, so that concurrent loads of one model do not each pack a copy.
  const std::lock_guard lock(mutex_);
  if (forms_.size() >= next_pruning_) {
    std::erase_if(forms_, [](const auto& entry) { return entry.second.expired(); });
    next_pruning_ = 2 * forms_.size() + 16;
  }
  std::weak_ptr<const void>& known = forms_[key];
  std::shared_ptr<const void> form = known.lock();
  if (!form) known = form = make();
  return form;
}

}  // namespace lanewise
