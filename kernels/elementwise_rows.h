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
  kComparison,  // T, T -> bool
  kSelect,      // bool, T, T -> T
};

constexpr size_t InputCount(Form form) {
  if (form == Form::kUnary) return 1;
  return form == Form::kTernary || form == Form::kSelect ? 3 : 2;
}

constexpr ElementType InputType(Form form, size_t input, ElementType type) {
  return form == Form::kSelect && input == 0 ? ElementType::kBool : type;
}

constexpr ElementType OutputType(Form form, ElementType type) {
  return form == Form::kComparison ? ElementType::kBool : type;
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
    // clang-format on

    {.name = "Copy", .form = kUnary, .types = kAllTypes, .internal = true},
    {.name = "GeluTanh",
     .form = kUnary,
     .types = kFloatTypes,
     .max_ulp = 6,
     .cost = 4,
     .internal = true},
    // The wrapping power for an exponent that may not fit int64.
    {.name = "PowUnsigned",
     .form = kBinary,
     .types = TypeSet{kUint64},
     .cost = 8,
     .internal = true},
    // (power, base, exponent): gives a float64 power the base's sign if the exponent is odd.
    {.name = "CopySignIfOdd", .form = kTernary, .types = TypeSet{kUint64}, .internal = true},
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
