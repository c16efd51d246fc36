#include "lanewise/context.h"

#include "dispatch/device.h"

namespace lanewise {

Context::Context(const Options& options)
    : device_(std::make_shared<Device>(options, std::make_unique<WeightStore>())) {}

Isa Context::isa() const { return device_->isa(); }

Precision Context::precision() const { return device_->precision(); }

std::vector<std::string> Context::cpu_features() const {
  if (device_->dot_product_feature().empty()) return {};
  return {std::string(device_->dot_product_feature())};
}

size_t Context::threads() const { return device_->threads(); }

size_t Context::memory_bytes() const { return device_->cache().total_bytes(); }

void Context::trim() const { device_->cache().Trim(); }

}  // namespace lanewise
