# The code on a run's hot path, which is optimised for speed.
file(GLOB sources CONFIGURE_DEPENDS exec/*.cc)
list(FILTER sources EXCLUDE REGEX "/plan.cc$")
lanewise_layer(runtime SOURCES ${sources} api/operator.cc)

# The rest of the interface only forwards a run to that code.
file(GLOB sources CONFIGURE_DEPENDS api/*.cc c/*.cc)
list(FILTER sources EXCLUDE REGEX "/api/operator.cc$")
lanewise_layer(runtime_api SMALL SOURCES ${sources})

# These run only while a model loads.
file(GLOB sources CONFIGURE_DEPENDS graph/*.cc rewrites/*.cc)
lanewise_layer(runtime_loading SMALL SOURCES ${sources} exec/plan.cc)
