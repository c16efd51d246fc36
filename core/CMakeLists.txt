lanewise_layer(core SOURCES
  broadcast.cc buffer_cache.cc element_type.cc elementwise_helpers.cc
  fail.cc file.cc graph.cc memory.cc npy.cc shape.cc
  strided_copy.cc tensor.cc version.cc weight_arena.cc)
set_source_files_properties(version.cc PROPERTIES
  COMPILE_DEFINITIONS LANEWISE_VERSION="${PROJECT_VERSION}")
