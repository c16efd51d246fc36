#ifndef LANEWISE_DISPATCH_TABLES_H_
#define LANEWISE_DISPATCH_TABLES_H_

#include "kernels/kernel_table.h"
#include "lanewise/isa.h"

namespace lanewise {

// The immutable table of an ISA. Throws Error if this CPU or this build lacks it.
const KernelTable& TableFor(Isa isa);

}  // namespace lanewise

#endif  // LANEWISE_DISPATCH_TABLES_H_
