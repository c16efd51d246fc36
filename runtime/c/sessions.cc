// The C interface: loading, checking and running models.
#include "runtime/c/handles.h"

namespace lw = lanewise;
using namespace lanewise::c;  // NOLINT(google-build-using-namespace)

struct lw_value_info {
  const lw::ValueInfo* value;
};
struct lw_session {
  explicit lw_session(lw::Session loaded)
      : value(std::move(loaded)),
        isa(ToString(value.isa())),
        precision(ToString(value.precision())) {
    for (const lw::ValueInfo& info : value.inputs()) inputs.push_back({&info});
    for (const lw::ValueInfo& info : value.optional_inputs()) inputs.push_back({&info});
    for (const lw::ValueInfo& info : value.outputs()) outputs.push_back({&info});
  }

  lw::Session value;
  std::string isa;
  std::string precision;
  std::vector<lw_value_info> inputs;
  std::vector<lw_value_info> outputs;
};
struct lw_report {
  lw::ModelReport value;
};

namespace {

static_assert(LW_PRIMITIVE == static_cast<int>(lw::OperatorClass::kPrimitive) &&
              LW_LACKING == static_cast<int>(lw::OperatorClass::kUnsupported));

lw::ModelBytes BytesOf(const void* bytes, size_t size, const char* folder) {
  return {{Array(static_cast<const char*>(bytes), size, "bytes").data(), size},
          folder ? folder : ""};
}

template <class Source>
lw::Session Load(const Source& source, const lw_options* options) {
  if (options == nullptr) return lw::Session(source);
  if (options->context) return {options->context->value, source, options->custom_operators};
  return lw::Session(source, options->value, options->custom_operators);
}

template <class Source>
lw::ModelReport Check(const Source& source, const lw_options* options) {
  if (options == nullptr) return lw::CpuBackend().Check(source);
  return lw::CpuBackend(options->context ? options->context->options : options->value)
      .Check(source, options->custom_operators);
}

std::pmr::vector<lw::Tensor> TensorsOf(const lw_tensor* const* inputs, size_t count,
                                       std::pmr::memory_resource& memory) {
  std::pmr::vector<lw::Tensor> tensors(&memory);
  tensors.reserve(count);
  for (const lw_tensor* input : Array(inputs, count, "inputs"))
    tensors.push_back(ValueOrDefault(input));
  return tensors;
}

lw::RunOptions StoppingOptions(double seconds, int (*is_cancelled)(void* host), void* host) {
  lw::RunOptions options;
  if (seconds != 0) options.deadline = lw::DeadlineAfter(seconds);
  if (is_cancelled != nullptr)
    options.is_cancelled = [is_cancelled, host] { return is_cancelled(host) != 0; };
  return options;
}

const lw_value_info* InfoAt(const std::vector<lw_value_info>& infos, size_t index) {
  return index < infos.size() ? &infos[index] : nullptr;
}

}  // namespace

lw_status lw_session_create(const char* path, const lw_options* options, lw_session** session) {
  return Create(session, [&] { return Load(std::filesystem::path(Need(path, "path")), options); });
}

lw_status lw_session_create_from_bytes(const void* bytes, size_t size, const char* folder,
                                       const lw_options* options, lw_session** session) {
  return Create(session, [&] { return Load(BytesOf(bytes, size, folder), options); });
}

lw_status lw_session_create_from_graph(const lw_graph* graph, const lw_options* options,
                                       lw_session** session) {
  return Create(session, [&] { return Load(Need(graph, "graph")->value, options); });
}

void lw_session_release(lw_session* session) { delete session; }

const char* lw_session_isa(const lw_session* session) {
  return session ? session->isa.c_str() : nullptr;
}

const char* lw_session_precision(const lw_session* session) {
  return session ? session->precision.c_str() : nullptr;
}

size_t lw_session_input_count(const lw_session* session) {
  return session ? session->value.inputs().size() : 0;
}

size_t lw_session_optional_input_count(const lw_session* session) {
  return session ? session->value.optional_inputs().size() : 0;
}

size_t lw_session_output_count(const lw_session* session) {
  return session ? session->outputs.size() : 0;
}

const lw_value_info* lw_session_input(const lw_session* session, size_t index) {
  return session ? InfoAt(session->inputs, index) : nullptr;
}

const lw_value_info* lw_session_output(const lw_session* session, size_t index) {
  return session ? InfoAt(session->outputs, index) : nullptr;
}

const char* lw_value_info_name(const lw_value_info* info) {
  return info ? info->value->name.c_str() : nullptr;
}

