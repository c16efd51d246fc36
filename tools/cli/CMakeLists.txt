# The command is a client like any other: it sees only the public headers.
add_executable(lanewise_command
  bench_command.cc check_command.cc compare_command.cc describe_commands.cc difference.cc
  explain_command.cc inputs.cc main.cc output_names.cc profile.cc run_command.cc test_command.cc
  text.cc trial_inputs.cc)
target_link_libraries(lanewise_command PRIVATE lanewise::lanewise lanewise_flags lanewise_cli11 lanewise_json)
target_compile_options(lanewise_command PRIVATE $<$<NOT:$<CONFIG:Debug>>:-Os>)
set_target_properties(lanewise_command PROPERTIES OUTPUT_NAME lanewise)
