# Finds each dependency, or fetches its pinned version.

function(lanewise_fetch name result)
  if(NOT LANEWISE_FETCH)
    message(FATAL_ERROR "${name} was not found. Install it, or set LANEWISE_FETCH=ON.")
  endif()
  find_package(Python3 3.9 REQUIRED COMPONENTS Interpreter)
  execute_process(
    COMMAND "${Python3_EXECUTABLE}" "${PROJECT_SOURCE_DIR}/tools/devtools/fetch.py" ${name}
            --into "${LANEWISE_DEPS_DIR}"
    OUTPUT_VARIABLE folder OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
  set(${result} "${folder}" PARENT_SCOPE)
endfunction()

# Makes `target` from a library of headers, which `header` identifies. A fourth argument is the
# header's folder within include/.
function(lanewise_header_library target name header)
  find_path(LANEWISE_${name}_INCLUDE_DIR ${header} PATH_SUFFIXES ${ARGN})
  set(folder "${LANEWISE_${name}_INCLUDE_DIR}")
  if(NOT folder)
    lanewise_fetch(${name} prefix)
    cmake_path(APPEND prefix include ${ARGN} OUTPUT_VARIABLE folder)
  endif()
  add_library(${target} INTERFACE IMPORTED GLOBAL)
  target_include_directories(${target} INTERFACE "${folder}")
endfunction()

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
  lanewise_fetch(highway prefix)
  set(LANEWISE_HIGHWAY_DIR "${prefix}/include")
endif()

set(LANEWISE_ONNX_DIR "" CACHE PATH "The onnx Python package's folder (1.21 or later)")
if(NOT LANEWISE_ONNX_DIR)
  lanewise_fetch(onnx LANEWISE_ONNX_DIR)
endif()
