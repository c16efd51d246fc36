#include "dispatch/elementwise/conversion.h"

#include "core/memory.h"
#include "dispatch/elementwise/block_caster.h"
#include "dispatch/elementwise/elementwise.h"

namespace lanewise {

double ScalarValue(const Device& device, const Tensor& tensor, size_t index) {
  double value = 0;
  BlockCaster(device.kernels(), tensor.type(), ElementType::kFloat64)(
      AddBytes(tensor.data(), index * ElementSize(tensor.type())), 1, &value);
  return value;
}

Tensor ScalarTensor(Device& device, double value, ElementType type) {
  Tensor scalar(type, {});
  BlockCaster(device.kernels(), ElementType::kFloat64, type)(&value, 1, scalar.mutable_data());
  return scalar;
}

Tensor ConvertedTo(Device& device, const Tensor& tensor, ElementType type) {
  if (tensor.type() == type) return tensor;
  Tensor converted;
  Converter(device.kernels(), tensor.type(), type)(device, tensor, converted);
  return converted;
}

Converter::Converter(const KernelTable& kernels, ElementType from, ElementType to) : from_(from) {
  if (from == to) return;
  ProgramBuilder builder(kernels);
  program_ = builder.Finish(builder.Cast(builder.Input(from), to));
}

const Tensor& Converter::operator()(Device& device, const Tensor& input, Tensor& scratch) const {
  if (!needed()) return input;
  device.cache().Allocate(scratch, program_.output_types.front(), input.shape());
  Run(device, input, scratch);
  return scratch;
}

void Converter::Run(Device& device, const Tensor& input, Tensor& output) const {
  RunProgram(device, program_, {&input}, output);
}

}  // namespace lanewise
