#ifndef LANEWISE_PROTO_PARSE_H_
#define LANEWISE_PROTO_PARSE_H_

#include <google/protobuf/message_lite.h>

#include <filesystem>
#include <string_view>

namespace lanewise {

// Parses `bytes`, or throws Error saying that they are not `what`, such as "an ONNX model".
void ParseMessage(std::string_view bytes, std::string_view what,
                  google::protobuf::MessageLite& message);
// The same from a file, without a copy of the whole file in memory.
void ParseMessageFile(const std::filesystem::path& path, std::string_view what,
                      google::protobuf::MessageLite& message);

}  // namespace lanewise

#endif  // LANEWISE_PROTO_PARSE_H_
