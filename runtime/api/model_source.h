// Reading a model from any of its sources, with errors that name it.
#ifndef LANEWISE_RUNTIME_API_MODEL_SOURCE_H_
#define LANEWISE_RUNTIME_API_MODEL_SOURCE_H_

#include "core/fail.h"
#include "dispatch/device.h"
#include "lanewise/session.h"
#include "proto/reader.h"

namespace lanewise {

// Each overload reads the model, and returns use(model).
template <class Use>
auto WithModel(const std::filesystem::path& path, const Device& device, const Use& use) {
  try {
    return use(ReadModelFile(path, device.memory_limit(), device.confines_external_data()));
  } catch (const std::exception&) {
    RethrowAt(Printable(path.string()));
  }
}

template <class Use>
auto WithModel(const ModelBytes& model, const Device& device, const Use& use) {
  try {
    return use(ReadModel(model.bytes, {model.folder, model.files, device.memory_limit(),
                                       device.confines_external_data()}));
  } catch (const std::exception&) {
    RethrowAt("model");
  }
}

template <class Use>
auto WithModel(const GraphBuilder& graph, const Device&, const Use& use) {
  try {
    return use(GraphBuilderInternals::ModelOf(graph));
  } catch (const std::exception&) {
    RethrowAt("graph");
  }
}

}  // namespace lanewise

#endif  // LANEWISE_RUNTIME_API_MODEL_SOURCE_H_
