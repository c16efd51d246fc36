// The part of ProgramBuilder that replaces functions of one byte with tables. A table is filled by
// the very kernels that it replaces, so the bits stay.

#include <algorithm>
#include <cstring>
#include <numeric>
#include <optional>

#include "dispatch/elementwise/program.h"
#include "kernels/quantized/quantize_kernels.h"

namespace lanewise {

namespace {

constexpr size_t kTableEntries = 256;

// How a value depends on the bytes before it.
struct ByteFunction {
  // The one byte that decides it, if there is such a byte.
  std::optional<size_t> argument;
  bool passes_wider_values = false;
  // Its elements for each value of the argument.
  std::vector<uint64_t> storage{};
};

}  // namespace

void ProgramBuilder::TabulateBytes(std::span<const size_t> results) {
  const auto makes_byte = [](const Definition& definition) {
    return definition.origin == Origin::kInstruction && definition.size == 1;
  };
  if (std::ranges::none_of(definitions_, makes_byte)) return;

  std::array<uint8_t, kTableEntries> all_bytes;
  std::iota(all_bytes.begin(), all_bytes.end(), 0);
  std::vector<ByteFunction> functions(definitions_.size());
  bool changed = false;
  for (size_t id = 0; id < definitions_.size(); ++id) {
    Definition& definition = definitions_[id];
    ByteFunction& function = functions[id];
    ElementwiseArgs args{
        {}, nullptr, kTableEntries, 0, definition.parameters, false, definition.attachment.get()};
    // A kernel that can fail must see only the bytes that occur.
    bool has_one_argument = definition.fault.empty();
    for (size_t i = 0; i < definition.inputs.size(); ++i) {
      const size_t input = definition.inputs[i];
      if (definitions_[input].origin == Origin::kConstant) {
        args.inputs[i] = &definitions_[input].bits;
        args.repeated |= uint32_t{1} << i;
        continue;
      }
      const ByteFunction& inner = functions[input];
      has_one_argument &=
          inner.argument && (!function.argument || function.argument == inner.argument);
      function.argument = inner.argument;
      function.passes_wider_values |= inner.passes_wider_values || definitions_[input].size > 1;
      args.inputs[i] = inner.argument == input ? static_cast<const void*>(all_bytes.data())
                                               : inner.storage.data();
    }
    if (!has_one_argument || !function.argument) {
      function = {definition.size == 1 ? std::optional(id) : std::nullopt};
      continue;
    }

    function.storage.resize(kTableEntries * definition.size / sizeof(uint64_t));
    args.output = function.storage.data();
    definition.kernel(args);
    if (definition.size != 1 || !function.passes_wider_values) continue;
    auto table = std::make_shared<std::array<uint8_t, kTableEntries>>();
    std::memcpy(table->data(), args.output, kTableEntries);
    definition.kernel = kernels_.quantize.look_up;
    definition.chain_op = ChainOp::kNone;
    definition.inputs = {*function.argument};
    definition.attachment = {table, table->data()};
    changed = true;
  }
  if (changed) DropUnusedInstructions(results);
}

void ProgramBuilder::DropUnusedInstructions(std::span<const size_t> results) {
  std::vector<bool> is_used(definitions_.size());
  for (const size_t result : results) is_used[result] = true;
  for (size_t id = definitions_.size(); id-- > 0;) {
    Definition& definition = definitions_[id];
    // An unused instruction that can fail is kept, so that its error is still raised.
    if (definition.origin == Origin::kInstruction && !is_used[id] && definition.fault.empty())
      definition = {Origin::kUnused};
    for (const size_t input : definition.inputs) is_used[input] = true;
  }
}

}  // namespace lanewise
