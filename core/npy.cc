// NumPy's .npy: a magic string, a version, a Python dict literal, then the elements.
#include <algorithm>
#include <bit>
#include <charconv>
#include <cstring>
#include <optional>

#include "core/broadcast.h"
#include "core/fail.h"
#include "core/file.h"
#include "core/memory.h"
#include "core/tensor_internals.h"
#include "lanewise/tensor_file.h"

namespace lanewise {
namespace {

static_assert(std::endian::native == std::endian::little);

constexpr std::string_view kMagic = "\x93NUMPY";

// NumPy's name for a type, less the byte order: "f4".
std::string TypeCode(ElementType type) {
  const char* kind = "b";
  if (kFloatTypes.contains(type)) kind = "f";
  if (kSignedTypes.contains(type)) kind = "i";
  if (kUnsignedTypes.contains(type)) kind = "u";
  return Text(kind, ElementSize(type));
}

struct Header {
  ElementType type = ElementType::kUndefined;
  bool big_endian = false;
  std::optional<bool> fortran_order;
  std::optional<Shape> shape;
};

// Reads {'descr': '<f4', 'fortran_order': False, 'shape': (2, 3)}, in any order and spacing.
class HeaderParser {
 public:
  explicit HeaderParser(std::string_view text) : rest_(text) {}

  Header Parse() {
    Header header;
    Expect("{");
    while (!Accept("}")) {
      const std::string_view key = ParseString();
      Expect(":");
      if (key == "descr") {
        ParseType(header);
      } else if (key == "fortran_order") {
        header.fortran_order = Accept("True");
        if (!*header.fortran_order) Expect("False");
      } else if (key == "shape") {
        header.shape = ParseShape();
      } else {
        Refuse(Text("it has the unknown key ", Quoted(key)));
      }
      Accept(",");
    }
    if (header.type == ElementType::kUndefined || !header.fortran_order || !header.shape) {
      Refuse("it needs 'descr', 'fortran_order' and 'shape'");
    }
    return header;
  }

 private:
  [[noreturn]] static void Refuse(std::string_view why) {
    Fail(ErrorCode::kFile, "the .npy header is damaged: ", why);
  }

  void SkipSpace() {
    rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t\r\n"), rest_.size()));
  }

  bool Accept(std::string_view token) {
    SkipSpace();
    if (!rest_.starts_with(token)) return false;
    rest_.remove_prefix(token.size());
    return true;
  }

  void Expect(std::string_view token) {
    if (!Accept(token)) Refuse(Text("expected ", Quoted(token)));
  }

  std::string_view ParseString() {
    const char quote = Accept("\"") ? '"' : '\'';
    if (quote == '\'') Expect("'");
    const size_t length = rest_.find(quote);
    if (length == std::string_view::npos) Refuse("a string does not end");
    const std::string_view text = rest_.substr(0, length);
    rest_.remove_prefix(length + 1);
    return text;
  }

  void ParseType(Header& header) {
    if (Accept("[")) FailUnsupported("structured arrays are not supported; save one field");
    const std::string_view descr = ParseString();
    std::string_view code = descr;
    header.big_endian = code.starts_with('>');
    if (code.find_first_of("<>|=") == 0) code.remove_prefix(1);
    for (const ElementType type : (kAllTypes - TypeSet{ElementType::kBFloat16}).members()) {
      if (code == TypeCode(type)) header.type = type;
    }
    if (header.type != ElementType::kUndefined) return;
    FailUnsupported("the dtype ", Quoted(descr), code.starts_with('O') ? " (pickled objects)" : "",
                    " is not supported; save an array of floats, integers or bools");
  }

  Shape ParseShape() {
    Shape shape;
    Expect("(");
    while (!Accept(")")) {
      int64_t dim = 0;
      const auto [end, error] = std::from_chars(rest_.data(), rest_.data() + rest_.size(), dim);
      if (error != std::errc()) Refuse("a dimension is not a 64-bit number");
      rest_.remove_prefix(static_cast<size_t>(end - rest_.data()));
      shape.push_back(dim);
      Accept("L");  // As Python 2 wrote them.
      Accept(",");
    }
    return shape;
  }

