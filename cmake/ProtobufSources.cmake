# The files of protobuf 3.21, for the library's copy of its runtime and for protoc.

set(protobuf_folder "${LANEWISE_PROTOBUF_DIR}/src/google/protobuf")

set(protobuf_lite_sources
  any_lite.cc arena.cc arenastring.cc arenaz_sampler.cc extension_set.cc generated_enum_util.cc
  generated_message_tctable_lite.cc generated_message_util.cc implicit_weak_message.cc
  inlined_string_field.cc io/coded_stream.cc io/strtod.cc io/zero_copy_stream.cc
  io/zero_copy_stream_impl.cc io/zero_copy_stream_impl_lite.cc map.cc message_lite.cc
  parse_context.cc repeated_field.cc repeated_ptr_field.cc stubs/common.cc stubs/int128.cc
  stubs/status.cc stubs/stringpiece.cc stubs/stringprintf.cc stubs/structurally_valid.cc
  stubs/strutil.cc wire_format_lite.cc)
list(TRANSFORM protobuf_lite_sources PREPEND "${protobuf_folder}/")

# Some of these files leave protobuf's macros defined, which the next file of a unity build refuses.
set(protobuf_unity_epilogue
    "#ifdef PROTOBUF_NAMESPACE\n#include <google/protobuf/port_undef.inc>\n#endif")
