# Finds each dependency, or fetches its pinned version. One error lists all that are still missing.

set(missing_dependencies "")

# Sets `variable` to the folder `within` the fetched package. `wanted` tells a user what to supply.
function(lanewise_fetch name variable within wanted)
  set(status "not fetched")
  if(LANEWISE_FETCH)
    find_package(Python3 3.9 COMPONENTS Interpreter)
  endif()
  if(LANEWISE_FETCH AND Python3_FOUND)
    execute_process(
      COMMAND "${Python3_EXECUTABLE}" "${PROJECT_SOURCE_DIR}/tools/devtools/fetch.py" ${name}
              --into "${LANEWISE_DEPS_DIR}"
      OUTPUT_VARIABLE folder OUTPUT_STRIP_TRAILING_WHITESPACE RESULT_VARIABLE status)
  endif()
  if(status EQUAL 0)
    set(${variable} "${folder}${within}" PARENT_SCOPE)
  else()
    set(missing_dependencies "${missing_dependencies}\n  -D${variable}=<${wanted}>" PARENT_SCOPE)
  endif()
endfunction()

# Makes the target lanewise_<name> from a library of headers, which `header` identifies. A fourth
# argument is the header's folder within include/.
macro(lanewise_header_library name header release)
  find_path(LANEWISE_${name}_INCLUDE_DIR ${header} PATH_SUFFIXES ${ARGN})
  if(NOT LANEWISE_${name}_INCLUDE_DIR)
    string(JOIN / within /include ${ARGN})
    lanewise_fetch(${name} LANEWISE_${name}_INCLUDE_DIR ${within} "the folder with ${header}, of ${release}")
  endif()
  add_library(lanewise_${name} INTERFACE IMPORTED GLOBAL)
  target_include_directories(lanewise_${name} INTERFACE "${LANEWISE_${name}_INCLUDE_DIR}")
endmacro()

find_package(Threads REQUIRED)

# Only Highway's headers are used. Older ones cannot do without its library.
find_path(LANEWISE_HIGHWAY_DIR hwy/base.h DOC "The folder that holds hwy/ (Highway 1.4 or later)")
set(highway_version 0)
if(LANEWISE_HIGHWAY_DIR)
  file(STRINGS "${LANEWISE_HIGHWAY_DIR}/hwy/base.h" lines REGEX "^#define HWY_(MAJOR|MINOR) ")
  string(REGEX MATCHALL "[0-9]+" numbers "${lines}")
  list(JOIN numbers . highway_version)
endif()
if(highway_version VERSION_LESS 1.4)
  lanewise_fetch(highway LANEWISE_HIGHWAY_DIR /include "the folder with hwy/, of Highway 1.4 or later")
endif()

set(LANEWISE_ONNX_DIR "" CACHE PATH "The onnx Python package's folder (1.21 or later)")
if(NOT LANEWISE_ONNX_DIR)
  lanewise_fetch(onnx LANEWISE_ONNX_DIR "" "the folder with onnx-ml.proto, of ONNX 1.21 or later")
endif()

if(LANEWISE_BUNDLE AND NOT LANEWISE_PROTOBUF_DIR)
  lanewise_fetch(protobuf LANEWISE_PROTOBUF_DIR "" "the source tree of protobuf 3.21")
endif()

lanewise_header_library(xxhash xxhash.h "xxHash 0.8 or later")
if(LANEWISE_BUILD_COMMAND OR LANEWISE_BUILD_TESTS)
  lanewise_header_library(cli11 CLI/CLI.hpp "CLI11 2.1 or later")
  lanewise_header_library(json nlohmann/json.hpp "nlohmann/json 3.11 or later")
endif()
if(LANEWISE_BUILD_ORT_PLUGIN)
  lanewise_header_library(onnxruntime onnxruntime_cxx_api.h "ONNX Runtime 1.24" onnxruntime/core/session)
endif()

if(missing_dependencies)
  message(FATAL_ERROR
    "These dependencies were neither found nor fetched. Fetching needs LANEWISE_FETCH=ON, Python 3.9 "
    "or later with venv, and a network. Otherwise supply them:${missing_dependencies}\n"
    "docs/building.md also says how to use the system's shared protobuf.")
endif()
