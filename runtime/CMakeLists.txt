file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cc)
lanewise_layer(runtime SOURCES ${sources})
