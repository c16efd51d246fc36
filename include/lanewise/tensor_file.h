// Tensors in files.
#ifndef LANEWISE_TENSOR_FILE_H_
#define LANEWISE_TENSOR_FILE_H_

#include <filesystem>

#include "lanewise/any_value.h"
#include "lanewise/export.h"
#include "lanewise/tensor.h"
#include "lanewise/value_info.h"

namespace lanewise {

// Reads NumPy's .npy, formats 1 to 3, in either byte order and in C or Fortran order.
LANEWISE_API Tensor LoadNpy(const std::filesystem::path& path);

// Writes .npy, whole or not at all. The format has no bfloat16: cast that to float32 first.
LANEWISE_API void SaveNpy(const std::filesystem::path& path, const Tensor& tensor);

// Reads a serialized ONNX TensorProto (.pb), and the name in it if `name` is given.
LANEWISE_API Tensor LoadTensorProto(const std::filesystem::path& path, std::string* name = nullptr);

// The same for a value of any kind: a TensorProto, a SequenceProto or an OptionalProto. A file does
// not say which it holds.
LANEWISE_API AnyValue LoadValueProto(const std::filesystem::path& path, ValueKind kind,
                                     std::string* name = nullptr);

}  // namespace lanewise

#endif  // LANEWISE_TENSOR_FILE_H_
