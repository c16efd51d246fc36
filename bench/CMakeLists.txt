find_package(benchmark REQUIRED)

add_executable(lanewise_bench
  api_bench.cc compiled_loops.cc elementwise_bench.cc embedding_bench.cc limits.cc main.cc
  operators_bench.cc peers.cc quantized_bench.cc structured_bench.cc)
target_compile_definitions(lanewise_bench PRIVATE
  LANEWISE_BENCH_CASES="${CMAKE_CURRENT_BINARY_DIR}/cases")
target_link_libraries(lanewise_bench PRIVATE
  lanewise_reference lanewise_highway benchmark::benchmark ${CMAKE_DL_LIBS})
# These loops show what the compiler's own vectoriser achieves, as a baseline for the kernels.
set_source_files_properties(compiled_loops.cc PROPERTIES COMPILE_OPTIONS -O3)
# Highway includes limits.cc again for each target, so it cannot share a unit.
set_source_files_properties(limits.cc PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

find_library(LANEWISE_ONEDNN dnnl)
if(LANEWISE_ONEDNN)
  target_link_libraries(lanewise_bench PRIVATE ${LANEWISE_ONEDNN})
  target_compile_definitions(lanewise_bench PRIVATE LANEWISE_HAS_ONEDNN)
endif()
