#include "dispatch/elementwise/chains.h"

#include <algorithm>
#include <array>
#include <optional>
#include <utility>

#include "core/memory.h"

namespace lanewise {
namespace {

using ChainOfInstructions = ElementwiseProgram::ChainOfInstructions;

// The operation that gives the same result with its operands exchanged.
ChainOp Exchanged(ChainOp op) {
  using enum ChainOp;
  constexpr std::pair<ChainOp, ChainOp> kMirrors[] = {
      {kSub, kSubFrom}, {kDiv, kDivInto}, {kLess, kGreater}, {kLessOrEqual, kGreaterOrEqual}};
  for (const auto& [one, other] : kMirrors) {
    if (op == one || op == other) return op == one ? other : one;
  }
  return op;
}

// Turns instructions into steps, while it follows where each register's value is.
class ChainCompiler {
 public:
  ChainCompiler(const ElementwiseProgram& program, size_t first, size_t last, bool has_banks)
      : program_(program), has_banks_(has_banks), chain_{first, last} {
    places_.fill(kNone);
    for (at_ = first; at_ < last; ++at_) Add(program.instructions[at_]);
    chain_.steps.push_back({ChainOp::kEnd});
  }

  ChainOfInstructions chain() && { return std::move(chain_); }

 private:
  using Instruction = ElementwiseProgram::Instruction;
  using Step = ChainOfInstructions::Step;
  using Use = ChainOfInstructions::Use;
  static constexpr uint8_t kNone = 255;
  // A place is a position among the chain's operands, or one of these.
  static constexpr uint8_t kFirstBank = 253;
  static constexpr uint8_t kSecondBank = 254;

  static bool IsBank(uint8_t place) { return place == kFirstBank || place == kSecondBank; }

  static ptrdiff_t CountReads(const Instruction& instruction, size_t r) {
    return std::ranges::count(std::span(instruction.inputs).first(instruction.input_count), r);
  }

  bool IsBool(uint8_t r) const { return program_.sizes[r] == 1; }
  bool IsConstant(uint8_t r) const {
    return r >= program_.operand_count() && r < program_.first_temporary();
  }

  uint8_t OperandFor(uint8_t r, Use use) {
    const ChainOfInstructions::Operand operand{r, use};
    const auto index = std::ranges::find(chain_.operands, operand) - chain_.operands.begin();
    if (index == std::ssize(chain_.operands)) chain_.operands.push_back(operand);
    return static_cast<uint8_t>(index);
  }

  // The last instruction that reads the value which the current one gives, or the current one.
  size_t LastReader() const {
    const uint8_t r = program_.instructions[at_].output;
    size_t reader = at_;
    for (size_t i = at_ + 1; i < program_.instructions.size(); ++i) {
      const Instruction& next = program_.instructions[i];
      if (CountReads(next, r) != 0) reader = i;
      if (next.output == r) break;
    }
    return reader;
  }

  // How often the chain reads a register's present value, from the current instruction on.
  ptrdiff_t ReadsLeft(size_t r) const {
    ptrdiff_t reads = 0;
    for (size_t i = at_; i < chain_.last; ++i) {
      reads += CountReads(program_.instructions[i], r);
      if (program_.instructions[i].output == r) break;
    }
    return reads;
  }

  // A bank whose value is not needed any more, or kNone.
  uint8_t FreeBank() const {
    if (!has_banks_) return kNone;
    for (const uint8_t bank : {kFirstBank, kSecondBank}) {
      const auto owner = std::ranges::find(places_, bank);
      if (owner == places_.end() || ReadsLeft(static_cast<size_t>(owner - places_.begin())) == 0)
        return bank;
    }
    return kNone;
  }

  static ChainOp OnBank(ChainOp op, uint8_t bank) {
    return At(op, bank == kFirstBank ? ChainPlace::kFirstBank : ChainPlace::kSecondBank);
  }

  void Emit(ChainOp op, uint8_t place) {
    chain_.steps.push_back(IsBank(place) ? Step{OnBank(op, place)} : Step{op, place});
  }

  // Notes where a register's value now is, and forgets the value that was there before.
  void Place(uint8_t r, uint8_t place) {
    std::ranges::replace(places_, place, kNone);
    places_[r] = place;
  }

  // Stores the accumulator, unless its value has a place already.
  void Spill() {
    if (held_ == kNone || places_[held_] != kNone) return;
    const uint8_t bank = FreeBank();
    Place(held_, bank != kNone ? bank : OperandFor(held_, Use::kWithinChain));
    Emit(ChainOp::kStore, places_[held_]);
  }

  // The place of a register's value. An array that is read again is first copied to a free bank,
  // and a bool from outside is first widened to lanes.
  uint8_t PlaceOf(uint8_t r) {
    if (r == held_) Spill();
    if (places_[r] != kNone) return places_[r];
    if (!IsBool(r)) {
      places_[r] = OperandFor(r, Use::kRead);
      if (r < program_.input_count)
        chain_.steps.insert(chain_.steps.begin(), {ChainOp::kFetch, places_[r]});
      if (const uint8_t bank = FreeBank(); bank != kNone && ReadsLeft(r) > 1 && !IsConstant(r)) {
        chain_.steps.push_back({OnBank(ChainOp::kFill, bank), places_[r]});
        Place(r, bank);
      }
      return places_[r];
    }
    Spill();
    chain_.steps.push_back({.op = ChainOp::kLoadBools, .operand = OperandFor(r, Use::kRead)});
    held_ = r;
    Spill();
    return places_[r];
  }

