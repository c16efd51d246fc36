// The C interface: options and contexts.
#include "runtime/c/handles.h"

namespace lw = lanewise;
using namespace lanewise::c;  // NOLINT(google-build-using-namespace)

namespace {

template <class Change>
lw_status SetOption(lw_options* options, const Change& change) {
  return Guard([&] { change(Need(options, "options")->value); });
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

}  // namespace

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

lw_status lw_options_set_context(lw_options* options, const lw_context* context) {
  return Guard([&] { Need(options, "options")->context = *Need(context, "context"); });
}

lw_status lw_context_create(const lw_options* options, lw_context** context) {
  return Create(context, [&] { return ValueOrDefault(options); });
}

void lw_context_release(lw_context* context) { delete context; }

void lw_context_trim(const lw_context* context) {
  if (context) context->value.trim();
}

size_t lw_context_memory_bytes(const lw_context* context) {
  return context ? context->value.memory_bytes() : 0;
}
