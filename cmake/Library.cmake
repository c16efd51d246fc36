# Puts the layers together as lanewise::lanewise.

get_property(objects GLOBAL PROPERTY LANEWISE_OBJECTS)
set(dependencies Threads::Threads)
if(NOT LANEWISE_BUNDLE)
  list(APPEND dependencies protobuf::libprotobuf-lite)
endif()

if(LANEWISE_STATIC)
  add_library(lanewise STATIC ${objects})
else()
  add_library(lanewise SHARED ${objects})
  set(exports "${PROJECT_SOURCE_DIR}/cmake/exports.map")
  target_link_options(lanewise PRIVATE
    "LINKER:--version-script=${exports}" LINKER:--gc-sections LINKER:-Bsymbolic-functions)
  # Many kernels come out the same for SSE2 and SSE4. Unlike GNU ld, gold can keep one of each.
  if(CMAKE_CXX_COMPILER_ID STREQUAL GNU AND CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
    include(CheckLinkerFlag)
    set(folding -fuse-ld=gold LINKER:--icf=all)
    check_linker_flag(CXX "${folding}" LANEWISE_CAN_FOLD_CODE)
    target_link_options(lanewise PRIVATE "$<$<BOOL:${LANEWISE_CAN_FOLD_CODE}>:${folding}>")
  endif()
  set_target_properties(lanewise PROPERTIES
    VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR} LINK_DEPENDS "${exports}")
endif()
add_library(lanewise::lanewise ALIAS lanewise)
set_target_properties(lanewise PROPERTIES LINKER_LANGUAGE CXX)
# C++20 is required only of consumers that have a C++ compiler, so that a C project can link too.
target_compile_features(lanewise INTERFACE $<$<BOOL:$<CXX_COMPILER_ID>>:cxx_std_20>)
target_include_directories(lanewise INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
foreach(dependency IN LISTS dependencies)
  target_link_libraries(lanewise PRIVATE $<BUILD_INTERFACE:${dependency}>)
endforeach()

# The same code with its internals in reach, for the tests, benchmarks and accuracy sweep.
add_library(lanewise_unsealed STATIC EXCLUDE_FROM_ALL ${objects})
set_target_properties(lanewise_unsealed PROPERTIES LINKER_LANGUAGE CXX)
target_link_libraries(lanewise_unsealed INTERFACE lanewise_internal ${dependencies})
