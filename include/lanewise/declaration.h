// How an operator is declared: its name, its types, and the relations between its values.
#ifndef LANEWISE_DECLARATION_H_
#define LANEWISE_DECLARATION_H_

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "lanewise/element_type.h"
#include "lanewise/export.h"

namespace lanewise {

// A choice among a node's inputs and outputs: Input(0) | Output(0).
struct Ports {
  // Bit i stands for position i, and the top bit for all from there on.
  uint32_t inputs = 0;
  uint32_t outputs = 0;

  constexpr bool has_input(size_t i) const { return ((inputs >> (i < 31 ? i : 31)) & 1) != 0; }
  constexpr bool has_output(size_t i) const { return ((outputs >> (i < 31 ? i : 31)) & 1) != 0; }
  friend constexpr Ports operator|(Ports a, Ports b) {
    return {a.inputs | b.inputs, a.outputs | b.outputs};
  }
};

constexpr Ports Input(size_t i) { return {.inputs = uint32_t{1} << i}; }
constexpr Ports Output(size_t i) { return {.outputs = uint32_t{1} << i}; }
constexpr Ports InputsFrom(size_t first) { return {.inputs = ~uint32_t{0} << first}; }
inline constexpr Ports kAllInputs = InputsFrom(0);
inline constexpr Ports kAllOutputs = {.outputs = ~uint32_t{0}};

struct TypeRelation {
  enum class Kind {
    // The ports have one element type, from `types` or, if that is empty, from the operator's.
    kSameElementType,
    // The outputs among the ports have the type that `attribute` gives as a code or by a tensor.
    // Without the attribute it is that of the input among the ports, or else the sole member of
    // `types`.
    kTypeFromAttribute,
    kSameShape,
    // For these three, the shape of the outputs among the ports follows from that of the inputs.
    kBroadcastShape,
    kMatMulShape,
    kReducedShape,
  };

  Kind kind;
  Ports ports;
  TypeSet types{};
  std::string_view attribute{};
  // The opset versions that it holds in.
  int64_t first_version = 0;
  int64_t last_version = INT64_MAX;
};

// "same_element_type(inputs, outputs)".
LANEWISE_API std::string ToString(const TypeRelation& relation);

// The sets that most operators share.
namespace relations {

using enum TypeRelation::Kind;

inline constexpr TypeRelation kBroadcastBinary[] = {
    {kSameElementType, kAllInputs | kAllOutputs},
    {kBroadcastShape, kAllInputs | kAllOutputs},
};
inline constexpr TypeRelation kElementwise[] = {
    {kSameElementType, kAllInputs | kAllOutputs},
    {kSameShape, Input(0) | Output(0)},
};
inline constexpr TypeRelation kMatMulBinary[] = {
    {kSameElementType, kAllInputs | kAllOutputs},
    {kMatMulShape, kAllInputs | kAllOutputs},
};
inline constexpr TypeRelation kReduceAxis[] = {
    {kSameElementType, Input(0) | Output(0)},
    {kSameElementType, Input(1), {ElementType::kInt64}},
    {kReducedShape, kAllInputs | kAllOutputs},
};
// The data keeps its type and changes its shape. Further inputs are lists of int64.
inline constexpr TypeRelation kUnarySameElement[] = {
    {kSameElementType, Input(0) | kAllOutputs},
    {kSameElementType, InputsFrom(1), {ElementType::kInt64}},
};
inline constexpr TypeRelation kComparison[] = {
    {kSameElementType, kAllInputs},
    {kSameElementType, kAllOutputs, {ElementType::kBool}},
    {kBroadcastShape, kAllInputs | kAllOutputs},
};
inline constexpr TypeRelation kSelect[] = {
    {kSameElementType, InputsFrom(1) | kAllOutputs},
    {kSameElementType, Input(0), {ElementType::kBool}},
    {kBroadcastShape, kAllInputs | kAllOutputs},
};
inline constexpr TypeRelation kConvert[] = {
    {kSameElementType, Input(0)},
    {kSameElementType, Output(0)},
    {kTypeFromAttribute, Output(0), {}, "to"},
    {kSameShape, Input(0) | Output(0)},
};

}  // namespace relations

// How many inputs or outputs a node may have. Those from `min` on are optional, and may be left
// unnamed unless the operator is variadic and requires one.
struct Arity {
  static constexpr size_t kVariadic = SIZE_MAX;

  size_t min = 1;
  size_t max = min;
};

struct LANEWISE_LAYOUT(2) OperatorDeclaration {
  std::string_view name;
  TypeHistory types = TypeSet();
  std::span<const TypeRelation> relations{};
  Arity inputs{};
  Arity outputs{};

  // The oldest opset version that a model using the operator may import.
  constexpr int64_t since() const { return types.since(); }
};

struct LANEWISE_LAYOUT(2) OpsetDeclaration {
  std::string_view name;
  std::string_view domain;
  // Numbers this list of operators. It is no ONNX opset version.
  int64_t version = 1;
  std::span<const OperatorDeclaration> ops;

  // Null if the operator is not in this list.
  constexpr const OperatorDeclaration* Find(std::string_view op_name) const {
    for (const OperatorDeclaration& op : ops) {
      if (op.name == op_name) return &op;
    }
    return nullptr;
  }
};

}  // namespace lanewise

#endif  // LANEWISE_DECLARATION_H_
