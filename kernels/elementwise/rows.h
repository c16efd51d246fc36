// The list of elementwise kernels, each of which computes
//
//   output[i] = f(inputs[0][i], ...)
//
// An operator has one row here, and a functor of the same name in a source file of this folder. Its
// table slots, registry entry, documentation, tests and benchmarks all come from the row.
//
// The caller passes operands of the types that the row's Form gives, with bools of 0 or 1. The
// output may be exactly one of the inputs, but may not overlap one otherwise.
#ifndef LANEWISE_KERNELS_ELEMENTWISE_ROWS_H_
#define LANEWISE_KERNELS_ELEMENTWISE_ROWS_H_

#include <array>
#include <cstdint>
#include <string_view>

#include "core/type_sets.h"

namespace lanewise {

enum class Form : uint8_t {
  kUnary,       // T -> T
  kBinary,      // T, T -> T
  kTernary,     // T, T, T -> T
  kPredicate,   // T -> bool
  kComparison,  // T, T -> bool
  kSelect,      // bool, T, T -> T
};

constexpr size_t InputCount(Form form) {
  if (form == Form::kUnary || form == Form::kPredicate) return 1;
  return form == Form::kTernary || form == Form::kSelect ? 3 : 2;
}

constexpr ElementType InputType(Form form, size_t input, ElementType type) {
  return form == Form::kSelect && input == 0 ? ElementType::kBool : type;
}

constexpr ElementType OutputType(Form form, ElementType type) {
  return form == Form::kComparison || form == Form::kPredicate ? ElementType::kBool : type;
}

// A float attribute that is handed to the kernel.
struct Parameter {
  std::string_view name;
  float fallback = 0;
};

using Parameters = std::array<float, 2>;

struct ElementwiseRow {
  std::string_view name;
  Form form;
  // The types T that the operator takes. The 16-bit floats among them compute in float32.
  TypeSet types;
  // The bound on the float32 error with FMA, in ULP. 0 means exact or correctly rounded.
  int max_ulp = 0;
  // Time per element, in multiples of Add's. Decides unrolling, and when threads pay.
  int cost = 1;
  std::array<Parameter, 2> parameters{};
  // What the kernel means by returning false.
  std::string_view fault{};
  // Set for a kernel that is a variant or a step of some operator, and not an operator itself.
  bool internal = false;

