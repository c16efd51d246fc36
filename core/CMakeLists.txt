file(GLOB sources CONFIGURE_DEPENDS *.cc)
# Reading files, building graphs and wording errors, which no run waits for.
set(loading element_type.cc fail.cc file.cc graph.cc graph_builder.cc npy.cc)
list(TRANSFORM loading PREPEND "${CMAKE_CURRENT_SOURCE_DIR}/")
list(REMOVE_ITEM sources ${loading})
lanewise_layer(core_loading SMALL SOURCES ${loading})

lanewise_header_library(lanewise_xxhash xxhash xxhash.h)
lanewise_layer(core USES lanewise_xxhash SOURCES ${sources})
set_source_files_properties(version.cc PROPERTIES
  COMPILE_DEFINITIONS LANEWISE_VERSION="${PROJECT_VERSION}")
