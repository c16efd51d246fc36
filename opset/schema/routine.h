// A routine is the function that computes one node, with its attributes read and its weights
// packed.
#ifndef LANEWISE_OPSET_SCHEMA_ROUTINE_H_
#define LANEWISE_OPSET_SCHEMA_ROUTINE_H_

#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "core/broadcast.h"
#include "core/memory.h"
#include "dispatch/elementwise/program.h"
#include "lanewise/any_value.h"
#include "opset/schema/shape_call.h"

namespace lanewise {

// How an operator with a graph attribute reaches the runtime.
class SubgraphRunner {
 public:
  // Runs the planned graph of that number. It takes the inputs away, so that its steps can
  // overwrite those that nothing else holds. The outputs may share memory with other values.
  virtual void RunSubgraph(size_t graph, std::span<AnyValue> inputs,
                           std::span<AnyValue> outputs) = 0;

 protected:
  ~SubgraphRunner() = default;
};

// What a routine has within a Session, beyond its tensors.
struct StepContext {
  SubgraphRunner& subgraphs;
  BufferCache::Spares& spares;
  // All values of the run, and the places of the step's own among them.
  std::span<AnyValue> slots;
  const size_t* input_slots;
  const size_t* output_slots;
  // Bit i says that nothing reads input i after this step.
  uint32_t dying;
};

// Gives a routine the memory that a host's allocator has for an output.
class OutputSource {
 public:
  // Defines `slot` if it is, or becomes, one of the host's outputs.
  virtual void Provide(Tensor& slot, ElementType type, const Shape& shape) = 0;

 protected:
  ~OutputSource() = default;
};

// The strides of a call's operands, each null for a dense one. The tensor of a strided operand has
// the view's type, shape and address.
struct OperandStrides {
  std::span<const Strides* const> inputs;
  const Strides* output;
};

// The inputs and outputs of one call of a routine.
class RoutineCall : public ShapeCall {
 public:
  // An output that is defined already is the caller's memory.
  RoutineCall(Device& device, std::span<const Tensor* const> inputs,
              std::span<Tensor* const> outputs, const StepContext* step = nullptr,
              OutputSource* source = nullptr, const OperandStrides* strides = nullptr)
      : ShapeCall(device, inputs),
        outputs_(outputs),
        step_(step),
        source_(source),
        strides_(strides) {}

  SubgraphRunner& subgraphs() const { return step_->subgraphs; }

  std::span<const Tensor* const> inputs() const { return tensors(); }
  const Tensor& input(size_t i) const {
    LANEWISE_ASSERT(tensors()[i] != nullptr);
    return *tensors()[i];
  }
  std::span<Tensor* const> outputs() const { return outputs_; }
  size_t output_count() const { return outputs_.size(); }

  // These are null but for the operands that Routine::strided lists.
  const Strides* input_strides(size_t i) const { return strides_ ? strides_->inputs[i] : nullptr; }
  const Strides* output_strides() const { return strides_ ? strides_->output : nullptr; }
  bool has_strides() const { return strides_ != nullptr; }

  // The memory for output i, uninitialised.
  Tensor& Output(size_t i, ElementType type, const Shape& shape) const {
    Tensor& output = *outputs_[i];
    if (!output.defined()) {
      Allocate(output, type, shape);
    } else if (output.type() != type || output.shape() != shape) [[unlikely]] {
      RefuseOutput(output, type, shape);
    }
    return output;
  }
  // The same for what a shape rule gives, which in a run is never unknown.
  Tensor& Output(size_t i, ElementType type, const PartialShape& dims) const {
    return Output(i, type, ShapeOf(dims));
  }

  // Output 0 of a routine that can work in place. It may be the memory of any dying input.
  Tensor& OutputInPlace(ElementType type, const Shape& shape) const {
    if (step_ != nullptr && step_->dying != 0 && !outputs_[0]->defined())
      AdoptDyingInput(step_->dying, type, shape);
    return Output(0, type, shape);
  }

  // Output 0 holding the elements of input 0, for the routine to change. A dying input is not
  // copied.
  Tensor& OutputFromInput() const;

  // Makes `value` output i, without a copy where it can.
  void Forward(size_t i, Tensor value) const;

  // These three also serve for sequences and optional values, and `value` only within a Session.
  // TakeValue leaves a dying input empty.
  const AnyValue& value(size_t i) const { return step_->slots[step_->input_slots[i]]; }
  AnyValue TakeValue(size_t i) const;
  void ForwardValue(size_t i, AnyValue value) const;

 private:
  [[noreturn]] static void RefuseOutput(const Tensor& output, ElementType type, const Shape& shape);
  void Allocate(Tensor& output, ElementType type, const Shape& shape) const;
  void AdoptDyingInput(uint32_t candidates, ElementType type, const Shape& shape) const;
  bool IsLastRead(size_t i) const;

  std::span<Tensor* const> outputs_;
  const StepContext* step_;
  OutputSource* source_;
  const OperandStrides* strides_;
};

// What an elementwise routine does, in a form that can be fused.
struct ElementwiseWork {
  ElementwiseProgram program;
  // For each input of the program, its position among the node's inputs.
  std::vector<size_t> operands;
  // Whether the other operands must broadcast to the first.
  bool one_way = false;
  // Whether the operands are images with their channels last, which errors must not show.
  bool channels_last = false;

  // The result's shape for operands of these shapes. Throws Error if they do not broadcast.
  Shape ResultShape(std::span<const Shape* const> shapes) const;
};

struct ConvWork;

struct Routine {
  // Checks the shapes, and throws Error without naming the node. Called concurrently.
  std::function<void(const RoutineCall&)> run;
  // Set if `run` does no more than this. Such a routine can work in place.
  std::shared_ptr<const ElementwiseWork> elementwise{};
  // The algorithm, for `lanewise explain`, where an operator has several.
  std::string_view method{};
  // Set for a Conv of float32 with constant weights and its channels last.
  std::shared_ptr<const ConvWork> conv{};
  // The operands that `run` takes with any strides. An `elementwise` routine need not list them.
  Ports strided{};
};

// The routine that broadcasts the operands and applies the program.
Routine ElementwiseRoutine(ElementwiseWork work);

}  // namespace lanewise

#endif  // LANEWISE_OPSET_SCHEMA_ROUTINE_H_
