#ifndef LANEWISE_DISPATCH_TABLES_H_
#define LANEWISE_DISPATCH_TABLES_H_

#include <string_view>
#include "kernels/kernel_table.h"
#include "lanewise/isa.h"

namespace lanewise {

// The immutable table of an ISA. Throws Error if this CPU or this build lacks it.
const KernelTable& TableFor(Isa isa);

// The name of the feature by which this CPU adds dot products of bytes to the ISA, or "". Only the
// CPU's best ISA has one, so that a lower ISA behaves as it does on an older CPU.
std::string_view DotProductFeature(Isa isa);

}  // namespace lanewise

#endif  // LANEWISE_DISPATCH_TABLES_H_
