// Reading a model from either place, with errors that name it.
#ifndef LANEWISE_RUNTIME_API_MODEL_SOURCE_H_
#define LANEWISE_RUNTIME_API_MODEL_SOURCE_H_

#include "core/fail.h"
#include "lanewise/session.h"
#include "proto/reader.h"

namespace lanewise {

// Each overload reads the model, and returns use(model).
template <class Use>
auto WithModel(const std::filesystem::path& path, size_t memory_limit, bool confined,
               const Use& use) {
  try {
    return use(ReadModelFile(path, memory_limit, confined));
  } catch (const std::exception&) {
    RethrowAt(Printable(path.string()));
  }
}

template <class Use>
auto WithModel(const ModelBytes& model, size_t memory_limit, bool confined, const Use& use) {
  try {
    return use(ReadModel(model.bytes, {model.folder, model.files, memory_limit, confined}));
  } catch (const std::exception&) {
    RethrowAt("model");
  }
}

}  // namespace lanewise

#endif  // LANEWISE_RUNTIME_API_MODEL_SOURCE_H_
