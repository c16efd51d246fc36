// The broadcast driver: runs a TileProgram over tensors.
#ifndef LANEWISE_DISPATCH_ELEMENTWISE_ELEMENTWISE_H_
#define LANEWISE_DISPATCH_ELEMENTWISE_ELEMENTWISE_H_

#include <span>

#include "dispatch/device.h"
#include "dispatch/elementwise/tile_program.h"
#include "lanewise/tensor.h"

namespace lanewise {

// The outputs share one shape, to which every input broadcasts. A sole output may be the very
// memory of an input with as many elements of the same size.
void RunTileProgram(Device& device, const TileProgram& program,
                    std::span<const Tensor* const> inputs, std::span<Tensor* const> outputs);

inline void RunTileProgram(Device& device, const TileProgram& program,
                           std::initializer_list<const Tensor*> inputs, Tensor& output) {
  RunTileProgram(device, program, {inputs.begin(), inputs.size()}, std::array{&output});
}

// The same on the calling thread alone, for use within a task.
void RunTileProgramSerially(const KernelTable& kernels, const TileProgram& program,
                            std::span<const Tensor* const> inputs, Tensor& output);

// Replaces `count` elements with what a program of one input and one output, of one size, makes of
// them. On the calling thread.
void TransformInPlace(const KernelTable& kernels, const TileProgram& program, void* data,
                      size_t count);

// The value of one element.
double ScalarValue(const Device& device, const Tensor& tensor, size_t index = 0);
// The reverse, of rank 0.
Tensor ScalarTensor(Device& device, double value, ElementType type);

// Casts whole tensors, for operators that compute in another type than their input's.
class Converter {
 public:
  Converter(const KernelTable& kernels, ElementType from, ElementType to);

  bool needed() const { return !program_.instructions.empty(); }
  // `input` itself if no conversion is needed, else `scratch` with the result in it.
  const Tensor& operator()(Device& device, const Tensor& input, Tensor& scratch) const;

  // Has produce(tensor) compute in the type `from`, and leaves its result in `output`.
  template <class Produce>
  void Into(Device& device, Tensor& output, const Produce& produce) const {
    if (!needed()) return produce(output);
    Tensor scratch = device.cache().Allocate(from_, output.shape());
    produce(scratch);
    RunTileProgram(device, program_, {&scratch}, output);
  }

 private:
  ElementType from_;
  TileProgram program_;
};

}  // namespace lanewise

#endif  // LANEWISE_DISPATCH_ELEMENTWISE_ELEMENTWISE_H_
