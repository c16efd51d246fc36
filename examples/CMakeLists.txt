# Each example fails if its result is wrong, so each is also a test.
function(lanewise_example name source)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE lanewise::lanewise lanewise_flags)
  if(LANEWISE_BUILD_TESTS)
    add_test(NAME example_${name} COMMAND ${name} ${ARGN})
  endif()
endfunction()

set(digits "${CMAKE_CURRENT_SOURCE_DIR}/digits")
lanewise_example(classify_digits digits/classify.cc "${digits}")
lanewise_example(function_ids function_ids.cc)
lanewise_example(own_tensors own_tensors.cc)
lanewise_example(inspect_opsets inspect_opsets.cc "${digits}/model.onnx")

set(hypot "${CMAKE_CURRENT_BINARY_DIR}/hypot.onnx")
add_custom_command(
  OUTPUT "${hypot}"
  COMMAND "${LANEWISE_PROTOC}" --encode=onnx.ModelProto onnx-ml.proto
          < "${CMAKE_CURRENT_SOURCE_DIR}/hypot.textproto" > "${hypot}"
  DEPENDS hypot.textproto
  WORKING_DIRECTORY "${LANEWISE_ONNX_DIR}")
lanewise_example(custom_operator custom_operator.cc "${hypot}")
target_sources(custom_operator PRIVATE "${hypot}")

# The README's own program, so that it cannot go stale.
set(readme "${PROJECT_SOURCE_DIR}/README.md")
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${readme}")
file(READ "${readme}" text)
string(REGEX MATCH "```cpp\n([^`]*)```" _ "${text}")
file(CONFIGURE OUTPUT readme.cc CONTENT "${CMAKE_MATCH_1}" @ONLY)
lanewise_example(readme "${CMAKE_CURRENT_BINARY_DIR}/readme.cc")
if(LANEWISE_BUILD_TESTS)
  set_tests_properties(example_readme PROPERTIES WORKING_DIRECTORY "${PROJECT_SOURCE_DIR}")
endif()
