#include "lanewise/c_api.h"

#include <array>
#include <cstdio>
#include <memory_resource>
#include <new>

#include "core/fail.h"
#include "lanewise/operator.h"
#include "lanewise/session.h"

namespace lw = lanewise;

struct lw_attributes {
  lw::Attributes value;
};
struct lw_context {
  lw::Context value;
};
struct lw_operator {
  lw::Operator value;
};
struct lw_options {
  lw::Options value;
};
struct lw_tensor {
  lw::Tensor value;
};
struct lw_value {
  lw::AnyValue value;
};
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

namespace {

static_assert(LW_INVALID_ARGUMENT == static_cast<int>(lw::ErrorCode::kInvalidArgument) &&
              LW_CANCELLED == static_cast<int>(lw::ErrorCode::kCancelled));

// A fixed buffer, so that reporting a lack of memory allocates nothing.
thread_local char last_error[2048];

lw_status Report(lw_status status, const char* message) {
  std::snprintf(last_error, sizeof(last_error), "%s", message);
  return status;
}

template <class Action>
lw_status Guard(const Action& action) noexcept {
  try {
    action();
    return LW_OK;
  } catch (const lw::Error& error) {
    return Report(static_cast<lw_status>(error.code()), error.what());
  } catch (const std::bad_alloc&) {
    return Report(LW_OUT_OF_MEMORY, "out of memory");
  } catch (const std::exception& error) {
    return Report(LW_INTERNAL_ERROR, error.what());
  } catch (...) {
    return Report(LW_INTERNAL_ERROR, "unknown exception");
  }
}

template <typename T>
T* Need(T* pointer, const char* name) {
  if (pointer == nullptr) lw::FailArgument("the argument '", name, "' is NULL");
  return pointer;
}

template <typename T>
std::span<T> Array(T* pointer, size_t count, const char* name) {
  return {count == 0 ? pointer : Need(pointer, name), count};
}

template <class Handle, class Make>
lw_status Create(Handle** result, const Make& make) {
  return Guard([&] {
    Need(result, "result");
    *result = new Handle(make());
  });
}

template <class Handle>
auto ValueOrDefault(const Handle* handle) {
  return handle != nullptr ? handle->value : decltype(handle->value)();
}

template <class Data>
lw_status Borrow(lw_type type, const int64_t* dims, size_t rank, Data* data, size_t bytes,
                 lw_tensor** tensor) {
  return Create(tensor, [&] {
    return lw::Tensor::Borrow(lw::ElementType{type}, Array(dims, rank, "dims"), data, bytes);
  });
}

template <class Change>
lw_status SetOption(lw_options* options, const Change& change) {
  return Guard([&] { change(Need(options, "options")->value); });
}

template <class Make>
lw_status SetAttribute(lw_attributes* attributes, const char* name, const Make& make) {
  return Guard(
      [&] { Need(attributes, "attributes")->value.insert_or_assign(Need(name, "name"), make()); });
}

template <typename T>
std::vector<T> Values(const T* values, size_t count) {
  const std::span<const T> span = Array(values, count, "values");
  return {span.begin(), span.end()};
}

class HostExecutor final : public lw::Executor {
 public:
  HostExecutor(lw_parallel_for parallel_for, void* host, size_t concurrency)
      : parallel_for_(parallel_for), host_(host), concurrency_(concurrency) {}

  size_t concurrency() const override { return concurrency_; }

  void ParallelFor(size_t count, const std::function<void(size_t)>& task) override {
    using Task = std::function<void(size_t)>;
    parallel_for_(
        host_, count, [](void* job, size_t index) { (*static_cast<Task*>(job))(index); },
        const_cast<Task*>(&task));
  }

