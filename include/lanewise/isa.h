// The instruction sets that kernels are compiled for.
#ifndef LANEWISE_ISA_H_
#define LANEWISE_ISA_H_

#include <string>
#include <string_view>
#include <vector>

#include "lanewise/export.h"

namespace lanewise {

// Within each architecture, later is faster. kBaseline is SSE2.
enum class Isa { kBaseline, kSse4, kAvx2, kAvx512, kNeon, kSve };

// "baseline", "sse4", "avx2", "avx512", "neon" or "sve".
LANEWISE_API std::string ToString(Isa isa);

// The ISA of that name. Throws Error for any other, whose message lists this CPU's ISAs.
LANEWISE_API Isa ParseIsa(std::string_view name);

// The ISAs in this build, and those of them that this CPU runs. Slowest first.
LANEWISE_API std::vector<Isa> CompiledIsas();
LANEWISE_API std::vector<Isa> AvailableIsas();

// The fastest available, but no higher than the environment variable LANEWISE_ISA names.
LANEWISE_API Isa DefaultIsa();

LANEWISE_API std::string CpuName();

}  // namespace lanewise

#endif  // LANEWISE_ISA_H_
