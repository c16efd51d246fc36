lanewise_layer(dispatch USES lanewise_highway Threads::Threads SOURCES
  copy.cc cpu.cc device.cc elementwise.cc matmul.cc reduce.cc tables.cc thread_pool.cc tile_program.cc)
