# protoc, with the C++ generator alone. It is a project of its own because it runs on the build
# machine, whatever the library's target and flags are. It runs for a moment, so it is not optimised.
cmake_minimum_required(VERSION 3.24)
project(protoc LANGUAGES CXX)

include(../ProtobufSources.cmake)

# Compiles the files as one unit. The units keep apart the files whose private names clash.
function(add_unit name)
  foreach(file IN LISTS ARGN)
    cmake_path(ABSOLUTE_PATH file BASE_DIRECTORY "${protobuf_folder}")
    target_sources(protoc PRIVATE "${file}")
    set_source_files_properties("${file}" PROPERTIES UNITY_GROUP ${name})
  endforeach()
endfunction()

add_executable(protoc main.cc)
add_unit(lite ${protobuf_lite_sources}
  compiler/importer.cc compiler/parser.cc generated_message_reflection.cc)
add_unit(full
  any.cc descriptor.cc descriptor.pb.cc descriptor_database.cc dynamic_message.cc
  extension_set_heavy.cc io/printer.cc io/tokenizer.cc map_field.cc message.cc reflection_ops.cc
  stubs/substitute.cc text_format.cc unknown_field_set.cc wire_format.cc)
add_unit(compiler
  compiler/code_generator.cc compiler/command_line_interface.cc compiler/cpp/enum.cc
  compiler/cpp/enum_field.cc compiler/cpp/extension.cc compiler/cpp/field.cc compiler/cpp/file.cc
  compiler/cpp/generator.cc compiler/cpp/helpers.cc compiler/cpp/map_field.cc
  compiler/cpp/message.cc compiler/cpp/message_field.cc compiler/cpp/padding_optimizer.cc
  compiler/cpp/parse_function_generator.cc compiler/cpp/primitive_field.cc compiler/cpp/service.cc
  compiler/cpp/string_field.cc compiler/plugin.pb.cc compiler/subprocess.cc compiler/zip_writer.cc)

find_package(Threads REQUIRED)
target_link_libraries(protoc PRIVATE Threads::Threads)
target_include_directories(protoc PRIVATE "${LANEWISE_PROTOBUF_DIR}/src")
target_compile_options(protoc PRIVATE -w -O0)
# The generator expression stops a multi-configuration generator from adding a subfolder.
set_target_properties(protoc PROPERTIES
  CXX_STANDARD 17 RUNTIME_OUTPUT_DIRECTORY "$<1:${PROJECT_BINARY_DIR}>"
  UNITY_BUILD ON UNITY_BUILD_MODE GROUP UNITY_BUILD_CODE_AFTER_INCLUDE "${protobuf_unity_epilogue}")
