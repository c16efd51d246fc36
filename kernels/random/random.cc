// Threefry, with a lane for each counter.
#include <cstdint>
#include <cstring>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/random/random.cc"
#include <hwy/foreach_target.h>

#include "kernels/random/random_kernels.h"
#include "kernels/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace lanewise::HWY_NAMESPACE {
namespace {

template <int... kRotations, class V>
HWY_INLINE void Scramble(V& x, V& y) {
  ((x = Add(x, y), y = Xor(RotateLeft<kRotations>(y), x)), ...);
}

void Draw(uint64_t key, uint64_t first, size_t count, uint32_t* words) {
  const ScalableTag<uint32_t> d;
  const auto low = static_cast<uint32_t>(key);
  const auto high = static_cast<uint32_t>(key >> 32);
  const uint32_t keys[] = {low, high, low ^ high ^ 0x1BD11BDA};
  for (size_t i = 0; i < count; i += Lanes(d)) {
    auto x = Add(Iota(d, 0), Set(d, static_cast<uint32_t>(first + i) + low));
    auto y = Set(d, static_cast<uint32_t>(first >> 32) + high);
    HWY_UNROLL(5)
    for (uint32_t stage = 1; stage <= 5; ++stage) {
      stage % 2 == 1 ? Scramble<13, 15, 26, 6>(x, y) : Scramble<17, 29, 16, 24>(x, y);
      x = Add(x, Set(d, keys[stage % 3]));
      y = Add(y, Set(d, keys[(stage + 1) % 3] + stage));
    }
    uint32_t last[2 * HWY_MAX_LANES_D(decltype(d))];
    const bool is_whole = i + Lanes(d) <= count;
    StoreInterleaved2(x, y, d, is_whole ? words + 2 * i : last);
    if (!is_whole) std::memcpy(words + 2 * i, last, 2 * (count - i) * sizeof(uint32_t));
  }
}

}  // namespace

constinit const RandomKernels kRandomKernels = {Draw};

}  // namespace lanewise::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
