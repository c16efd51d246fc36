file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cc)
# These build programs while a model loads.
set(loading elementwise/byte_tables.cc elementwise/chains.cc elementwise/program.cc)
list(TRANSFORM loading PREPEND "${CMAKE_CURRENT_SOURCE_DIR}/")
list(REMOVE_ITEM sources ${loading})
lanewise_layer(dispatch_loading SMALL USES lanewise_highway SOURCES ${loading})

lanewise_layer(dispatch USES lanewise_highway Threads::Threads SOURCES ${sources})
