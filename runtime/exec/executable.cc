#include "runtime/exec/executable.h"

#include <algorithm>
#include <optional>

#include "core/fail.h"
#include "core/tensor_internals.h"
#include "dispatch/interruption.h"

namespace lanewise {
namespace {

bool FitsDims(const Shape& shape, const std::vector<int64_t>& dims) {
  // Callers often feed a scalar as a list of one, which ONNX Runtime takes.
  if (dims.empty() && shape.rank() == 1) return shape[0] == 1;
  return std::ranges::equal(shape, dims, [](int64_t dim, int64_t declared) {
    return declared == kUnknownDim || dim == declared;
  });
}

void CheckTensor(const ValueInfo& info, const Tensor& tensor) {
  const bool type_fits = tensor.type() == info.type;
  if (type_fits && (!info.dims || FitsDims(tensor.shape(), *info.dims))) return;
  FailArgument("the input ", Quoted(info.name), " has the wrong ", type_fits ? "shape" : "type",
               ": expected ", info, ", got ", tensor);
}

[[noreturn]] void RefuseMissing(const ValueInfo& info) {
  FailArgument("the input ", Quoted(info.name), " is missing; it is ", info);
}

void CheckInputs(const Signature& signature, std::span<const Tensor> inputs) {
  if (inputs.size() > signature.inputs.size()) {
    FailArgument("the model takes ", Counted(signature.inputs.size(), "input"), ", but got ",
                 inputs.size());
  }
  for (size_t i = 0; i < signature.inputs.size(); ++i) {
    const ValueInfo& info = signature.inputs[i];
    if (i < inputs.size() && inputs[i].defined()) {
      CheckTensor(info, inputs[i]);
    } else if (i < signature.required_count() && info.kind == ValueKind::kTensor) {
      RefuseMissing(info);
    }
  }
}

// Checks a value's kind, and the tensors of a sequence. CheckInputs checks plain tensors.
void CheckKind(const ValueInfo& info, const AnyValue& value) {
  if (value.is_absent()) {
    if (info.kind == ValueKind::kSequence) RefuseMissing(info);
  } else if (value.is_sequence() != IsSequence(info.kind)) {
    FailArgument("the input ", Quoted(info.name), " must be ", info, ", but is a ",
                 value.is_sequence() ? "sequence" : "tensor");
  }
  for (const Tensor& tensor : value.sequence()) {
    // Exporters declare the shape of just one of a sequence's tensors, so only the type is checked.
    if (tensor.type() != info.type) CheckTensor(info, tensor);
  }
}

const ValueInfo* FirstOtherValue(const Signature& signature) {
  for (const std::vector<ValueInfo>* infos : {&signature.inputs, &signature.outputs}) {
    for (const ValueInfo& info : *infos) {
      if (info.kind != ValueKind::kTensor) return &info;
    }
  }
  return nullptr;
}

void CheckOutputs(const Signature& signature, std::span<const Tensor> outputs) {
  if (outputs.size() != signature.outputs.size()) {
    FailArgument("the model has ", Counted(signature.outputs.size(), "output"),
                 ", but there is room for ", outputs.size());
  }
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (!outputs[i].defined()) continue;
    const ValueInfo& info = signature.outputs[i];
    const auto refuse = [&](const auto&... why) {
      FailArgument("the preallocated output ", Quoted(info.name), why...);
    };
    if (outputs[i].type() != info.type)
      refuse(" has the wrong type: expected ", info.type, ", got ", outputs[i]);
    if (!outputs[i].writable()) refuse(" is read-only");
    for (size_t other = 0; other < i; ++other) {
      if (Overlap(outputs[i], outputs[other]))
        refuse(" overlaps ", Quoted(signature.outputs[other].name));
    }
  }
}

}  // namespace

Executable::Executable(Model model, std::shared_ptr<Device> device,
                       std::span<const CustomOperator> custom_operators)
    : device_(std::move(device)),
      plan_(MakePlan(std::move(model), *device_, custom_operators)),
      first_other_value_(FirstOtherValue(plan_.signature)) {}

Executable::~Executable() {
  for (const std::atomic<Frame*>& idle : idle_frames_) delete idle.load();
}

