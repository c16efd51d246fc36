# Finds each dependency, or fetches its pinned version.

function(lanewise_fetch name result)
  if(NOT LANEWISE_FETCH)
    message(FATAL_ERROR "${name} was not found. Install it, or set LANEWISE_FETCH=ON.")
  endif()
  find_package(Python3 3.9 REQUIRED COMPONENTS Interpreter)
  set(platform linux-64)
  if(CMAKE_SYSTEM_PROCESSOR MATCHES "aarch64|arm64")
    set(platform linux-aarch64)
  endif()
  execute_process(
    COMMAND "${Python3_EXECUTABLE}" "${PROJECT_SOURCE_DIR}/tools/devtools/fetch.py" ${name}
            --into "${LANEWISE_DEPS_DIR}" --platform ${platform}
    OUTPUT_VARIABLE folder OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
  set(${result} "${folder}" PARENT_SCOPE)
endfunction()

# Makes `target` from a library of headers, which `header` identifies.
function(lanewise_header_library target name header)
  find_path(LANEWISE_${name}_INCLUDE_DIR ${header})
  set(folder "${LANEWISE_${name}_INCLUDE_DIR}")
  if(NOT folder)
    lanewise_fetch(${name} prefix)
    set(folder "${prefix}/include")
  endif()
  add_library(${target} INTERFACE IMPORTED GLOBAL)
  target_include_directories(${target} INTERFACE "${folder}")
endfunction()

find_package(Threads REQUIRED)

find_package(hwy 1.3 CONFIG QUIET)
if(NOT hwy_FOUND)
  lanewise_fetch(highway prefix)
  find_package(hwy 1.3 CONFIG REQUIRED PATHS "${prefix}" NO_DEFAULT_PATH NO_CMAKE_FIND_ROOT_PATH)
endif()
# Where Highway was built with a newer libgcc than the system's, that lies beside it.
get_target_property(LANEWISE_HIGHWAY_LIBRARY hwy::hwy LOCATION)
cmake_path(REPLACE_FILENAME LANEWISE_HIGHWAY_LIBRARY libgcc_s.so.1 OUTPUT_VARIABLE LANEWISE_LIBGCC)
if(NOT CMAKE_SYSTEM_PROCESSOR MATCHES "aarch64" OR NOT EXISTS "${LANEWISE_LIBGCC}")
  set(LANEWISE_LIBGCC "")
endif()

# Protobuf 22 and later need their own package file, which brings abseil along.
find_package(Protobuf CONFIG QUIET)
if(NOT Protobuf_FOUND)
  find_package(Protobuf 3.21)
endif()
if(NOT Protobuf_FOUND OR NOT TARGET protobuf::protoc)
  message(FATAL_ERROR "lanewise needs protobuf 3.21 or later with protoc. On Debian and Ubuntu: "
                      "apt-get install libprotobuf-dev protobuf-compiler")
endif()

set(LANEWISE_ONNX_DIR "" CACHE PATH "The onnx Python package's folder (1.21 or later)")
if(NOT LANEWISE_ONNX_DIR)
  lanewise_fetch(onnx LANEWISE_ONNX_DIR)
endif()
