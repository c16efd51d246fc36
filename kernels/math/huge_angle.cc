#include "kernels/math/huge_angle.h"

#include <bit>
#include <cmath>

#include "kernels/math/coefficients.h"

namespace lanewise {
namespace {

__extension__ using Wide = unsigned __int128;

// 64 bits of 1 / (2 pi), from `first` bits after the point on.
uint64_t TurnBits(int first) {
  const size_t position = static_cast<size_t>(first) + 128;
  const size_t shift = position % 64;
  return kTurnsPerRadian[position / 64] << shift |
         kTurnsPerRadian[position / 64 + 1] >> 1 >> (63 - shift);
}

}  // namespace

ReducedAngle ReduceHugeAngle(float angle) {
  const auto bits = std::bit_cast<uint32_t>(angle);
  const int exponent = static_cast<int>(bits >> 23) - 150;
  const uint64_t significand = (bits & 0x7F'FFFF) | 0x80'0000;
  // In units of 2^-64 of a turn. That leaves 30 bits even for the float32 that lies closest to a
  // multiple of pi / 2.
  const uint64_t turn =
      significand * TurnBits(exponent) + (significand * (TurnBits(exponent + 64) >> 32) >> 32);
  return {static_cast<uint32_t>((turn + (uint64_t{1} << 61)) >> 62),
          static_cast<double>(static_cast<int64_t>(turn << 2)) * (0x1p-64 * kHalfPi.float64[0])};
}

ReducedAngle ReduceHugeAngle(double angle) {
  const auto bits = std::bit_cast<uint64_t>(angle);
  const int exponent = static_cast<int>(bits >> 52) - 1075;
  const Wide significand = (bits & ((uint64_t{1} << 52) - 1)) | uint64_t{1} << 52;
  // In units of 2^-128 of a turn. The bits before these make whole turns, and those after are too
  // small even for the float64 that lies closest to a multiple of pi / 2.
  const Wide turn = (significand * TurnBits(exponent) << 64) +
                    significand * TurnBits(exponent + 64) +
                    (significand * TurnBits(exponent + 128) >> 64);
  const auto quarter_turns = static_cast<uint32_t>((turn + (Wide{1} << 125)) >> 126);

  // The signed rest in quarter turns, in three parts that convert exactly.
  const Wide rest = turn << 2;
  const auto part = [&](int shift) {
    return static_cast<double>(static_cast<int64_t>(rest >> shift) & 0x3FF'FFFF'FFFF);
  };
  const double first = static_cast<double>(static_cast<int64_t>(rest >> 64) >> 22) * 0x1p-42;
  const double second = part(44) * 0x1p-84;
  const double high = first + second;
  const double low = (second - (high - first)) + part(2) * 0x1p-126;
  const auto& half_pi = kHalfPi.float64;
  return {quarter_turns, std::fma(high, half_pi[0], high * half_pi[1] + low * half_pi[0])};
}

}  // namespace lanewise
