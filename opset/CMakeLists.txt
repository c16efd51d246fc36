lanewise_layer(opset SOURCES
  attribute_type.cc axes.cc copy_ops.cc creation_ops.cc elementwise_ops.cc kernel.cc node_setup.cc
  power_ops.cc product_ops.cc reduce_ops.cc registry.cc static_shapes.cc type_solver.cc view_ops.cc)
