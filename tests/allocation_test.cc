// Warm calls into the caller's memory allocate nothing.
#include <cstdlib>
#include <new>

#include "lanewise/c_api.h"
#include "tests/support/model_builder.h"
#include "tests/support/testing.h"

namespace {
size_t allocations = 0;
}  // namespace

// NOLINTBEGIN(bugprone-reserved-identifier): the linker's --wrap sets these names.
extern "C" void* __real_aligned_alloc(size_t alignment, size_t bytes);
extern "C" void* __wrap_aligned_alloc(size_t alignment, size_t bytes) {
  ++allocations;
  return __real_aligned_alloc(alignment, bytes);
}
// NOLINTEND(bugprone-reserved-identifier)

[[gnu::noinline]] void* operator new(size_t bytes) {
  ++allocations;
  if (void* block = std::malloc(bytes)) return block;
  throw std::bad_alloc();
}
[[gnu::noinline]] void operator delete(void* block) noexcept { std::free(block); }
[[gnu::noinline]] void operator delete(void* block, size_t) noexcept { std::free(block); }

namespace lanewise {
namespace {

template <class Action>
size_t AllocationsWhenWarm(const Action& action) {
  action();
  const size_t before = allocations;
  for (int i = 0; i < 100; ++i) action();
  return allocations - before;
}

TEST(Allocation, IsCounted) {
  EXPECT_EQ(AllocationsWhenWarm([] { return Tensor(kFloat32, {16}); }), 100);
  EXPECT_GT(AllocationsWhenWarm([] { return ToString(kAllTypes); }), 0);
}

TEST(Allocation, NoneInARewrittenNetwork) {
  Random random(1);
  const Session session = ModelBuilder()
                              .Input("x")
                              .Initializer("w", Uniform(kFloat32, {32, 32, 3, 3}, random))
                              .Initializer("half", Floats({}, {0.5}))
                              .Node("Conv", {"x", "w"}, {"c"})
                              .Node("Gelu", {"c"}, {"g"})
                              .Node("Conv", {"g", "w"}, {"d"}, {{"strides", Ints{2, 2}}})
                              .Node("Shape", {"d"}, {"shape"})
                              .Node("Expand", {"half", "shape"}, {"mask"})
                              .Node("MatMul", {"d", "d"}, {"s"})
                              .Node("Add", {"s", "mask"}, {"m"})
                              .Node("Softmax", {"m"}, {"p"})
                              .Node("MatMul", {"p", "d"}, {"a"})
                              .Node("Mul", {"a", "a"}, {"q"})
                              .Node("Sub", {"q", "d"}, {"y"})
                              .Output("y")
                              .Load({.threads = 1});
  const std::array inputs = {Uniform(kFloat32, {1, 32, 13, 13}, random)};
  std::array outputs = {Tensor(kFloat32, {1, 32, 5, 5})};
  EXPECT_EQ(AllocationsWhenWarm([&] { session.Run(inputs, outputs); }), 0);
}

TEST(Allocation, NoneUnderTheFastPrecision) {
  Random random(1);
  const Session session = ModelBuilder()
                              .Input("x")
                              .Initializer("w", Uniform(kFloat32, {64, 64, 3, 3}, random))
                              .Initializer("m", Uniform(kFloat32, {100, 64}, random))
                              .Initializer("n", Uniform(kFloat32, {100, 64}, random))
                              .Initializer("flat", List({64, 100}))
                              .Node("Conv", {"x", "w"}, {"c"})
                              .Node("Reshape", {"c", "flat"}, {"r"})
                              .Node("MatMul", {"r", "m"}, {"q"})
                              .Node("MatMul", {"r", "n"}, {"k"})
                              .Node("MatMul", {"q", "k"}, {"s"})
                              .Node("Softmax", {"s"}, {"p"})
                              .Node("MatMul", {"p", "r"}, {"y"})
                              .Output("y")
                              .Load({.threads = 1, .precision = Precision::kFast});
  std::array inputs = {Uniform(kFloat32, {1, 64, 12, 12}, random)};
  // One huge pixel makes its Winograd square fall back to the direct method.
  SetElement(inputs[0], 0, 1e6);
  std::array outputs = {Tensor(kFloat32, {64, 100})};
  EXPECT_EQ(AllocationsWhenWarm([&] { session.Run(inputs, outputs); }), 0);
}

TEST(Allocation, NoneInASingleOperatorCall) {
  for (const ElementType type : {kFloat32, kFloat16}) {
    const Operator add(Context(), "Add", {type, type});
    const Tensor matrix = Iota(type, {4, 4});
    const Tensor row = Iota(type, {4});
    Tensor sum(type, {4, 4});
    EXPECT_EQ(AllocationsWhenWarm([&] { add.RunInto(sum, matrix, matrix); }), 0);
    EXPECT_EQ(AllocationsWhenWarm([&] { add.RunInto(sum, matrix, row); }), 0);
  }
}

TEST(Allocation, NoneInARunFromCxxOrC) {
  const ModelBuilder model = ModelBuilder()
                                 .Input("x")
                                 .Initializer("w", Iota(kFloat32, {4, 4}))
                                 .Node("MatMul", {"x", "w"}, {"p"})
                                 .Node("Softmax", {"p"}, {"s"})
                                 .Node("ReduceMean", {"s"}, {"y"})
                                 .Output("y");
  const Session session = model.Load();
  const std::array inputs = {Iota(kFloat32, {2, 4})};
  std::array outputs = {Tensor(kFloat32, {1, 1})};
  EXPECT_EQ(AllocationsWhenWarm([&] { session.Run(inputs, outputs); }), 0);

  const std::string bytes = model.Bytes();
  lw_session* handle = nullptr;
  lw_tensor* input = nullptr;
  lw_tensor* output = nullptr;
  ASSERT_EQ(lw_session_create_from_bytes(bytes.data(), bytes.size(), nullptr, nullptr, &handle),
            LW_OK);
  ASSERT_EQ(lw_tensor_borrow_const(LW_FLOAT32, inputs[0].shape().begin(), 2, inputs[0].data(), 32,
                                   &input),
            LW_OK);
  EXPECT_EQ(
      AllocationsWhenWarm([&] { ASSERT_EQ(lw_session_run(handle, &input, 1, &output, 1), LW_OK); }),
      0);
  lw_tensor_release(output);
  lw_tensor_release(input);
  lw_session_release(handle);
}

}  // namespace
}  // namespace lanewise
