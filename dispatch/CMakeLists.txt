lanewise_layer(dispatch USES lanewise_highway Threads::Threads SOURCES
  conv.cc conv_transpose.cc copy.cc cpu.cc device.cc elementwise.cc gather.cc lines.cc matmul.cc multiplier.cc scatter_mean.cc tables.cc
  thread_pool.cc tile_program.cc top_k.cc window.cc winograd.cc)
