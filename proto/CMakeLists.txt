# ONNX's messages go in a package of our own, so that they cannot clash with a host's.
set(generated "${CMAKE_CURRENT_BINARY_DIR}/generated")
file(READ "${LANEWISE_ONNX_DIR}/onnx-ml.proto" schema)
string(REPLACE "\npackage onnx;" "\npackage lanewise.schema;" schema "${schema}")
# The messages of sequences and optional values join them, without their own file's preamble.
file(READ "${LANEWISE_ONNX_DIR}/onnx-data.proto" values)
string(REGEX REPLACE "\n(syntax|package|import|option) [^\n]*" "" values "${values}")
string(APPEND schema "\n${values}")
if(NOT schema MATCHES "optimize_for = LITE_RUNTIME")
  string(APPEND schema "\noption optimize_for = LITE_RUNTIME;\n")
endif()
file(WRITE "${generated}/draft.proto" "${schema}")
file(COPY_FILE "${generated}/draft.proto" "${generated}/lanewise_onnx.proto" ONLY_IF_DIFFERENT)
add_custom_command(
  OUTPUT "${generated}/lanewise_onnx.pb.cc" "${generated}/lanewise_onnx.pb.h"
  COMMAND "${LANEWISE_PROTOC}" --cpp_out=. lanewise_onnx.proto
  DEPENDS "${generated}/lanewise_onnx.proto" "${LANEWISE_PROTOC}"
  WORKING_DIRECTORY "${generated}")
set_source_files_properties("${generated}/lanewise_onnx.pb.cc" PROPERTIES COMPILE_OPTIONS "-w;-Os")

add_library(lanewise_schema INTERFACE)
target_include_directories(lanewise_schema SYSTEM INTERFACE "${generated}")
target_link_libraries(lanewise_schema INTERFACE lanewise_protobuf)

lanewise_layer(proto SMALL USES lanewise_schema SOURCES
  external_data.cc parse.cc reader.cc tensors.cc value_files.cc "${generated}/lanewise_onnx.pb.cc")
