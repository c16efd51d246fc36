#include "proto/tensors.h"

#include <algorithm>
#include <charconv>
#include <cstring>
#include <memory>

#include "core/fail.h"
#include "core/memory.h"
#include "core/tensor_internals.h"

namespace lanewise {
namespace {

template <class Dims>
Shape ReadShape(const Dims& dims) {
  Shape shape;
  for (const int64_t dim : dims) shape.push_back(dim);
  return shape;
}

uint64_t ParseCount(const std::string& key, const std::string& text) {
  uint64_t count = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), count);
  if (error != std::errc() || end != text.data() + text.size()) {
    FailModel("its external data has the bad ", key, " ", Quoted(text));
  }
  return count;
}

Tensor ReadExternal(const schema::TensorProto& proto, ElementType type, const Shape& shape,
                    ExternalData& external) {
  const size_t bytes = ByteSize(type, shape);
  std::string location;
  uint64_t offset = 0;
  for (const auto& entry : proto.external_data()) {
    if (entry.key() == "location") location = entry.value();
    if (entry.key() == "offset") offset = ParseCount(entry.key(), entry.value());
    if (entry.key() == "length" && ParseCount(entry.key(), entry.value()) != bytes) {
      FailModel("its external data has the length ", entry.value(), ", but ", type, shape,
                " takes ", bytes, " bytes");
    }
  }
  return external.Read(location, offset, type, shape);
}

Tensor ReadRaw(schema::TensorProto& proto, ElementType type, const Shape& shape) {
  const size_t bytes = ByteSize(type, shape);
  if (proto.raw_data().size() != bytes) {
    FailModel(type, shape, " takes ", bytes, " bytes, but its data has ", proto.raw_data().size());
  }
  // A tensor of this many bytes keeps the buffer that it was parsed into, so that a model is never
  // in memory twice.
  constexpr size_t kLeastAdopted = size_t{64} << 10;
  if (bytes >= kLeastAdopted) {
    const auto owner = std::make_shared<std::string>(std::move(*proto.mutable_raw_data()));
    return Tensor::Borrow(type, shape, static_cast<void*>(owner->data()), bytes, owner);
  }
  Tensor tensor(type, shape);
  std::memcpy(tensor.mutable_data(), proto.raw_data().data(), bytes);

  std::string().swap(*proto.mutable_raw_data());
  return tensor;
}

// Types of under 32 bits, and the bits of 16-bit floats, come in the low bytes of a wider field.
template <class Field>
Tensor ReadField(const Field& field, ElementType type, const Shape& shape) {
  if (field.size() != shape.element_count()) {
    FailModel(type, shape, " has ", shape.element_count(), " elements, but its data has ",
              field.size());
  }
  Tensor tensor(type, shape);
  void* out = tensor.mutable_data();
  const size_t size = std::min(ElementSize(type), sizeof(field[0]));
  for (const auto& value : field) {
    std::memcpy(out, &value, size);
    out = AddBytes(out, size);
  }
  return tensor;
}

// In int32_data, a number holds a packed byte of 2-bit or 4-bit elements, or one 6-bit element.
Tensor ReadPackedField(const google::protobuf::RepeatedField<int32_t>& field, ElementType type,
                       const Shape& shape) {
  const size_t bytes = ByteSize(type, shape);
  if (ElementBits(type) != 6) {
    const auto packed = std::make_shared<Tensor>(
        ReadField(field, ElementType::kUint8, {static_cast<int64_t>(bytes)}));
    return Tensor::Borrow(type, shape, packed->mutable_data(), bytes, packed);
  }
  const Tensor singles = ReadField(field, ElementType::kUint8, shape);
  Tensor tensor(type, shape);
  for (size_t i = 0; i < singles.size(); ++i)
    AppendElements(Tensor::Borrow(type, {}, AddBytes(singles.data(), i), 1), tensor, i);
  return tensor;
}

Tensor ReadElements(schema::TensorProto& proto, ExternalData& external) {
  using enum ElementType;
  const auto type = static_cast<ElementType>(proto.data_type());
  if (type == kUndefined) FailModel("it has no element type");
  if (ElementBits(type) == 0) FailUnsupported("the element type ", type, " is not supported");
  if (proto.has_segment()) FailUnsupported("tensors in segments are not supported");
  const Shape shape = ReadShape(proto.dims());
  if (proto.data_location() == schema::TensorProto::EXTERNAL)
    return ReadExternal(proto, type, shape, external);
  if (!proto.raw_data().empty()) return ReadRaw(proto, type, shape);
  if (type == kFloat32) return ReadField(proto.float_data(), type, shape);
  if (type == kFloat64) return ReadField(proto.double_data(), type, shape);
  if (type == kInt64) return ReadField(proto.int64_data(), type, shape);
  if (type == kUint32 || type == kUint64) return ReadField(proto.uint64_data(), type, shape);
  if (ElementSize(type) == 0) return ReadPackedField(proto.int32_data(), type, shape);
  return ReadField(proto.int32_data(), type, shape);
}

}  // namespace

Tensor ReadTensor(schema::TensorProto& proto, ExternalData& external) {
  Tensor tensor = ReadElements(proto, external);
  NormalizeBools(tensor);
  return tensor;
}

Tensor ReadSparseTensor(schema::SparseTensorProto& proto, ExternalData& external) {
  const Tensor values = ReadTensor(*proto.mutable_values(), external);
  if (ElementSize(values.type()) == 0)
    FailUnsupported("sparse tensors of ", values.type(), " are not supported");
  const Tensor indices = ReadTensor(*proto.mutable_indices(), external);
  const Shape shape = ReadShape(proto.dims());
  // Each value has either one index into the flattened tensor, or one for each axis.
  const Shape indexed = indices.rank() == 2 ? shape : Shape{shape.element_count()};
  if (indices.size() != values.size() * indexed.rank()) {
    FailModel("its sparse indices ", indices, " do not match its values ", values);
  }
  external.Spend(ByteSize(values.type(), shape));
  Tensor dense(values.type(), shape);
  std::memset(dense.mutable_data(), 0, dense.byte_size());
  const size_t size = ElementSize(values.type());
  auto index = indices.values<int64_t>().begin();
  for (size_t i = 0; i < values.size(); ++i) {
    int64_t offset = 0;
    for (const int64_t dim : indexed) {
      if (*index < 0 || *index >= dim)
        FailModel("the sparse index ", *index, " is out of range for ", shape);
      offset = offset * dim + *index++;
    }
    std::memcpy(AddBytes(dense.mutable_data(), static_cast<size_t>(offset) * size),
                AddBytes(values.data(), i * size), size);
  }
  return dense;
}

}  // namespace lanewise
