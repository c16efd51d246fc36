// What the handles of the C interface hold, and what its functions share.
#ifndef LANEWISE_RUNTIME_C_HANDLES_H_
#define LANEWISE_RUNTIME_C_HANDLES_H_

#include <array>
#include <memory_resource>
#include <optional>

#include "core/fail.h"
#include "lanewise/c_api.h"
#include "lanewise/lanewise.h"

struct lw_attributes {
  lanewise::Attributes value;
};
struct lw_context {
  explicit lw_context(const lanewise::Options& chosen) : value(chosen), options(chosen) {}

  lanewise::Context value;
  lanewise::Options options;
};
struct lw_graph {
  lanewise::GraphBuilder value;
};
struct lw_options {
  lanewise::Options value;
  std::optional<lw_context> context{};
  std::vector<lanewise::CustomOperator> custom_operators{};
};
struct lw_tensor {
  lanewise::Tensor value;
};
struct lw_value {
  lanewise::AnyValue value;
};

namespace lanewise::c {

// In a catch block: keeps the exception's message for lw_last_error, and gives its status.
lw_status ReportException() noexcept;

template <class Action>
lw_status Guard(const Action& action) noexcept {
  try {
    action();
    return LW_OK;
  } catch (...) {
    return ReportException();
  }
}

// Throws what a host's callback has reported with lw_fail, unless `status` is LW_OK.
void ThrowUnlessOk(lw_status status);

template <typename T>
T* Need(T* pointer, const char* name) {
  if (pointer == nullptr) FailArgument("the argument '", name, "' is NULL");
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

// Calls run(memory, results), and hands the caller those that it did not supply. With few operands,
// `memory` is the stack.
template <class Run>
lw_status RunInto(lw_tensor** outputs, size_t count, const Run& run) {
  return Guard([&] {
    std::array<std::byte, 4096> stack;
    std::pmr::monotonic_buffer_resource memory(stack.data(), stack.size());
    std::pmr::vector<Tensor> results(&memory);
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

// The allocator that asks the host.
OutputAllocator AllocatorOf(lw_allocate allocate, void* host);

}  // namespace lanewise::c

#endif  // LANEWISE_RUNTIME_C_HANDLES_H_
