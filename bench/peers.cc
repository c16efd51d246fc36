// SLEEF's and oneDNN's kernels on the same buffers as ours, where they are installed.
#include <dlfcn.h>

#include "bench/suites.h"
#include "core/fail.h"

#ifdef LANEWISE_HAS_ONEDNN
#include <dnnl.hpp>
#endif
#ifdef __x86_64__
#include <immintrin.h>
#endif

namespace lanewise::bench {
namespace {

// Times make(x, y, count)() at each footprint.
template <class Make>
void RegisterUnary(std::string_view op, const std::string& implementation, Make make) {
  for (const Footprint& footprint : kFootprints) {
    Register(
        Text(op, "/float32/", implementation, "/", footprint.name), [=](benchmark::State& state) {
          Tensor x = Sample(ElementType::kFloat32, {footprint.bytes / 4});
          Tensor y(x.type(), x.shape());
          Measure(
              state, 2 * x.byte_size(),
              make(x.mutable_values<float>().data(), y.mutable_values<float>().data(), x.size()));
        });
  }
}

#ifdef __x86_64__
[[gnu::target("avx2")]] void MapAvx2(void* function, const float* x, float* y, size_t count) {
  const auto f = reinterpret_cast<__m256 (*)(__m256)>(function);
  for (size_t i = 0; i < count; i += 8) _mm256_store_ps(y + i, f(_mm256_load_ps(x + i)));
}

[[gnu::target("avx512f")]] void MapAvx512(void* function, const float* x, float* y, size_t count) {
  const auto f = reinterpret_cast<__m512 (*)(__m512)>(function);
  for (size_t i = 0; i < count; i += 16) _mm512_store_ps(y + i, f(_mm512_load_ps(x + i)));
}

// SLEEF's functions are looked up with dlsym, since its header declares those of an ISA only if the
// whole file is compiled for that ISA.
void RegisterSleef() {
  void* library = dlopen("libsleef.so.3", RTLD_NOW);
  constexpr std::pair<std::string_view, std::string_view> kFunctions[] = {
      {"Exp", "exp"}, {"Log", "log"}, {"Tanh", "tanh"}, {"Sin", "sin"},
      {"Cos", "cos"}, {"Tan", "tan"}, {"Erf", "erf"},   {"Atan", "atan"}};
  for (const Isa isa : AvailableIsas()) {
    if (library == nullptr || isa < Isa::kAvx2) continue;
    const bool wide = isa == Isa::kAvx512;
    for (const auto& [op, name] : kFunctions) {
      // SLEEF's suffixes for error bounds of 1 and 3.5 ULP.
      for (const std::string_view bound : {"u10", "u35"}) {
        void* function = dlsym(
            library,
            Text("Sleef_", name, wide ? "f16_" : "f8_", bound, wide ? "avx512f" : "avx2").c_str());
        if (function == nullptr) continue;
        RegisterUnary(op, Text("sleef-", bound, "-", isa),
                      [=](const float* x, float* y, size_t count) {
                        return [=] { (wide ? MapAvx512 : MapAvx2)(function, x, y, count); };
                      });
      }
    }
  }
}
#endif

#ifdef LANEWISE_HAS_ONEDNN
void RegisterOneDnn() {
  using enum dnnl::algorithm;
  constexpr std::pair<std::string_view, dnnl::algorithm> kFunctions[] = {
      {"Exp", eltwise_exp},          {"Log", eltwise_log},       {"Tanh", eltwise_tanh},
      {"Sigmoid", eltwise_logistic}, {"Gelu", eltwise_gelu_erf}, {"Mish", eltwise_mish}};
  for (const auto& function : kFunctions) {
    RegisterUnary(
        function.first, "onednn", [algorithm = function.second](float* x, float* y, size_t count) {
          const dnnl::engine engine(dnnl::engine::kind::cpu, 0);
          const dnnl::memory::desc layout({static_cast<int64_t>(count)},
                                          dnnl::memory::data_type::f32,
                                          dnnl::memory::format_tag::a);
#if DNNL_VERSION_MAJOR >= 3
          const dnnl::eltwise_forward primitive(
              {engine, dnnl::prop_kind::forward_inference, algorithm, layout, layout, 0, 0});
#else
      const dnnl::eltwise_forward primitive({{dnnl::prop_kind::forward_inference, algorithm, layout}, engine});
#endif
          const std::unordered_map<int, dnnl::memory> buffers = {
              {DNNL_ARG_SRC, {layout, engine, x}}, {DNNL_ARG_DST, {layout, engine, y}}};
          return [=, stream = dnnl::stream(engine)] { primitive.execute(stream, buffers); };
        });
  }
  for (const int64_t size : kSquareSizes) {
    Register(Text("Square/float32/onednn/", size), [=](benchmark::State& state) {
      const Tensor a = Sample(ElementType::kFloat32, {size, size});
      const Tensor b = a.Clone();
      Tensor c = a.Clone();
      MeasureProduct(state, std::nullopt, size * size * size, [&] {
        dnnl::sgemm('N', 'N', size, size, size, 1, a.values<float>().data(), size,
                    b.values<float>().data(), size, 0, c.mutable_values<float>().data(), size);
      });
    });
  }
}
#endif

}  // namespace

void RegisterPeers() {
#ifdef __x86_64__
  RegisterSleef();
#endif
#ifdef LANEWISE_HAS_ONEDNN
  RegisterOneDnn();
#endif
}

}  // namespace lanewise::bench
