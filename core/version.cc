#include "lanewise/version.h"

namespace lanewise {

const char* Version() { return LANEWISE_VERSION; }

}  // namespace lanewise
