// The table from which the element types' names, sizes and sets follow. Not for direct use.
#ifndef LANEWISE_DETAIL_TYPE_TABLE_H_
#define LANEWISE_DETAIL_TYPE_TABLE_H_

#include <cstdint>
#include <string_view>

namespace lanewise::detail {

// In the order in which types are listed. A Tensor cannot hold a type that is kLacking.
enum class TypeClass : uint8_t { kFloat, kSigned, kUnsigned, kBool, kNarrow, kLacking };

struct TypeRow {
  std::string_view name;
  TypeClass type_class = TypeClass::kLacking;
  uint8_t bits = 0;
  // Its name in Python's ml_dtypes, if NumPy lacks it.
  std::string_view ml_dtypes_name{};
};

// Indexed by ONNX's TensorProto.DataType code.
inline constexpr TypeRow kTypeTable[] = {
    {"undefined"},
    {"float32", TypeClass::kFloat, 32},
    {"uint8", TypeClass::kUnsigned, 8},
    {"int8", TypeClass::kSigned, 8},
    {"uint16", TypeClass::kUnsigned, 16},
    {"int16", TypeClass::kSigned, 16},
    {"int32", TypeClass::kSigned, 32},
    {"int64", TypeClass::kSigned, 64},
    {"string"},
    {"bool", TypeClass::kBool, 8},
    {"float16", TypeClass::kFloat, 16},
    {"float64", TypeClass::kFloat, 64},
    {"uint32", TypeClass::kUnsigned, 32},
    {"uint64", TypeClass::kUnsigned, 64},
    {"complex64"},
    {"complex128"},
    {"bfloat16", TypeClass::kFloat, 16, "bfloat16"},
    {"float8e4m3fn", TypeClass::kNarrow, 8, "float8_e4m3fn"},
    {"float8e4m3fnuz", TypeClass::kNarrow, 8, "float8_e4m3fnuz"},
    {"float8e5m2", TypeClass::kNarrow, 8, "float8_e5m2"},
    {"float8e5m2fnuz", TypeClass::kNarrow, 8, "float8_e5m2fnuz"},
    {"uint4", TypeClass::kNarrow, 4, "uint4"},
    {"int4", TypeClass::kNarrow, 4, "int4"},
    {"float4e2m1", TypeClass::kNarrow, 4, "float4_e2m1fn"},
    {"float8e8m0", TypeClass::kNarrow, 8, "float8_e8m0fnu"},
    {"uint2", TypeClass::kNarrow, 2, "uint2"},
    {"int2", TypeClass::kNarrow, 2, "int2"},
    {"float6e2m3", TypeClass::kNarrow, 6, "float6_e2m3fn"},
    {"float6e3m2", TypeClass::kNarrow, 6, "float6_e3m2fn"},
};

}  // namespace lanewise::detail

#endif  // LANEWISE_DETAIL_TYPE_TABLE_H_
