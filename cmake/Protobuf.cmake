# Provides lanewise_protobuf, for the code that uses protobuf, and LANEWISE_PROTOC.

add_library(lanewise_protobuf INTERFACE)

if(NOT LANEWISE_BUNDLE)
  # Protobuf 22 and later need their own package file, which brings abseil along.
  find_package(Protobuf CONFIG QUIET)
  if(NOT Protobuf_FOUND)
    find_package(Protobuf 3.21)
  endif()
  if(NOT Protobuf_FOUND OR NOT TARGET protobuf::protoc)
    message(FATAL_ERROR "LANEWISE_BUNDLE=OFF needs protobuf 3.21 or later with protoc. On Debian and "
                        "Ubuntu: apt-get install libprotobuf-dev protobuf-compiler")
  endif()
  target_link_libraries(lanewise_protobuf INTERFACE protobuf::libprotobuf-lite)
  if(NOT LANEWISE_PROTOC)
    set(LANEWISE_PROTOC "$<TARGET_FILE:protobuf::protoc>")
  endif()
  return()
endif()

include("${CMAKE_CURRENT_LIST_DIR}/ProtobufSources.cmake")

# The namespace is renamed because hidden visibility does nothing within a static link, where a
# host's protobuf would clash with ours or stand in for it.
target_compile_definitions(lanewise_protobuf INTERFACE google=lanewise_google)
target_include_directories(lanewise_protobuf SYSTEM INTERFACE "${LANEWISE_PROTOBUF_DIR}/src")

lanewise_layer(protobuf_runtime SMALL USES lanewise_protobuf SOURCES ${protobuf_lite_sources})
# For an empty packed field, protobuf copies zero bytes to a null pointer, which would stop a fuzzer.
target_compile_options(lanewise_protobuf_runtime PRIVATE -w -fno-sanitize=nonnull-attribute)
set_target_properties(lanewise_protobuf_runtime PROPERTIES
  UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0 UNITY_BUILD_CODE_AFTER_INCLUDE "${protobuf_unity_epilogue}")

function(lanewise_build_protoc destination)
  message(STATUS "Building protoc, once for ${LANEWISE_DEPS_DIR}")
  set(folder "${PROJECT_BINARY_DIR}/protoc")
  if(CMAKE_CROSSCOMPILING)
    # These variables describe the target. Without them, CMake finds the build machine's compiler.
    set(environment --unset=CXX --unset=CXXFLAGS --unset=LDFLAGS --unset=CMAKE_TOOLCHAIN_FILE)
  else()
    set(environment "CXX=${CMAKE_CXX_COMPILER} ${CMAKE_CXX_COMPILER_ARG1}")
  endif()
  execute_process(
    COMMAND "${CMAKE_COMMAND}" -E env ${environment}
            "${CMAKE_COMMAND}" -S "${PROJECT_SOURCE_DIR}/cmake/protoc" -B "${folder}"
            -G "${CMAKE_GENERATOR}" "-DCMAKE_MAKE_PROGRAM=${CMAKE_MAKE_PROGRAM}"
            "-DLANEWISE_PROTOBUF_DIR=${LANEWISE_PROTOBUF_DIR}"
    OUTPUT_QUIET COMMAND_ERROR_IS_FATAL ANY)
  execute_process(COMMAND "${CMAKE_COMMAND}" --build "${folder}" --parallel 3 COMMAND_ERROR_IS_FATAL ANY)
  file(MAKE_DIRECTORY "${LANEWISE_DEPS_DIR}")
  file(COPY_FILE "${folder}/protoc" "${destination}")
  file(REMOVE_RECURSE "${folder}")
endfunction()

# Generated code fits only the runtime of its own version, so an installed protoc is not looked for.
if(NOT LANEWISE_PROTOC)
  file(STRINGS "${protobuf_folder}/stubs/common.h" version REGEX "^#define GOOGLE_PROTOBUF_VERSION ")
  string(REGEX MATCH "[0-9]+" version "${version}")
  set(LANEWISE_PROTOC "${LANEWISE_DEPS_DIR}/protoc-${version}")
  if(NOT EXISTS "${LANEWISE_PROTOC}")
    lanewise_build_protoc("${LANEWISE_PROTOC}")
  endif()
endif()
