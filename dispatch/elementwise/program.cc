#include "dispatch/elementwise/program.h"

#include <algorithm>
#include <bit>
#include <cstring>

#include "core/fail.h"
#include "dispatch/elementwise/block_caster.h"
#include "dispatch/elementwise/chains.h"
#include "dispatch/interruption.h"

namespace lanewise {
namespace {

// The cost of an element on the kernel's slow path, or 0 if it has none.
size_t SlowPathWork(std::string_view name, ElementType type) {
  const bool is_float = kFloatTypes.contains(type);
  // The C library's fmod takes a step for each bit between the operands' exponents.
  if (name == "Mod" || name == "Fmod")
    return !is_float ? 100 : ElementSize(type) == 8 ? 50'000 : 5000;
  // Huge angles are reduced one at a time.
  if (name == "Sin" || name == "Cos" || name == "Tan") return 500;
  // Integer powers take a step for each bit of the exponent.
  if (name == "Pow" || name == "PowUnsigned") return 1000;
  return name == "Div" && !is_float ? 100 : 0;
}

}  // namespace

using Value = ProgramBuilder::Value;

Value ProgramBuilder::Define(Definition definition, ElementType type) {
  definitions_.push_back(std::move(definition));
  return {definitions_.size() - 1, type};
}

Value ProgramBuilder::Input(ElementType type) {
  return Define({Origin::kInput, ElementSize(type)}, type);
}

Value ProgramBuilder::Constant(double value, ElementType type) {
  const Definition exact{Origin::kConstant, sizeof(value), std::bit_cast<uint64_t>(value)};
  return Cast(Define(exact, ElementType::kFloat64), type);
}

Value ProgramBuilder::Constant(const Tensor& scalar) {
  Definition definition{Origin::kConstant, scalar.byte_size()};
  std::memcpy(&definition.bits, scalar.data(), definition.size);
  return Define(std::move(definition), scalar.type());
}

Value ProgramBuilder::Emit(ElementwiseFn kernel, std::span<const Value> inputs, ElementType type,
                           const ElementwiseRow* row, Parameters parameters,
                           std::shared_ptr<const void> attachment) {
  Definition result{Origin::kConstant, ElementSize(type)};
  const auto is_constant = [&](Value v) { return definitions_[v.id].origin == Origin::kConstant; };
  if (std::ranges::all_of(inputs, is_constant)) {
    ElementwiseArgs args{{}, &result.bits, 1, 0, parameters, false, attachment.get()};
    for (size_t i = 0; i < inputs.size(); ++i) args.inputs[i] = &definitions_[inputs[i].id].bits;
    if (kernel(args)) return Define(std::move(result), type);
  }
  result.origin = Origin::kInstruction;
  result.kernel = kernel;
  result.parameters = parameters;
  result.attachment = std::move(attachment);
  if (row != nullptr) {
    result.fault = row->fault;
    result.chain_op = ChainOpFor(kernels_.chain, row->name, inputs.back().type);
  }
  for (const Value input : inputs) result.inputs.push_back(input.id);
  size_t work = (row != nullptr ? static_cast<size_t>(row->cost) : 1) * (result.size == 8 ? 2 : 1);
  // Integers are divided by way of floats, or one at a time.
  if (row != nullptr && row->name == "Div" && kIntegerTypes.contains(type)) work *= 2;
  work_ += work;
  worst_work_ += work * kUncachedWork + (row != nullptr ? SlowPathWork(row->name, type) : 0);
  return Define(std::move(result), type);
}

Value ProgramBuilder::Cast(Value value, ElementType to) {
  const bool counts_bools = value.type == ElementType::kBool && to == ElementType::kFloat32;
  while (value.type != to) {
    const auto [kernel, type] = FirstCastStep(kernels_, value.type, to);

    value = kernel != nullptr ? Emit(kernel, {&value, 1}, type) : Reinterpret(value, type);
  }
  if (counts_bools) definitions_[value.id].chain_op = ChainOp::kBoolToFloat;
  return value;
}

Value ProgramBuilder::Apply(std::string_view name, std::span<const Value> inputs,
                            Parameters parameters) {
  const ElementwiseRow& row = *FindRow(name);
  const ElementType type = inputs.back().type;
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (inputs[i].type != InputType(row.form, i, type)) {
      FailModel(name, " cannot mix ", inputs[i].type, " and ", type);
    }
  }
  const ElementType result_type = OutputType(row.form, type);
  if (const ElementwiseFn kernel = kernels_.FindElementwise(name, type)) {
    return Emit(kernel, inputs, result_type, &row, parameters);
  }
  if (ComputeType(type) == type) FailUnsupported(name, " has no kernel for ", type);
  std::vector<Value> widened;
  for (const Value input : inputs) widened.push_back(Cast(input, ComputeType(input.type)));
  return Cast(Apply(name, widened, parameters), result_type);
}

