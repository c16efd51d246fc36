#ifndef LANEWISE_KERNELS_MATH_HUGE_ANGLE_H_
#define LANEWISE_KERNELS_MATH_HUGE_ANGLE_H_

#include <cstdint>

namespace lanewise {

struct ReducedAngle {
  // Modulo 4.
  uint32_t quarter_turns;
  // In radians, from -pi/4 to pi/4.
  double rest;
};

// Payne and Hanek's reduction, for a finite angle of 1 or more. It gives the same bits everywhere,
// which the C library does not.
ReducedAngle ReduceHugeAngle(double angle);
// The same, with a rest that is good only for rounding to float32.
ReducedAngle ReduceHugeAngle(float angle);

}  // namespace lanewise

#endif  // LANEWISE_KERNELS_MATH_HUGE_ANGLE_H_
