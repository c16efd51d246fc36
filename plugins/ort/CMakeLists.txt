# The execution provider for ONNX Runtime. It uses lanewise's public interface alone.
file(GLOB sources CONFIGURE_DEPENDS *.cc)
add_library(lanewise_ort MODULE ${sources})
target_link_libraries(lanewise_ort PRIVATE lanewise::lanewise lanewise_flags lanewise_onnxruntime)
target_include_directories(lanewise_ort PRIVATE "${PROJECT_SOURCE_DIR}")
# Nearly all of it runs only while a model loads.
target_compile_options(lanewise_ort PRIVATE $<$<NOT:$<CONFIG:Debug>>:-Os>)
set(exports "${CMAKE_CURRENT_SOURCE_DIR}/exports.map")
target_link_options(lanewise_ort PRIVATE "LINKER:--version-script=${exports}")
set_target_properties(lanewise_ort PROPERTIES CXX_VISIBILITY_PRESET hidden LINK_DEPENDS "${exports}")
