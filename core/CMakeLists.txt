file(GLOB sources CONFIGURE_DEPENDS *.cc)
lanewise_layer(core USES lanewise_xxhash SOURCES ${sources}
  LOADING element_type.cc fail.cc file.cc graph.cc graph_builder.cc npy.cc)
set_source_files_properties(version.cc PROPERTIES
  COMPILE_DEFINITIONS LANEWISE_VERSION="${PROJECT_VERSION}")
