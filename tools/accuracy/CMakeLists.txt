add_library(lanewise_reference STATIC EXCLUDE_FROM_ALL reference.cc scalars.cc)
target_link_libraries(lanewise_reference PUBLIC lanewise_unsealed)
# The benchmarks' baseline is a scalar loop.
target_compile_options(lanewise_reference PRIVATE -fno-tree-vectorize)

if(LANEWISE_BUILD_BENCHMARKS AND LANEWISE_BUILD_COMMAND)
  find_library(LANEWISE_MPFR mpfr REQUIRED)
  add_executable(lanewise_accuracy exhaustive.cc sampled.cc sweep.cc)
  target_link_libraries(lanewise_accuracy PRIVATE lanewise_reference lanewise_cli11 ${LANEWISE_MPFR})
  set_source_files_properties(sweep.cc PROPERTIES COMPILE_OPTIONS -O0)
endif()
