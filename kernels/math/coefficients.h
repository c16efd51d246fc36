// Written by tools/coefficients/generate.py. Change that, then run `tools/dev coefficients`.
#ifndef LANEWISE_KERNELS_MATH_COEFFICIENTS_H_
#define LANEWISE_KERNELS_MATH_COEFFICIENTS_H_

#include <array>
#include <cstddef>

namespace lanewise {

// A polynomial for each lane type that uses it, constant term first.
template <size_t kFloat32Terms, size_t kFloat64Terms>
struct Coefficients {
  std::array<float, kFloat32Terms> float32;
  std::array<double, kFloat64Terms> float64;
};

// e^r - 1 = r + r^2 P(r), with P's argument in [-0.3467, 0.3467].
// Error of the fit: 2^-26.1 in float32, 2^-61.6 in float64.
inline constexpr Coefficients<5, 11> kExpm1 = {
    {0x1.fffffep-2f, 0x1.5554b4p-3f, 0x1.5556f2p-5f, 0x1.122544p-7f, 0x1.6b9c54p-10f},
    {0x1p-1, 0x1.5555555555559p-3, 0x1.5555555555558p-5, 0x1.111111110f71p-7, 0x1.6c16c16c172a7p-10,
     0x1.a01a01af9dcb5p-13, 0x1.a01a019ac04ecp-16, 0x1.71ddf92ae7ad3p-19, 0x1.27e50021aca2cp-22,
     0x1.af5d2d74241d8p-26, 0x1.1f2e4945dd158p-29}};

// 2^r = 1 + r P(r), with P's argument in [-0.5, 0.5].
// Error of the fit: 2^-23.4 in float32, 2^-28.9 in float64.
inline constexpr Coefficients<5, 6> kExp2 = {
    {0x1.62e42ap-1f, 0x1.ebf9c2p-3f, 0x1.c6b6dap-5f, 0x1.3ce8b2p-7f, 0x1.5bd97cp-10f},
    {0x1.62e430af273f7p-1, 0x1.ebfbdc3c313ecp-3, 0x1.c6aee88e6bf0dp-5, 0x1.3b2d4cf133703p-7,
     0x1.5f3e530112b88p-10, 0x1.41fbbc676e82bp-13}};

// log(1 + f) = f + f^2 P(f), with P's argument in [-0.2929, 0.4143].
// Error of the fit: 2^-25.0 in float32.
inline constexpr Coefficients<8, 0> kLog1p = {
    {-0x1.fffffap-2f, 0x1.5556f2p-2f, -0x1.0004aap-2f, 0x1.98d31cp-3f, -0x1.535b9cp-3f,
     0x1.318132p-3f, -0x1.250a66p-3f, 0x1.65e20ap-4f},
    {}};

// log((1 + s) / (1 - s)) = 2s + s^3 P(s^2), with P's argument in [0, 0.02944].
// Error of the fit: 2^-59.5 in float64.
inline constexpr Coefficients<0, 7> kLogRatio = {
    {},
    {0x1.5555555555592p-1, 0x1.999999997ff08p-2, 0x1.24924941e2e88p-2, 0x1.c71c5212a4392p-3,
     0x1.74663d56ae73bp-3, 0x1.39a1dca8c58b9p-3, 0x1.2f04421434129p-3}};

// log((1 + s) / (1 - s)) = 2s + 2s^3 / 3 + s^5 P(s^2), with P's argument in [0, 0.02944].
// Error of the fit: 2^-73.5 in float64.
inline constexpr Coefficients<0, 8> kLogRatioExtended = {
    {},
    {0x1.9999999999996p-2, 0x1.2492492492f51p-2, 0x1.c71c71c5968d1p-3, 0x1.745d182959256p-3,
     0x1.3b1364c8385fbp-3, 0x1.11206f63d2c53p-3, 0x1.de3d66431526ap-4, 0x1.eac621620383p-4}};

// log2((1 + s) / (1 - s)) = s P(s^2), with P's argument in [0, 0.02944].
// Error of the fit: 2^-37.8 in float64.
inline constexpr Coefficients<0, 5> kLog2Ratio = {
    {},
    {0x1.71547652bee7bp+1, 0x1.ec709d123ed91p-1, 0x1.2777804871c44p-1, 0x1.a58d6011d47dap-2,
     0x1.5ceb07bd73af5p-2}};

// tanh(x) = x + x^3 P(x^2), with P's argument in [0, 0.5625].
// Error of the fit: 2^-24.9 in float32.
inline constexpr Coefficients<5, 0> kTanh = {
    {-0x1.5554a4p-2f, 0x1.10ed66p-3f, -0x1.b5605p-5f, 0x1.4233a2p-6f, -0x1.389a98p-8f}, {}};

// Phi(x) = 1/2 + x P(x^2), with P's argument in [0, 1].
// Error of the fit: 2^-24.9 in float32, 2^-55.9 in float64.
inline constexpr Coefficients<5, 10> kGeluCentre = {
    {0x1.98844ap-2f, -0x1.1055cap-4f, 0x1.466e9p-7f, -0x1.30b9f2p-10f, 0x1.7e823ep-14f},
    {0x1.9884533d4364ep-2, -0x1.1058377e2cc4bp-4, 0x1.46d042974f8fdp-7, -0x1.37403f643c1f6p-10,
     0x1.e42b0aef58241p-14, -0x1.3ce8bee0892c9p-17, 0x1.6582b36dd35c2p-21, -0x1.618be9e3237a9p-25,
     0x1.3112f2237adf9p-29, -0x1.863115896bcf7p-34}};

// Phi(-a) = 2^P(a - 1), with P's argument in [0, 13.5].
// Error of the fit: 2^-23.6 in float32.
inline constexpr Coefficients<10, 0> kGeluTailLog2 = {
    {-0x1.53f8e8p+1f, -0x1.19a2bap+1f, -0x1.27ddc2p-1f, -0x1.c94a68p-6f, 0x1.318626p-8f,
     -0x1.3d9948p-11f, 0x1.d8c97ep-15f, -0x1.cedef8p-19f, 0x1.0776c2p-23f, -0x1.064e2cp-29f},
    {}};

// Phi(-a) = e^(-a^2 / 2) P((a - 5) / (a + 5)), with P's argument in [-0.6667, 0.7727].
// Error of the fit: 2^-57.9 in float64.
inline constexpr Coefficients<0, 18> kGeluTailRatio = {
    {},
    {0x1.3b0fbcb4c7784p-4, -0x1.25cd1321c8bd9p-3, 0x1.db6af8722f923p-4, -0x1.4b4ce479ffe5ep-4,
     0x1.8807f29f33637p-5, -0x1.7f9d0434fb15fp-6, 0x1.26a1156b55d03p-7, -0x1.37ccc633c7e56p-9,
     0x1.cc6e025c21baap-13, 0x1.19999e999ba11p-13, -0x1.fadf3a8e3068dp-15, 0x1.017b69deab80dp-20,
     0x1.bd29fa894db4cp-18, -0x1.536868ed187f3p-20, -0x1.5fa0361d1435fp-21, 0x1.f4b5df326f612p-23,
     0x1.e0012de5aa65p-25, -0x1.e3f6330dcbedbp-26}};

}  // namespace lanewise

#endif  // LANEWISE_KERNELS_MATH_COEFFICIENTS_H_
