file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cc)

# Each file defines its own operators, and the registry includes a list of them all.
set(lists "${CMAKE_CURRENT_BINARY_DIR}/operator_lists.inc")
add_custom_command(
  OUTPUT "${lists}"
  COMMAND "${CMAKE_COMMAND}" "-DFOLDER=${CMAKE_CURRENT_SOURCE_DIR}" "-DOUTPUT=${lists}"
          -P "${PROJECT_SOURCE_DIR}/cmake/FindOperatorLists.cmake"
  DEPENDS ${sources} "${PROJECT_SOURCE_DIR}/cmake/FindOperatorLists.cmake"
  COMMENT "Listing the operators")

# Most files only check their node and call a driver. Those with loops over elements of their own
# would be up to four times slower if they too were optimised for size. The search below finds most
# of them. The four named here have other loops, or overhead that matters in small calls.
# Configure again after a file gains its first loop.
set(looping microsoft/blockwise_operand.cc onnx/control/loop.cc onnx/movement/pad.cc
            onnx/product/operands.cc)
list(TRANSFORM looping PREPEND "${CMAKE_CURRENT_SOURCE_DIR}/")
foreach(source IN LISTS sources)
  file(STRINGS "${source}" loops REGEX "ForEachWithChecks|ParallelFor")
  if(loops)
    list(APPEND looping "${source}")
  endif()
endforeach()
list(REMOVE_DUPLICATES looping)
list(REMOVE_ITEM sources ${looping})
lanewise_layer(opset_loops SOURCES ${looping})
lanewise_layer(opset SMALL SOURCES ${sources} "${lists}")
target_include_directories(lanewise_opset PRIVATE "${CMAKE_CURRENT_BINARY_DIR}")
