#include "plugins/ort/fused_node.h"

#include "plugins/ort/translation.h"

namespace lanewise::ort {

FusedNode::FusedNode(const Context& context, const LentThreads& threads, Ort::ConstGraph fragment,
                     Ort::ConstNode node, const std::set<std::string>& model_inputs)
    : OrtNodeComputeInfo{},
      session_(context, Translate(fragment, fragment.GetNodes(), node.GetInputs(),
                                  node.GetOutputs(), model_inputs)),
      threads_(threads) {
  ort_version_supported = ORT_API_VERSION;
  // One Session serves all runs, concurrent ones too, so ONNX Runtime gets no state to keep.
  CreateState = [](OrtNodeComputeInfo*, OrtNodeComputeContext*, void** state) -> OrtStatus* {
    *state = nullptr;
    return nullptr;
  };
  ReleaseState = [](OrtNodeComputeInfo*, void*) {};
  Compute = [](OrtNodeComputeInfo* self, void*, OrtKernelContext* kernel) {
    return StatusOf([&] { static_cast<const FusedNode*>(self)->Run(kernel); });
  };
}

void FusedNode::Run(OrtKernelContext* kernel) const {
  const Ort::KernelContext context(kernel);
  std::vector<Tensor> inputs(session_.inputs().size());
  for (size_t i = 0; i < inputs.size(); ++i) inputs[i] = BorrowTensor(context.GetInput(i));
  std::vector<Tensor> outputs(session_.outputs().size());
  const auto allocate = [&](size_t output, ElementType type, const Shape& shape) {
    Ort::UnownedValue value = context.GetOutput(output, shape.dims().data(), shape.rank());
    return Tensor::Borrow(type, shape, value.GetTensorMutableRawData(),
                          ByteCount(type, static_cast<size_t>(shape.element_count())));
  };
  const LentThreads::Loan loan = threads_.Borrow(kernel);
  session_.Run(inputs, outputs, {.allocate_output = allocate});
}

}  // namespace lanewise::ort
