# A cross build has no GoogleTest of its own, but Debian ships the source.
set(googletest_source /usr/src/googletest)
if(CMAKE_CROSSCOMPILING AND EXISTS "${googletest_source}")
  set(BUILD_GMOCK OFF CACHE BOOL "")
  set(INSTALL_GTEST OFF CACHE BOOL "")
  add_subdirectory("${googletest_source}" googletest EXCLUDE_FROM_ALL)
  set_target_properties(gtest PROPERTIES COMPILE_OPTIONS "-O0;-w")
else()
  find_package(GTest REQUIRED)
endif()

add_library(lanewise_test_support STATIC
  support/guarded_buffer.cc support/model_builder.cc support/testing.cc)
target_link_libraries(lanewise_test_support PUBLIC lanewise_reference lanewise_schema GTest::gtest)

# One program for each layer, from the tests in its folder.
foreach(layer platform core kernels dispatch proto opset runtime)
  file(GLOB sources CONFIGURE_DEPENDS "${layer}/*_test.cc")
  add_executable(${layer}_test ${sources})
  target_link_libraries(${layer}_test PRIVATE lanewise_test_support GTest::gtest_main)
  # Optimising these would take longer than running them.
  set_target_properties(${layer}_test PROPERTIES LANEWISE_UNOPTIMISED ON)
  target_compile_options(${layer}_test PRIVATE -O0)
  target_compile_definitions(${layer}_test PRIVATE LANEWISE_TESTS_DIR="${CMAKE_CURRENT_SOURCE_DIR}")
  add_test(NAME ${layer} COMMAND ${layer}_test --gtest_brief=1)
endforeach()

add_subdirectory(fuzz)
enable_language(C)
add_subdirectory(released)

# Replaces operator new, so it needs a program of its own.
add_executable(allocation_test allocation_test.cc)
target_link_libraries(allocation_test PRIVATE lanewise_test_support GTest::gtest_main)
target_link_options(allocation_test PRIVATE LINKER:--wrap=aligned_alloc)
add_test(NAME allocation COMMAND allocation_test --gtest_brief=1)

if(TARGET lanewise_accuracy)
  add_test(NAME accuracy COMMAND lanewise_accuracy --stride 1021)
endif()

# The command is tested from Python, against NumPy and the onnx package.
find_package(Python3 COMPONENTS Interpreter)
execute_process(COMMAND "${Python3_EXECUTABLE}" -c "import onnx, pytest"
                RESULT_VARIABLE lacks_packages OUTPUT_QUIET ERROR_QUIET)
if(lacks_packages AND LANEWISE_BUILD_PYTHON)
  message(FATAL_ERROR "The tests need the Python packages in tools/requirements/test.txt.")
elseif(lacks_packages)
  message(WARNING "The command's tests need Python with onnx and pytest, so they are left out.")
  return()
endif()
list(JOIN CMAKE_CROSSCOMPILING_EMULATOR " " emulator)
add_test(NAME cli COMMAND "${Python3_EXECUTABLE}" -m pytest -q "${CMAKE_CURRENT_SOURCE_DIR}/cli")
set_tests_properties(cli PROPERTIES
  ENVIRONMENT "LANEWISE_COMMAND=${emulator} '$<TARGET_FILE:lanewise_command>'")

if(LANEWISE_BUILD_PYTHON)
  # The module was built for this interpreter.
  find_package(Python REQUIRED COMPONENTS Interpreter)
  add_test(NAME python COMMAND "${Python_EXECUTABLE}" -m pytest -q "${CMAKE_CURRENT_SOURCE_DIR}/python"
           "${CMAKE_CURRENT_SOURCE_DIR}/test_readme.py")
  add_test(NAME driver_limits
           COMMAND "${Python_EXECUTABLE}" -m pytest -q "${CMAKE_CURRENT_SOURCE_DIR}/test_driver_limits.py")
  set_tests_properties(python driver_limits PROPERTIES ENVIRONMENT "PYTHONPATH=${PROJECT_BINARY_DIR}/python")
endif()
