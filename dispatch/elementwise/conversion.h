// Casts of whole tensors and of single values. Drivers convert by blocks instead, with BlockCaster.
#ifndef LANEWISE_DISPATCH_ELEMENTWISE_CONVERSION_H_
#define LANEWISE_DISPATCH_ELEMENTWISE_CONVERSION_H_

#include "dispatch/device.h"
#include "dispatch/elementwise/program.h"
#include "lanewise/tensor.h"

namespace lanewise {

// The element at `index`, cast to float64.
double ScalarValue(const Device& device, const Tensor& tensor, size_t index = 0);
// A tensor of rank 0 that holds `value`, cast to `type`.
Tensor ScalarTensor(Device& device, double value, ElementType type);

// `tensor` itself if it has that type already, and else a converted copy.
Tensor ConvertedTo(Device& device, const Tensor& tensor, ElementType type);

// Casts whole tensors, for operators that compute in another type than their input's.
class Converter {
 public:
  Converter(const KernelTable& kernels, ElementType from, ElementType to);

  bool needed() const { return !program_.instructions.empty(); }
  // `input` itself if no conversion is needed, else `scratch` with the result in it.
  const Tensor& operator()(Device& device, const Tensor& input, Tensor& scratch) const;

  // Calls produce(tensor), which fills a tensor of the type `from`, and casts that into `output`.
  template <class Produce>
  void Into(Device& device, Tensor& output, const Produce& produce) const {
    if (!needed()) return produce(output);
    Tensor scratch = device.cache().Allocate(from_, output.shape());
    produce(scratch);
    Run(device, scratch, output);
  }

 private:
  void Run(Device& device, const Tensor& input, Tensor& output) const;

  ElementType from_;
  ElementwiseProgram program_;
};

}  // namespace lanewise

#endif  // LANEWISE_DISPATCH_ELEMENTWISE_CONVERSION_H_
