#include "dispatch/line/top_k.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "core/memory.h"

namespace lanewise {
namespace {

// Sorts best first.
struct Contender {
  uint64_t rank;
  int64_t position;

  bool operator<(const Contender& other) const {
    return rank != other.rank ? rank < other.rank : position < other.position;
  }
};

template <typename T>
uint64_t AscendingKey(T value) {
  constexpr uint64_t kSign = uint64_t{1} << 63;
  if constexpr (std::is_floating_point_v<T>) {
    if (std::isnan(value)) return UINT64_MAX;
    const auto bits = std::bit_cast<uint64_t>(static_cast<double>(value) + 0.0);
    return bits >= kSign ? ~bits : bits | kSign;
  } else {
    return static_cast<uint64_t>(value) ^ (std::is_signed_v<T> ? kSign : 0);
  }
}

// Keeps the best `k` so far and as many candidates again. The kernel skips to the next element that
// can displace one.
template <typename T>
void SelectInRows(Device& device, const Tensor& input, size_t length, size_t k, bool largest,
                  int64_t* positions) {
  const FindBeyondFn find_beyond = device.kernels().scan.find_beyond[TypeIndex(input.type())];
  const size_t room = std::min(length, 2 * k + 8);
  device.ParallelFor(input.size() / length, 2 * length + 200 * k, [&](size_t begin, size_t end) {
    Tensor scratch = device.cache().Allocate(ElementType::kUint64, {static_cast<int64_t>(room), 2});
    auto* best = static_cast<Contender*>(scratch.mutable_data());
    for (size_t line = begin; line < end; ++line) {
      const T* row = input.values<T>().data() + line * length;
      const T* limit = nullptr;
      size_t kept = 0;
      for (size_t i = 0; i < length; ++i) {
        if (kept == room) {
          std::nth_element(best, best + k - 1, best + kept);
          kept = k;
          limit = row + best[k - 1].position;
        }
        if (limit != nullptr) i += find_beyond(row + i, length - i, limit, largest);
        if (i < length)
          best[kept++] = {largest ? ~AscendingKey(row[i]) : AscendingKey(row[i]),
                          static_cast<int64_t>(i)};
      }
      std::nth_element(best, best + k - 1, best + kept);
      std::sort(best, best + k);
      for (size_t i = 0; i < k; ++i) positions[line * k + i] = best[i].position;
    }
  });
}

}  // namespace

void FindTopK(Device& device, const Tensor& input, size_t length, size_t k, bool largest,
              int64_t* positions) {
  using enum ElementType;
  if (input.size() == 0 || k == 0) return;
  const ElementType type = input.type();
  const auto select = type == kFloat32   ? SelectInRows<float>
                      : type == kFloat64 ? SelectInRows<double>
                      : type == kInt32   ? SelectInRows<int32_t>
                      : type == kUint32  ? SelectInRows<uint32_t>
                      : type == kInt64   ? SelectInRows<int64_t>
                                         : SelectInRows<uint64_t>;
  select(device, input, length, k, largest, positions);
}

}  // namespace lanewise
