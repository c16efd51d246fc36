// Runs a few convolutions in a row band by band, so that the wide images between them stay in L2.
// That suits an inverted residual block, which is pointwise, depthwise and pointwise again, and any
// part of one.
//
// The rows that a depthwise window shares with the next band are kept for it, and not computed
// again. The bits are those of running the convolutions one by one.
#ifndef LANEWISE_DISPATCH_WINDOW_CONV_CHAIN_H_
#define LANEWISE_DISPATCH_WINDOW_CONV_CHAIN_H_

#include <span>

#include "dispatch/window/conv.h"

namespace lanewise {

struct ChainedConv {
  const ConvFilter* filter;
  Window window;
  Epilogue epilogue;
};

inline constexpr size_t kMostChainedConvs = 3;

// Whether bands are faster. At most one of `layers` may be other than pointwise, and no more than
// one may come before or after that.
bool ChainPays(const Device& device, std::span<const ChainedConv> layers);

// The images are float32 with their channels last, and only the last layer may have a residual.
void ConvolveChain(Device& device, std::span<const ChainedConv> layers, const Tensor& input,
                   Tensor& output);

}  // namespace lanewise

#endif  // LANEWISE_DISPATCH_WINDOW_CONV_CHAIN_H_
