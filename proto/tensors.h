#ifndef LANEWISE_PROTO_TENSORS_H_
#define LANEWISE_PROTO_TENSORS_H_

#include "lanewise/tensor.h"
#include "lanewise_onnx.pb.h"
#include "proto/external_data.h"

namespace lanewise {

// Both free the message's data once it is copied.
Tensor ReadTensor(schema::TensorProto& proto, ExternalData& external);
Tensor ReadSparseTensor(schema::SparseTensorProto& proto, ExternalData& external);

}  // namespace lanewise

#endif  // LANEWISE_PROTO_TENSORS_H_
