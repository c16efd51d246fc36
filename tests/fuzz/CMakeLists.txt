# Without LANEWISE_FUZZ the targets are only compiled, so that they stay in step with the library.
foreach(target load npy run)
  if(LANEWISE_FUZZ)
    add_executable(${target}_fuzzer ${target}_fuzzer.cc)
    target_link_options(${target}_fuzzer PRIVATE -fsanitize=fuzzer)
  else()
    add_library(${target}_fuzzer OBJECT ${target}_fuzzer.cc)
    set_target_properties(${target}_fuzzer PROPERTIES LANEWISE_UNOPTIMISED ON)
    target_compile_options(${target}_fuzzer PRIVATE -O0)
  endif()
  target_link_libraries(${target}_fuzzer PRIVATE lanewise_unsealed lanewise_schema)
endforeach()
target_sources(run_fuzzer PRIVATE model_mutator.cc)

# The kernels' branches would tell the fuzzer little, and counting them is slow.
if(LANEWISE_FUZZ)
  target_compile_options(lanewise_kernels PRIVATE -fno-sanitize=fuzzer-no-link)
endif()
