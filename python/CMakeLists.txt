find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module ${SKBUILD_SABI_COMPONENT} NumPy)
execute_process(COMMAND "${Python_EXECUTABLE}" -m nanobind --cmake_dir OUTPUT_VARIABLE nanobind_ROOT
                OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
find_package(nanobind CONFIG REQUIRED)

# The next call also adds nanobind's own library, whose files cannot be compiled as one.
set(CMAKE_UNITY_BUILD OFF)
nanobind_add_module(lanewise_python STABLE_ABI NOMINSIZE NB_SUPPRESS_WARNINGS NB_DOMAIN lanewise
  native/arrays.cc native/attributes.cc native/check.cc native/graph.cc native/module.cc
  native/operator.cc native/session.cc)
set_target_properties(lanewise_python PROPERTIES UNITY_BUILD ${LANEWISE_UNITY})
target_link_libraries(lanewise_python PRIVATE lanewise::lanewise lanewise_flags Python::NumPy)
# A run makes many short calls into Python and the library, and this saves each a jump.
target_compile_options(lanewise_python PRIVATE -fno-plt)
target_include_directories(lanewise_python PRIVATE "${PROJECT_SOURCE_DIR}")
set_target_properties(lanewise_python PROPERTIES
  OUTPUT_NAME _native LIBRARY_OUTPUT_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}/lanewise")

# Makes this build folder importable, for the tests and the benchmarks.
file(GLOB modules CONFIGURE_DEPENDS RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}" lanewise/*.py)
file(MAKE_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}/lanewise")
foreach(module IN LISTS modules ITEMS lanewise/compat lanewise/stand_in)
  file(CREATE_LINK "${CMAKE_CURRENT_SOURCE_DIR}/${module}" "${CMAKE_CURRENT_BINARY_DIR}/${module}" SYMBOLIC)
endforeach()
file(CREATE_LINK "${CMAKE_RUNTIME_OUTPUT_DIRECTORY}" "${CMAKE_CURRENT_BINARY_DIR}/lanewise/bin" SYMBOLIC)
if(LANEWISE_BUILD_ORT_PLUGIN)
  add_dependencies(lanewise_python lanewise_ort)
  file(CREATE_LINK "${PROJECT_BINARY_DIR}/plugins/ort" "${CMAKE_CURRENT_BINARY_DIR}/lanewise/lib" SYMBOLIC)
endif()
