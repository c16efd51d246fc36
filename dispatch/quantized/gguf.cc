#include "dispatch/quantized/gguf.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstring>

#include "core/memory.h"
#include "dispatch/elementwise/block_caster.h"
#include "dispatch/quantized/gguf_codebooks.h"

namespace lanewise {

// The fields of one block, by their offsets in bytes.
class GgufBlock {
 public:
  GgufBlock(const uint8_t* bytes, const BlockCaster& from_half)
      : bytes_(bytes), from_half_(from_half) {}

  int operator[](size_t offset) const { return bytes_[offset]; }
  int Signed(size_t offset) const { return Read<int8_t>(offset); }

  template <typename T>
  T Read(size_t offset) const {
    T field;
    std::memcpy(&field, bytes_ + offset, sizeof(field));
    return field;
  }

  float FromHalf(uint16_t bits) const {
    float value = 0;
    from_half_(&bits, 1, &value);
    return value;
  }
  float Half(size_t offset) const { return FromHalf(Read<uint16_t>(offset)); }

  // Code i of an array of codes of kBits bits. The first kRun codes are in the lowest bits of kRun
  // bytes, the next kRun in the bits above those, and so on until the bytes are full.
  template <size_t kBits, size_t kRun = 1>
  int Code(size_t offset, size_t i) const {
    constexpr size_t kPerByte = 8 / kBits;
    const uint8_t byte = bytes_[offset + i / (kPerByte * kRun) * kRun + i % kRun];
    return (byte >> (i / kRun % kPerByte * kBits)) & ((1 << kBits) - 1);
  }