lw_type lw_value_info_type(const lw_value_info* info) {
  return info ? static_cast<lw_type>(info->value->type) : 0;
}

int lw_value_info_is_sequence(const lw_value_info* info) {
  return info && IsSequence(info->value->kind);
}

int lw_value_info_is_optional(const lw_value_info* info) {
  return info && IsOptional(info->value->kind);
}

int64_t lw_value_info_rank(const lw_value_info* info) {
  if (info == nullptr) return 0;
  const auto& dims = info->value->dims;
  return dims ? std::ssize(*dims) : -1;
}

const int64_t* lw_value_info_dims(const lw_value_info* info) {
  if (info == nullptr) return nullptr;
  const auto& dims = info->value->dims;
  return dims ? dims->data() : nullptr;
}

lw_status lw_session_run(const lw_session* session, const lw_tensor* const* inputs,
                         size_t input_count, lw_tensor** outputs, size_t output_count) {
  return lw_session_run_until(session, inputs, input_count, outputs, output_count, 0, nullptr,
                              nullptr);
}

lw_status lw_session_run_until(const lw_session* session, const lw_tensor* const* inputs,
                               size_t input_count, lw_tensor** outputs, size_t output_count,
                               double seconds, int (*is_cancelled)(void* host), void* host) {
  return RunInto(outputs, output_count,
                 [&](std::pmr::memory_resource& memory, std::span<lw::Tensor> results) {
                   Need(session, "session")
                       ->value.Run(TensorsOf(inputs, input_count, memory), results,
                                   StoppingOptions(seconds, is_cancelled, host));
                 });
}

lw_status lw_session_run_allocating(const lw_session* session, const lw_tensor* const* inputs,
                                    size_t input_count, lw_allocate allocate, void* host) {
  return Guard([&] {
    std::vector<lw::Tensor> results(Need(session, "session")->outputs.size());
    session->value.Run(TensorsOf(inputs, input_count, *std::pmr::new_delete_resource()), results,
                       {.allocate_output = AllocatorOf(allocate, host)});
  });
}

lw_status lw_session_run_values(const lw_session* session, const lw_value* const* inputs,
                                size_t input_count, lw_value** outputs, size_t output_count,
                                double seconds, int (*is_cancelled)(void* host), void* host) {
  return Guard([&] {
    std::vector<lw::AnyValue> values;
    for (const lw_value* input : Array(inputs, input_count, "inputs"))
      values.push_back(ValueOrDefault(input));
    std::vector<lw::AnyValue> results(Array(outputs, output_count, "outputs").size());
    Need(session, "session")
        ->value.RunValues(values, results, StoppingOptions(seconds, is_cancelled, host));
    std::vector<std::unique_ptr<lw_value>> made(output_count);
    for (size_t i = 0; i < output_count; ++i) {
      if (!results[i].is_absent()) made[i] = std::make_unique<lw_value>(std::move(results[i]));
    }
    for (size_t i = 0; i < output_count; ++i) outputs[i] = made[i].release();
  });
}

void lw_session_trim(const lw_session* session) {
  if (session) session->value.trim();
}

lw_status lw_check(const char* path, const lw_options* options, lw_report** report) {
  return Create(report, [&] { return Check(std::filesystem::path(Need(path, "path")), options); });
}

lw_status lw_check_bytes(const void* bytes, size_t size, const char* folder,
                         const lw_options* options, lw_report** report) {
  return Create(report, [&] { return Check(BytesOf(bytes, size, folder), options); });
}

lw_status lw_check_graph(const lw_graph* graph, const lw_options* options, lw_report** report) {
  return Create(report, [&] { return Check(Need(graph, "graph")->value, options); });
}

void lw_report_release(lw_report* report) { delete report; }

size_t lw_report_problem_count(const lw_report* report) {
  return report ? report->value.problems.size() : 0;
}

const char* lw_report_problem(const lw_report* report, size_t index) {
  return index < lw_report_problem_count(report) ? report->value.problems[index].c_str() : nullptr;
}

size_t lw_report_operator_count(const lw_report* report) {
  return report ? report->value.operators.size() : 0;
}

lw_status lw_report_operator(const lw_report* report, size_t index, lw_operator_use* use) {
  return Guard([&] {
    const size_t count = lw_report_operator_count(Need(report, "report"));
    if (index >= count)
      lw::FailArgument("the index ", index, " is out of range for ",
                       lw::Counted(count, "operator"));
    const lw::ModelReport::Use& found = report->value.operators[index];
    *Need(use, "use") = {found.domain.c_str(), found.name.c_str(), found.node_count,
                         static_cast<lw_operator_class>(found.operator_class), found.has_problem};
  });
}
