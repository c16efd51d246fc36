// ONNX's protobuf messages, read into the plain types of core/graph.h.
#ifndef LANEWISE_PROTO_READER_H_
#define LANEWISE_PROTO_READER_H_

#include <filesystem>
#include <string_view>

#include "core/graph.h"
#include "proto/external_data.h"

namespace lanewise {

// Errors leave the path of the model for the caller to add.
Model ReadModelFile(const std::filesystem::path& path, size_t memory_limit, bool confined);

Model ReadModel(std::string_view bytes, ExternalData external);

Graph ReadGraph(std::string_view bytes);

}  // namespace lanewise

#endif  // LANEWISE_PROTO_READER_H_