  // With no bank free, the accumulator can still take the bank of a value that is loaded for the
  // last time.
  bool TryExchange(uint8_t r) {
    const uint8_t bank = places_[r];
    if (places_[held_] != kNone || !IsBank(bank) || ReadsLeft(r) > 1 || FreeBank() != kNone)
      return false;
    Emit(ChainOp::kExchange, bank);
    Place(std::exchange(held_, r), bank);
    return true;
  }

  void Add(const Instruction& instruction) {
    auto [a, b, c] = instruction.inputs;
    ChainOp op = instruction.chain_op;
    if (instruction.input_count == 2 && b == held_) {
      std::swap(a, b);
      op = Exchanged(op);
    }
    if (held_until_ > at_ && !TryExchange(a)) Spill();
    const uint8_t second = instruction.input_count > 1 ? PlaceOf(b) : 0;
    const uint8_t third = instruction.input_count > 2 ? PlaceOf(c) : 0;
    if (a != held_) {
      const uint8_t first = PlaceOf(a);
      if (a != held_) Emit(ChainOp::kLoad, first);
    }
    Emit(op, second);
    chain_.has_gate |= IsGate(op);
    if (instruction.input_count > 2)
      Emit(op == ChainOp::kMax ? ChainOp::kMin : ChainOp::kLoad, third);

    held_ = instruction.output;
    held_until_ = LastReader();
    places_[held_] = kNone;
    const bool is_result = held_ < program_.operand_count();
    if (!is_result && held_until_ < chain_.last) return;
    const uint8_t written = OperandFor(held_, Use::kWritten);
    if (IsBool(held_)) {
      chain_.steps.push_back({.op = ChainOp::kStoreBools, .operand = written});
    } else if (is_result && held_until_ == at_) {
      chain_.steps.push_back({.op = ChainOp::kStoreResult, .operand = written});
    } else {
      places_[held_] = written;
      chain_.steps.push_back({ChainOp::kStore, written});
    }
  }

  const ElementwiseProgram& program_;
  bool has_banks_;
  ChainOfInstructions chain_;
  // The instruction in hand.
  size_t at_ = 0;
  // The register whose value is in the accumulator, and the last instruction that reads it.
  uint8_t held_ = kNone;
  size_t held_until_ = 0;
  std::array<uint8_t, ElementwiseProgram::kMaxRegisters> places_;
};

}  // namespace

ChainOp ChainOpFor(const ChainKernel& kernel, std::string_view name, ElementType type) {
  using enum ChainOp;
  using Entry = std::pair<std::string_view, ChainOp>;
  static constexpr Entry kOfFloats[] = {{"Add", kAdd},         {"Sub", kSub},
                                        {"Mul", kMul},         {"Div", kDiv},
                                        {"Max", kMax},         {"Min", kMin},
                                        {"Clamp", kMax},       {"Neg", kNeg},
                                        {"Abs", kAbs},         {"Relu", kRelu},
                                        {"Sqrt", kSqrt},       {"Where", kWhere},
                                        {"Less", kLess},       {"LessOrEqual", kLessOrEqual},
                                        {"Greater", kGreater}, {"GreaterOrEqual", kGreaterOrEqual},
                                        {"Equal", kEqual},     {"Sigmoid", kSigmoid},
                                        {"Tanh", kTanh}};
  static constexpr Entry kOfBools[] = {{"And", kAnd}, {"Or", kOr}, {"Xor", kXor}, {"Not", kNot}};
  std::span<const Entry> entries;
  if (type == ElementType::kFloat32) entries = kOfFloats;
  if (type == ElementType::kBool) entries = kOfBools;
  const auto found = std::ranges::find(entries, name, &Entry::first);
  if (found == entries.end()) return kNone;
  return kernel.has_banks || !IsGate(found->second) ? found->second : kNone;
}

std::vector<ChainOfInstructions> FindChains(const ChainKernel& kernel,
                                            const ElementwiseProgram& program) {
  const auto& instructions = program.instructions;
  std::vector<ChainOfInstructions> chains;
  for (size_t first = 0, last = 0; first < instructions.size(); first = std::max(last, first + 1)) {
    // A chain pays by joining cheap operations on floats. Bools alone are faster as bytes.
    size_t cheap = 0;
    for (last = first; last < instructions.size() && instructions[last].chain_op != ChainOp::kNone;
         ++last) {
      const ElementwiseProgram::Instruction& next = instructions[last];
      if (!IsGate(next.chain_op) && program.sizes[next.inputs[next.input_count - 1]] == 4) ++cheap;
    }
    if (cheap < 2) continue;
    ChainOfInstructions chain = ChainCompiler(program, first, last, kernel.has_banks).chain();
    if (chain.operands.size() <= kMostChainOperands && chain.steps.size() <= kMostChainSteps)
      chains.push_back(std::move(chain));
  }
  return chains;
}

}  // namespace lanewise
