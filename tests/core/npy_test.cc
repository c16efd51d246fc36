// Files that NumPy itself writes are tested through the command, in tests/cli.
#include "tests/support/testing.h"

namespace lanewise {
namespace {

class Npy : public testing::Test {
 protected:
  Tensor Load(const std::string& header, std::string_view data) const {
    return LoadNpy(folder_.Write("a.npy", std::string("\x93NUMPY\1\0", 8) +
                                              static_cast<char>(header.size()) + '\0' + header +
                                              std::string(data)));
  }

  TemporaryFolder folder_;
};

TEST_F(Npy, EveryTypeAndRankSurvives) {
  Random random(1);
  for (const ElementType type : (kAllTypes - kBFloat16Type).members()) {
    for (const Shape& shape : {Shape{}, Shape{0}, Shape{5}, Shape{2, 3, 4}}) {
      const Tensor tensor = RandomBits(type, shape, random);
      SaveNpy(folder_.path() / "a.npy", tensor);
      EXPECT_TRUE(Same(LoadNpy(folder_.path() / "a.npy"), tensor));
    }
  }
}

TEST_F(Npy, ReadsOtherWritersHeaders) {
  EXPECT_TRUE(Same(Load(R"({"shape":(2L,2L),"fortran_order":True,"descr":"u1"})", "\1\2\3\4"),
                   Make(kUint8, {2, 2}, {1, 3, 2, 4})));
  EXPECT_TRUE(Same(Load("{'descr': '|b1', 'fortran_order': False, 'shape': (), }", "\7"),
                   Make(kBool, {}, {1})));
}

TEST_F(Npy, DamageIsNamed) {
  const auto with_shape = [&](const std::string& shape) {
    Load("{'descr': '<f4', 'fortran_order': False, 'shape': " + shape + "}", "1234");
  };
  EXPECT_TRUE(Fails([&] { with_shape("(1000000000000,)"); }, {"a.npy", "truncated"}));
  EXPECT_TRUE(Fails([&] { with_shape("(-1,)"); }, {"negative"}));
  EXPECT_TRUE(Fails([&] { with_shape("(99999999999999999999,)"); }, {"header"}));
  EXPECT_TRUE(Fails([&] { with_shape("(1"); }, {"header"}));
  EXPECT_TRUE(Fails([&] { Load("{'descr': '<f4'}", ""); }, {"'shape'"}));
}

TEST_F(Npy, AFailedWriteLeavesNothingBehind) {
  std::filesystem::create_directory(folder_.path() / "taken.npy");
  EXPECT_TRUE(
      Fails([&] { SaveNpy(folder_.path() / "taken.npy", Iota(kInt8, {3})); }, {"taken.npy"}));
  EXPECT_EQ(std::distance(std::filesystem::directory_iterator(folder_.path()), {}), 1);
}

}  // namespace
}  // namespace lanewise
