#include "core/any_value_internals.h"

#include <utility>
#include <vector>

namespace lanewise {

void AnyValueInternals::Unshare(AnyValue& sequence) {
  if (sequence.sequence_.use_count() == 1) return sequence.sequence_->resize(sequence.length_);
  const std::span<const Tensor> tensors = sequence.sequence();
  sequence = AnyValue(std::vector(tensors.begin(), tensors.end()));
}

void AnyValueInternals::Insert(AnyValue& sequence, size_t position, Tensor tensor) {
  if (position != sequence.sequence_->size()) Unshare(sequence);
  std::vector<Tensor>& tensors = *sequence.sequence_;
  tensors.insert(tensors.begin() + static_cast<ptrdiff_t>(position), std::move(tensor));
  ++sequence.length_;
}

void AnyValueInternals::Erase(AnyValue& sequence, size_t position) {
  if (position + 1 != sequence.length_ || sequence.sequence_.use_count() == 1) {
    Unshare(sequence);
    sequence.sequence_->erase(sequence.sequence_->begin() + static_cast<ptrdiff_t>(position));
  }
  --sequence.length_;
}

}  // namespace lanewise
