// What the rewrites of QDQ graphs know about QuantizeLinear and DequantizeLinear nodes. In such a
// graph every operator takes and gives floats, between a DequantizeLinear and a QuantizeLinear.
#ifndef LANEWISE_RUNTIME_REWRITES_QUANTIZED_VALUES_H_
#define LANEWISE_RUNTIME_REWRITES_QUANTIZED_VALUES_H_

#include <optional>
#include <string_view>
#include <variant>
#include <vector>

#include "core/type_sets.h"
#include "dispatch/quantized/quantization.h"
#include "runtime/rewrites/editor.h"

namespace lanewise {

// Whether it is that operator, in ONNX's domain or in com.microsoft.
bool IsQuantize(const FlatNode* node);
bool IsDequantize(const FlatNode* node);

// The constant scale and zero point that link a tensor of codes to one of float32.
struct Coding {
  ElementType type;
  ValueId scale;
  // May be kNoValue.
  ValueId zero_point;
  // Absent if one scale serves the whole tensor.
  std::optional<size_t> axis{};

  bool is_bytes() const { return kByteTypes.contains(type); }
};

// The Coding of one of those nodes, or why it has none.
std::variant<Coding, std::string_view> CodingOf(const Editor& editor, const FlatNode& node);

// Absent unless the coding is of bytes, with one scale that is positive and far from overflow.
std::optional<ByteQuantization> PerTensor(const Editor& editor, const Coding& coding);

// A float value, and the codes that it was dequantised from.
struct DequantizedValue {
  ValueId codes;
  Coding coding;
};

// The way from a float value to its codes: perhaps a Relu or a Clip, and then a QuantizeLinear.
struct QuantizedResult {
  std::vector<const FlatNode*> nodes;
  Coding coding;
  // Absent without a Relu or a Clip.
  std::optional<CodeRange> range;
};

// Absent unless nothing else reads the value, and the result's coding is PerTensor.
std::optional<QuantizedResult> FindQuantizedResult(const Editor& editor, ValueId value,
                                                   bool may_clamp);

}  // namespace lanewise

#endif  // LANEWISE_RUNTIME_REWRITES_QUANTIZED_VALUES_H_
