// protobuf's own main() would bring in the generators of all its other languages.
#include <google/protobuf/compiler/command_line_interface.h>
#include <google/protobuf/compiler/cpp/generator.h>

int main(int argc, char** argv) {
  google::protobuf::compiler::cpp::CppGenerator generator;
  google::protobuf::compiler::CommandLineInterface command;
  command.RegisterGenerator("--cpp_out", &generator, "Generate C++ header and source.");
  return command.Run(argc, argv);
}
