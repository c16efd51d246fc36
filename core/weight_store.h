#ifndef LANEWISE_CORE_WEIGHT_STORE_H_
#define LANEWISE_CORE_WEIGHT_STORE_H_

#include <array>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <tuple>

#include "lanewise/tensor.h"

namespace lanewise {

// Lets the models of one Context find the weights that another has loaded, in whatever form they
// were packed. A weight is known by a hash of its type, shape and elements, since the elements
// themselves are freed once they are packed. The store keeps no form alive. Thread-safe.
class WeightStore {
 public:
  using Digest = std::array<uint64_t, 2>;
  // The numbers on which a form depends besides the weight, such as a count of groups.
  using Layout = std::array<int64_t, 2>;
  // Tells the C++ types of forms apart, since the library is compiled without `typeid`.
  using FormId = const void*;
  using Key = std::tuple<Digest, FormId, Layout>;

  template <class Form>
  static FormId IdOf() {
    static char marker;
    return &marker;
  }

  WeightStore();

  Digest DigestOf(const Tensor& weight) const;

  // The living form with that key, or else the one that make() returns.
  std::shared_ptr<const void> Get(const Key& key,
                                  const std::function<std::shared_ptr<const void>()>& make);

 private:
  // Random, so that no file can be prepared to collide with another's weights.
  uint64_t seed_;
  std::mutex mutex_;
  std::map<Key, std::weak_ptr<const void>> forms_;
  // The count of entries at which those of dead forms are next dropped.
  size_t next_pruning_ = 0;
};

}  // namespace lanewise

#endif  // LANEWISE_CORE_WEIGHT_STORE_H_
