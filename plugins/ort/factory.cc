// The library's two entry points, and the factory that they hand to ONNX Runtime.
#include <span>

#include "lanewise/version.h"
#include "plugins/ort/provider.h"

namespace lanewise::ort {
namespace {

// Offers the provider on the first CPU. ONNX Runtime's threads reach any others.
void OfferCpu(OrtEpFactory* factory, std::span<const OrtHardwareDevice* const> hardware,
              std::span<OrtEpDevice*> offers, size_t* offer_count) {
  *offer_count = 0;
  for (const OrtHardwareDevice* device : hardware) {
    if (offers.empty() || Ort::ConstHardwareDevice(device).Type() != OrtHardwareDeviceType_CPU)
      continue;
    Ort::ThrowOnError(
        Ort::GetEpApi().CreateEpDevice(factory, device, nullptr, nullptr, offers.data()));
    *offer_count = 1;
    return;
  }
}

OrtEpFactory MakeFactory() {
  OrtEpFactory factory{};
  factory.ort_version_supported = ORT_API_VERSION;
  factory.GetName = [](const OrtEpFactory*) noexcept { return kProviderName; };
  factory.GetVendor = [](const OrtEpFactory*) noexcept { return "lanewise"; };
  factory.GetVendorId = [](const OrtEpFactory*) noexcept { return uint32_t{0}; };
  factory.GetVersion = [](const OrtEpFactory*) noexcept { return Version(); };
  factory.GetSupportedDevices = [](OrtEpFactory* self, const OrtHardwareDevice* const* hardware,
                                   size_t hardware_count, OrtEpDevice** offers, size_t most_offers,
                                   size_t* offer_count) noexcept {
    return StatusOf(
        [&] { OfferCpu(self, {hardware, hardware_count}, {offers, most_offers}, offer_count); });
  };
  factory.CreateEp = [](OrtEpFactory*, const OrtHardwareDevice* const*,
                        const OrtKeyValuePairs* const*, size_t, const OrtSessionOptions* options,
                        const OrtLogger*, OrtEp** provider) noexcept {
    return StatusOf([&] { *provider = new Provider(ReadOptions(options)); });
  };
  factory.ReleaseEp = [](OrtEpFactory*, OrtEp* provider) noexcept {
    delete static_cast<Provider*>(provider);
  };

  // The provider works in ONNX Runtime's own memory, and has no streams.
  factory.CreateAllocator = [](OrtEpFactory*, const OrtMemoryInfo*, const OrtKeyValuePairs*,
                               OrtAllocator** allocator) noexcept -> OrtStatus* {
    *allocator = nullptr;
    return nullptr;
  };
  factory.ReleaseAllocator = [](OrtEpFactory*, OrtAllocator*) noexcept {};
  factory.CreateDataTransfer = [](OrtEpFactory*,
                                  OrtDataTransferImpl** transfer) noexcept -> OrtStatus* {
    *transfer = nullptr;
    return nullptr;
  };
  factory.IsStreamAware = [](const OrtEpFactory*) noexcept { return false; };
  return factory;
}

}  // namespace
}  // namespace lanewise::ort

extern "C" {

LANEWISE_API OrtStatus* CreateEpFactories(const char*, const OrtApiBase* host, const OrtLogger*,
                                          OrtEpFactory** factories, size_t most_factories,
                                          size_t* factory_count) {
  const OrtApi* api = host->GetApi(ORT_API_VERSION);
  if (api == nullptr)
    return host->GetApi(1)->CreateStatus(ORT_FAIL, "lanewise needs ONNX Runtime 1.24 or later");
  Ort::InitApi(api);
  *factory_count = 0;
  return lanewise::ort::StatusOf([&] {
    if (most_factories == 0) return;
    factories[0] = new OrtEpFactory(lanewise::ort::MakeFactory());
    *factory_count = 1;
  });
}

LANEWISE_API OrtStatus* ReleaseEpFactory(OrtEpFactory* factory) {
  delete factory;
  return nullptr;
}

}  // extern "C"
