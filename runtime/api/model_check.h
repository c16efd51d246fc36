// The install-time check: what a model asks for, and what of that lanewise lacks.
#ifndef LANEWISE_RUNTIME_API_MODEL_CHECK_H_
#define LANEWISE_RUNTIME_API_MODEL_CHECK_H_

#include <span>

#include "core/graph.h"
#include "dispatch/device.h"
#include "lanewise/opset.h"

namespace lanewise {

// These behave as CpuBackend's Classify and Check.
OperatorClass ClassOfOperator(std::string_view domain, std::string_view name);
ModelReport CheckModel(Model model, Device& device,
                       std::span<const CustomOperator> custom_operators);

}  // namespace lanewise

#endif  // LANEWISE_RUNTIME_API_MODEL_CHECK_H_
