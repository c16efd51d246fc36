#include "platform/cpu_features.h"

#if defined(__x86_64__)
#include <cpuid.h>
#else
#include <sys/auxv.h>
#endif

#include <cstring>

namespace lanewise::platform {

#if defined(__x86_64__)

CpuFeatures DecodeCpuFeatures(const X86Registers& registers) {
  const auto has = [](uint64_t word, uint64_t bits) { return (word & bits) == bits; };
  constexpr uint64_t kYmmState = 0x06;
  constexpr uint64_t kZmmState = 0xE0;
  CpuFeatures features;
  // Compilers take SSSE3 to imply SSE3, and SSE4.2 to imply POPCNT.
  features.sse4 =
      has(registers.leaf1_ecx, bit_SSE3 | bit_SSSE3 | bit_SSE4_1 | bit_SSE4_2 | bit_POPCNT);
  features.avx2 = features.sse4 && has(registers.xcr0, kYmmState) &&
                  has(registers.leaf1_ecx, bit_AVX | bit_FMA | bit_F16C) &&
                  has(registers.leaf7_ebx, bit_AVX2 | bit_BMI | bit_BMI2);
  features.avx512 = features.avx2 && has(registers.xcr0, kZmmState) &&
                    has(registers.leaf7_ebx,
                        bit_AVX512F | bit_AVX512CD | bit_AVX512VL | bit_AVX512DQ | bit_AVX512BW);
  constexpr uint32_t kAvxVnni = 1 << 4;
  features.avx_vnni = features.avx2 && has(registers.leaf7_1_eax, kAvxVnni);
  features.avx512_vnni = features.avx512 && has(registers.leaf7_ecx, bit_AVX512VNNI);
  // No other maker's families reach this number.
  constexpr uint32_t kZen5Family = 26;
  const uint32_t family = (registers.leaf1_eax >> 8 & 0xF) + (registers.leaf1_eax >> 20 & 0xFF);
  features.deep_miss_queue = family >= kZen5Family;
  return features;
}

// CPUID is read directly: GCC 12's __builtin_cpu_supports knows only Intel's and AMD's CPUs, and
// older clang's does not know F16C.
CpuFeatures DetectCpuFeatures() {
  X86Registers registers;
  uint32_t unused = 0;
  __get_cpuid(1, &registers.leaf1_eax, &unused, &registers.leaf1_ecx, &unused);
  uint32_t last_subleaf = 0;
  __get_cpuid_count(7, 0, &last_subleaf, &registers.leaf7_ebx, &registers.leaf7_ecx, &unused);
  if (last_subleaf >= 1) __get_cpuid_count(7, 1, &registers.leaf7_1_eax, &unused, &unused, &unused);
  if ((registers.leaf1_ecx & bit_OSXSAVE) != 0) {
    uint32_t low = 0;
    asm volatile("xgetbv" : "=a"(low), "=d"(unused) : "c"(0));
    registers.xcr0 = low;
  }
  return DecodeCpuFeatures(registers);
}

std::string CpuBrand() {
  constexpr uint32_t kFirstBrandLeaf = 0x80000002;
  uint32_t words[3][4] = {};
  for (uint32_t i = 0; i < 3; ++i)
    __get_cpuid(kFirstBrandLeaf + i, &words[i][0], &words[i][1], &words[i][2], &words[i][3]);
  char text[sizeof(words) + 1] = {};
  std::memcpy(text, words, sizeof(words));
  const std::string padded = text;
  const size_t first = padded.find_first_not_of(' ');
  if (first == std::string::npos) return "x86-64";
  return padded.substr(first, padded.find_last_not_of(' ') + 1 - first);
}

#else

CpuFeatures DetectCpuFeatures() {
  const auto capabilities = getauxval(AT_HWCAP);
  return {.sve = (capabilities & HWCAP_SVE) != 0, .neon_dot = (capabilities & HWCAP_ASIMDDP) != 0};
}

std::string CpuBrand() { return "AArch64"; }

#endif

}  // namespace lanewise::platform
