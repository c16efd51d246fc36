lanewise_layer(runtime SOURCES
  backend_subgraph.cc c_api.cc cpu_backend.cc custom_kernel.cc executable.cc flatten.cc frame.cc
  function_check.cc node_order.cc operator.cc plan.cc prepare_node.cc session.cc shape_cache.cc
  solve_types.cc support.cc
  rewrites/activations.cc rewrites/attention.cc rewrites/channels_last.cc rewrites/dead_nodes.cc
  rewrites/editor.cc rewrites/elementwise_regions.cc rewrites/epilogues.cc rewrites/fold_constants.cc
  rewrites/fold_into_weights.cc rewrites/kernel_sequence.cc rewrites/merge_duplicates.cc
  rewrites/normalizations.cc rewrites/optimize.cc rewrites/region_kernel.cc
  rewrites/shape_arithmetic.cc rewrites/transposes.cc)