  std::string_view rest_;
};

void SwapByteOrder(Tensor& tensor) {
  auto* bytes = static_cast<std::byte*>(tensor.mutable_data());
  const size_t width = ElementSize(tensor.type());
  for (size_t i = 0; i < tensor.byte_size(); i += width) std::reverse(bytes + i, bytes + i + width);
}

Tensor FromFortranOrder(const Tensor& stored) {
  if (stored.rank() < 2) return stored;
  Strides strides{};
  for (size_t axis = 0; axis < stored.rank(); ++axis)
    strides[axis] = stored.shape().Product(0, axis);
  Tensor tensor(stored.type(), stored.shape());
  const size_t last = stored.rank() - 1;
  const int64_t columns = stored.shape()[last];
  WithKnownSize(ElementSize(stored.type()), [&, to = tensor.mutable_data()](auto size) {
    for (int64_t row = 0; row * columns < stored.shape().element_count(); ++row) {
      const int64_t first = OffsetAt(stored.shape(), last, strides, row);
      for (int64_t column = 0; column < columns; ++column) {
        std::memcpy(
            AddBytes(to, static_cast<size_t>(row * columns + column) * size),
            AddBytes(stored.data(), static_cast<size_t>(first + column * strides[last]) * size),
            size);
      }
    }
  });
  return tensor;
}

Tensor ReadNpy(const InputFile& file) {
  const std::string start = file.ReadText(0, std::min<uint64_t>(file.size(), kMagic.size()));
  if (start.empty()) Fail(ErrorCode::kFile, "the file is empty");
  if (start.starts_with("PK")) {
    Fail(ErrorCode::kFile, "this is a .npz (zip) archive; save each array with numpy.save");
  }
  if (!kMagic.starts_with(start)) Fail(ErrorCode::kFile, "this is not a .npy file");

  uint8_t version = 0;
  file.Read(kMagic.size(), 1, &version);
  if (version < 1 || version > 3) FailUnsupported(".npy format ", version, " is not supported");
  const size_t length_offset = kMagic.size() + 2;
  const size_t length_bytes = version == 1 ? 2 : 4;
  uint32_t length = 0;
  file.Read(length_offset, length_bytes, &length);
  const Header header = HeaderParser(file.ReadText(length_offset + length_bytes, length)).Parse();

  const uint64_t data_offset = length_offset + length_bytes + length;
  const Shape shape = header.shape.value_or(Shape());
  file.RequireRange(data_offset, ByteSize(header.type, shape));
  Tensor tensor(header.type, shape);
  file.Read(data_offset, tensor.byte_size(), tensor.mutable_data());
  if (header.big_endian) SwapByteOrder(tensor);
  NormalizeBools(tensor);
  return header.fortran_order == true ? FromFortranOrder(tensor) : tensor;
}

std::string Preamble(const Tensor& tensor) {
  std::string header = Text("{'descr': '", ElementSize(tensor.type()) == 1 ? "|" : "<",
                            TypeCode(tensor.type()), "', 'fortran_order': False, 'shape': (");
  for (const int64_t dim : tensor.shape()) header += Text(dim, ", ");
  header += ")}";
  // Padded so that the elements start aligned.
  const size_t fixed_bytes = kMagic.size() + 4;
  header.resize(RoundUp(fixed_bytes + header.size() + 1, kAlignment) - fixed_bytes, ' ');
  header.back() = '\n';
  std::string preamble(kMagic);
  preamble +=
      {1, 0, static_cast<char>(header.size() % 256), static_cast<char>(header.size() / 256)};
  return preamble + header;
}

}  // namespace

Tensor LoadNpy(const std::filesystem::path& path) {
  try {
    return ReadNpy(InputFile(path));
  } catch (...) {
    RethrowAt(Printable(path.string()));
  }
}

void SaveNpy(const std::filesystem::path& path, const Tensor& tensor) {
  try {
    if (!(kAllTypes - TypeSet{ElementType::kBFloat16}).contains(tensor.type())) {
      FailUnsupported(".npy cannot hold the type ", tensor.type());
    }
    const std::string_view elements(static_cast<const char*>(tensor.data()), tensor.byte_size());
    WriteFileAtomically(path, {Preamble(tensor), elements});
  } catch (...) {
    RethrowAt(Printable(path.string()));
  }
}

}  // namespace lanewise