 private:
  const uint8_t* bytes_;
  const BlockCaster& from_half_;
};

namespace gguf {
namespace {

using Block = const GgufBlock&;

constexpr int8_t kIq4Levels[] = {-127, -104, -83, -65, -49, -35, -22, -10,
                                 1,    13,   25,  38,  53,  69,  89,  113};
// Twice the values of float4e2m1.
constexpr int8_t kFp4Levels[] = {0, 1, 2, 3, 4, 6, 8, 12, 0, -1, -2, -3, -4, -6, -8, -12};

// values[i] = scale(i / kPart) * level(i), for kCount values in parts that share a scale.
template <size_t kCount, size_t kPart = kCount, class Scale, class Level>
void Scaled(float* values, const Scale& scale, const Level& level) {
  for (size_t part = 0; part < kCount / kPart; ++part) {
    const float factor = scale(part);
    for (size_t i = part * kPart; i < (part + 1) * kPart; ++i)
      values[i] = factor * static_cast<float>(level(i));
  }
}

// The same with one scale, which is the float16 at `offset`.
template <size_t kCount, class Level>
void ScaledByHalf(Block b, size_t offset, float* values, const Level& level) {
  Scaled<kCount>(values, [&](size_t) { return b.Half(offset); }, level);
}

// The same for 256 values, where each part's scale is a multiple of `unit`.
template <size_t kPart, class Multiple, class Level>
void ScaledInParts(float unit, float* values, const Multiple& multiple, const Level& level) {
  Scaled<256, kPart>(
      values, [&](size_t part) { return unit * static_cast<float>(multiple(part)); }, level);
}

template <size_t kPart, class Multiple>
void SubtractMinima(float unit, float* values, const Multiple& multiple) {
  for (size_t i = 0; i < 256; ++i) values[i] -= unit * static_cast<float>(multiple(i / kPart));
}

// Q4_0, Q4_1, Q5_0 and Q5_1.
template <size_t kBits, bool kHasMinimum>
void DecodeSmall(Block b, float* values) {
  constexpr size_t kCodes = kHasMinimum ? 4 : 2;
  ScaledByHalf<32>(b, 0, values, [&](size_t i) {
    const int code = kBits == 4 ? b.Code<4, 16>(kCodes, i)
                                : b.Code<4, 16>(kCodes + 4, i) | b.Code<1>(kCodes, i) << 4;
    return kHasMinimum ? code : code - (1 << (kBits - 1));
  });
  if constexpr (kHasMinimum) {
    const float minimum = b.Half(2);
    for (size_t i = 0; i < 32; ++i) values[i] += minimum;
  }
}

template <size_t kCodes>
void DecodeQ8(Block b, float* values) {
  ScaledByHalf<32>(b, 0, values, [&](size_t i) { return b.Signed(kCodes + i); });
}

void DecodeQ2K(Block b, float* values) {
  ScaledInParts<16>(
      b.Half(80), values, [&](size_t part) { return b[part] & 15; },
      [&](size_t i) { return b.Code<2, 32>(16, i); });
  SubtractMinima<16>(b.Half(82), values, [&](size_t part) { return b[part] >> 4; });
}

void DecodeQ3K(Block b, float* values) {
  ScaledInParts<16>(
      b.Half(108), values,
      [&](size_t part) { return (b.Code<4, 8>(96, part) | b.Code<2, 4>(104, part) << 4) - 32; },
      [&](size_t i) { return (b.Code<2, 32>(32, i) | b.Code<1, 32>(0, i) << 2) - 4; });
}

// Q4_K and Q5_K.
template <size_t kBits>
void DecodeK(Block b, float* values) {
  // Scales (0) and minima (1) have 6 bits. The last four of each borrow the top bits of the first.
  const auto multiple = [&](size_t which, size_t part) {
    const size_t first = 4 + 4 * which;
    if (part < 4) return b[first + part] & 63;
    return ((b[8 + part] >> (4 * which)) & 15) | (b[first + part - 4] >> 6) << 4;
  };
  ScaledInParts<32>(
      b.Half(0), values, [&](size_t part) { return multiple(0, part); },
      [&](size_t i) {
        return kBits == 4 ? b.Code<4, 32>(16, i) : b.Code<4, 32>(48, i) | b.Code<1, 32>(16, i) << 4;
      });
  SubtractMinima<32>(b.Half(2), values, [&](size_t part) { return multiple(1, part); });
}

void DecodeQ6K(Block b, float* values) {
  ScaledInParts<16>(
      b.Half(208), values, [&](size_t part) { return b.Signed(192 + part); },
      [&](size_t i) { return (b.Code<4, 64>(0, i) | b.Code<2, 32>(128, i) << 4) - 32; });
}

void DecodeQ8K(Block b, float* values) {
  Scaled<256>(
      values, [&](size_t) { return b.Read<float>(0); }, [&](size_t i) { return b.Signed(4 + i); });
}

// The level of element i, in the row of a codebook that holds kWidth of them.
template <size_t kWidth>
int Level(const int8_t* levels, uint16_t row, size_t i) {
  constexpr size_t kBits = 16 / kWidth;
  return levels[(row >> (i % kWidth * kBits)) & ((1 << kBits) - 1)];
}

// The sign of element i, from 7 bits for each 8 elements. The eighth makes their parity even.
int SignWithParity(uint32_t bits, size_t i) {
  bits &= 127;
  return (i % 8 == 7 ? std::popcount(bits) & 1 : static_cast<int>(bits >> (i % 8)) & 1) != 0 ? -1
                                                                                             : 1;
}

int SignAt(Block b, size_t offset, size_t i) { return 1 - 2 * b.Code<1>(offset, i); }

void DecodeIq2Xxs(Block b, float* values) {
  const auto extras = [&](size_t part) { return b.Read<uint32_t>(6 + 8 * part); };
  ScaledInParts<32>(
      b.Half(0) / 8, values, [&](size_t part) { return 1 + 2 * (extras(part) >> 28); },
      [&](size_t i) {
        return Level<8>(kIq2xxsLevels, kIq2xxsRows[b[2 + i / 32 * 8 + i / 8 % 4]], i) *
               SignWithParity(extras(i / 32) >> (i / 8 % 4 * 7), i);
      });
}

void DecodeIq2Xs(Block b, float* values) {
  ScaledInParts<16>(
      b.Half(0) / 8, values, [&](size_t part) { return 1 + 2 * b.Code<4>(66, part); },
      [&](size_t i) {
        const auto word = b.Read<uint16_t>(2 + i / 8 * 2);
        return Level<8>(kIq2xsLevels, kIq2xsRows[word & 511], i) * SignWithParity(word >> 9, i);
      });
}

void DecodeIq2S(Block b, float* values) {
  ScaledInParts<16>(
      b.Half(0) / 8, values, [&](size_t part) { return 1 + 2 * b.Code<4>(74, part); },
      [&](size_t i) {
        return Level<8>(kIq2sLevels, kIq2sRows[b[2 + i / 8] | b.Code<2>(66, i / 8) << 8], i) *
               SignAt(b, 34, i);
      });
}

void DecodeIq3Xxs(Block b, float* values) {
  const auto extras = [&](size_t part) { return b.Read<uint32_t>(66 + 4 * part); };
  ScaledInParts<32>(
      b.Half(0) / 4, values, [&](size_t part) { return 1 + 2 * (extras(part) >> 28); },
      [&](size_t i) {
        return Level<4>(kIq3xxsLevels, kIq3xxsRows[b[2 + i / 4]], i) *
               SignWithParity(extras(i / 32) >> (i / 8 % 4 * 7), i);
      });
}

void DecodeIq3S(Block b, float* values) {
  ScaledInParts<32>(
      b.Half(0), values, [&](size_t part) { return 1 + 2 * b.Code<4>(106, part); },
      [&](size_t i) {
        return Level<4>(kIq3sLevels, kIq3sRows[b[2 + i / 4] | b.Code<1>(66, i / 4) << 8], i) *
               SignAt(b, 74, i);
      });
}

float Iq1Level(int row, bool is_lowered, size_t i) {
  return static_cast<float>(Level<8>(kIq1sLevels, kIq1sRows[row], i)) +
         (is_lowered ? -0.125f : 0.125f);
}

void DecodeIq1S(Block b, float* values) {
  const auto extras = [&](size_t part) { return b.Read<uint16_t>(34 + 2 * part); };
  ScaledInParts<32>(
      b.Half(0), values, [&](size_t part) { return 1 + 2 * ((extras(part) >> 12) & 7); },
      [&](size_t i) {
        const int high = (extras(i / 32) >> (i / 8 % 4 * 3)) & 7;
        return Iq1Level(b[2 + i / 8] | high << 8, extras(i / 32) >= 0x8000, i);
      });
}

void DecodeIq1M(Block b, float* values) {
  // Each of four words holds four multiples, and a quarter of the block's float16.
  const auto word = [&](size_t i) { return b.Read<uint16_t>(48 + 2 * i); };
  int unit = 0;
  for (size_t i = 0; i < 4; ++i) unit |= (word(i) >> 12) << (4 * i);
  ScaledInParts<16>(
      b.FromHalf(static_cast<uint16_t>(unit)), values,
      [&](size_t part) { return 1 + 2 * ((word(part / 4) >> (part % 4 * 3)) & 7); },
      [&](size_t i) {
        const int high = b.Code<4>(32, i / 8);
        return Iq1Level(b[i / 8] | (high & 7) << 8, high >= 8, i);
      });
}

void DecodeIq4Nl(Block b, float* values) {
  ScaledByHalf<32>(b, 0, values, [&](size_t i) { return kIq4Levels[b.Code<4, 16>(2, i)]; });
}

void DecodeIq4Xs(Block b, float* values) {
  ScaledInParts<32>(
      b.Half(0), values,
      [&](size_t part) { return (b.Code<4>(4, part) | b.Code<2>(2, part) << 4) - 32; },
      [&](size_t i) { return kIq4Levels[b.Code<4, 16>(8, i)]; });
}

// A byte is a fraction of 256 whose digits in base 3 are the codes, in runs of 32, 16 and 4 bytes.
void DecodeTq1(Block b, float* values) {
  ScaledByHalf<256>(b, 52, values, [&](size_t i) {
    constexpr int kPowers[] = {1, 3, 9, 27, 81};
    const size_t run = i < 160 ? 32 : i < 240 ? 16 : 4;
    const size_t offset = i < 160 ? 0 : i < 240 ? 32 : 48;
    const size_t place = i - 5 * offset;
    return (b[offset + place % run] * kPowers[place / run] % 256) * 3 / 256 - 1;
  });
}

void DecodeTq2(Block b, float* values) {
  ScaledByHalf<256>(b, 64, values, [&](size_t i) { return b.Code<2, 32>(0, i) - 1; });
}

void DecodeMxFp4(Block b, float* values) {
  Scaled<32>(
      values, [&](size_t) { return std::ldexp(1.0f, b[0] - 128); },
      [&](size_t i) { return kFp4Levels[b.Code<4, 16>(1, i)]; });
}

// Each scale is a float8e4m3 without a sign, whose NaN counts as 0.
void DecodeNvFp4(Block b, float* values) {
  const auto half_scale = [&](size_t part) {
    const int exponent = (b[part] >> 3) & 15;
    const int significand = (b[part] & 7) + (exponent != 0 ? 8 : 0);
    return b[part] == 127 ? 0
                          : std::ldexp(static_cast<float>(significand), std::max(exponent, 1) - 11);
  };
  Scaled<64, 16>(values, half_scale, [&](size_t i) { return kFp4Levels[b.Code<4, 8>(4, i)]; });
}

void DecodeQ1(Block b, float* values) {
  ScaledByHalf<128>(b, 0, values, [&](size_t i) { return -SignAt(b, 2, i); });
}

void DecodeQ2(Block b, float* values) {
  ScaledByHalf<64>(b, 0, values, [&](size_t i) { return b.Code<2>(2, i) - 1; });
}

constexpr GgufFormat kFormats[] = {
    {"gguf:q1_0", 128, 18, DecodeQ1},
    {"gguf:q2_0", 64, 18, DecodeQ2},
    {"gguf:q4_0", 32, 18, DecodeSmall<4, false>},
    {"gguf:q4_1", 32, 20, DecodeSmall<4, true>},
    {"gguf:q5_0", 32, 22, DecodeSmall<5, false>},
    {"gguf:q5_1", 32, 24, DecodeSmall<5, true>},
    {"gguf:q8_0", 32, 34, DecodeQ8<2>},
    {"gguf:q8_1", 32, 36, DecodeQ8<4>},
    {"gguf:q2_k", 256, 84, DecodeQ2K},
    {"gguf:q3_k", 256, 110, DecodeQ3K},
    {"gguf:q4_k", 256, 144, DecodeK<4>},
    {"gguf:q5_k", 256, 176, DecodeK<5>},
    {"gguf:q6_k", 256, 210, DecodeQ6K},
    {"gguf:q8_k", 256, 292, DecodeQ8K},
    {"gguf:iq1_s", 256, 50, DecodeIq1S},
    {"gguf:iq1_m", 256, 56, DecodeIq1M},
    {"gguf:iq2_xxs", 256, 66, DecodeIq2Xxs},
    {"gguf:iq2_xs", 256, 74, DecodeIq2Xs},
    {"gguf:iq2_s", 256, 82, DecodeIq2S},
    {"gguf:iq3_xxs", 256, 98, DecodeIq3Xxs},
    {"gguf:iq3_s", 256, 110, DecodeIq3S},
    {"gguf:iq4_nl", 32, 18, DecodeIq4Nl},
    {"gguf:iq4_xs", 256, 136, DecodeIq4Xs},
    {"gguf:tq1_0", 256, 54, DecodeTq1},
    {"gguf:tq2_0", 256, 66, DecodeTq2},
    {"gguf:mxfp4", 32, 17, DecodeMxFp4},
    {"gguf:nvfp4", 64, 36, DecodeNvFp4},
};

}  // namespace
}  // namespace gguf

std::span<const GgufFormat> GgufFormats() { return gguf::kFormats; }

void DecodeGguf(Device& device, const GgufFormat& format, const uint8_t* blocks, Tensor& output) {
  const BlockCaster from_half(device.kernels(), ElementType::kFloat16, ElementType::kFloat32);
  const BlockCaster round(device.kernels(), ElementType::kFloat32, output.type());
  void* results = output.mutable_data();
  device.ParallelFor(output.size() / format.elements, 30 * format.elements,
                     [&](size_t begin, size_t end) {
                       std::array<float, 256> values;
                       for (size_t i = begin; i < end; ++i) {
                         format.decode({blocks + i * format.bytes, from_half}, values.data());
                         round(values.data(), format.elements,
                               AddBytes(results, i * format.elements * ElementSize(output.type())));
                       }
                     });
}

}  // namespace lanewise
