lanewise_layer(runtime SOURCES
  backend_subgraph.cc c_api.cc cpu_backend.cc custom_kernel.cc executable.cc flatten.cc frame.cc
  function_check.cc node_order.cc operator.cc plan.cc session.cc solve_types.cc support.cc)