std::unique_ptr<Frame> Executable::TakeFrame() const {
  for (std::atomic<Frame*>& idle : idle_frames_) {
    if (idle.load(std::memory_order_relaxed) == nullptr) continue;
    if (Frame* frame = idle.exchange(nullptr)) return std::unique_ptr<Frame>(frame);
  }
  return std::make_unique<Frame>(plan_, *device_);
}

void Executable::KeepFrame(std::unique_ptr<Frame> frame) const {
  for (std::atomic<Frame*>& idle : idle_frames_) {
    if (idle.load(std::memory_order_relaxed) != nullptr) continue;
    frame.reset(idle.exchange(frame.release()));
    if (!frame) return;
  }
}

void Executable::Run(std::span<const Tensor> inputs, std::span<Tensor> outputs,
                     const RunOptions* options) const {
  if (first_other_value_ != nullptr) {
    FailUnsupported("unsupported in a run on tensors alone: ", Quoted(first_other_value_->name),
                    " is ", *first_other_value_,
                    "; use Session::RunValues, lw_session_run_values or Python");
  }
  RunChecked(inputs, outputs, options, {});
}

void Executable::RunValues(std::span<const AnyValue> inputs, std::span<AnyValue> outputs,
                           const RunOptions& options) const {
  const Signature& signature = plan_.signature;
  for (size_t i = 0; i < signature.inputs.size(); ++i)
    CheckKind(signature.inputs[i], i < inputs.size() ? inputs[i] : AnyValue());
  std::vector<Tensor> input_tensors;
  for (const AnyValue& input : inputs) input_tensors.push_back(input.tensor());
  std::vector<Tensor> output_tensors(outputs.size());
  const auto is_tensor = [&](size_t i) {
    return i < signature.outputs.size() && signature.outputs[i].kind == ValueKind::kTensor;
  };
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (is_tensor(i)) output_tensors[i] = outputs[i].tensor();
  }
  RunChecked(input_tensors, output_tensors, &options, {inputs, outputs});
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (is_tensor(i)) outputs[i] = std::move(output_tensors[i]);
  }
}

void Executable::RunChecked(std::span<const Tensor> inputs, std::span<Tensor> outputs,
                            const RunOptions* options, Frame::OtherValues others) const {
  const OutputAllocator* allocate =
      options != nullptr && options->allocate_output ? &options->allocate_output : nullptr;
  if (options != nullptr && !options->deadline && !options->is_cancelled && !options->on_step)
    options = nullptr;
  std::optional<Interruption> interruption;
  if (options != nullptr) interruption.emplace(*options);
  CheckInputs(plan_.signature, inputs);
  CheckOutputs(plan_.signature, outputs);
  const ScopedFloatMode mode = device_->EnterFloatMode();
  try {
    std::unique_ptr<Frame> frame = TakeFrame();
    frame->Run(inputs, outputs, options, allocate, others);
    KeepFrame(std::move(frame));
  } catch (const std::exception&) {
    // The spare buffers of discarded frames would otherwise pile up in the cache.
    device_->cache().EndRun();
    throw;
  }
  device_->cache().EndRun();
}

std::vector<Tensor> Executable::Run(const NamedTensors& inputs, const RunOptions* options) const {
  const std::vector<ValueInfo>& infos = plan_.signature.inputs;
  std::vector<Tensor> ordered(infos.size());
  size_t matched = 0;
  for (size_t i = 0; i < infos.size(); ++i) {
    const auto given = inputs.find(infos[i].name);
    if (given == inputs.end()) continue;
    ordered[i] = given->second;
    ++matched;
  }
  for (auto given = inputs.begin(); matched != inputs.size() && given != inputs.end(); ++given) {
    if (std::ranges::find(infos, given->first, &ValueInfo::name) != infos.end()) continue;
    std::vector<std::string> names;
    for (const ValueInfo& info : std::span(infos).first(plan_.signature.required_count()))
      names.push_back(Quoted(info.name));
    FailArgument("the model has no input ", Quoted(given->first), "; it takes ",
                 names.empty() ? "none" : JoinWords(names, " and "));
  }
  std::vector<Tensor> outputs(plan_.signature.outputs.size());
  Run(ordered, outputs, options);
  return outputs;
}

void Executable::Trim() const {
  for (std::atomic<Frame*>& idle : idle_frames_) delete idle.exchange(nullptr);
  device_->cache().Trim();
}

}  // namespace lanewise
