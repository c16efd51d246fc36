cmake_minimum_required(VERSION 3.24)
project(lanewise VERSION 0.1.0 LANGUAGES CXX
        DESCRIPTION "SIMD kernels for ONNX operators, and a small runtime")

set(static_by_default OFF)
if(DEFINED BUILD_SHARED_LIBS AND NOT BUILD_SHARED_LIBS)
  set(static_by_default ON)
endif()
option(LANEWISE_STATIC "Build a static library in place of the shared one" ${static_by_default})
option(LANEWISE_BUNDLE "Compile a private protobuf in; OFF links the system's shared one" ON)
option(LANEWISE_BUILD_PYTHON "Build the Python module" OFF)
option(LANEWISE_BUILD_COMMAND "Build the lanewise command" ${PROJECT_IS_TOP_LEVEL})
option(LANEWISE_BUILD_EXAMPLES "Build the examples" OFF)
option(LANEWISE_BUILD_TESTS "Build the tests" OFF)
option(LANEWISE_BUILD_BENCHMARKS "Build the benchmarks" OFF)
option(LANEWISE_FUZZ "With the tests, link the fuzzers, which needs clang" OFF)
option(LANEWISE_WERROR "Treat warnings as errors" OFF)
option(LANEWISE_UNITY "Compile each layer's files together, which takes a third of the time" ON)
option(LANEWISE_FETCH "Fetch the dependencies that are not installed" ON)
set(LANEWISE_DEPS_DIR "${PROJECT_BINARY_DIR}/deps" CACHE PATH "Where fetched dependencies go")
set(LANEWISE_PROTOBUF_DIR "" CACHE PATH "The source tree of protobuf 3.21, in place of fetching it")
set(LANEWISE_PROTOC "" CACHE FILEPATH "A protoc of the runtime's version, in place of building one")

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()

set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/bin")

set(CMAKE_UNITY_BUILD ${LANEWISE_UNITY})
set(CMAKE_UNITY_BUILD_BATCH_SIZE 16)

# A host project's include_directories() could put its own protobuf or Highway ahead of ours.
set_property(DIRECTORY PROPERTY INCLUDE_DIRECTORIES "")

include(GNUInstallDirs)
include(cmake/Dependencies.cmake)
include(cmake/Layers.cmake)
include(cmake/Protobuf.cmake)

# Each layer may include only those before it; tools/dev lint checks that.
foreach(layer platform core kernels dispatch proto opset runtime)
  add_subdirectory(${layer})
endforeach()
include(cmake/Library.cmake)

add_subdirectory(tools)
if(LANEWISE_BUILD_PYTHON)
  add_subdirectory(python)
endif()
if(LANEWISE_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
if(LANEWISE_BUILD_EXAMPLES)
  add_subdirectory(examples)
endif()
if(LANEWISE_BUILD_BENCHMARKS)
  add_subdirectory(bench)
endif()

include(cmake/Install.cmake)
