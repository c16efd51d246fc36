# The installed tree, which is relocatable: CMake package, pkg-config file and archive.

include(CMakePackageConfigHelpers)

if(SKBUILD)
  set(CMAKE_INSTALL_BINDIR lanewise/bin)
  set(CMAKE_INSTALL_LIBDIR lanewise/lib)
  # A wheel cannot hold the symbolic links of a versioned library.
  set_property(TARGET lanewise PROPERTY VERSION)
  set_property(TARGET lanewise PROPERTY SOVERSION)
endif()

set(pkg_config_libs "-L\${libdir} -llanewise")
if(LANEWISE_STATIC)
  set(links -lstdc++ -lm -pthread)
  if(NOT LANEWISE_BUNDLE)
    get_target_property(protobuf_library protobuf::libprotobuf-lite LOCATION)
    list(PREPEND links "${protobuf_library}")
  endif()
  foreach(link IN LISTS links)
    target_link_libraries(lanewise INTERFACE "$<INSTALL_INTERFACE:${link}>")
    string(APPEND pkg_config_libs " ${link}")
  endforeach()
endif()

install(TARGETS lanewise EXPORT lanewise INCLUDES DESTINATION "${CMAKE_INSTALL_INCLUDEDIR}")

if(LANEWISE_BUILD_COMMAND)
  file(RELATIVE_PATH bin_to_lib "/${CMAKE_INSTALL_BINDIR}" "/${CMAKE_INSTALL_LIBDIR}")
  set_target_properties(lanewise_command PROPERTIES INSTALL_RPATH "$ORIGIN/${bin_to_lib}")
  install(TARGETS lanewise_command)
endif()

if(LANEWISE_BUILD_ORT_PLUGIN)
  set_target_properties(lanewise_ort PROPERTIES INSTALL_RPATH "$ORIGIN")
  install(TARGETS lanewise_ort DESTINATION "${CMAKE_INSTALL_LIBDIR}")
endif()

if(SKBUILD)
  set_target_properties(lanewise_python PROPERTIES INSTALL_RPATH "$ORIGIN/lib")
  install(TARGETS lanewise_python DESTINATION lanewise)
  return()
endif()

install(DIRECTORY include/lanewise TYPE INCLUDE)
install(FILES LICENSE NOTICE TYPE DOC)

set(package_dir "${CMAKE_INSTALL_LIBDIR}/cmake/lanewise")
install(EXPORT lanewise NAMESPACE lanewise:: FILE lanewiseConfig.cmake DESTINATION "${package_dir}")
write_basic_package_version_file(lanewiseConfigVersion.cmake COMPATIBILITY SameMajorVersion)
install(FILES "${PROJECT_BINARY_DIR}/lanewiseConfigVersion.cmake" DESTINATION "${package_dir}")

file(RELATIVE_PATH pkg_config_to_include "${CMAKE_INSTALL_FULL_LIBDIR}" "${CMAKE_INSTALL_FULL_INCLUDEDIR}")
configure_file(cmake/lanewise.pc.in lanewise.pc @ONLY)
install(FILES "${PROJECT_BINARY_DIR}/lanewise.pc" DESTINATION "${CMAKE_INSTALL_LIBDIR}/pkgconfig")

if(PROJECT_IS_TOP_LEVEL)
  set(CPACK_GENERATOR TGZ)
  set(CPACK_STRIP_FILES ON)
  set(CPACK_SYSTEM_NAME "linux-${CMAKE_SYSTEM_PROCESSOR}")
  if(LANEWISE_STATIC)
    string(APPEND CPACK_SYSTEM_NAME -static)
  endif()
  include(CPack)
endif()
