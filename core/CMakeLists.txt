file(GLOB sources CONFIGURE_DEPENDS *.cc)
lanewise_layer(core SOURCES ${sources})
set_source_files_properties(version.cc PROPERTIES
  COMPILE_DEFINITIONS LANEWISE_VERSION="${PROJECT_VERSION}")
