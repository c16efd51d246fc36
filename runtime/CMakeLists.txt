file(GLOB sources CONFIGURE_DEPENDS api/*.cc exec/*.cc)
lanewise_layer(runtime SOURCES ${sources})

# These run only while a model loads.
file(GLOB sources CONFIGURE_DEPENDS graph/*.cc rewrites/*.cc)
lanewise_layer(runtime_loading SMALL SOURCES ${sources})
