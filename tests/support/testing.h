// Tensors, assertions and fixtures that all tests share.
#ifndef LANEWISE_TESTS_SUPPORT_TESTING_H_
#define LANEWISE_TESTS_SUPPORT_TESTING_H_

#include <gtest/gtest.h>

#include <filesystem>
#include <functional>
#include <limits>
#include <random>
#include <string>
#include <vector>

#include "core/type_sets.h"
#include "lanewise/lanewise.h"
#include "tools/accuracy/reference.h"

namespace lanewise {

using enum ElementType;
using accuracy::GetElement;
using accuracy::Real;
using accuracy::SetElement;
using Ints = std::vector<int64_t>;
using Random = std::mt19937_64;

inline constexpr Real kInf = std::numeric_limits<Real>::infinity();
inline constexpr Real kNan = std::numeric_limits<Real>::quiet_NaN();

void PrintTo(const Shape& shape, std::ostream* out);
void PrintTo(ElementType type, std::ostream* out);
void PrintTo(TypeSet types, std::ostream* out);

Tensor Make(ElementType type, const Shape& shape, const std::vector<Real>& values);
Tensor Floats(const Shape& shape, const std::vector<Real>& values);
// One-dimensional int64.
Tensor List(const Ints& values);
// 0, 1, 2 and so on.
Tensor Iota(ElementType type, const Shape& shape);

// Uniform, RandomBits and SpecialValues give the same bits on every platform.
// Uniform in [-scale, scale], or [0, scale] for unsigned types.
Tensor Uniform(ElementType type, const Shape& shape, Random& random, double scale = 4);
// Any bit pattern, so that every magnitude is as likely.
Tensor RandomBits(ElementType type, const Shape& shape, Random& random);
// Zeros, infinities, NaN, the ends of the range, and where the math functions change course.
std::vector<Real> SpecialValues(ElementType type);

// The position in `operand` that element `index` of a broadcast `result` reads.
size_t BroadcastIndex(const Shape& operand, const Shape& result, size_t index);

// Each group of elements that a reduction over `axes` combines, as positions in the input. `kept`
// receives the shape of the result.
std::vector<std::vector<size_t>> Groups(const Shape& shape, const Ints& axes, Shape& kept);

std::vector<double> Doubles(const Tensor& tensor);

// The same type, shape and bits, with all NaNs as one.
testing::AssertionResult Same(const Tensor& actual, const Tensor& expected);
// Each element within `tolerance`.
testing::AssertionResult Near(const Tensor& actual, const Tensor& expected, double tolerance);

// `action` throws, with each of `fragments` in the message.
testing::AssertionResult Fails(const std::function<void()>& action,
                               const std::vector<std::string>& fragments);
// 0 if `action` throws no Error.
ErrorCode CodeOf(const std::function<void()>& action);

// A test that runs once on each ISA of this CPU.
class IsaTest : public testing::TestWithParam<Isa> {
 protected:
  Options options() const { return {.isa = GetParam(), .threads = 1}; }

  Tensor Run(std::string_view op, const std::vector<Tensor>& inputs,
             const Attributes& attributes = {}, int64_t opset = kNewestOnnxOpset) const;
  std::vector<Tensor> RunAll(std::string_view op, const std::vector<Tensor>& inputs,
                             const Attributes& attributes, size_t output_count,
                             int64_t opset = kNewestOnnxOpset) const;

  Context context_{options()};
  Random random_{1};
};

#define LANEWISE_ON_EACH_ISA(Suite)                                        \
  INSTANTIATE_TEST_SUITE_P(Isa, Suite, testing::ValuesIn(AvailableIsas()), \
                           [](const auto& instance) { return ToString(instance.param); })

// A folder that is removed afterwards.
class TemporaryFolder {
 public:
  TemporaryFolder();
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;
  ~TemporaryFolder();

  const std::filesystem::path& path() const { return path_; }
  std::filesystem::path Write(const std::filesystem::path& name, std::string_view contents) const;

 private:
  std::filesystem::path path_;
};

}  // namespace lanewise

#endif  // LANEWISE_TESTS_SUPPORT_TESTING_H_
