// The elementwise driver. For each position p in the outputs' shape:
//
//   outputs[0][p], outputs[1][p], ... = program(inputs[0][p], inputs[1][p], ...)
//
// where an input repeats along the axes that it lacks or has of length 1. The driver cuts the
// outputs into chunks, and runs all of the program's kernels on one chunk before the next.
//
// The caller allocates the outputs, which share one shape, and checks that every input broadcasts
// to it. The tensors have the types that the program was built for. A sole output may be the very
// memory of an input with as many elements of the same size; nothing else may overlap. An element
// without a result, such as an integer divided by zero, throws Error.
#ifndef LANEWISE_DISPATCH_ELEMENTWISE_ELEMENTWISE_H_
#define LANEWISE_DISPATCH_ELEMENTWISE_ELEMENTWISE_H_

#include <span>

#include "dispatch/device.h"
#include "dispatch/elementwise/conversion.h"
#include "dispatch/elementwise/program.h"
#include "lanewise/tensor.h"

namespace lanewise {

void RunProgram(Device& device, const ElementwiseProgram& program,
                std::span<const Tensor* const> inputs, std::span<Tensor* const> outputs);

inline void RunProgram(Device& device, const ElementwiseProgram& program,
                       std::initializer_list<const Tensor*> inputs, Tensor& output) {
  RunProgram(device, program, {inputs.begin(), inputs.size()}, std::array{&output});
}

// The same on the calling thread alone, for use within a task.
void RunProgramSerially(const KernelTable& kernels, const ElementwiseProgram& program,
                        std::span<const Tensor* const> inputs, Tensor& output);

// The same on dense arrays of `count` elements, which spares a short call the analysis of shapes.
// An output may be an input that the program no longer reads by then.
void RunProgramOnArrays(const ElementwiseProgram& program,
                        std::initializer_list<const void*> inputs,
                        std::initializer_list<void*> outputs, size_t count);

// The same for a program of one output. `arrays` has the inputs and then the output. Bit i of
// `repeated` says that input i is one element.
void RunProgramOnBlock(const KernelTable& kernels, const ElementwiseProgram& program,
                       void* const* arrays, uint32_t repeated, size_t count);

// What RunProgramOnBlock passes to the kernel of a program that has one instruction.
ElementwiseArgs SoleInstructionArgs(const ElementwiseProgram& program, void* const* arrays,
                                    uint32_t repeated, size_t count);

// Applies a program of one input and one output to `count` elements of `type`, on the calling
// thread. `destination` may be `source` if their elements have the same size.
void Transform(const KernelTable& kernels, const ElementwiseProgram& program, ElementType type,
               const void* source, size_t count, void* destination);

inline void TransformInPlace(const KernelTable& kernels, const ElementwiseProgram& program,
                             void* data, size_t count) {
  Transform(kernels, program, program.output_types.front(), data, count, data);
}

}  // namespace lanewise

#endif  // LANEWISE_DISPATCH_ELEMENTWISE_ELEMENTWISE_H_
