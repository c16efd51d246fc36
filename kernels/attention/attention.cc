#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/attention/attention.cc"
#include <hwy/foreach_target.h>

#include "kernels/attention/attention_kernels.h"
#include "kernels/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace lanewise::HWY_NAMESPACE {

constinit const AttentionKernels kAttentionKernels = {};

}  // namespace lanewise::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