std::vector<Value> ProgramBuilder::Inline(const ElementwiseProgram& program,
                                          std::span<const Value> inputs) {
  // For each of the program's registers, the definition that it holds at this point.
  std::vector<size_t> held(program.sizes.size());
  for (size_t i = 0; i < inputs.size(); ++i) held[i] = inputs[i].id;
  for (size_t i = 0; i < program.constants.size(); ++i) {
    const size_t r = program.operand_count() + i;
    held[r] = Define({Origin::kConstant, program.sizes[r], program.constants[i]}, {}).id;
  }
  for (const ElementwiseProgram::Instruction& instruction : program.instructions) {
    Definition definition{Origin::kInstruction,
                          program.sizes[instruction.output],
                          0,
                          instruction.kernel,
                          instruction.parameters,
                          instruction.fault,
                          {},
                          instruction.attachment,
                          instruction.chain_op};
    for (size_t i = 0; i < instruction.input_count; ++i)
      definition.inputs.push_back(held[instruction.inputs[i]]);
    held[instruction.output] = Define(std::move(definition), {}).id;
  }
  work_ += program.work;
  worst_work_ += program.worst_work;
  std::vector<Value> outputs;
  for (const ElementType type : program.output_types)
    outputs.push_back({held[program.input_count + outputs.size()], type});
  return outputs;
}

ElementwiseProgram ProgramBuilder::Finish(std::span<const Value> outputs) {
  // Each output needs an instruction of its own to write it.
  std::vector<size_t> results;
  for (const Value output : outputs) {
    const bool written = definitions_[output.id].origin == Origin::kInstruction &&
                         std::ranges::find(results, output.id) == results.end();
    const Definition copy{
        .origin = Origin::kInstruction,
        .size = ElementSize(output.type),
        .kernel = written ? nullptr : kernels_.FindElementwise("Copy", output.type),
        .inputs = {output.id}};
    results.push_back(written ? output.id : Define(copy, output.type).id);
  }

  TabulateBytes(results);

  constexpr size_t kUnused = 0;
  std::vector<size_t> last_use(definitions_.size(), kUnused);
  for (size_t id = 0; id < definitions_.size(); ++id) {
    for (const size_t input : definitions_[id].inputs) last_use[input] = id;
  }

  ElementwiseProgram program;
  program.work = std::max<size_t>(work_, 1);
  program.worst_work = std::max(worst_work_, kUncachedWork);
  constexpr uint8_t kUnassigned = 255;
  std::vector<uint8_t> registers(definitions_.size(), kUnassigned);
  const auto assign_new = [&](size_t id) {
    if (program.sizes.size() == ElementwiseProgram::kMaxRegisters)
      FailUnsupported("too many operands");
    registers[id] = static_cast<uint8_t>(program.sizes.size());
    program.sizes.push_back(static_cast<uint8_t>(definitions_[id].size));
  };
  for (size_t id = 0; id < definitions_.size(); ++id) {
    if (definitions_[id].origin == Origin::kInput) assign_new(id);
  }
  program.input_count = program.sizes.size();
  for (size_t i = 0; i < outputs.size(); ++i) {
    assign_new(results[i]);
    program.output_types.push_back(outputs[i].type);
  }
  if (program.operand_count() > ElementwiseProgram::kMaxOperands)
    FailUnsupported("too many operands");
  for (size_t id = 0; id < definitions_.size(); ++id) {
    if (definitions_[id].origin != Origin::kConstant || last_use[id] == kUnused) continue;
    assign_new(id);
    program.constants.push_back(definitions_[id].bits);
  }

  // A temporary's register is free for the output of its last reader, which then works in place.
  std::vector<uint8_t> spare;
  for (size_t id = 0; id < definitions_.size(); ++id) {
    const Definition& definition = definitions_[id];
    if (definition.origin != Origin::kInstruction) continue;
    ElementwiseProgram::Instruction instruction{
        definition.kernel,     definition.parameters, definition.fault, 0, {}, 0,
        definition.attachment, definition.chain_op};
    for (const size_t input : definition.inputs) {
      instruction.inputs[instruction.input_count++] = registers[input];
      if (last_use[input] == id && registers[input] >= program.first_temporary()) {
        spare.push_back(registers[input]);
        last_use[input] = kUnused;
      }
    }
    if (registers[id] == kUnassigned) {
      const auto fits = [&](uint8_t r) { return program.sizes[r] == definition.size; };
      if (const auto found = std::ranges::find_if(spare, fits); found != spare.end()) {
        registers[id] = *found;
        spare.erase(found);
      } else {
        assign_new(id);
      }
    }
    instruction.output = registers[id];
    program.instructions.push_back(std::move(instruction));
  }
  program.chains = FindChains(kernels_.chain, program);
  return program;
}

}  // namespace lanewise
