file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cc)

# Each file defines its own operators, and the registry includes a list of them all.
set(lists "${CMAKE_CURRENT_BINARY_DIR}/operator_lists.inc")
add_custom_command(
  OUTPUT "${lists}"
  COMMAND "${CMAKE_COMMAND}" "-DFOLDER=${CMAKE_CURRENT_SOURCE_DIR}" "-DOUTPUT=${lists}"
          -P "${PROJECT_SOURCE_DIR}/cmake/FindOperatorLists.cmake"
  DEPENDS ${sources} "${PROJECT_SOURCE_DIR}/cmake/FindOperatorLists.cmake"
  COMMENT "Listing the operators")

lanewise_layer(opset SMALL SOURCES ${sources} "${lists}")
target_include_directories(lanewise_opset PRIVATE "${CMAKE_CURRENT_BINARY_DIR}")
