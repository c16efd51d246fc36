// The driver of DFT and STFT, in n log n steps for any length n:
//
//   y[k] = the sum over j of window[j] x[j] e^(-2 pi i j k / n)
//
// or for the inverse, with the opposite sign and divided by n.
//
// A block of signals is transposed, to give each a lane. Its rows are mixed, go through a complex
// transform, the core, and are mixed again; fourier_kernels.h defines mixing. The mixes do all
// else:
//
//   - They apply the window, and make the core an inverse by exchanging real and imaginary parts.
//   - A real signal of even length counts as a complex one of half the length, whose transform the
//     second mix untangles. The inverse of that is done by the first mix.
//   - A core whose length has a prime factor above 5 is a convolution with a chirp (Bluestein's
//     algorithm), which takes two longer transforms and a mix between them.
//
// Lanes never meet, so a signal's bits depend on neither its neighbours nor the vector width.
#ifndef LANEWISE_DISPATCH_SIGNAL_FOURIER_H_
#define LANEWISE_DISPATCH_SIGNAL_FOURIER_H_

#include "dispatch/signal/fourier_passes.h"

namespace lanewise {

struct FourierKind {
  // At least 1.
  size_t length;
  // 1 for a real input, and 2 for a complex one, whose parts alternate.
  size_t parts;
  bool is_inverse;
  // The spectrum has only the bins up to length / 2. The signal on the other side is then real.
  bool is_one_sided;
  // 0, or a tiny power of two. The first and the middle bin of a real signal are real, but get an
  // imaginary part of -tilt times their real part. kStftTilt in opset/ says why.
  double tilt = 0;

  bool operator==(const FourierKind&) const = default;

  size_t input_length() const { return is_one_sided && is_inverse ? length / 2 + 1 : length; }
  size_t output_length() const { return is_one_sided && !is_inverse ? length / 2 + 1 : length; }
  size_t output_parts() const { return is_one_sided && is_inverse ? 1 : 2; }
};

// Signal s of batch b starts b * batch_stride + s * stride elements into `data`. Signals may
// overlap.
struct Signals {
  const void* data;
  size_t batches;
  size_t batch_stride;
  size_t count;
  size_t stride;
  // How many positions each has. Those that the transform needs beyond them are 0.
  size_t length;
};

// The tables for one kind of transform. Thread-safe.
class FourierPlan {
 public:
  // `type` is float32 or float64.
  FourierPlan(Device& device, ElementType type, const FourierKind& kind);

  // The results follow one another, rounded to the output's type. `window` is null, or has an
  // element for each position of a forward transform's input.
  void Run(Device& device, const Signals& signals, const void* window, Tensor& output) const;

 private:
  // A table of FourierTerms.
  struct Mix {
    Tensor terms;
    size_t rows = 0;
    size_t terms_each = 1;
  };
  class Planner;
  class BlockRunner;

  template <typename T>
  Mix Windowed(Device& device, const T* window) const;

  ElementType type_;
  FourierKind kind_;
  // Whether a real signal is paired up into a complex one of half the length.
  bool pairs_;
  size_t core_length_;
  FourierPasses passes_;
  Mix before_;
  // Only for Bluestein's algorithm.
  Mix between_;
  Mix after_;
};

}  // namespace lanewise

#endif  // LANEWISE_DISPATCH_SIGNAL_FOURIER_H_
