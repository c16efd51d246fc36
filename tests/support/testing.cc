#include "tests/support/testing.h"

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <iomanip>

namespace lanewise {
namespace {

template <class Matches>
testing::AssertionResult Compare(const Tensor& actual, const Tensor& expected,
                                 const Matches& matches) {
  if (actual.type() != expected.type() || actual.shape() != expected.shape()) {
    return testing::AssertionFailure()
           << "got " << ToString(actual) << ", expected " << ToString(expected);
  }
  const size_t size = ElementSize(actual.type());
  for (size_t i = 0; i < actual.size(); ++i) {
    if (std::memcmp(static_cast<const char*>(actual.data()) + i * size,
                    static_cast<const char*>(expected.data()) + i * size, size) == 0)
      continue;
    const Real a = GetElement(actual, i);
    const Real b = GetElement(expected, i);
    if ((std::isnan(a) && std::isnan(b)) || matches(a, b)) continue;
    return testing::AssertionFailure() << std::setprecision(20) << "element " << i << " of "
                                       << ToString(actual) << " is " << a << ", expected " << b;
  }
  return testing::AssertionSuccess();
}

}  // namespace

void PrintTo(const Shape& shape, std::ostream* out) { *out << ToString(shape); }
void PrintTo(ElementType type, std::ostream* out) { *out << ToString(type); }
void PrintTo(TypeSet types, std::ostream* out) { *out << ToString(types); }

Tensor Make(ElementType type, const Shape& shape, const std::vector<Real>& values) {
  Tensor tensor(type, shape);
  if (values.size() != tensor.size())
    throw std::logic_error("the values do not fill " + ToString(tensor));
  for (size_t i = 0; i < values.size(); ++i) SetElement(tensor, i, values[i]);
  return tensor;
}

Tensor Floats(const Shape& shape, const std::vector<Real>& values) {
  return Make(kFloat32, shape, values);
}

Tensor List(const Ints& values) { return Tensor::From<int64_t>({std::ssize(values)}, values); }

Tensor Iota(ElementType type, const Shape& shape) {
  Tensor tensor(type, shape);
  for (size_t i = 0; i < tensor.size(); ++i) SetElement(tensor, i, static_cast<Real>(i));
  return tensor;
}

Tensor Uniform(ElementType type, const Shape& shape, Random& random, double scale) {
  if (type == kBool) return RandomBits(type, shape, random);
  Tensor tensor(type, shape);
  for (size_t i = 0; i < tensor.size(); ++i) {
    const double value = static_cast<double>(static_cast<int64_t>(random())) * 0x1p-63 * scale;
    SetElement(tensor, i, kUnsignedTypes.contains(type) ? std::abs(value) : value);
  }
  return tensor;
}

Tensor RandomBits(ElementType type, const Shape& shape, Random& random) {
  Tensor tensor(type, shape);
  const size_t size = ElementSize(type);
  for (size_t i = 0; i < tensor.size(); ++i) {
    uint64_t bits = type == kBool ? random() % 2 : random();
    // A random shift makes small integers as likely as large ones, as floats are by their exponent.
    if (kIntegerTypes.contains(type))
      bits = static_cast<uint64_t>(static_cast<int64_t>(bits) >>
                                   (64 - 8 * size + random() % (8 * size)));
    std::memcpy(static_cast<char*>(tensor.mutable_data()) + i * size, &bits, size);
  }
  return tensor;
}

std::vector<Real> SpecialValues(ElementType type) {
  std::vector<Real> magnitudes = {0, 1, 2, 3, 7, kInf};
  if (kFloatTypes.contains(type)) {
    const accuracy::FloatFormat format = accuracy::FormatOf(type);
    const Real overflow = std::ldexp(Real{1}, format.overflow_exponent);
    const Real odd_limit = std::ldexp(1.0, format.digits);
    magnitudes.insert(magnitudes.end(), {0.5,
                                         0.75,
                                         1.5,
                                         2.5,
                                         13.3,
                                         20,
                                         38,
                                         87.5,
                                         88.8,
                                         103.5,
                                         709.5,
                                         745,
                                         1e5,
                                         1e22,
                                         odd_limit - 1,
                                         odd_limit,
                                         1 - accuracy::Ulp(type, 0.5),
                                         1 + accuracy::Ulp(type, 1),
                                         accuracy::Ulp(type, 0),
                                         std::ldexp(1.0, format.least_exponent),
                                         overflow - accuracy::Ulp(type, overflow),
                                         kNan});
  } else {
    const auto bits = static_cast<Real>(8 * ElementSize(type));
    magnitudes.insert(magnitudes.end(),
                      {bits - 1, bits, accuracy::RoundTo(type, kInf) - 1, 0x1p50L, 0x1p53L + 1});
  }
  std::vector<Real> values;
  for (const Real magnitude : magnitudes) {
    values.push_back(accuracy::RoundTo(type, magnitude));
    values.push_back(accuracy::RoundTo(type, -magnitude));
  }
  return values;
}

size_t BroadcastIndex(const Shape& operand, const Shape& result, size_t index) {
  size_t offset = 0;
  size_t stride = 1;
  for (size_t back = 1; back <= operand.rank(); ++back) {
    const auto dim = static_cast<size_t>(operand[operand.rank() - back]);
    const auto result_dim = static_cast<size_t>(result[result.rank() - back]);
    offset += index % result_dim % dim * stride;
    index /= result_dim;
    stride *= dim;
  }
  return offset;
}

testing::AssertionResult Same(const Tensor& actual, const Tensor& expected) {
  return Compare(actual, expected, [](Real, Real) { return false; });
}

testing::AssertionResult Near(const Tensor& actual, const Tensor& expected, double tolerance) {
  return Compare(actual, expected, [&](Real a, Real b) { return std::abs(a - b) <= tolerance; });
}

testing::AssertionResult Fails(const std::function<void()>& action,
                               const std::vector<std::string>& fragments) {
  try {
    action();
  } catch (const std::exception& error) {
    for (const std::string& fragment : fragments) {
      if (std::string_view(error.what()).find(fragment) != std::string_view::npos) continue;
      return testing::AssertionFailure()
             << "\"" << error.what() << "\" lacks \"" << fragment << "\"";
    }
    return testing::AssertionSuccess();
  }
  return testing::AssertionFailure() << "nothing was thrown";
}

ErrorCode CodeOf(const std::function<void()>& action) {
  try {
    action();
  } catch (const Error& error) {
    return error.code();
  }
  return {};
}

Tensor IsaTest::Run(std::string_view op, const std::vector<Tensor>& inputs,
                    const Attributes& attributes, int64_t opset) const {
  return RunAll(op, inputs, attributes, 1, opset).front();
}

std::vector<Tensor> IsaTest::RunAll(std::string_view op, const std::vector<Tensor>& inputs,
                                    const Attributes& attributes, size_t output_count,
                                    int64_t opset) const {
  std::vector<ElementType> types;
  std::vector<const Tensor*> pointers;
  for (const Tensor& input : inputs) {
    types.push_back(input.type());
    pointers.push_back(&input);
  }
  std::vector<Tensor> outputs(output_count);
  Operator(context_, op, types, attributes, output_count, opset).Run(pointers, outputs);
  return outputs;
}

std::vector<std::vector<size_t>> Groups(const Shape& shape, const Ints& axes, Shape& kept) {
  for (int64_t axis = 0; axis < std::ssize(shape.dims()); ++axis) {
    kept.push_back(std::ranges::count(axes, axis) != 0 ? 1 : shape[static_cast<size_t>(axis)]);
  }
  std::vector<std::vector<size_t>> groups(static_cast<size_t>(kept.element_count()));
  for (size_t i = 0; i < static_cast<size_t>(shape.element_count()); ++i)
    groups[BroadcastIndex(kept, shape, i)].push_back(i);
  return groups;
}

std::vector<double> Doubles(const Tensor& tensor) {
  std::vector<double> values(tensor.size());
  for (size_t i = 0; i < values.size(); ++i) values[i] = static_cast<double>(GetElement(tensor, i));
  return values;
}

TemporaryFolder::TemporaryFolder() {
  std::string pattern = std::filesystem::temp_directory_path() / "lanewise-test-XXXXXX";
  if (mkdtemp(pattern.data()) == nullptr) throw std::runtime_error("cannot create " + pattern);
  path_ = pattern;
}

TemporaryFolder::~TemporaryFolder() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

std::filesystem::path TemporaryFolder::Write(const std::filesystem::path& name,
                                             std::string_view contents) const {
  std::filesystem::path path = path_ / name;
  std::filesystem::create_directories(path.parent_path());
  std::ofstream(path, std::ios::binary) << contents;
  return path;
}

}  // namespace lanewise
