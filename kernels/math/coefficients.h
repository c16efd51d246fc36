// Written by tools/coefficients/generate.py. Change that, then run `tools/dev coefficients`.
#ifndef LANEWISE_KERNELS_MATH_COEFFICIENTS_H_
#define LANEWISE_KERNELS_MATH_COEFFICIENTS_H_

#include <array>
#include <cstddef>
#include <cstdint>

namespace lanewise {

// A polynomial for each lane type that uses it, constant term first.
template <size_t kFloat32Terms, size_t kFloat64Terms>
struct Coefficients {
  std::array<float, kFloat32Terms> float32;
  std::array<double, kFloat64Terms> float64;
};

// A float32 polynomial for each of eight pieces of a range, by term and then by piece.
template <size_t kTerms>
using PiecewiseCoefficients = std::array<std::array<float, 8>, kTerms>;

// e^r - 1 = r + r^2 P(r).
// Error of the fit: 2^-26.1 on [-0.3467, 0.3467] in float32, 2^-61.6 on [-0.3467, 0.3467] in
// float64.
inline constexpr Coefficients<5, 11> kExpm1 = {
    {0x1.fffffep-2f, 0x1.5554b4p-3f, 0x1.5556f2p-5f, 0x1.122544p-7f, 0x1.6b9c54p-10f},
    {0x1p-1, 0x1.5555555555559p-3, 0x1.5555555555558p-5, 0x1.111111110f71p-7, 0x1.6c16c16c172a7p-10,
     0x1.a01a01af9dcb5p-13, 0x1.a01a019ac04ecp-16, 0x1.71ddf92ae7ad3p-19, 0x1.27e50021aca2cp-22,
     0x1.af5d2d74241d8p-26, 0x1.1f2e4945dd158p-29}};

// e^r - 1 = r + r^2 P(r).
// Error of the fit: 2^-25.2 on [-0.04334, 0.04334] in float32, 2^-58.3 on [-0.04334, 0.04334] in
// float64.
inline constexpr Coefficients<2, 6> kExpm1OfEighth = {
    {0x1.00087ep-1f, 0x1.555d46p-3f},
    {0x1.000000000010fp-1, 0x1.5555555555659p-3, 0x1.55555547f50fep-5, 0x1.11111107f7705p-7,
     0x1.6c1cc2166b27cp-10, 0x1.a0206b3f7ab3fp-13}};

// 2^64 e^-r = 2^64 + r P(r).
// Error of the fit: 2^-25.2 on [-0.04334, 0.04334] in float32, 2^-58.3 on [-0.04334, 0.04334] in
// float64.
inline constexpr Coefficients<3, 7> kSigmoidDecayOfEighth = {
    {-0x1p+64f, 0x1.000874p+63f, -0x1.555642p+61f},
    {-0x1p+64, 0x1.000000000010bp+63, -0x1.5555555555128p+61, 0x1.555555480c59cp+59,
     -0x1.111111260777cp+57, 0x1.6c1cbe1a751aep+54, -0x1.a0162ba3d9ea3p+51}};

// 2^64 e^-r = 2^64 + r P(r).
// Error of the fit: 2^-23.4 on [-0.3467, 0.3467] in float32, 2^-57.9 on [-0.3467, 0.3467] in
// float64.
inline constexpr Coefficients<5, 11> kSigmoidDecay = {
    {-0x1.fffff6p+63f, 0x1.fffdc4p+62f, -0x1.555a7ep+61f, 0x1.573acep+59f, -0x1.0fa13cp+57f},
    {-0x1p+64, 0x1.000000000000ap+63, -0x1.555555555550bp+61, 0x1.555555555079p+59,
     -0x1.1111111124b13p+57, 0x1.6c16c1843e9d5p+54, -0x1.a01a0136d40edp+51, 0x1.a01999f8f96a3p+48,
     -0x1.71df0f45d1bb5p+45, 0x1.28ad750088eddp+42, -0x1.ad9bf71453d71p+38}};

// 2^r = 1 + r P(r).
// Error of the fit: 2^-23.4 on [-0.5, 0.5] in float32, 2^-28.9 on [-0.5, 0.5] in float64.
inline constexpr Coefficients<5, 6> kExp2 = {
    {0x1.62e42ap-1f, 0x1.ebf9c2p-3f, 0x1.c6b6dap-5f, 0x1.3ce8b2p-7f, 0x1.5bd97cp-10f},
    {0x1.62e430af273f7p-1, 0x1.ebfbdc3c313ecp-3, 0x1.c6aee88e6bf0dp-5, 0x1.3b2d4cf133703p-7,
     0x1.5f3e530112b88p-10, 0x1.41fbbc676e82bp-13}};

// log(1 + f) = f + f^2 P(f).
// Error of the fit: 2^-25.0 on [-0.2929, 0.4143] in float32.
inline constexpr Coefficients<8, 0> kLog1p = {
    {-0x1.fffffap-2f, 0x1.5556f2p-2f, -0x1.0004aap-2f, 0x1.98d31cp-3f, -0x1.535b9cp-3f,
     0x1.318132p-3f, -0x1.250a66p-3f, 0x1.65e20ap-4f},
    {}};

// log(1 + f) = f + f^2 P(f).
// Error of the fit: 2^-27.5 on [0, 1] in float32.
inline constexpr Coefficients<9, 0> kLog1pOfFraction = {
    {-0x1.ffffd2p-2f, 0x1.554ddp-2f, -0x1.ff23e6p-3f, 0x1.934b54p-3f, -0x1.3a435ep-3f,
     0x1.b4ae08p-4f, -0x1.d6b08cp-5f, 0x1.4917cep-6f, -0x1.af49cep-9f},
    {}};

// log((1 + s) / (1 - s)) = 2s + s^3 P(s^2).
// Error of the fit: 2^-59.5 on [0, 0.02944] in float64.
inline constexpr Coefficients<0, 7> kLogRatio = {
    {},
    {0x1.5555555555592p-1, 0x1.999999997ff08p-2, 0x1.24924941e2e88p-2, 0x1.c71c5212a4392p-3,
     0x1.74663d56ae73bp-3, 0x1.39a1dca8c58b9p-3, 0x1.2f04421434129p-3}};

// log((1 + s) / (1 - s)) = 2s + 2s^3 / 3 + s^5 P(s^2).
// Error of the fit: 2^-73.5 on [0, 0.02944] in float64.
inline constexpr Coefficients<0, 8> kLogRatioExtended = {
    {},
    {0x1.9999999999996p-2, 0x1.2492492492f51p-2, 0x1.c71c71c5968d1p-3, 0x1.745d182959256p-3,
     0x1.3b1364c8385fbp-3, 0x1.11206f63d2c53p-3, 0x1.de3d66431526ap-4, 0x1.eac621620383p-4}};

// log2((1 + s) / (1 - s)) = s P(s^2).
// Error of the fit: 2^-37.8 on [0, 0.02944] in float64.
inline constexpr Coefficients<0, 5> kLog2Ratio = {
    {},
    {0x1.71547652bee7bp+1, 0x1.ec709d123ed91p-1, 0x1.2777804871c44p-1, 0x1.a58d6011d47dap-2,
     0x1.5ceb07bd73af5p-2}};

// log2(1 + s) = s / ln 2 + s^2 P(s).
// Error of the fit: 2^-35.0 on [-0.0626, 0.0688] in float32.
inline constexpr Coefficients<5, 0> kLog2Tail = {
    {-0x1.715476p-1f, 0x1.ec702p-2f, -0x1.7157dep-2f, 0x1.28c844p-2f, -0x1.e76a54p-3f}, {}};

// 2^r = 1 + r ln 2 + r^2 P(r).
// Error of the fit: 2^-27.9 on [-0.52, 0.52] in float32.
inline constexpr Coefficients<5, 0> kExp2Tail = {
    {0x1.ebfbdap-3f, 0x1.c6af6p-5f, 0x1.3b2ef8p-7f, 0x1.5f20e6p-10f, 0x1.40f7e6p-13f}, {}};

// tanh(x) = x + x^3 P(x^2).
// Error of the fit: 2^-26.1 on [0, 0.4808] in float32.
inline constexpr Coefficients<5, 0> kTanh = {
    {-0x1.5554fcp-2f, 0x1.10fc3p-3f, -0x1.b6e4c6p-5f, 0x1.49f42cp-6f, -0x1.53a3f2p-8f}, {}};

// x coth(x) = 1 + x^2 P(x^2).
// Error of the fit: 2^-29.6 on [0, 0.4808] in float32.
inline constexpr Coefficients<4, 0> kCoth = {
    {0x1.55555p-2f, -0x1.6c102p-6f, 0x1.141f0ap-9f, -0x1.89836ap-13f}, {}};

// sin(x) = x + x^3 P(x^2).
// Error of the fit: 2^-27.7 on [0, 0.64] in float32, 2^-57.5 on [0, 0.64] in float64.
inline constexpr Coefficients<3, 6> kSin = {
    {-0x1.555544p-3f, 0x1.1106aep-7f, -0x1.990f92p-13f},
    {-0x1.5555555555545p-3, 0x1.111111110f272p-7, -0x1.a01a019b4f0d9p-13, 0x1.71de34cdf114ap-19,
     -0x1.ae5de0a628ba1p-26, 0x1.5d6c22cc3b4c6p-33}};

// cos(x) = 1 + x^2 P(x^2).
// Error of the fit: 2^-32.6 on [0, 0.64] in float32, 2^-63.5 on [0, 0.64] in float64.
inline constexpr Coefficients<4, 7> kCos = {
    {-0x1p-1f, 0x1.555548p-5f, -0x1.6c0af4p-10f, 0x1.999116p-16f},
    {-0x1p-1, 0x1.5555555555548p-5, -0x1.6c16c16c149a8p-10, 0x1.a01a019bef826p-16,
     -0x1.27e4f77ea2202p-22, 0x1.1ee98dd9ad0bfp-29, -0x1.8f7e374edf7bap-37}};

// asin(x) = x + x^3 P(x^2).
// Error of the fit: 2^-27.6 on [0, 0.25] in float32, 2^-55.9 on [0, 0.25] in float64.
inline constexpr Coefficients<5, 12> kAsin = {
    {0x1.5555c8p-3f, 0x1.330204p-4f, 0x1.747bb8p-5f, 0x1.8c3e5p-6f, 0x1.595c6p-5f},
    {0x1.555555555539p-3, 0x1.333333336e80fp-4, 0x1.6db6db427a504p-5, 0x1.f1c72c38fab53p-6,
     0x1.6e89f4402aa89p-6, 0x1.1c6be1a542c0cp-6, 0x1.c6fdc1c7c9708p-7, 0x1.8ec2fbd130c9fp-7,
     0x1.abcf649d2c56p-8, 0x1.3ff4a3ee91f35p-6, -0x1.09d31ef75e36ep-6, 0x1.056d693b6411ap-5}};

// atan(x) = x + x^3 P(x^2).
// Error of the fit: 2^-27.5 on [0, 0.25] in float32, 2^-57.8 on [0, 0.25] in float64.
inline constexpr Coefficients<5, 12> kAtan = {
    {-0x1.555512p-2f, 0x1.997b06p-3f, -0x1.2249a8p-3f, 0x1.9ffa6cp-4f, -0x1.a3d28cp-5f},
    {-0x1.5555555555516p-2, 0x1.9999999991142p-3, -0x1.249249215de3ap-3, 0x1.c71c7090e8e1fp-4,
     -0x1.745cf4cb380f3p-4, 0x1.3b113dc134b7fp-4, -0x1.10f31f1c7d3c8p-4, 0x1.dfe977b5a7bdp-5,
     -0x1.a398649595b01p-5, 0x1.56f5bf408da37p-5, -0x1.c17fb3b9f04e9p-6, 0x1.4b83d88a995fep-7}};

// 1 - erf(a) = e^-(a + a P(a)).
// Error of the fit: 2^-27.8 on [1e-09, 4] in float32, 2^-53.2 on [1e-09, 6] in float64.
inline constexpr Coefficients<9, 23> kErfExponent = {
    {0x1.06eba8p-3f, 0x1.45f3p-1f, 0x1.a4f8c4p-4f, -0x1.39b7cap-6f, -0x1.63797p-13f,
     0x1.b7448ep-10f, -0x1.4e291p-11f, 0x1.f288dep-14f, -0x1.3afffep-17f},
    {0x1.06eba8214db65p-3,   0x1.45f306dc9c9ecp-1,   0x1.a4f4e2a188ce8p-4,   -0x1.3966858454c38p-6,
     -0x1.b6b6ed93f0c0bp-13, 0x1.bca6d8f6a8c49p-10,  -0x1.3568fd09d2fd2p-11, 0x1.b3cd2a339dc8ap-16,
     0x1.0d710e19789ebp-14,  -0x1.ea6fc65be2a2p-16,  0x1.663ee6b202375p-19,  0x1.f0bc1a170afb4p-19,
     -0x1.55801c5094768p-19, 0x1.f2fff6d7024bbp-21,  -0x1.ca8d8d0ce079bp-23, 0x1.a4fb26c5feb43p-26,
     0x1.69ebc60f1973p-29,   -0x1.036c018163b3ap-29, 0x1.eb185f5285f6p-32,   -0x1.18e97c8b3a4c5p-34,
     0x1.97f7e7bcd42bap-38,  -0x1.5cdc770e9842bp-42, 0x1.0d221ac05779fp-47}};

// Phi(x) = 1/2 + x P(x^2).
// Error of the fit: 2^-55.9 on [0, 1] in float64.
inline constexpr Coefficients<0, 10> kGeluCentre = {
    {},
    {0x1.9884533d4364ep-2, -0x1.1058377e2cc4bp-4, 0x1.46d042974f8fdp-7, -0x1.37403f643c1f6p-10,
     0x1.e42b0aef58241p-14, -0x1.3ce8bee0892c9p-17, 0x1.6582b36dd35c2p-21, -0x1.618be9e3237a9p-25,
     0x1.3112f2237adf9p-29, -0x1.863115896bcf7p-34}};

// Phi(-a) = 2^(a^2 P(a / (a + 4)) - 1.1511041 a - 1).
// Error of the fit: 2^-28.6 on [0.001, 0.7838] in float32.
inline constexpr Coefficients<8, 0> kGeluExponent = {
    {-0x1.d63ea8p-2f, -0x1.ad7cbep-3f, -0x1.956462p-4f, 0x1.a0e794p-7f, 0x1.cfa646p-5f,
     0x1.8cc4f6p-6f, -0x1.2f3258p-4f, 0x1.c3fa9ep-6f},
    {}};

// Phi(-a) = e^(-a^2 / 2) P((a - 5) / (a + 5)).
// Error of the fit: 2^-57.9 on [-0.6667, 0.7727] in float64.
inline constexpr Coefficients<0, 18> kGeluTailRatio = {
    {},
    {0x1.3b0fbcb4c7784p-4, -0x1.25cd1321c8bd9p-3, 0x1.db6af8722f923p-4, -0x1.4b4ce479ffe5ep-4,
     0x1.8807f29f33637p-5, -0x1.7f9d0434fb15fp-6, 0x1.26a1156b55d03p-7, -0x1.37ccc633c7e56p-9,
     0x1.cc6e025c21baap-13, 0x1.19999e999ba11p-13, -0x1.fadf3a8e3068dp-15, 0x1.017b69deab80dp-20,
     0x1.bd29fa894db4cp-18, -0x1.536868ed187f3p-20, -0x1.5fa0361d1435fp-21, 0x1.f4b5df326f612p-23,
     0x1.e0012de5aa65p-25, -0x1.e3f6330dcbedbp-26}};

// erf(a) = a + P(a) in piece 0, and P(a - n / 2) in any other piece n.
// Error of the fit: 2^-25.1 on the pieces between 0, 0.25, 0.75, 1.25, 1.75, 2.25, 2.75, 3.25, 4.
alignas(32) inline constexpr PiecewiseCoefficients<7> kErfPieces = {
    {{0x0p+0f, 0x1.0a7ef6p-1f, 0x1.af767ap-1f, 0x1.eea556p-1f, 0x1.fd9ae2p-1f, 0x1.ffcaa8p-1f,
      0x1.fffd1ap-1f, 0x1.ffffe8p-1f},
     {0x1.06eba8p-3f, 0x1.c1efccp-1f, 0x1.a911fep-2f, 0x1.e72372p-4f, 0x1.529bap-6f, 0x1.1d8316p-9f,
      0x1.2408eap-13f, 0x1.6a5972p-18f},
     {-0x1.0f1f04p-21f, -0x1.c1eff8p-2f, -0x1.a911d2p-2f, -0x1.6d5c9p-3f, -0x1.52a734p-5f,
      -0x1.645c0cp-8f, -0x1.af43aep-12f, -0x1.67b4d4p-16f},
     {-0x1.811eeap-2f, -0x1.2bfbf6p-3f, 0x1.1b4be6p-3f, 0x1.1c2cdap-3f, 0x1.8b1164p-5f,
      0x1.119a76p-7f, 0x1.9d8fep-11f, 0x1.81ec88p-15f},
     {-0x1.410b86p-11f, 0x1.76f046p-3f, 0x1.1b73f2p-4f, -0x1.6c3cd2p-5f, -0x1.187c54p-5f,
      -0x1.25bd16p-7f, -0x1.593e76p-10f, -0x1.4d25b6p-15f},
     {0x1.e2ea98p-4f, 0x1.00dbfep-7f, -0x1.1524d4p-4f, -0x1.f2eap-7f, 0x1.a51348p-7f,
      0x1.93142ep-8f, 0x1.10f7c2p-10f, -0x1.e3e27ap-20f},
     {-0x1.372bfcp-6f, -0x1.933736p-5f, 0x1.03b44p-8f, 0x1.253bdep-6f, -0x1.72b956p-10f,
      0x1.b0129ep-11f, 0x1.16c6c4p-9f, 0x1.363b22p-17f}}};

// Phi(-a) = 2^(a P(a) - 1).
// Error of the fit: 2^-27.6 on the pieces between 0, 0.5, 1, 2, 3, 5, 7, 11, 14.5.
alignas(32) inline constexpr PiecewiseCoefficients<5> kGeluExponentPieces = {
    {{-0x1.26aec4p+0f, -0x1.26afdap+0f, -0x1.26a9a2p+0f, -0x1.25e338p+0f, -0x1.20c1cap+0f,
      -0x1.131fbp+0f, -0x1.f6acp-1f, -0x1.c345aap-1f},
     {-0x1.d63ddcp-2f, -0x1.d61d74p-2f, -0x1.d6663ap-2f, -0x1.dc81cp-2f, -0x1.f624b2p-2f,
      -0x1.1124f8p-1f, -0x1.2b52f2p-1f, -0x1.3efffep-1f},
     {-0x1.adbf22p-5f, -0x1.b0b10cp-5f, -0x1.ae5c08p-5f, -0x1.89dfb2p-5f, -0x1.28b9ep-5f,
      -0x1.792e28p-6f, -0x1.95d2ap-7f, -0x1.c07ecep-8f},
     {0x1.cf246cp-8f, 0x1.eeea68p-8f, 0x1.e7774ap-8f, 0x1.857c2ap-8f, 0x1.bfb4c6p-9f,
      0x1.a48ff8p-10f, 0x1.4141f6p-11f, 0x1.0ca47cp-12f},
     {-0x1.32e22p-12f, -0x1.1f7786p-11f, -0x1.194efp-11f, -0x1.6af412p-12f, -0x1.28c2acp-13f,
      -0x1.8ee376p-15f, -0x1.a6b52ap-17f, -0x1.09f3ep-18f}}};

// Rough inverses of 0.7, 0.8, ... 1.4. For an m within 0.05 of one of those, m times its inverse
// less 1 is exact in float32.
alignas(32) inline constexpr std::array<float, 8> kShortInverses = {
    0x1.6p+0f, 0x1.4p+0f, 0x1.2p+0f, 0x1p+0f, 0x1.dp-1f, 0x1.bp-1f, 0x1.9p-1f, 0x1.7p-1f};
// -log2 of each, as a sum. The first part adds to any exponent without rounding.
alignas(32) inline constexpr std::array<float, 8> kShortInverseLogs = {
    -0x1.d674p-2f, -0x1.49a8p-2f, -0x1.5cp-3f, 0x0p+0f,
    0x1.22d8p-3f,  0x1.f6p-3f,    0x1.6cbp-2f, 0x1.e7ep-2f};
alignas(32) inline constexpr std::array<float, 8> kShortInverseLogsLow = {
    -0x1.3e032ep-18f, 0x1.ed0cbap-20f,  -0x1.a39fbep-19f, 0x0p+0f,
    0x1.6e155ap-18f,  -0x1.3ab7cep-18f, 0x1.ed0cbap-19f,  -0x1.40358ep-19f};

// 2^(j / 8).
alignas(64) inline constexpr Coefficients<8, 8> kEighthPowers = {
    {0x1p+0f, 0x1.172b84p+0f, 0x1.306fep+0f, 0x1.4bfdaep+0f, 0x1.6a09e6p+0f, 0x1.8ace54p+0f,
     0x1.ae89fap+0f, 0x1.d5818ep+0f},
    {0x1p+0, 0x1.172b83c7d517bp+0, 0x1.306fe0a31b715p+0, 0x1.4bfdad5362a27p+0, 0x1.6a09e667f3bcdp+0,
     0x1.8ace5422aa0dbp+0, 0x1.ae89f995ad3adp+0, 0x1.d5818dcfba487p+0}};

// pi / 2, as a sum.
inline constexpr Coefficients<3, 3> kHalfPi = {
    {0x1.921fb6p+0f, -0x1.777a5cp-25f, -0x1.ee59dap-50f},
    {0x1.921fb54442d18p+0, 0x1.1a62633145c07p-54, -0x1.f1976b7ed8fbcp-110}};

// The same in parts that multiply without rounding.
inline constexpr Coefficients<4, 4> kHalfPiShort = {
    {0x1.92p+0f, 0x1.fb4p-12f, 0x1.444p-24f, 0x1.68c234p-39f},
    {0x1.921fb544p+0, 0x1.0b4611a6p-34, 0x1.3198a2ep-69, 0x1.b839a252049c1p-104}};

// The bits of 1 / (2 pi), with 2 words before the point.
inline constexpr std::array<uint64_t, 21> kTurnsPerRadian = {
    0x0000000000000000, 0x0000000000000000, 0x28be60db9391054a, 0x7f09d5f47d4d3770,
    0x36d8a5664f10e410, 0x7f9458eaf7aef158, 0x6dc91b8e909374b8, 0x01924bba82746487,
    0x3f877ac72c4a69cf, 0xba208d7d4baed121, 0x3a671c09ad17df90, 0x4e64758e60d4ce7d,
    0x272117e2ef7e4a0e, 0xc7fe25fff7816603, 0xfbcbc462d6829b47, 0xdb4d9fb3c9f2c26d,
    0xd3d18fd9a797fa8b, 0x5d49eeb1faf97c5e, 0xcf41ce7de294a4ba, 0x9afed7ec47e35742,
    0x1580cc11bf1edaea};

}  // namespace lanewise

#endif  // LANEWISE_KERNELS_MATH_COEFFICIENTS_H_
