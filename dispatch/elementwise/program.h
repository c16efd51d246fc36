// An elementwise program: a short list of kernels that run one after another on each chunk, which
// is a run of elements small enough to stay in L1. A float16 Add is such a program (widen, widen,
// add, narrow), and so is a Cast in two steps.
//
// Instructions read and write registers. A register is the current chunk of an input or an output,
// a constant, or a temporary buffer. A program is built once, and any thread may then run it.
#ifndef LANEWISE_DISPATCH_ELEMENTWISE_PROGRAM_H_
#define LANEWISE_DISPATCH_ELEMENTWISE_PROGRAM_H_

#include <array>
#include <cstdint>
#include <initializer_list>
#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include "kernels/elementwise/chain_kernel.h"
#include "kernels/kernel_table.h"
#include "lanewise/tensor.h"

namespace lanewise {

struct ElementwiseProgram {
  // Inputs and outputs together.
  static constexpr size_t kMaxOperands = 24;
  static constexpr size_t kMaxRegisters = 64;

  struct Instruction {
    ElementwiseFn kernel;
    Parameters parameters;
    // The message of the Error if the kernel returns false.
    std::string_view fault;
    uint8_t input_count;
    std::array<uint8_t, 3> inputs;
    uint8_t output;
    // See ElementwiseArgs::attachment.
    std::shared_ptr<const void> attachment;
    // What the chain kernel does in its place. With three inputs, kMax stands for Clamp.
    ChainOp chain_op = ChainOp::kNone;
  };

  // The instructions from `first` up to `last`, as one call of the chain kernel.
  struct ChainOfInstructions {
    // How a chain's operand belongs to a register.
    enum class Use : uint8_t { kRead, kWritten, kWithinChain };
    struct Operand {
      uint8_t index;
      Use use;
      bool operator==(const Operand&) const = default;
    };
    struct Step {
      ChainOp op;
      // A position in `operands`.
      uint8_t operand = 0;
    };

    size_t first;
    size_t last;
    std::vector<Step> steps;
    std::vector<Operand> operands;
    // Whether a step is Sigmoid or Tanh.
    bool has_gate = false;
  };

  // Registers are numbered: inputs, outputs, constants, temporaries.
  size_t input_count = 0;
  std::vector<ElementType> output_types;
  std::vector<uint64_t> constants;
  // The element size of each register.
  std::vector<uint8_t> sizes;
  std::vector<Instruction> instructions;
  // A faster way to run some of the instructions, in their order.
  std::vector<ChainOfInstructions> chains;
  // The usual and the worst cost of an element, as Device counts work.
  size_t work = 0;
  size_t worst_work = 0;

  size_t operand_count() const { return input_count + output_types.size(); }
  size_t first_temporary() const { return operand_count() + constants.size(); }
};

// Resolves kernels and assigns registers. Mismatched types throw Error.
class ProgramBuilder {
 public:
  struct Value {
    size_t id;
    ElementType type;
  };

  explicit ProgramBuilder(const KernelTable& kernels) : kernels_(kernels) {}

  const KernelTable& kernels() const { return kernels_; }

  // The program's next input.
  Value Input(ElementType type);
  Value Constant(double value, ElementType type);
  // `scalar` has one element.
  Value Constant(const Tensor& scalar);
  Value Cast(Value value, ElementType to);
  // The same bits under a type of the same size.
  static Value Reinterpret(Value value, ElementType type) { return {value.id, type}; }

  // Applies the kernel that rows.h lists as `name`, for the type of the last input.
  Value Apply(std::string_view name, std::span<const Value> inputs, Parameters parameters = {});
  Value Apply(std::string_view name, std::initializer_list<Value> inputs,
              Parameters parameters = {}) {
    return Apply(name, std::span(inputs.begin(), inputs.size()), parameters);
  }

  // Applies a kernel that has no row, and that gives elements of `type`.
  Value Call(ElementwiseFn kernel, std::initializer_list<Value> inputs, ElementType type,
             Parameters parameters = {}, std::shared_ptr<const void> attachment = nullptr) {
    return Emit(kernel, std::span(inputs.begin(), inputs.size()), type, nullptr, parameters,
                std::move(attachment));
  }

  // Appends another program's instructions, and returns its outputs.
  std::vector<Value> Inline(const ElementwiseProgram& program, std::span<const Value> inputs);

  ElementwiseProgram Finish(std::span<const Value> outputs);
  ElementwiseProgram Finish(Value output) { return Finish({&output, 1}); }

 private:
  enum class Origin : uint8_t { kInput, kConstant, kInstruction, kUnused };

  struct Definition {
    Origin origin;
    size_t size;
    uint64_t bits = 0;
    ElementwiseFn kernel = nullptr;
    Parameters parameters{};
    std::string_view fault{};
    std::vector<size_t> inputs{};
    std::shared_ptr<const void> attachment{};
    ChainOp chain_op = ChainOp::kNone;
  };

  Value Define(Definition definition, ElementType type);
  // Evaluates at once if all inputs are constants.
  Value Emit(ElementwiseFn kernel, std::span<const Value> inputs, ElementType type,
             const ElementwiseRow* row = nullptr, Parameters parameters = {},
             std::shared_ptr<const void> attachment = nullptr);

  // Where a byte depends on just one other byte by way of wider values, looks it up in a table.
  void TabulateBytes(std::span<const size_t> results);
  void DropUnusedInstructions(std::span<const size_t> results);

  const KernelTable& kernels_;
  std::vector<Definition> definitions_;
  size_t work_ = 0;
  size_t worst_work_ = 0;
};

}  // namespace lanewise

#endif  // LANEWISE_DISPATCH_ELEMENTWISE_PROGRAM_H_
