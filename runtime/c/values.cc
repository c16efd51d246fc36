// The C interface: tensors and other values.
#include "runtime/c/handles.h"

namespace lw = lanewise;
using namespace lanewise::c;  // NOLINT(google-build-using-namespace)

namespace {

template <class Data>
lw_status Borrow(lw_type type, const int64_t* dims, size_t rank, Data* data, size_t bytes,
                 lw_tensor** tensor) {
  return Create(tensor, [&] {
    return lw::Tensor::Borrow(lw::ElementType{type}, Array(dims, rank, "dims"), data, bytes);
  });
}

}  // namespace

lw_status lw_tensor_create(lw_type type, const int64_t* dims, size_t rank, lw_tensor** tensor) {
  return Create(tensor,
                [&] { return lw::Tensor(lw::ElementType{type}, Array(dims, rank, "dims")); });
}

lw_status lw_tensor_borrow(lw_type type, const int64_t* dims, size_t rank, void* data, size_t bytes,
                           lw_tensor** tensor) {
  return Borrow(type, dims, rank, data, bytes, tensor);
}

lw_status lw_tensor_borrow_const(lw_type type, const int64_t* dims, size_t rank, const void* data,
                                 size_t bytes, lw_tensor** tensor) {
  return Borrow(type, dims, rank, data, bytes, tensor);
}

void lw_tensor_release(lw_tensor* tensor) { delete tensor; }

lw_type lw_tensor_type(const lw_tensor* tensor) {
  return tensor ? static_cast<lw_type>(tensor->value.type()) : 0;
}

size_t lw_tensor_rank(const lw_tensor* tensor) { return tensor ? tensor->value.rank() : 0; }

const int64_t* lw_tensor_dims(const lw_tensor* tensor) {
  return tensor ? tensor->value.shape().begin() : nullptr;
}

size_t lw_tensor_byte_size(const lw_tensor* tensor) {
  return tensor ? tensor->value.byte_size() : 0;
}

const void* lw_tensor_data(const lw_tensor* tensor) {
  return tensor ? tensor->value.data() : nullptr;
}

void* lw_tensor_mutable_data(lw_tensor* tensor) {
  return tensor && tensor->value.writable() ? tensor->value.mutable_data() : nullptr;
}

lw_status lw_value_create_tensor(const lw_tensor* tensor, lw_value** value) {
  return Create(value, [&] { return lw::AnyValue(Need(tensor, "tensor")->value); });
}

lw_status lw_value_create_sequence(const lw_tensor* const* tensors, size_t count,
                                   lw_value** value) {
  return Create(value, [&] {
    std::vector<lw::Tensor> sequence;
    for (const lw_tensor* tensor : Array(tensors, count, "tensors"))
      sequence.push_back(Need(tensor, "tensors[i]")->value);
    return lw::AnyValue(std::move(sequence));
  });
}

void lw_value_release(lw_value* value) { delete value; }

int lw_value_is_sequence(const lw_value* value) { return value && value->value.is_sequence(); }

size_t lw_value_tensor_count(const lw_value* value) {
  if (value == nullptr) return 0;
  return value->value.is_sequence() ? value->value.sequence().size() : 1;
}

lw_status lw_value_get_tensor(const lw_value* value, size_t index, lw_tensor** tensor) {
  return Create(tensor, [&] {
    const size_t count = lw_value_tensor_count(Need(value, "value"));
    if (index >= count)
      lw::FailArgument("the index ", index, " is out of range for ", lw::Counted(count, "tensor"));
    return value->value.is_sequence() ? value->value.sequence()[index] : value->value.tensor();
  });
}
