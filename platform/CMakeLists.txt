lanewise_layer(platform USES Threads::Threads SOURCES cgroup.cc cpu_features.cc resources.cc)
