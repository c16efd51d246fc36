#include "opset/onnx/product/einsum_equation.h"

#include <algorithm>
#include <utility>

namespace lanewise {

Dims EinsumLabels::ResultDims() const {
  Dims dims;
  for (const size_t label : result) dims.push_back(sizes[label]);
  return dims;
}

EinsumEquation::EinsumEquation(std::string_view text, size_t operand_count) : text_(text) {
  if (operand_count > kMostOperands)
    FailUnsupported(operand_count, " operands are above the limit of ", kMostOperands);
  std::string compact(text);
  std::erase(compact, ' ');
  const size_t arrow = compact.find("->");
  const std::string_view left = std::string_view(compact).substr(0, arrow);
  const size_t terms = static_cast<size_t>(std::ranges::count(left, ',')) + 1;
  if (terms != operand_count)
    Refuse("has ", Counted(terms, "term"), " for ", Counted(operand_count, "input"));
  for (size_t start = 0; start <= left.size();) {
    const size_t end = std::min(left.find(',', start), left.size());
    operands_.push_back(ParseTerm(left.substr(start, end - start)));
    start = end + 1;
  }
  result_ = arrow == std::string::npos ? ImplicitResult() : ParseTerm(compact.substr(arrow + 2));
  for (const char letter : result_) {
    if (std::ranges::count(result_, letter) > 1) Refuse("repeats a label in its result");
    if (letter != '.' && left.find(letter) == std::string::npos)
      Refuse("has a label in its result that no input has");
  }
}

std::string EinsumEquation::ParseTerm(std::string_view term) const {
  std::string letters(term);
  const size_t ellipsis = letters.find("...");
  if (ellipsis != std::string::npos) letters.erase(ellipsis, 2);
  if (letters.size() > kMaxRank + 1) Refuse("has a term above the limit of ", kMaxRank, " axes");
  for (size_t i = 0; i < letters.size(); ++i) {
    const auto lower = static_cast<char>(letters[i] | 0x20);
    if (i != ellipsis && (lower < 'a' || lower > 'z'))
      Refuse("may have only letters and one ellipsis in each term");
  }
  return letters;
}

// The ellipsis, and then the letters that appear once, in the order of ASCII.
std::string EinsumEquation::ImplicitResult() const {
  std::string all;
  for (const std::string& term : operands_) all += term;
  std::ranges::sort(all);
  std::string result = ".";
  for (const char letter : all) {
    if (letter != '.' && std::ranges::count(all, letter) == 1) result += letter;
  }
  return result;
}

EinsumLabels EinsumEquation::Label(const ShapeCall& call) const {
  EinsumLabels labels;
  // A label's name is its letter. An axis of the ellipsis is named by its distance from the last.
  std::string names;
  const auto label_term = [&](const std::string& term, size_t ellipsis_rank) {
    std::vector<size_t> found;
    const auto add = [&](char name) {
      if (names.find(name) == std::string::npos) names += name;
      found.push_back(names.find(name));
    };
    for (const char letter : term) {
      if (letter != '.') add(letter);
      for (size_t left = ellipsis_rank; letter == '.' && left > 0; --left)
        add(static_cast<char>(left));
    }
    return found;
  };
  size_t widest_ellipsis = 0;
  for (const std::string& term : operands_) {
    const Dims dims = call.dims(labels.operands.size());
    const auto dots = static_cast<size_t>(std::ranges::count(term, '.'));
    const size_t letters = term.size() - dots;
    if (dots != 0 ? dims.rank() < letters : dims.rank() != letters)
      FailArgument("input ", labels.operands.size(), ", of the shape ", dims,
                   ", does not fit the equation ", Quoted(text_));
    widest_ellipsis = std::max(widest_ellipsis, dims.rank() - letters);
    const std::vector<size_t>& own =
        labels.operands.emplace_back(label_term(term, dims.rank() - letters));
    labels.sizes.resize(names.size(), 1);
    for (size_t axis = 0; axis < own.size(); ++axis) {
      const int64_t diagonal =
          dims[static_cast<size_t>(std::ranges::find(own, own[axis]) - own.begin())];
      int64_t& size = labels.sizes[own[axis]];
      if (Differ(dims[axis], diagonal) ||
          (Differ(size, dims[axis]) && size != 1 && dims[axis] != 1))
        FailArgument("in the equation ", Quoted(text_), ", a label has both the sizes ", size,
                     " and ", dims[axis]);
      size = BroadcastDims(Dims{size}, Dims{dims[axis]})[0];
    }
  }
  if (names.size() > 64) FailUnsupported("the equation has more than the limit of 64 labels");
  labels.result = label_term(result_, widest_ellipsis);
  return labels;
}

}  // namespace lanewise
