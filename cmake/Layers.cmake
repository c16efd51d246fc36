# The flags of all our code, and the function that makes a layer.

add_library(lanewise_flags INTERFACE)
target_compile_features(lanewise_flags INTERFACE cxx_std_20)
target_compile_options(lanewise_flags INTERFACE
  -Wall -Wextra -Wshadow -Wno-missing-field-initializers -Wno-psabi
  # GCC takes the files of a unity build for headers, and warns of their anonymous namespaces.
  $<$<CXX_COMPILER_ID:GNU>:-Wno-subobject-linkage>
  # Clang warns of a deprecated function that libstdc++ 12's own std::stable_sort calls.
  $<$<CXX_COMPILER_ID:Clang>:-Wno-deprecated-declarations>
  $<$<BOOL:${LANEWISE_WERROR}>:-Werror>
  # The same bits everywhere: only an explicit MulAdd fuses, whatever flags a host project has.
  -fno-fast-math -ffp-contract=off -fno-math-errno)

if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  # GCC would clear and copy structs with `rep stos` and `rep movs`, which take longer to start than
  # the C library takes to finish. In the kernels, a call would spill their vectors.
  target_compile_options(lanewise_flags INTERFACE
    $<$<NOT:$<STREQUAL:$<TARGET_PROPERTY:NAME>,lanewise_kernels>>:-mstringop-strategy=libcall>)
endif()

if(LANEWISE_ASSERTIONS)
  target_compile_definitions(lanewise_flags INTERFACE LANEWISE_ASSERTIONS _GLIBCXX_ASSERTIONS)
endif()

add_library(lanewise_internal INTERFACE)
target_link_libraries(lanewise_internal INTERFACE lanewise_flags)
target_include_directories(lanewise_internal INTERFACE
  "${PROJECT_SOURCE_DIR}" "${PROJECT_SOURCE_DIR}/include")
# The kernels are unrolled by hand, so -O3 would only add size and build time. A host that names no
# build type still gets fast kernels.
set(level "$<IF:$<BOOL:$<TARGET_PROPERTY:LANEWISE_SMALL>>,-Os,-O2>")
target_compile_options(lanewise_internal INTERFACE
  $<$<NOT:$<OR:$<CONFIG:Debug,MinSizeRel>,$<BOOL:$<TARGET_PROPERTY:LANEWISE_UNOPTIMISED>>>>:${level}>)

# GCC's separate cold half of each function adds size and no measurable speed.
target_compile_options(lanewise_internal INTERFACE
  $<$<CXX_COMPILER_ID:GNU>:-fno-reorder-blocks-and-partition>)

# Highway, with the targets that have an Isa. Each further one would add a quarter to the build.
set(LANEWISE_TARGETS "HWY_SSE2|HWY_SSE4|HWY_AVX2|HWY_AVX3|HWY_NEON_WITHOUT_AES|HWY_SVE"
    CACHE STRING "The Highway targets to compile")
add_library(lanewise_highway INTERFACE)
target_include_directories(lanewise_highway SYSTEM INTERFACE "${LANEWISE_HIGHWAY_DIR}")
target_compile_definitions(lanewise_highway INTERFACE
  "LANEWISE_TARGETS=(${LANEWISE_TARGETS})" "HWY_DISABLED_TARGETS=(~LANEWISE_TARGETS)"
  HWY_COMPILE_ALL_ATTAINABLE HWY_HEADER_ONLY HWY_STATIC_DEFINE
  # No kernel uses these instructions, and virtual CPUs often lack them.
  HWY_DISABLE_PCLMUL_AES
  # In a static link, a host's Highway would otherwise supply the inline functions of the same name.
  hwy=lanewise_hwy)

# lanewise_layer(name [SMALL] SOURCES ... [USES ...] [LOADING ...]) makes the object library
# lanewise_<name>, which links the targets in USES. SMALL optimises for size, which takes a third
# off code that parses and checks rather than computes. LOADING names those of the SOURCES, relative
# to their folder, that do not affect a run's speed. They go into a SMALL library of their own.
function(lanewise_layer name)
  cmake_parse_arguments(PARSE_ARGV 1 layer "SMALL" "" "SOURCES;USES;LOADING")
  if(layer_LOADING)
    list(TRANSFORM layer_LOADING PREPEND "${CMAKE_CURRENT_SOURCE_DIR}/")
    list(REMOVE_ITEM layer_SOURCES ${layer_LOADING})
    lanewise_layer(${name}_loading SMALL USES ${layer_USES} SOURCES ${layer_LOADING})
  endif()
  add_library(lanewise_${name} OBJECT ${layer_SOURCES})
  target_link_libraries(lanewise_${name} PRIVATE lanewise_internal ${layer_USES})
  target_compile_options(lanewise_${name} PRIVATE -ffunction-sections -fdata-sections)
  # RTTI's type names for every std::function would add 1% to the library's size.
  if(name MATCHES "^(dispatch|opset|runtime)")
    target_compile_options(lanewise_${name} PRIVATE -fno-rtti)
  endif()
  set_target_properties(lanewise_${name} PROPERTIES
    POSITION_INDEPENDENT_CODE ON CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON
    CXX_EXTENSIONS OFF LANEWISE_SMALL ${layer_SMALL})
  set_property(GLOBAL APPEND PROPERTY LANEWISE_OBJECTS $<TARGET_OBJECTS:lanewise_${name}>)
endfunction()
