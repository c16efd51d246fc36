// Takes the place of hwy/foreach_target.h in the files whose kernels mostly multiply and add. SSE4
// has little to offer those, so its table borrows them from SSE2; see table_parts-inl.h.
#ifndef LANEWISE_KERNELS_FOREACH_TARGET_BUT_SSE4_H_
#define LANEWISE_KERNELS_FOREACH_TARGET_BUT_SSE4_H_

#undef HWY_DISABLED_TARGETS
#define HWY_DISABLED_TARGETS (~LANEWISE_TARGETS | HWY_SSE4)
#include <hwy/foreach_target.h>

#endif  // LANEWISE_KERNELS_FOREACH_TARGET_BUT_SSE4_H_
