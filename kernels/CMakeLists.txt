lanewise_layer(kernels USES lanewise_highway SOURCES
  activation.cc arithmetic.cc cast.cc comparison.cc division.cc exponential.cc matmul.cc
  movement.cc power.cc reduce.cc softmax.cc table.cc)
