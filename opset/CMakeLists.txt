lanewise_layer(opset SOURCES
  attribute_type.cc axes.cc copy_ops.cc creation_ops.cc elementwise_ops.cc epilogue.cc kernel.cc
  line_ops.cc node_setup.cc normalization_ops.cc power_ops.cc product_ops.cc ranking_ops.cc
  reduce_ops.cc reducer.cc registry.cc static_shapes.cc type_solver.cc view_ops.cc)
