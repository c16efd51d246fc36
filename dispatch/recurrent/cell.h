// The elementwise part of a recurrent layer's step, as programs that finish all gates in one pass.
// With s for a gate's sum, and f, g and h for the activations:
//
//   RNN   H = f(s)
//   LSTM  C = f(s_f + P_f C) C + f(s_i + P_i C) g(s_c),  H = f(s_o + P_o C) h(C)
//   GRU   n = g(x_n + f(s_r) (H R_n + b)) or g(x_n + (f(s_r) H) R_n),  H = n + f(s_z) (H - n)
//
// P are the peepholes, and x_n is the input's share in the candidate n.
#ifndef LANEWISE_DISPATCH_RECURRENT_CELL_H_
#define LANEWISE_DISPATCH_RECURRENT_CELL_H_

#include <optional>
#include <span>
#include <string_view>

#include "dispatch/elementwise/program.h"

namespace lanewise {

enum class CellKind : uint8_t { kRnn, kGru, kLstm };

constexpr size_t GateCount(CellKind kind) {
  return kind == CellKind::kLstm ? 4 : kind == CellKind::kGru ? 3 : 1;
}

struct Activation {
  // An elementwise row, or "Affine" or "ScaledTanh".
  std::string_view name;
  Parameters parameters;
};

struct CellOptions {
  CellKind kind;
  ElementType type;
  // Bounds each gate's sum before its activation.
  std::optional<float> clip;
  bool has_peepholes = false;
  // For an LSTM: the forget gate is 1 minus the input gate.
  bool couples_gates = false;
  // For a GRU: the first form of n.
  bool resets_after_product = false;
};

struct Cell {
  Cell(const KernelTable& kernels, const CellOptions& options,
       std::span<const Activation> activations);

  // RNN: (s) to H. LSTM: (s_i, s_o, s_f, s_c, C, P_i, P_o, P_f) to (H, C). GRU: (s_z, s_r, x_n, the
  // product with R_n, H) to H. The states may be updated in place.
  ElementwiseProgram update;
  // Whether it is an LSTM in float32 with every default, which has a kernel in place of `update`.
  bool is_plain_lstm;
  // For a GRU that resets before the product: (s_r, H) to f(s_r) H.
  std::optional<ElementwiseProgram> reset;
};

}  // namespace lanewise

#endif  // LANEWISE_DISPATCH_RECURRENT_CELL_H_
