lanewise_layer(platform SMALL USES Threads::Threads SOURCES
  cgroup.cc cpu_features.cc descriptor.cc pages.cc process.cc resources.cc)
