#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/blockwise/blockwise.cc"
#include <hwy/foreach_target.h>

#include "kernels/blockwise/blockwise_kernels.h"
#include "kernels/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace lanewise::HWY_NAMESPACE {

constinit const BlockwiseKernels kBlockwiseKernels = {};

}  // namespace lanewise::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
