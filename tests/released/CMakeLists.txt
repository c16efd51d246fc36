# Programs that use the whole interface of release 0.1.0. Their assertions never change.
set(cases "${CMAKE_CURRENT_SOURCE_DIR}/cases")

add_executable(released_cpp uses_cpp.cc)
target_link_libraries(released_cpp PRIVATE lanewise::lanewise lanewise_flags Threads::Threads)
target_compile_options(released_cpp PRIVATE -O0)
add_test(NAME released_cpp COMMAND released_cpp "${cases}")

add_executable(released_c uses_c.c)
target_link_libraries(released_c PRIVATE lanewise::lanewise)
add_test(NAME released_c COMMAND released_c "${cases}")

if(NOT LANEWISE_STATIC)
  # The binary that a user of 0.1.0 holds: compiled with that release's header, and linked to a
  # stand-in with that release's symbols and file name. At run time it loads the current library.
  file(READ include/lanewise/c_api.h header)
  string(REGEX MATCHALL "lw_[a-z_]+\\(" functions "${header}")
  list(REMOVE_DUPLICATES functions)
  list(TRANSFORM functions REPLACE "(.+)" "void \\1void) {}")
  list(JOIN functions "\n" stand_in)
  file(CONFIGURE OUTPUT stand_in.c CONTENT "${stand_in}\n")
  add_library(released_stand_in SHARED "${CMAKE_CURRENT_BINARY_DIR}/stand_in.c")
  set_target_properties(released_stand_in PROPERTIES NO_SONAME ON)
  target_link_options(released_stand_in PRIVATE LINKER:-soname,liblanewise.so.0)

  add_executable(released_c_binary uses_c.c)
  target_include_directories(released_c_binary PRIVATE include)
  target_link_libraries(released_c_binary PRIVATE released_stand_in)
  target_link_options(released_c_binary PRIVATE LINKER:-z,now)
  set_target_properties(released_c_binary PROPERTIES BUILD_RPATH "${PROJECT_BINARY_DIR}")
  add_dependencies(released_c_binary lanewise)
  add_test(NAME released_c_binary COMMAND released_c_binary "${cases}")
endif()

if(LANEWISE_BUILD_PYTHON)
  find_package(Python REQUIRED COMPONENTS Interpreter)
  add_test(NAME released_python
           COMMAND "${Python_EXECUTABLE}" "${CMAKE_CURRENT_SOURCE_DIR}/uses_python.py" "${cases}")
  set_tests_properties(released_python PROPERTIES
    ENVIRONMENT "PYTHONPATH=${PROJECT_BINARY_DIR}/python")
endif()
