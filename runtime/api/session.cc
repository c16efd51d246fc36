#include "lanewise/session.h"

#include "core/fail.h"
#include "runtime/api/model_source.h"
#include "runtime/exec/executable.h"

namespace lanewise {

class Session::Impl {
 public:
  Impl(Model model, std::shared_ptr<Device> device,
       std::span<const CustomOperator> custom_operators)
      : description(std::move(model.description)),
        metadata(std::move(model.metadata)),
        external_files(std::move(model.external_files)),
        executable(std::move(model), std::move(device), custom_operators) {}

  template <class Source>
  static std::shared_ptr<const Impl> Load(const Source& source,
                                          const std::shared_ptr<Device>& device,
                                          std::span<const CustomOperator> custom_operators) {
    return WithModel(source, *device, [&](Model model) {
      return std::make_shared<const Impl>(std::move(model), device, custom_operators);
    });
  }

  const Signature& signature() const { return executable.plan().signature; }

  ModelDescription description;
  std::map<std::string, std::string> metadata;
  std::set<std::string> external_files;
  Executable executable;
};

Session::Session(const std::filesystem::path& path, const Options& options,
                 const std::vector<CustomOperator>& custom_operators)
    : impl_(Impl::Load(path, std::make_shared<Device>(options), custom_operators)) {}

Session::Session(const Context& context, const std::filesystem::path& path,
                 const std::vector<CustomOperator>& custom_operators)
    : impl_(Impl::Load(path, context.device_, custom_operators)) {}

Session::Session(const ModelBytes& model, const Options& options,
                 const std::vector<CustomOperator>& custom_operators)
    : impl_(Impl::Load(model, std::make_shared<Device>(options), custom_operators)) {}

Session::Session(const Context& context, const ModelBytes& model,
                 const std::vector<CustomOperator>& custom_operators)
    : impl_(Impl::Load(model, context.device_, custom_operators)) {}

Session::Session(const GraphBuilder& graph, const Options& options,
                 const std::vector<CustomOperator>& custom_operators)
    : impl_(Impl::Load(graph, std::make_shared<Device>(options), custom_operators)) {}

Session::Session(const Context& context, const GraphBuilder& graph,
                 const std::vector<CustomOperator>& custom_operators)
    : impl_(Impl::Load(graph, context.device_, custom_operators)) {}

std::span<const ValueInfo> Session::inputs() const {
  return std::span(impl_->signature().inputs).first(impl_->signature().required_count());
}

std::span<const ValueInfo> Session::optional_inputs() const {
  return std::span(impl_->signature().inputs).subspan(impl_->signature().required_count());
}

std::span<const ValueInfo> Session::outputs() const { return impl_->signature().outputs; }

std::span<const ValueInfo> Session::inferred_outputs() const {
  return impl_->signature().inferred_outputs;
}

const ModelDescription& Session::description() const { return impl_->description; }

const std::map<std::string, std::string>& Session::metadata() const { return impl_->metadata; }

const std::set<std::string>& Session::external_files() const { return impl_->external_files; }

Isa Session::isa() const { return impl_->executable.device().isa(); }
Precision Session::precision() const { return impl_->executable.device().precision(); }

size_t Session::threads() const { return impl_->executable.device().threads(); }

std::vector<Tensor> Session::Run(const NamedTensors& inputs, const RunOptions& options) const {
  return impl_->executable.Run(inputs, &options);
}

void Session::Run(std::span<const Tensor> inputs, std::span<Tensor> outputs) const {
  impl_->executable.Run(inputs, outputs, nullptr);
}

void Session::Run(std::span<const Tensor> inputs, std::span<Tensor> outputs,
                  const RunOptions& options) const {
  impl_->executable.Run(inputs, outputs, &options);
}

void Session::RunValues(std::span<const AnyValue> inputs, std::span<AnyValue> outputs,
                        const RunOptions& options) const {
  impl_->executable.RunValues(inputs, outputs, options);
}

std::vector<StepInfo> Session::steps() const {
  const Plan& plan = impl_->executable.plan();
  const auto names_of = [&](const std::vector<ValueId>& values) {
    std::vector<std::string> names;
    for (const ValueId value : values) {
      if (value != kNoValue) names.push_back(plan.names[value]);
    }
    return names;
  };
  std::vector<StepInfo> infos;
  for (size_t graph = 0; graph < plan.graphs.size(); ++graph) {
    for (const Step& step : plan.graphs[graph].steps) {
      std::string method(step.routine.method);
      if (!step.why_float.empty())
        method += Text(method.empty() ? "" : ", ", "stays float: ", step.why_float);
      infos.push_back({graph, step.operators, step.label, std::move(method), names_of(step.inputs),
                       names_of(step.outputs), step.once_per_shape});
    }
  }
  return infos;
}

size_t Session::memory_bytes() const { return impl_->executable.device().cache().total_bytes(); }

void Session::trim() const { impl_->executable.Trim(); }

}  // namespace lanewise
