// One row for each elementwise operator. Its table slots, registry entry, documentation, tests and
// benchmarks all come from the row.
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
  TypeHistory types;
  // The bound on the float32 error with FMA, in ULP. 0 means exact or correctly rounded.
  int max_ulp = 0;
  // Time per element, in multiples of Add's. Decides unrolling, and when threads pay.
  int cost = 1;
  std::array<Parameter, 2> parameters{};
  // What the kernel means by returning false.
  std::string_view fault{};
  // A variant or a step of some operator, and none itself.
  bool internal = false;

  constexpr Parameters defaults() const { return {parameters[0].fallback, parameters[1].fallback}; }
};

namespace rows {

using enum Form;
using enum ElementType;

inline constexpr TypeHistory kArithmetic{
    {7, kWideTypes - kBFloat16Type}, {13, kWideTypes}, {14, kNumericTypes}};
inline constexpr TypeHistory kOrdered{
    {7, kIeeeTypes}, {9, kNumericTypes - kBFloat16Type}, {13, kNumericTypes}};
inline constexpr TypeHistory kFloats13 = BFloat16From(13, 6, kFloatTypes);

constexpr TypeHistory Floats22(int64_t since) { return BFloat16From(22, since, kFloatTypes); }
inline constexpr TypeHistory kMinMax{
    {6, kIeeeTypes}, {12, kNumericTypes - kBFloat16Type}, {13, kNumericTypes}};

constexpr ElementwiseRow Internal(ElementwiseRow row) {
  row.internal = true;
  return row;
}

inline constexpr ElementwiseRow kAll[] = {
    // clang-format off
    {"Add",       kBinary, kArithmetic},
    {"Sub",       kBinary, kArithmetic},
    {"Mul",       kBinary, kArithmetic},
    {"Div",       kBinary, kArithmetic, 0, 2, {}, "integer division by zero"},
    {"Neg",       kUnary,  BFloat16From(13, 6, kFloatTypes | kSignedTypes)},
    {"Abs",       kUnary,  BFloat16From(13, 6, kNumericTypes)},
    {"Sqrt",      kUnary,  kFloats13, 0, 2},
    {"Pow",       kBinary, {{7, kIeeeTypes}, {12, kIeeeTypes | kIndexTypes}, {13, kFloatTypes | kIndexTypes}},
                           2, 8, {}, "integer zero to a negative power (division by zero)"},
    {"Exp",       kUnary,  kFloats13, 2, 2},
    {"Log",       kUnary,  kFloats13, 2, 3},
    {"Equal",     kComparison, {{7, kIndexTypes | kBoolType}, {11, kAllTypes - kBFloat16Type}, {13, kAllTypes}}},
    {"Greater",   kComparison, kOrdered},
    {"Less",      kComparison, kOrdered},
    {"Where",     kSelect, BFloat16From(16, 9, kAllTypes)},
    {"Relu",      kUnary,  {{6, kIeeeTypes}, {13, kFloatTypes}, {14, kFloatTypes | kSignedTypes}}},
    {"LeakyRelu", kUnary,  BFloat16From(16, 6, kFloatTypes), 1, 1, {{{"alpha", 0.01f}}}},
    {"Sigmoid",   kUnary,  kFloats13, 4, 3},
    {"Tanh",      kUnary,  kFloats13, 2, 3},
    {"Gelu",      kUnary,  {{20, kFloatTypes}}, 4, 4},

    {"Reciprocal", kUnary, kFloats13, 0, 2},
    {"Floor",     kUnary,  kFloats13},
    {"Ceil",      kUnary,  kFloats13},
    {"Round",     kUnary,  Floats22(11)},
    {"Sign",      kUnary,  BFloat16From(13, 9, kNumericTypes)},
    {"Max",       kBinary, kMinMax},
    {"Min",       kBinary, kMinMax},
    {"Mod",       kBinary, BFloat16From(13, 10, kNumericTypes), 0, 3, {}, "integer division by zero"},

    {"GreaterOrEqual", kComparison, BFloat16From(16, 12, kNumericTypes)},
    {"LessOrEqual",    kComparison, BFloat16From(16, 12, kNumericTypes)},
    {"IsNaN",     kPredicate, BFloat16From(13, 9, kFloatTypes)},
    {"IsInf",     kPredicate, {{10, kFloatTypes - kHalfTypes}, {20, kFloatTypes}}, 0, 1,
                              {{{"detect_negative", 1}, {"detect_positive", 1}}}},
    {"And",       kBinary, {{7, kBoolType}}},
    {"Or",        kBinary, {{7, kBoolType}}},
    {"Xor",       kBinary, {{7, kBoolType}}},
    {"Not",       kUnary,  {{1, kBoolType}}},
    {"BitwiseAnd", kBinary, {{18, kIntegerTypes}}},
    {"BitwiseOr",  kBinary, {{18, kIntegerTypes}}},
    {"BitwiseXor", kBinary, {{18, kIntegerTypes}}},
    {"BitwiseNot", kUnary,  {{18, kIntegerTypes}}},
    {"BitShift",   kBinary, {{11, kUnsignedTypes}, {28, kIntegerTypes}}},

    {"Sin",       kUnary,  Floats22(7), 2, 3},
    {"Cos",       kUnary,  Floats22(7), 2, 3},
    {"Tan",       kUnary,  Floats22(7), 4, 3},
    {"Asin",      kUnary,  Floats22(7), 4, 3},
    {"Acos",      kUnary,  Floats22(7), 4, 3},
    {"Atan",      kUnary,  Floats22(7), 4, 3},
    {"Sinh",      kUnary,  Floats22(9), 4, 3},
    {"Cosh",      kUnary,  Floats22(9), 4, 3},
    {"Asinh",     kUnary,  Floats22(9), 4, 5},
    {"Acosh",     kUnary,  Floats22(9), 4, 4},
    {"Atanh",     kUnary,  Floats22(9), 4, 4},
    {"Erf",       kUnary,  {{9, kNumericTypes - kBFloat16Type}, {13, kFloatTypes}}, 2, 4},

    {"PRelu",     kBinary, {{7, kIeeeTypes}, {9, kWideTypes - kBFloat16Type}, {16, kWideTypes}}},
    {"Elu",       kUnary,  Floats22(6), 4, 2, {{{"alpha", 1}}}},
    {"Selu",      kUnary,  Floats22(6), 4, 2, {{{"alpha", 1.67326319f}, {"gamma", 1.05070102f}}}},
    {"Celu",      kUnary,  {{12, TypeSet{kFloat32}}, {28, kFloatTypes}}, 4, 3, {{{"alpha", 1}}}},
    {"Softplus",  kUnary,  Floats22(1), 4, 4},
    {"Softsign",  kUnary,  Floats22(1), 4, 2},
    {"Mish",      kUnary,  Floats22(18), 4, 4},
    {"Swish",     kUnary,  {{24, kFloatTypes}}, 4, 3, {{{"alpha", 1}}}},
    {"HardSigmoid", kUnary, Floats22(6), 1, 1, {{{"alpha", 0.2f}, {"beta", 0.5f}}}},
    {"HardSwish", kUnary,  Floats22(14), 4},
    {"ThresholdedRelu", kUnary, Floats22(10), 0, 1, {{{"alpha", 1}}}},

    Internal({"Copy",        kUnary,   kAllTypes}),
    Internal({"GeluTanh",    kUnary,   kFloatTypes, 6, 4}),
    Internal({"ShrinkFloat", kUnary,   kIeeeTypes, 1, 1, {{{"bias", 0}, {"lambd", 0.5f}}}}),
    // (x, low, high)
    Internal({"Clamp",       kTernary, kFloatTypes}),
    // BitShift's own kernel shifts left, and Mod's gives the divisor's sign.
    Internal({"ShiftRight",  kBinary,  kIntegerTypes}),
    Internal({"Fmod",        kBinary,  kNumericTypes, 0, 3, {}, "integer division by zero"}),
    Internal({"PowThree",    kUnary,   kFloatTypes, 2}),
    Internal({"PowHalf",     kUnary,   kFloatTypes, 0, 2}),
    // The wrapping power for an exponent that may not fit int64.
    Internal({"PowUnsigned", kBinary,  TypeSet{kUint64}, 0, 8}),
    // (power, base, exponent): gives a float64 power the base's sign if the exponent is odd.
    Internal({"CopySignIfOdd", kTernary, TypeSet{kUint64}}),
    // clang-format on
};

}  // namespace rows

// Null if there is none.
constexpr const ElementwiseRow* FindRow(std::string_view name) {
  for (const ElementwiseRow& row : rows::kAll) {
    if (row.name == name) return &row;
  }
  return nullptr;
}

}  // namespace lanewise

#endif  // LANEWISE_KERNELS_ELEMENTWISE_ROWS_H_
