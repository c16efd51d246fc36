#include "lanewise/shape.h"

#include "core/fail.h"
#include "lanewise/value_info.h"

namespace lanewise {

void Shape::Refuse(int64_t dim) const {
  std::vector<int64_t> wanted(begin(), end());
  wanted.push_back(dim);
  if (rank_ == kMaxRank) FailArgument("the rank is above the limit of ", kMaxRank);
  if (dim < 0) FailArgument("dimension ", rank_, " is negative (", dim, ")");
  FailArgument("the shape is too large: the product of ", ToString(wanted), " overflows");
}

std::string ToString(std::span<const int64_t> dims) {
  std::vector<std::string> words;
  for (const int64_t dim : dims) words.push_back(Text(dim));
  return Text("[", JoinWords(words, ", "), "]");
}

std::string ToString(ValueKind kind) {
  return Text(IsOptional(kind) ? "optional " : "", IsSequence(kind) ? "sequence" : "tensor");
}

std::string ToString(const ValueInfo& info) {
  std::string type =
      Text(info.kind == ValueKind::kTensor ? "" : Text(info.kind, " of "), info.type);
  if (!info.dims) return type;
  std::vector<std::string> words;
  for (const int64_t dim : *info.dims) {
    const size_t axis = words.size();
    const bool named = axis < info.dim_names.size() && !info.dim_names[axis].empty();
    const std::string symbol = named ? Printable(info.dim_names[axis]) : "?";
    words.push_back(dim == kUnknownDim ? symbol : Text(dim));
  }
  return Text(type, "[", JoinWords(words, ", "), "]");
}

}  // namespace lanewise
