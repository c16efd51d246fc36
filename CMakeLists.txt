cmake_minimum_required(VERSION 3.24)
project(lanewise VERSION 0.1.0 LANGUAGES CXX
        DESCRIPTION "SIMD kernels for ONNX operators, and a small runtime")

option(LANEWISE_STATIC "Build a static library in place of the shared one" OFF)
option(LANEWISE_BUILD_COMMAND "Build the lanewise command" ${PROJECT_IS_TOP_LEVEL})
option(LANEWISE_BUILD_EXAMPLES "Build the examples" OFF)
option(LANEWISE_BUILD_TESTS "Build the tests" OFF)
option(LANEWISE_BUILD_BENCHMARKS "Build the benchmarks" OFF)
option(LANEWISE_WERROR "Treat warnings as errors" OFF)
option(LANEWISE_FETCH "Fetch the dependencies that are not installed" ON)
set(LANEWISE_DEPS_DIR "${PROJECT_BINARY_DIR}/deps" CACHE PATH "Where fetched dependencies go")

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()

set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/bin")

include(GNUInstallDirs)
include(cmake/Dependencies.cmake)
include(cmake/Layers.cmake)

# Each layer may include only those before it; tools/dev lint checks that.
foreach(layer core kernels dispatch proto opset runtime)
  add_subdirectory(${layer})
endforeach()
include(cmake/Library.cmake)

add_subdirectory(tools)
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