 private:
  lw_parallel_for parallel_for_;
  void* host_;
  size_t concurrency_;
};

// Calls run(memory, results), and hands the caller those that it did not supply. With few operands,
// `memory` is the stack.
template <class Run>
lw_status RunInto(lw_tensor** outputs, size_t count, const Run& run) {
  return Guard([&] {
    std::array<std::byte, 4096> stack;
    std::pmr::monotonic_buffer_resource memory(stack.data(), stack.size());
    std::pmr::vector<lw::Tensor> results(&memory);
    results.reserve(count);
    for (const lw_tensor* output : Array(outputs, count, "outputs"))
      results.push_back(ValueOrDefault(output));
    run(memory, results);
    std::pmr::vector<std::unique_ptr<lw_tensor>> made(count, &memory);
    for (size_t i = 0; i < count; ++i) {
      if (outputs[i] == nullptr) made[i] = std::make_unique<lw_tensor>(std::move(results[i]));
    }
    for (size_t i = 0; i < count; ++i) {
      if (made[i]) outputs[i] = made[i].release();
    }
  });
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

const char* lw_version() { return lw::Version(); }

const char* lw_last_error() { return last_error; }

lw_status lw_tensor_create(lw_type type, const int64_t* dims, size_t rank, lw_tensor** tensor) {
  return Create(tensor,
                [&] { return lw::Tensor(lw::ElementType{type}, Array(dims, rank, "dims")); });
}

lw_status lw_tensor_borrow(lw_type type, const int64_t* dims, size_t rank, void* data, size_t bytes,
                           lw_tensor** tensor) {
  return Borrow(type, dims, rank, data, bytes, tensor);
}

lw_status lw_tensor_borrow_const(lw_type type, const int64_t* dims, size_t rank, const void* data,
                                 size_t bytes, lw_tensor** tensor) {
  return Borrow(type, dims, rank, data, bytes, tensor);
}

void lw_tensor_release(lw_tensor* tensor) { delete tensor; }

lw_type lw_tensor_type(const lw_tensor* tensor) {
  return tensor ? static_cast<lw_type>(tensor->value.type()) : 0;
}

size_t lw_tensor_rank(const lw_tensor* tensor) { return tensor ? tensor->value.rank() : 0; }

const int64_t* lw_tensor_dims(const lw_tensor* tensor) {
  return tensor ? tensor->value.shape().begin() : nullptr;
}

size_t lw_tensor_byte_size(const lw_tensor* tensor) {
  return tensor ? tensor->value.byte_size() : 0;
}

const void* lw_tensor_data(const lw_tensor* tensor) {
  return tensor ? tensor->value.data() : nullptr;
}

void* lw_tensor_mutable_data(lw_tensor* tensor) {
  return tensor && tensor->value.writable() ? tensor->value.mutable_data() : nullptr;
}

lw_status lw_value_create_tensor(const lw_tensor* tensor, lw_value** value) {
  return Create(value, [&] { return lw::AnyValue(Need(tensor, "tensor")->value); });
}

lw_status lw_value_create_sequence(const lw_tensor* const* tensors, size_t count,
                                   lw_value** value) {
  return Create(value, [&] {
    std::vector<lw::Tensor> sequence;
    for (const lw_tensor* tensor : Array(tensors, count, "tensors"))
      sequence.push_back(Need(tensor, "tensors[i]")->value);
    return lw::AnyValue(std::move(sequence));
  });
}

void lw_value_release(lw_value* value) { delete value; }

int lw_value_is_sequence(const lw_value* value) { return value && value->value.is_sequence(); }

size_t lw_value_tensor_count(const lw_value* value) {
  if (value == nullptr) return 0;
  return value->value.is_sequence() ? value->value.sequence().size() : 1;
}

lw_status lw_value_get_tensor(const lw_value* value, size_t index, lw_tensor** tensor) {
  return Create(tensor, [&] {
    const size_t count = lw_value_tensor_count(Need(value, "value"));
    if (index >= count)
      lw::FailArgument("the index ", index, " is out of range for ", lw::Counted(count, "tensor"));
    return value->value.is_sequence() ? value->value.sequence()[index] : value->value.tensor();
  });
}

lw_status lw_options_create(lw_options** options) {
  return Create(options, [] { return lw::Options(); });
}

void lw_options_release(lw_options* options) { delete options; }

lw_status lw_options_set_isa(lw_options* options, const char* isa) {
  return SetOption(options, [&](lw::Options& o) { o.isa = lw::ParseIsa(Need(isa, "isa")); });
}

lw_status lw_options_set_precision(lw_options* options, const char* precision) {
  return SetOption(options, [&](lw::Options& o) {
    o.precision = lw::ParsePrecision(Need(precision, "precision"));
  });
}

lw_status lw_options_set_threads(lw_options* options, size_t threads) {
  return SetOption(options, [&](lw::Options& o) { o.threads = threads; });
}

lw_status lw_options_set_flush_to_zero(lw_options* options, int enabled) {
  return SetOption(options, [&](lw::Options& o) { o.flush_to_zero = enabled != 0; });
}

lw_status lw_options_set_cache_bytes(lw_options* options, size_t bytes) {
  return SetOption(options, [&](lw::Options& o) { o.cache_bytes = bytes; });
}

lw_status lw_options_set_memory_limit(lw_options* options, size_t bytes) {
  return SetOption(options, [&](lw::Options& value) { value.memory_limit = bytes; });
}

lw_status lw_options_set_optimize(lw_options* options, int enabled) {
  return SetOption(options, [&](lw::Options& o) { o.optimize = enabled != 0; });
}

lw_status lw_options_set_cpu_features(lw_options* options, int enabled) {
  return SetOption(options, [&](lw::Options& o) { o.cpu_features = enabled != 0; });
}

lw_status lw_options_set_winograd(lw_options* options, int enabled) {
  return SetOption(options, [&](lw::Options& o) { o.winograd = enabled != 0; });
}

lw_status lw_options_set_confine_external_data(lw_options* options, int enabled) {
  return SetOption(options, [&](lw::Options& o) { o.confine_external_data = enabled != 0; });
}

lw_status lw_options_set_executor(lw_options* options, lw_parallel_for parallel_for, void* host,
                                  size_t concurrency) {
  return SetOption(options, [&](lw::Options& o) {
    o.executor =
        std::make_shared<HostExecutor>(Need(parallel_for, "parallel_for"), host, concurrency);
  });
}

lw_status lw_session_create(const char* path, const lw_options* options, lw_session** session) {
  return Create(session, [&] { return lw::Session(Need(path, "path"), ValueOrDefault(options)); });
}

lw_status lw_session_create_from_bytes(const void* bytes, size_t size, const char* folder,
                                       const lw_options* options, lw_session** session) {
  return Create(session, [&] {
    const lw::ModelBytes model{{Array(static_cast<const char*>(bytes), size, "bytes").data(), size},
                               folder ? folder : ""};
    return lw::Session(model, ValueOrDefault(options));
  });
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
                   std::pmr::vector<lw::Tensor> tensors(&memory);
                   tensors.reserve(input_count);
                   for (const lw_tensor* input : Array(inputs, input_count, "inputs"))
                     tensors.push_back(ValueOrDefault(input));
                   Need(session, "session")
                       ->value.Run(tensors, results, StoppingOptions(seconds, is_cancelled, host));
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

lw_status lw_context_create(const lw_options* options, lw_context** context) {
  return Create(context, [&] { return lw::Context(ValueOrDefault(options)); });
}

void lw_context_release(lw_context* context) { delete context; }

void lw_context_trim(const lw_context* context) {
  if (context) context->value.trim();
}

lw_status lw_attributes_create(lw_attributes** attributes) {
  return Create(attributes, [] { return lw::Attributes(); });
}

void lw_attributes_release(lw_attributes* attributes) { delete attributes; }

lw_status lw_attributes_set_int(lw_attributes* attributes, const char* name, int64_t value) {
  return SetAttribute(attributes, name, [&] { return value; });
}

lw_status lw_attributes_set_float(lw_attributes* attributes, const char* name, float value) {
  return SetAttribute(attributes, name, [&] { return value; });
}

lw_status lw_attributes_set_string(lw_attributes* attributes, const char* name, const char* value) {
  return SetAttribute(attributes, name, [&] { return std::string(Need(value, "value")); });
}

lw_status lw_attributes_set_ints(lw_attributes* attributes, const char* name, const int64_t* values,
                                 size_t count) {
  return SetAttribute(attributes, name, [&] { return Values(values, count); });
}

lw_status lw_attributes_set_floats(lw_attributes* attributes, const char* name, const float* values,
                                   size_t count) {
  return SetAttribute(attributes, name, [&] { return Values(values, count); });
}

lw_status lw_attributes_set_strings(lw_attributes* attributes, const char* name,
                                    const char* const* values, size_t count) {
  return SetAttribute(attributes, name, [&] {
    std::vector<std::string> strings;
    for (const char* value : Array(values, count, "values"))
      strings.emplace_back(Need(value, "values[i]"));
    return strings;
  });
}

lw_status lw_attributes_set_tensor(lw_attributes* attributes, const char* name,
                                   const lw_tensor* value) {
  return SetAttribute(attributes, name, [&] { return Need(value, "value")->value.Clone(); });
}

lw_status lw_operator_create(const lw_context* context, const char* name,
                             const lw_type* input_types, size_t input_count,
                             const lw_attributes* attributes, size_t output_count, int64_t opset,
                             lw_operator** op) {
  return Create(op, [&] {
    std::vector<lw::ElementType> types;
    for (const lw_type type : Array(input_types, input_count, "input_types"))
      types.push_back(lw::ElementType{type});
    return lw::Operator(Need(context, "context")->value, Need(name, "name"), types,
                        ValueOrDefault(attributes), output_count,
                        opset != 0 ? opset : lw::kNewestOnnxOpset);
  });
}

void lw_operator_release(lw_operator* op) { delete op; }

lw_status lw_operator_run(const lw_operator* op, const lw_tensor* const* inputs, size_t input_count,
                          lw_tensor** outputs, size_t output_count) {
  return RunInto(outputs, output_count,
                 [&](std::pmr::memory_resource& memory, std::span<lw::Tensor> results) {
                   std::pmr::vector<const lw::Tensor*> tensors(&memory);
                   tensors.reserve(input_count);
                   for (const lw_tensor* input : Array(inputs, input_count, "inputs"))
                     tensors.push_back(input ? &input->value : nullptr);
                   Need(op, "op")->value.Run(tensors, results);
                 });
}
