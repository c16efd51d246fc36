// The keys by which a node finds the model-local function that it calls.
#ifndef LANEWISE_PROTO_UTIL_H_
#define LANEWISE_PROTO_UTIL_H_

#include <concepts>
#include <string>
#include <string_view>

namespace lanewise {

// Identifies what a function computes, and one implementation of it. Treat both as opaque.
using FunctionSpecId = std::string;
using FunctionImplId = std::string;

// ONNX's own domain has two spellings, "ai.onnx" and "". This gives the second for both.
constexpr std::string_view NormalizeDomain(std::string_view domain) {
  return domain == "ai.onnx" ? std::string_view() : domain;
}

// "domain::op", followed by "::overload" if there is one. ONNX's Add is "::Add".
inline FunctionImplId GetFunctionImplId(const std::string& domain, const std::string& op,
                                        const std::string& overload) {
  FunctionImplId id(NormalizeDomain(domain));
  id.append("::").append(op);
  if (!overload.empty()) id.append("::").append(overload);
  return id;
}

// These describe ONNX's messages by their accessors, so that a host can pass those of its own ONNX
// build, whatever the namespace or protobuf version.
template <typename T>
concept OverloadedMessage = requires(const T& message) {
  { message.domain() } -> std::convertible_to<std::string_view>;
  { message.overload() } -> std::convertible_to<std::string_view>;
};

template <typename T>
concept NodeMessage = OverloadedMessage<T> && requires(const T& node) {
  { node.op_type() } -> std::convertible_to<std::string_view>;
};

// A node has a name() too, but it is a label and no key.
template <typename T>
concept FunctionMessage = OverloadedMessage<T> && !NodeMessage<T> && requires(const T& function) {
  { function.name() } -> std::convertible_to<std::string_view>;
};

template <FunctionMessage FunctionProto>
FunctionImplId GetFunctionImplId(const FunctionProto& function) {
  return GetFunctionImplId(std::string(function.domain()), std::string(function.name()),
                           std::string(function.overload()));
}

// Equals GetFunctionImplId of the function that `node` calls.
template <NodeMessage NodeProto>
FunctionImplId GetCalleeId(const NodeProto& node) {
  return GetFunctionImplId(std::string(node.domain()), std::string(node.op_type()),
                           std::string(node.overload()));
}

}  // namespace lanewise

#endif  // LANEWISE_PROTO_UTIL_H_
