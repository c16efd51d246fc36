file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cc)
lanewise_layer(kernels USES lanewise_highway SOURCES ${sources})

set(math_sources line/normalize.cc elementwise/activation.cc elementwise/exponential.cc
                 elementwise/power.cc elementwise/trigonometric.cc recurrent/lstm.cc)
# On x86, GCC leaves the vectors of an unrolled step one after another. Their dependency chains are
# longer than the CPU looks ahead, so it is told to interleave them.
if(CMAKE_CXX_COMPILER_ID STREQUAL GNU)
  set_source_files_properties(${math_sources} PROPERTIES
    COMPILE_OPTIONS "-fschedule-insns;-fsched-pressure")
  # On Arm, GCC schedules before it allocates registers by default, which hoists all of an integer
  # tile's loads and spills its sums.
  set_source_files_properties(blockwise/blockwise.cc product/scaled.cc quantized/integer.cc PROPERTIES
    COMPILE_OPTIONS -fno-schedule-insns)
  # The float tiles fill AVX2's registers. GCC would otherwise move their sums from one register to
  # another in every turn of the loop, which costs 6%.
  set_source_files_properties(product/matmul.cc PROPERTIES COMPILE_OPTIONS -fno-tree-coalesce-vars)
endif()

# Without alignment, a short loop's speed varies by a fifth with where the linker happens to put it.
target_compile_options(lanewise_kernels PRIVATE -falign-functions=64 -falign-loops=32)

# Padding before other branch targets adds size, and helps only the math and window kernels.
if(CMAKE_CXX_COMPILER_ID STREQUAL GNU)
  target_compile_options(lanewise_kernels PRIVATE -falign-jumps=1)
  file(GLOB window_sources window/*.cc)
  set_property(SOURCE ${math_sources} ${window_sources} APPEND PROPERTY COMPILE_OPTIONS -falign-jumps=0)
endif()

# Only kernels that an exception could pass through get unwind tables, which saves 0.15 MB.
target_compile_options(lanewise_kernels PRIVATE -fno-asynchronous-unwind-tables -fno-unwind-tables
  $<$<CXX_COMPILER_ID:GNU>:-fno-dwarf2-cfi-asm>)

# Highway includes each file again for each target, so they cannot share a unit.
set_target_properties(lanewise_kernels PROPERTIES UNITY_BUILD OFF)
