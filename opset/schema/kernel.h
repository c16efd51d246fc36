// A node's kernel, ready to run, and what it is given on each run.
#ifndef LANEWISE_OPSET_SCHEMA_KERNEL_H_
#define LANEWISE_OPSET_SCHEMA_KERNEL_H_

#include <functional>
#include <memory>
#include <span>

#include "core/memory.h"
#include "dispatch/device.h"
#include "dispatch/elementwise/tile_program.h"
#include "lanewise/tensor.h"

namespace lanewise {

// How an operator with a graph attribute reaches the runtime.
class SubgraphRunner {
 public:
  // Runs the planned graph of that number. The outputs are overwritten, and may share memory with
  // other values.
  virtual void RunSubgraph(size_t graph, std::span<const Tensor* const> inputs,
                           std::span<Tensor> outputs) = 0;

 protected:
  ~SubgraphRunner() = default;
};

class KernelCall {
 public:
  // An omitted input is null or undefined. An output that is defined already is the caller's
  // memory. Bit i of `dying` says that input i is not read after this call.
  KernelCall(Device& device, std::span<const Tensor* const> inputs,
             std::span<Tensor* const> outputs, SubgraphRunner* subgraphs = nullptr,
             uint32_t dying = 0)
      : device_(device), inputs_(inputs), outputs_(outputs), subgraphs_(subgraphs), dying_(dying) {}

  Device& device() const { return device_; }
  SubgraphRunner& subgraphs() const { return *subgraphs_; }

  std::span<const Tensor* const> inputs() const { return inputs_; }
  bool has_input(size_t i) const {
    return i < inputs_.size() && inputs_[i] != nullptr && inputs_[i]->defined();
  }
  const Tensor& input(size_t i) const { return *inputs_[i]; }
  size_t output_count() const { return outputs_.size(); }

  // The memory for output i, uninitialised.
  Tensor& Output(size_t i, ElementType type, const Shape& shape) const {
    Tensor& output = *outputs_[i];
    if (!output.defined()) {
      device_.cache().Allocate(output, type, shape);
    } else if (output.type() != type || output.shape() != shape) [[unlikely]] {
      RefuseOutput(output, type, shape);
    }
    return output;
  }

  // The same for the sole output of a kernel that can work in place: it may be a dying input's.
  Tensor& OutputInPlace(ElementType type, const Shape& shape) const {
    if (dying_ != 0 && !outputs_[0]->defined()) AdoptDyingInput(type, shape);
    return Output(0, type, shape);
  }

  // Makes `value` output i, without a copy where it can.
  void Forward(size_t i, Tensor value) const;

 private:
  [[noreturn]] static void RefuseOutput(const Tensor& output, ElementType type, const Shape& shape);

  void AdoptDyingInput(ElementType type, const Shape& shape) const;

  Device& device_;
  std::span<const Tensor* const> inputs_;
  std::span<Tensor* const> outputs_;
  SubgraphRunner* subgraphs_;
  uint32_t dying_;
};

// What an elementwise kernel does, in a form that can be fused.
struct ElementwiseWork {
  TileProgram program;
  // The node's input for each of the program's.
  std::vector<size_t> operands;
  // Whether the other operands must broadcast to the first.
  bool one_way = false;

  // Throws Error unless `operand` may be one of the others beside this first.
  void CheckOneWay(const Shape& operand, const Shape& first) const;
};

struct Kernel {
  // Checks the shapes, and throws Error without naming the node. Called concurrently.
  std::function<void(const KernelCall&)> run;
  // Set if `run` does no more than this. Such a kernel can work in place.
  std::shared_ptr<const ElementwiseWork> elementwise{};
  // For `lanewise explain`, where an operator has several.
  std::string_view method{};
};

// The kernel that broadcasts the operands and applies the program.
Kernel ElementwiseKernel(ElementwiseWork work);

}  // namespace lanewise

#endif  // LANEWISE_OPSET_SCHEMA_KERNEL_H_
