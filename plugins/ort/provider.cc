#include "plugins/ort/provider.h"

#include <charconv>
#include <memory>

#include "plugins/ort/fused_node.h"
#include "plugins/ort/partition.h"

namespace lanewise::ort {
namespace {

size_t ParseOption(std::string_view name, std::string_view text, size_t least, size_t most) {
  size_t number = 0;
  const auto [end, failure] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (failure == std::errc() && end == text.data() + text.size() && number >= least &&
      number <= most)
    return number;
  throw Error(ErrorCode::kInvalidArgument, "the option " + Quoted(name) + " must be from " +
                                               std::to_string(least) + " to " +
                                               std::to_string(most) + ", not " + Quoted(text));
}

}  // namespace

Options ReadOptions(const OrtSessionOptions* session_options) {
  // ONNX Runtime files a provider's options among the session's entries, after this prefix.
  constexpr std::string_view kPrefix = "ep.lanewiseexecutionprovider.";
  OrtKeyValuePairs* entries = nullptr;
  Ort::ThrowOnError(Ort::GetApi().GetSessionOptionsConfigEntries(session_options, &entries));
  Options options{.concurrency_varies = true};
  std::optional<size_t> threads;
  for (const auto& [key, value] : Ort::KeyValuePairs(entries).GetKeyValuePairs()) {
    if (key == "session.set_denormal_as_zero") options.flush_to_zero = value == "1";
    if (key == "ep.context_enable" && value == "1")
      throw Error(ErrorCode::kUnsupported, "compiled models (ep.context_enable) are unsupported");
    if (!key.starts_with(kPrefix)) continue;
    const std::string name = key.substr(kPrefix.size());
    if (name == "isa") {
      options.isa = ParseIsa(value);
    } else if (name == "precision") {
      options.precision = ParsePrecision(value);
    } else if (name == "threads") {
      threads = ParseOption(name, value, 1, kMaxThreads);
    } else if (name == "winograd") {
      options.winograd = ParseOption(name, value, 0, 1) != 0;
    } else {
      throw Error(
          ErrorCode::kInvalidArgument,
          "unknown option " + Quoted(name) + "; there are isa, precision, threads and winograd");
    }
  }
  options.executor = std::make_shared<LentThreads>(threads);
  return options;
}

Provider::Provider(const Options& options)
    : OrtEp{},
      context_(options),
      threads_(std::static_pointer_cast<LentThreads>(options.executor)) {
  ort_version_supported = ORT_API_VERSION;
  GetName = [](const OrtEp*) noexcept { return kProviderName; };
  GetCapability = [](OrtEp* self, const OrtGraph* graph, OrtEpGraphSupportInfo* claims) noexcept {
    return StatusOf([&] { static_cast<Provider*>(self)->Claim(Ort::ConstGraph(graph), claims); });
  };
  Compile = [](OrtEp* self, const OrtGraph** fragments, const OrtNode** nodes, size_t count,
               OrtNodeComputeInfo** results, OrtNode**) noexcept {
    return StatusOf([&] {
      const auto& provider = *static_cast<Provider*>(self);
      std::vector<std::unique_ptr<FusedNode>> compiled(count);
      for (size_t i = 0; i < count; ++i) {
        compiled[i] = std::make_unique<FusedNode>(provider.context_, *provider.threads_,
                                                  Ort::ConstGraph(fragments[i]),
                                                  Ort::ConstNode(nodes[i]), provider.model_inputs_);
      }
      for (size_t i = 0; i < count; ++i) results[i] = compiled[i].release();
    });
  };
  ReleaseNodeComputeInfos = [](OrtEp*, OrtNodeComputeInfo** nodes, size_t count) noexcept {
    for (OrtNodeComputeInfo* node : std::span(nodes, count)) delete static_cast<FusedNode*>(node);
  };
}

void Provider::Claim(Ort::ConstGraph graph, OrtEpGraphSupportInfo* claims) {
  if (graph.GetParentNode() == nullptr) {
    for (const Ort::ConstValueInfo& input : graph.GetInputs())
      model_inputs_.insert(input.GetName());
  }
  // A Session has its own copy of the weights, so ONNX Runtime may free its one.
  const OrtNodeFusionOptions fusion{.ort_version_supported = ORT_API_VERSION,
                                    .drop_constant_initializers = true};
  for (const std::vector<const OrtNode*>& nodes : ChooseFragments(graph, backend_)) {
    Ort::ThrowOnError(Ort::GetEpApi().EpGraphSupportInfo_AddNodesToFuse(claims, nodes.data(),
                                                                        nodes.size(), &fusion));
  }
}

}  // namespace lanewise::ort
