file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cc)
lanewise_layer(dispatch USES lanewise_highway Threads::Threads SOURCES ${sources}
  LOADING elementwise/byte_tables.cc elementwise/chains.cc elementwise/program.cc)
