#include "dispatch/recurrent/cell.h"

#include <array>

namespace lanewise {
namespace {

class CellBuilder : public ProgramBuilder {
 public:
  CellBuilder(const KernelTable& kernels, const CellOptions& options,
              std::span<const Activation> activations)
      : ProgramBuilder(kernels), options_(options), activations_(activations) {}

  ElementwiseProgram Rnn() { return Finish(Gate(0, Next())); }

  ElementwiseProgram Lstm() {
    const auto [s_i, s_o, s_f, s_c, cell, p_i, p_o, p_f] =
        std::array{Next(), Next(), Next(), Next(), Next(), Next(), Next(), Next()};
    const auto peeping = [&](Value sum, Value peephole, Value state) {
      return Gate(0, options_.has_peepholes ? Plus(sum, Times(peephole, state)) : sum);
    };
    const Value input = peeping(s_i, p_i, cell);
    const Value forget =
        options_.couples_gates ? Apply("Sub", {Number(1), input}) : peeping(s_f, p_f, cell);
    const Value next = Plus(Times(forget, cell), Times(input, Gate(1, s_c)));
    return Finish(std::array{Times(peeping(s_o, p_o, next), Activate(2, next)), next});
  }

  ElementwiseProgram Gru() {
    const auto [s_z, s_r, x_n, product, hidden] =
        std::array{Next(), Next(), Next(), Next(), Next()};
    const Value candidate =
        Gate(1, Plus(x_n, options_.resets_after_product ? Times(Gate(0, s_r), product) : product));
    return Finish(Plus(candidate, Times(Gate(0, s_z), Apply("Sub", {hidden, candidate}))));
  }

  ElementwiseProgram Reset() {
    const Value gate = Gate(0, Next());
    return Finish(Times(gate, Next()));
  }

 private:
  Value Next() { return Input(options_.type); }
  Value Number(double value) { return Constant(value, options_.type); }
  Value Plus(Value a, Value b) { return Apply("Add", {a, b}); }
  Value Times(Value a, Value b) { return Apply("Mul", {a, b}); }

  Value Activate(size_t which, Value x) {
    const auto [name, parameters] = activations_[which];
    const auto [alpha, beta] = parameters;
    if (name == "Affine") return Plus(Times(x, Number(alpha)), Number(beta));
    if (name == "ScaledTanh") return Times(Apply("Tanh", {Times(x, Number(beta))}), Number(alpha));
    return Apply(name, {x}, parameters);
  }

  Value Gate(size_t which, Value sum) {
    if (options_.clip) sum = Apply("Clamp", {sum, Number(-*options_.clip), Number(*options_.clip)});
    return Activate(which, sum);
  }

  const CellOptions& options_;
  std::span<const Activation> activations_;
};

}  // namespace

Cell::Cell(const KernelTable& kernels, const CellOptions& options,
           std::span<const Activation> activations)
    : is_plain_lstm(options.kind == CellKind::kLstm && options.type == ElementType::kFloat32 &&
                    !options.clip && !options.has_peepholes && !options.couples_gates &&
                    activations[0].name == "Sigmoid" && activations[1].name == "Tanh" &&
                    activations[2].name == "Tanh") {
  CellBuilder builder(kernels, options, activations);
  update = options.kind == CellKind::kLstm  ? builder.Lstm()
           : options.kind == CellKind::kGru ? builder.Gru()
                                            : builder.Rnn();
  if (options.kind == CellKind::kGru && !options.resets_after_product)
    reset = CellBuilder(kernels, options, activations).Reset();
}

}  // namespace lanewise
