// What the tiles that sum in int32 share, whether they multiply bytes or int16.
#if defined(LANEWISE_KERNELS_PRODUCT_INTEGER_TILE_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef LANEWISE_KERNELS_PRODUCT_INTEGER_TILE_INL_H_
#undef LANEWISE_KERNELS_PRODUCT_INTEGER_TILE_INL_H_
#else
#define LANEWISE_KERNELS_PRODUCT_INTEGER_TILE_INL_H_
#endif

#include <cstring>

#include "kernels/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace lanewise::HWY_NAMESPACE {

using LaneTag = ScalableTag<int32_t>;
using LaneVec = Vec<LaneTag>;

inline constexpr bool kHas32Registers = kHasAvx512 || HWY_ARCH_ARM_A64;

// Left to itself, GCC reorders integer additions, and then copies and spills the sums.
HWY_INLINE LaneVec AddInPlace(LaneVec sum, LaneVec addend) {
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX2
  asm("vpaddd %1, %0, %0" : "+v"(sum.raw) : "v"(addend.raw));
#elif HWY_ARCH_X86
  asm("paddd %1, %0" : "+x"(sum.raw) : "x"(addend.raw));
#else
  sum = Add(sum, addend);
#endif
  return sum;
}

// A float's broadcast needs no more than a load on x86.
HWY_INLINE LaneVec BroadcastLane(const uint8_t* from) {
  float bits = 0;
  std::memcpy(&bits, from, sizeof(bits));
  return BitCast(LaneTag(), Set(ScalableTag<float>(), bits));
}

// Fetches the next block of B into L2. Each step of a tile fetches twice.
struct Prefetcher {
  uintptr_t address;
  size_t stride;

  HWY_INLINE void Step() {
    Fetch<2>(address);
    Fetch<2>(address + stride);
    address += 2 * stride;
  }
};

}  // namespace lanewise::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif  // LANEWISE_KERNELS_PRODUCT_INTEGER_TILE_INL_H_
