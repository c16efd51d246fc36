lanewise_layer(platform USES Threads::Threads SOURCES
  cgroup.cc cpu_features.cc descriptor.cc pages.cc process.cc resources.cc)
