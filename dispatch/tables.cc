// Which ISAs there are, and the table of each. Highway's own dispatch is not used: it is
// process-wide, and two Sessions must be able to differ.
#include "dispatch/tables.h"

#include <hwy/highway.h>

#include <cstdlib>
#include <iterator>

#include "core/fail.h"
#include "platform/cpu_features.h"

namespace lanewise {

#define LANEWISE_DECLARE_TABLE(target, target_namespace) \
  namespace target_namespace {                           \
  extern const KernelTable kTable;                       \
  }
HWY_VISIT_TARGETS(LANEWISE_DECLARE_TABLE)

namespace {

struct IsaEntry {
  Isa isa;
  std::string_view name;
  int64_t target;
};

// In the order of Isa.
constexpr IsaEntry kIsas[] = {
    {Isa::kBaseline, "baseline", HWY_SSE2},
    {Isa::kSse4, "sse4", HWY_SSE4},
    {Isa::kAvx2, "avx2", HWY_AVX2},
    {Isa::kAvx512, "avx512", HWY_AVX3},
    {Isa::kNeon, "neon", HWY_NEON_WITHOUT_AES},
    {Isa::kSve, "sve", HWY_SVE},
};

const platform::CpuFeatures& ThisCpu() {
  // Asked once, since CPUID traps in a virtual machine.
  static const platform::CpuFeatures kFeatures = platform::DetectCpuFeatures();
  return kFeatures;
}

int64_t DetectTargets() {
  const platform::CpuFeatures& cpu = ThisCpu();
  return (HWY_ARCH_X86 ? HWY_SSE2 : HWY_NEON_WITHOUT_AES) | (cpu.sse4 ? HWY_SSE4 : 0) |
         (cpu.avx2 ? HWY_AVX2 : 0) | (cpu.avx512 ? HWY_AVX3 : 0) | (cpu.sve ? HWY_SVE : 0);
}

int64_t AvailableTargets() {
  // The static target is running already.
  return (DetectTargets() | HWY_STATIC_TARGET) & HWY_TARGETS;
}

std::vector<Isa> IsasIn(int64_t targets) {
  std::vector<Isa> isas;
  for (const IsaEntry& entry : kIsas) {
    if ((entry.target & targets) != 0) isas.push_back(entry.isa);
  }
  return isas;
}

std::string AvailableNames() {
  std::vector<std::string> names;
  for (const Isa isa : AvailableIsas()) names.push_back(ToString(isa));
  return JoinWords(names, ", ");
}

}  // namespace

std::string ToString(Isa isa) {
  const auto index = static_cast<size_t>(isa);
  return index < std::size(kIsas) ? std::string(kIsas[index].name) : Text("ISA ", index);
}

Isa ParseIsa(std::string_view name) {
  for (const IsaEntry& entry : kIsas) {
    if (entry.name == name) return entry.isa;
  }
  FailArgument("unknown ISA ", Quoted(name), "; this CPU has ", AvailableNames());
}

std::vector<Isa> CompiledIsas() { return IsasIn(HWY_TARGETS); }

std::vector<Isa> AvailableIsas() { return IsasIn(AvailableTargets()); }

Isa DefaultIsa() {
  const std::vector<Isa> available = AvailableIsas();
  const char* name = std::getenv("LANEWISE_ISA");
  if (name == nullptr || *name == '\0') return available.back();
  try {
    const Isa cap = ParseIsa(name);
    if ((cap >= Isa::kNeon) != (available.front() >= Isa::kNeon)) {
      FailArgument(cap, " belongs to another architecture; this CPU has ", AvailableNames());
    }
    Isa chosen = available.front();
    for (const Isa isa : available) chosen = isa <= cap ? isa : chosen;
    return chosen;
  } catch (...) {
    RethrowAt("LANEWISE_ISA");
  }
}

std::string_view DotProductFeature(Isa isa) {
  const platform::CpuFeatures& cpu = ThisCpu();
  if (isa == Isa::kAvx512 && cpu.avx512_vnni) return "avx512-vnni";
  if (isa == Isa::kAvx2 && cpu.avx_vnni && !cpu.avx512) return "avx-vnni";
  return isa == Isa::kNeon && cpu.neon_dot && !cpu.sve ? "dotprod" : "";
}

const KernelTable& TableFor(Isa isa) {
  const auto index = static_cast<size_t>(isa);
  const int64_t wanted = index < std::size(kIsas) ? kIsas[index].target & AvailableTargets() : 0;
#define LANEWISE_RETURN_TABLE(target, target_namespace) \
  if (wanted == (target)) return target_namespace::kTable;
  HWY_VISIT_TARGETS(LANEWISE_RETURN_TABLE)
  FailArgument("the ISA ", isa, " is not available; this CPU has ", AvailableNames());
}

}  // namespace lanewise
