add_library(lanewise_reference STATIC EXCLUDE_FROM_ALL reference.cc scalars.cc)
target_link_libraries(lanewise_reference PUBLIC lanewise_unsealed)
# The benchmarks' baseline is a scalar loop.
target_compile_options(lanewise_reference PRIVATE -fno-tree-vectorize)
