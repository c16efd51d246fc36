#ifndef LANEWISE_PROTO_TENSORS_H_
#define LANEWISE_PROTO_TENSORS_H_

#include <filesystem>

#include "lanewise/tensor.h"
#include "lanewise_onnx.pb.h"

namespace lanewise {

// Both take the data out of the message where that saves a copy. External data must lie in
// `folder`.
Tensor ReadTensor(schema::TensorProto& proto, const std::filesystem::path& folder);
Tensor ReadSparseTensor(schema::SparseTensorProto& proto, const std::filesystem::path& folder);

}  // namespace lanewise

#endif  // LANEWISE_PROTO_TENSORS_H_
