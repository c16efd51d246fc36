// The values of a model that need not be tensors.
#ifndef LANEWISE_ANY_VALUE_H_
#define LANEWISE_ANY_VALUE_H_

#include <memory>
#include <span>
#include <utility>
#include <vector>

#include "lanewise/tensor.h"

namespace lanewise {

// A tensor, a sequence of tensors, or nothing. An optional value is whatever it holds, and nothing
// if it is absent. Like a Tensor it is a handle: copies share the elements.
class AnyValue {
 public:
  AnyValue() {}  // NOLINT(modernize-use-equals-default): that would zero the tensor's dimensions.
  AnyValue(Tensor tensor) : tensor_(std::move(tensor)) {}
  explicit AnyValue(std::vector<Tensor> sequence)
      : length_(sequence.size()),
        sequence_(std::make_shared<std::vector<Tensor>>(std::move(sequence))) {}

  bool is_tensor() const { return tensor_.defined(); }
  bool is_sequence() const { return sequence_ != nullptr; }
  bool is_absent() const { return !is_tensor() && !is_sequence(); }

  // Undefined unless the value is a tensor.
  const Tensor& tensor() const { return tensor_; }
  // Empty unless the value is a sequence.
  std::span<const Tensor> sequence() const {
    return is_sequence() ? std::span(sequence_->data(), length_) : std::span<const Tensor>();
  }

 private:
  friend class AnyValueInternals;

  Tensor tensor_;
  // A sequence is the first `length_` tensors. Within a run, longer ones may share the vector.
  size_t length_ = 0;
  std::shared_ptr<std::vector<Tensor>> sequence_;
};

}  // namespace lanewise

#endif  // LANEWISE_ANY_VALUE_H_
