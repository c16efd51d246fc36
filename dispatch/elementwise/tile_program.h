// A short list of elementwise kernels that run one after another on each L1-sized tile. A float16
// Add is such a program (widen, widen, add, narrow), and so is a Cast in two steps.
#ifndef LANEWISE_DISPATCH_ELEMENTWISE_TILE_PROGRAM_H_
#define LANEWISE_DISPATCH_ELEMENTWISE_TILE_PROGRAM_H_

#include <array>
#include <cstdint>
#include <initializer_list>
#include <span>
#include <string_view>
#include <vector>

#include "kernels/kernel_table.h"
#include "lanewise/tensor.h"

namespace lanewise {

struct TileProgram {
  // Inputs and outputs together.
  static constexpr size_t kMaxOperands = 24;
  static constexpr size_t kMaxRegisters = 64;

  struct Instruction {
    ElementwiseFn kernel;
    Parameters parameters;
    std::string_view fault;
    uint8_t input_count;
    std::array<uint8_t, 3> inputs;
    uint8_t output;
  };

  // Registers are numbered: inputs, outputs, constants, temporaries.
  size_t input_count = 0;
  std::vector<ElementType> output_types;
  std::vector<uint64_t> constants;
  // The element size of each register.
  std::vector<uint8_t> sizes;
  std::vector<Instruction> instructions;
  // For each element, as Device counts it.
  size_t work = 0;

  size_t operand_count() const { return input_count + output_types.size(); }
  size_t first_temporary() const { return operand_count() + constants.size(); }
};

// Resolves kernels and assigns registers. Mismatched types throw Error.
class TileBuilder {
 public:
  struct Value {
    size_t id;
    ElementType type;
  };

  explicit TileBuilder(const KernelTable& kernels) : kernels_(kernels) {}

  // The program's next input.
  Value Input(ElementType type);
  Value Constant(double value, ElementType type);
  // From a tensor of one element.
  Value Constant(const Tensor& scalar);
  Value Cast(Value value, ElementType to);
  // The same bits under a type of the same size.
  static Value Reinterpret(Value value, ElementType type) { return {value.id, type}; }

  // The kernel of the row `name`, on the type of the last input.
  Value Apply(std::string_view name, std::span<const Value> inputs, Parameters parameters = {});
  Value Apply(std::string_view name, std::initializer_list<Value> inputs,
              Parameters parameters = {}) {
    return Apply(name, std::span(inputs.begin(), inputs.size()), parameters);
  }

  // Appends another program's instructions, and returns its outputs.
  std::vector<Value> Inline(const TileProgram& program, std::span<const Value> inputs);

  TileProgram Finish(std::span<const Value> outputs);
  TileProgram Finish(Value output) { return Finish({&output, 1}); }

 private:
  enum class Origin : uint8_t { kInput, kConstant, kInstruction };

  struct Definition {
    Origin origin;
    size_t size;
    uint64_t bits = 0;
    ElementwiseFn kernel = nullptr;
    Parameters parameters{};
    std::string_view fault{};
    std::vector<size_t> inputs{};
  };

  Value Define(Definition definition, ElementType type);
  // Evaluates at once if all inputs are constants.
  Value Emit(ElementwiseFn kernel, std::span<const Value> inputs, ElementType type,
             const ElementwiseRow* row = nullptr, Parameters parameters = {});

  const KernelTable& kernels_;
  std::vector<Definition> definitions_;
  size_t work_ = 0;
};

}  // namespace lanewise

#endif  // LANEWISE_DISPATCH_ELEMENTWISE_TILE_PROGRAM_H_