  constexpr Parameters defaults() const { return {parameters[0].fallback, parameters[1].fallback}; }
};

namespace rows {

using enum Form;
using enum ElementType;

constexpr ElementwiseRow Internal(ElementwiseRow row) {
  row.internal = true;
  return row;
}

inline constexpr ElementwiseRow kAll[] = {
    // clang-format off
    {"Add",       kBinary, kNumericTypes},
    {"Sub",       kBinary, kNumericTypes},
    {"Mul",       kBinary, kNumericTypes},
    {"Div",       kBinary, kNumericTypes, 0, 2, {}, "integer division by zero"},
    {"Neg",       kUnary,  kFloatTypes | kSignedTypes},
    {"Abs",       kUnary,  kNumericTypes},
    {"Sqrt",      kUnary,  kFloatTypes, 0, 2},
    {"Pow",       kBinary, kFloatTypes | kIndexTypes, 2, 8, {},
                           "integer zero to a negative power (division by zero)"},
    {"Exp",       kUnary,  kFloatTypes, 2, 2},
    {"Log",       kUnary,  kFloatTypes, 2, 3},
    {"Equal",     kComparison, kAllTypes},
    {"Greater",   kComparison, kNumericTypes},
    {"Less",      kComparison, kNumericTypes},
    {"Where",     kSelect, kAllTypes},
    {"Relu",      kUnary,  kFloatTypes | kSignedTypes},
    {"LeakyRelu", kUnary,  kFloatTypes, 1, 1, {{{"alpha", 0.01f}}}},
    {"Sigmoid",   kUnary,  kFloatTypes, 4, 3},
    {"Tanh",      kUnary,  kFloatTypes, 2, 3},
    {"Gelu",      kUnary,  kFloatTypes, 4, 4},

    {"Reciprocal", kUnary, kFloatTypes, 0, 2},
    {"Floor",     kUnary,  kFloatTypes},
    {"Ceil",      kUnary,  kFloatTypes},
    {"Round",     kUnary,  kFloatTypes},
    {"Sign",      kUnary,  kNumericTypes},
    {"Max",       kBinary, kNumericTypes},
    {"Min",       kBinary, kNumericTypes},
    {"Mod",       kBinary, kNumericTypes, 0, 3, {}, "integer division by zero"},

    {"GreaterOrEqual", kComparison, kNumericTypes},
    {"LessOrEqual",    kComparison, kNumericTypes},
    {"IsNaN",     kPredicate, kFloatTypes},
    {"IsInf",     kPredicate, kFloatTypes, 0, 1,
                              {{{"detect_negative", 1}, {"detect_positive", 1}}}},
    {"And",       kBinary, kBoolType},
    {"Or",        kBinary, kBoolType},
    {"Xor",       kBinary, kBoolType},
    {"Not",       kUnary,  kBoolType},
    {"BitwiseAnd", kBinary, kIntegerTypes},
    {"BitwiseOr",  kBinary, kIntegerTypes},
    {"BitwiseXor", kBinary, kIntegerTypes},
    {"BitwiseNot", kUnary,  kIntegerTypes},
    {"BitShift",   kBinary, kIntegerTypes},

    {"Sin",       kUnary,  kFloatTypes, 2, 3},
    {"Cos",       kUnary,  kFloatTypes, 2, 3},
    {"Tan",       kUnary,  kFloatTypes, 4, 3},
    {"Asin",      kUnary,  kFloatTypes, 4, 3},
    {"Acos",      kUnary,  kFloatTypes, 4, 3},
    {"Atan",      kUnary,  kFloatTypes, 4, 3},
    {"Sinh",      kUnary,  kFloatTypes, 4, 3},
    {"Cosh",      kUnary,  kFloatTypes, 4, 3},
    {"Asinh",     kUnary,  kFloatTypes, 4, 5},
    {"Acosh",     kUnary,  kFloatTypes, 4, 4},
    {"Atanh",     kUnary,  kFloatTypes, 4, 4},
    {"Expm1",     kUnary,  kFloatTypes, 4, 3},
    {"Log1p",     kUnary,  kFloatTypes, 4, 3},
    {"Erf",       kUnary,  kFloatTypes, 2, 4},

    {"PRelu",     kBinary, kWideTypes},
    {"Elu",       kUnary,  kFloatTypes, 4, 2, {{{"alpha", 1}}}},
    {"Selu",      kUnary,  kFloatTypes, 4, 2, {{{"alpha", 1.67326319f}, {"gamma", 1.05070102f}}}},
    {"Celu",      kUnary,  kFloatTypes, 4, 3, {{{"alpha", 1}}}},
    {"Softplus",  kUnary,  kFloatTypes, 4, 4},
    {"Softsign",  kUnary,  kFloatTypes, 4, 2},
    {"Mish",      kUnary,  kFloatTypes, 4, 4},
    {"Swish",     kUnary,  kFloatTypes, 4, 3, {{{"alpha", 1}}}},
    {"HardSigmoid", kUnary, kFloatTypes, 1, 1, {{{"alpha", 0.2f}, {"beta", 0.5f}}}},
    {"HardSwish", kUnary,  kFloatTypes, 4},
    {"ThresholdedRelu", kUnary, kFloatTypes, 0, 1, {{{"alpha", 1}}}},

    Internal({"Copy",        kUnary,   kAllTypes}),
    Internal({"GeluTanh",    kUnary,   kFloatTypes, 6, 4}),
    Internal({"ShrinkFloat", kUnary,   kIeeeTypes, 1, 1, {{{"bias", 0}, {"lambd", 0.5f}}}}),
    // Takes (x, low, high).
    Internal({"Clamp",       kTernary, kFloatTypes}),
    // BitShift's own kernel shifts left, and Mod's gives the divisor's sign.
    Internal({"ShiftRight",  kBinary,  kIntegerTypes}),
    Internal({"Fmod",        kBinary,  kNumericTypes, 0, 3, {}, "integer division by zero"}),
    Internal({"PowThree",    kUnary,   kFloatTypes, 2}),
    Internal({"PowHalf",     kUnary,   kFloatTypes, 0, 2}),
    // The wrapping power for an exponent that may not fit int64.
    Internal({"PowUnsigned", kBinary,  TypeSet{kUint64}, 0, 8}),
    // Takes (power, base, exponent), and gives a float64 power the base's sign if the exponent is odd.
    Internal({"CopySignIfOdd", kTernary, TypeSet{kUint64}}),
    // clang-format on
};

}  // namespace rows

// The row called `name`, or null.
constexpr const ElementwiseRow* FindRow(std::string_view name) {
  for (const ElementwiseRow& row : rows::kAll) {
    if (row.name == name) return &row;
  }
  return nullptr;
}

}  // namespace lanewise

#endif  // LANEWISE_KERNELS_ELEMENTWISE_ROWS_H_
