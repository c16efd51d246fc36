// Which of the kernels' instruction sets this CPU runs, and its name.
#ifndef LANEWISE_PLATFORM_CPU_FEATURES_H_
#define LANEWISE_PLATFORM_CPU_FEATURES_H_

#include <cstdint>
#include <string>

namespace lanewise::platform {

// Each member stands for just the features that Highway compiles that target with: HWY_TARGET_STR
// in hwy/ops/set_macros-inl.h, under HWY_DISABLE_PCLMUL_AES. SSE2 and NEON are always there.
struct CpuFeatures {
  bool sse4 = false;
  bool avx2 = false;
  bool avx512 = false;
  bool sve = false;
  // Dot products of bytes, which refine avx2, avx512 and NEON.
  bool avx_vnni = false;
  bool avx512_vnni = false;
  bool neon_dot = false;
  // Whether a core can wait for some hundred lines of L1 at once, as from Zen 5 on. Older cores
  // manage about 24, so only their hardware prefetchers can keep memory busy.
  bool deep_miss_queue = false;
};

// Slow in a virtual machine, where CPUID traps.
CpuFeatures DetectCpuFeatures();

// The name that the CPU gives itself, or else the architecture's.
std::string CpuBrand();

#if defined(__x86_64__)
struct X86Registers {
  uint32_t leaf1_ecx = 0;  // Those named after a leaf are results of CPUID.
  uint32_t leaf7_ebx = 0;
  uint64_t xcr0 = 0;  // Which vector registers the operating system saves.
  uint32_t leaf7_ecx = 0;
  uint32_t leaf7_1_eax = 0;
  uint32_t leaf1_eax = 0;
};

CpuFeatures DecodeCpuFeatures(const X86Registers& registers);
#endif

}  // namespace lanewise::platform

#endif  // LANEWISE_PLATFORM_CPU_FEATURES_H_
