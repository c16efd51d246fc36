lanewise_layer(opset SOURCES
  attention.cc attribute_type.cc axes.cc control_ops.cc conv_ops.cc copy_ops.cc creation_ops.cc elementwise_ops.cc
  epilogue.cc index_ops.cc inference_ops.cc kernel.cc line_ops.cc node_setup.cc normalization_ops.cc
  pad_ops.cc pool_ops.cc power_ops.cc product_ops.cc ranking_ops.cc reduce_ops.cc reducer.cc
  registry.cc repeat_ops.cc resampling.cc resize_op.cc static_shapes.cc type_solver.cc view_ops.cc
  window_attributes.cc)
