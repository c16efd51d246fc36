find_package(benchmark REQUIRED)

add_executable(lanewise_bench
  api_bench.cc compiled_loops.cc elementwise_bench.cc main.cc structured_bench.cc)
target_link_libraries(lanewise_bench PRIVATE lanewise_reference lanewise_highway benchmark::benchmark)
# The compiler's best, for the loops that the kernels are held against.
set_source_files_properties(compiled_loops.cc PROPERTIES COMPILE_OPTIONS -O3)
