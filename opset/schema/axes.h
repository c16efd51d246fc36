// Axes and other short lists of integers, as operators take them.
#ifndef LANEWISE_OPSET_SCHEMA_AXES_H_
#define LANEWISE_OPSET_SCHEMA_AXES_H_

#include <optional>
#include <string_view>
#include <vector>

#include "core/broadcast.h"
#include "opset/schema/node_setup.h"
#include "opset/schema/routine.h"

namespace lanewise {

// A view of int32 or int64 values.
class IntList {
 public:
  IntList() = default;
  explicit IntList(const std::vector<int64_t>& values)
      : data_(values.data()), size_(values.size()) {}
  explicit IntList(const Tensor& tensor)
      : data_(tensor.data()), size_(tensor.size()), narrow_(tensor.type() == ElementType::kInt32) {}

  size_t size() const { return size_; }
  bool empty() const { return size_ == 0; }
  int64_t operator[](size_t i) const {
    return narrow_ ? static_cast<const int32_t*>(data_)[i] : static_cast<const int64_t*>(data_)[i];
  }

 private:
  const void* data_ = nullptr;
  size_t size_ = 0;
  bool narrow_ = false;
};

std::string ToString(const IntList& list);

// A list that older opsets give as an attribute, and newer ones as an input.
class ListOperand {
 public:
  enum class Need { kOptional, kRequired };

  ListOperand(NodeSetup& node, std::string_view name, size_t input, int64_t input_since,
              Need need = Need::kOptional);

  bool present() const { return present_; }
  // Empty if the node does not have it. Absent if its elements are not known yet.
  std::optional<IntList> operator()(const ShapeCall& call) const;
  // How many elements it has, which may be known although they are not.
  int64_t length(const ShapeCall& call) const;

 private:
  std::string_view name_;
  std::optional<size_t> input_;
  std::vector<int64_t> attribute_;
  bool present_;
};

// The dimensions that input i, a list of int64, holds.
PartialShape DimsFromList(const ShapeCall& call, size_t i, std::string_view name);

// The dimensions of input i. Throws Error unless they fit `wanted`, where kUnknownDim fits any.
Dims RequireDims(const ShapeCall& call, size_t i, std::string_view name, const Dims& wanted);

// The value of an int32 or int64 input that must have one element.
int64_t SoleInteger(const Tensor& tensor, std::string_view name);
// The same for input i, which must be `least` or more. It is kUnknownDim until the input is known.
int64_t CountAt(const ShapeCall& call, size_t i, std::string_view name, int64_t least = 0);
// SoleInteger, for a bool.
bool SoleBool(const Tensor& tensor, std::string_view name);
// Throws Error unless the tensor has one element.
const Tensor& RequireOneElement(const Tensor& tensor, std::string_view name);

// Throws Error unless the lengths are 0 or more, and add up to `whole` if that is known.
void CheckSplit(const IntList& lengths, int64_t whole);

// Counts a negative axis from the back. Throws Error if it is out of range.
size_t ResolveAxis(int64_t axis, size_t rank);

// The same for a position along an axis of `shape`.
inline int64_t ResolveIndex(int64_t index, const Shape& shape, size_t axis) {
  if (index < -shape[axis] || index >= shape[axis])
    FailArgument("the index ", index, " is out of range for axis ", axis, " of ", shape);
  return index < 0 ? index + shape[axis] : index;
}
// The set of axes in a list, which may name one more than once.
AxisMask NamedAxes(const IntList& axes, size_t rank);

// The same, but an axis that is named twice throws Error.
AxisMask ResolveAxes(const IntList& axes, size_t rank);

}  // namespace lanewise

#endif  // LANEWISE_OPSET_SCHEMA_AXES_H_
