// The elementwise kernels of quantised and narrow types. A code is a value as it is stored.
#ifndef LANEWISE_KERNELS_QUANTIZED_QUANTIZE_KERNELS_H_
#define LANEWISE_KERNELS_QUANTIZED_QUANTIZE_KERNELS_H_

#include <cstddef>
#include <cstdint>

#include "kernels/elementwise/elementwise_kernels.h"
#include "kernels/quantized/integer_kernels.h"

namespace lanewise {

// The attachment of the kernels that combine two tensors of bytes, a and b, as stored:
//
//   add       result = coding(round(a * a_factor + b * b_factor + shift))
//   multiply  result = coding(round((a - a_zero_point) * (b - b_zero_point) * a_factor))
//
// No factor is above kLargestFactor in magnitude.
struct ByteArithmetic {
  // The terms of a sum cancel, so their rounding errors must be small beside a step.
  static constexpr double kLargestFactor = 256;

  float a_factor = 0;
  float b_factor = 0;
  float shift = 0;
  float a_zero_point = 0;
  float b_zero_point = 0;
  ByteCoding coding{};
};

// The least and the greatest of some floats and 0. A NaN takes the side of its sign.
struct Extremes {
  float least = 0;
  float greatest = 0;
};

struct QuantizeKernels {
  // (x, scale, zero point) in float32, to saturate(round(x / scale) + zero point) in an integer
  // type of 8 or 16 bits. Ties go to even, and NaN gives the lowest code.
  ByType<ElementwiseFn> quantize;
  // (code, scale, zero point) to (code - zero point) * scale. All but the code are float32.
  ByType<ElementwiseFn> dequantize;
  ByType<ElementwiseFn> add;
  ByType<ElementwiseFn> multiply;
  // Replaces each byte with its entry in the attachment, which has 256.
  ElementwiseFn look_up;
  Extremes (*find_extremes)(const float* values, size_t count);
};

// A float of 8 bits or fewer, with a sign and subnormals. The attachment of its kernels.
struct Minifloat {
  int mantissa_bits;
  int exponent_bias;
  int32_t sign_bit;
  // The highest finite code, without the sign. Those above it are infinity or NaN.
  int32_t largest;
  // What a positive NaN becomes. It is `sign_bit` in a format that has NaN in place of -0.
  int32_t nan;
  bool has_infinity = false;
  bool has_nan = true;
};

// The second parameter of `encode_exponent`. The order is that of Cast's choices.
enum class ExponentRounding : uint8_t { kUp, kDown, kNearest };

// These hold each code in the low bits of its own byte.
struct NarrowKernels {
  // To and from float32. The first parameter of an encoder says whether it saturates.
  ElementwiseFn decode_minifloat;
  ElementwiseFn encode_minifloat;
  // The same for float8e8m0, which has only an exponent.
  ElementwiseFn decode_exponent;
  ElementwiseFn encode_exponent;
  // To and from a stream of 2, 4 or 6 bits for each code, which fills bytes from their lowest bit.
  // Packing ignores a code's higher bits, and clears the rest of the last byte.
  void (*unpack)(const uint8_t* stream, size_t bits, size_t count, uint8_t* codes);
  void (*pack)(const uint8_t* codes, size_t bits, size_t count, uint8_t* stream);
};

}  // namespace lanewise

#endif  // LANEWISE_KERNELS_QUANTIZED_QUANTIZE_KERNELS_H_
