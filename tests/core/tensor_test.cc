#include "tests/support/testing.h"

namespace lanewise {
namespace {

TEST(Shape, RefusesWhatCannotBeCounted) {
  EXPECT_TRUE(Fails([] { Shape({2, -1}).rank(); }, {"negative"}));
  EXPECT_TRUE(Fails([] { Shape({1LL << 32, 1LL << 32}).rank(); }, {"overflows"}));
  EXPECT_TRUE(Fails([] { Shape({0, 1LL << 32, 1LL << 32}).rank(); }, {"overflows"}));
  EXPECT_TRUE(Fails([] { Shape(Ints(17, 1)).rank(); }, {"rank", "16"}));
  EXPECT_EQ(Shape().element_count(), 1);
  EXPECT_EQ(Shape({3, 0, 2}).element_count(), 0);
}

TEST(Tensor, CopiesShareMemoryAndClonesDoNot) {
  Tensor original = Tensor::From<float>({2}, {1, 2});
  const Tensor view = original.Reshaped({1, 2});
  const Tensor clone = original.Clone();
  original.mutable_values<float>()[0] = 5;
  EXPECT_TRUE(Same(view, Floats({1, 2}, {5, 2})));
  EXPECT_TRUE(Same(clone, Floats({2}, {1, 2})));
}

TEST(Tensor, BorrowedMemoryIsChecked) {
  alignas(4) char bytes[16] = {};
  EXPECT_TRUE(Fails([&] { Tensor::Borrow(kFloat32, {3}, bytes, 16); }, {"12 bytes", "16"}));
  EXPECT_TRUE(Fails([&] { Tensor::Borrow(kFloat32, {3}, bytes + 1, 12); }, {"aligned"}));
  EXPECT_TRUE(
      Fails([] { Tensor::Borrow(kFloat32, {3}, static_cast<void*>(nullptr), 12); }, {"null"}));
  const std::vector<int32_t> constant = {1, 2};
  Tensor read_only = Tensor::Borrow({2}, std::span(constant));
  EXPECT_EQ(read_only.data(), constant.data());
  EXPECT_TRUE(Fails([&] { read_only.mutable_data(); }, {"read-only"}));
  EXPECT_TRUE(Fails([&] { read_only.values<float>(); }, {"int32", "float32"}));
}

TEST(Tensor, KeepsItsOwnerAlive) {
  auto owner = std::make_shared<float>(7);
  const std::weak_ptr<float> watcher = owner;
  Tensor tensor = Tensor::Borrow(kFloat32, {}, owner.get(), 4, owner);
  owner.reset();
  EXPECT_FALSE(watcher.expired());
  tensor = {};
  EXPECT_TRUE(watcher.expired());
}

TEST(Tensor, AnImpossibleSizeIsAnError) {
  EXPECT_TRUE(Fails([] { Tensor(kFloat64, {1LL << 62}).size(); }, {"too large"}));
  EXPECT_EQ(CodeOf([] { Tensor(kUint8, {1LL << 55}).size(); }), ErrorCode::kOutOfMemory);
}

TEST(Messages, NamesCannotDriveTheTerminal) {
  EXPECT_EQ(Quoted("a\x1b[2J\n"), "'a\\x1b[2J\\x0a'");
  EXPECT_EQ(Printable("entr\u00e9e \u6a21"), "entr\u00e9e \u6a21");
  EXPECT_EQ(Printable("\xc2\x9b\xff"), "\\xc2\\x9b\\xff");
}

}  // namespace
}  // namespace lanewise
