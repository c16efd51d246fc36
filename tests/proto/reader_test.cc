#include "lanewise/c_api.h"
#include "lanewise/opset.h"
#include "tests/support/model_builder.h"
#include "tests/support/testing.h"

namespace lanewise {
namespace {

// A model whose output is its initializer `w`.
ModelBuilder Holding(const Tensor& tensor) {
  return ModelBuilder().Initializer("w", tensor).Output("w");
}

schema::TensorProto& WeightOf(ModelBuilder& model) { return *model.graph().mutable_initializer(0); }

TEST(Reader, RawAndTypedFieldsAgree) {
  Random random(1);
  for (const ElementType type : kAllTypes.members()) {
    const Tensor tensor = RandomBits(type, {2, 3}, random);
    ModelBuilder model = Holding(tensor);
    EXPECT_TRUE(Same(model.Load().Run({})[0], tensor));
    schema::TensorProto& proto = WeightOf(model);
    proto.clear_raw_data();
    for (size_t i = 0; i < tensor.size(); ++i) {
      const Real value = GetElement(tensor, i);
      if (type == kFloat32) {
        proto.add_float_data(static_cast<float>(value));
      } else if (type == kFloat64) {
        proto.add_double_data(static_cast<double>(value));
      } else if (type == kInt64) {
        proto.add_int64_data(static_cast<int64_t>(value));
      } else if (type == kUint32 || type == kUint64) {
        proto.add_uint64_data(static_cast<uint64_t>(value));
      } else {
        proto.add_int32_data(kHalfTypes.contains(type)
                                 ? static_cast<const uint16_t*>(tensor.data())[i]
                                 : static_cast<int32_t>(value));
      }
    }
    EXPECT_TRUE(Same(model.Load().Run({})[0], tensor));
  }
}

TEST(Reader, DataThatDoesNotFillTheShapeIsRefusedBeforeAllocating) {
  ModelBuilder model = Holding(Iota(kFloat32, {4}));
  WeightOf(model).set_dims(0, 1LL << 45);
  EXPECT_TRUE(Fails([&] { model.Load(); }, {"initializer 'w'", "its data has 16"}));
  WeightOf(model).clear_raw_data();
  EXPECT_TRUE(Fails([&] { model.Load(); }, {"initializer 'w'", "its data has 0"}));
  WeightOf(model).set_dims(0, -4);
  EXPECT_TRUE(Fails([&] { model.Load(); }, {"initializer 'w'", "negative"}));
}

TEST(Reader, SparseInitializersAreWrittenOut) {
  const auto load = [](const Tensor& indices) {
    ModelBuilder model;
    schema::SparseTensorProto& sparse = *model.Output("w").graph().add_sparse_initializer();
    FillTensorProto(*sparse.mutable_values(), "w", Floats({2}, {7, 8}));
    FillTensorProto(*sparse.mutable_indices(), "", indices);
    sparse.add_dims(2);
    sparse.add_dims(2);
    return model.Load().Run({})[0];
  };
  EXPECT_TRUE(Same(load(List({1, 2})), Floats({2, 2}, {0, 7, 8, 0})));
  EXPECT_TRUE(Same(load(List({0, 1, 1, 0}).Reshaped({2, 2})), Floats({2, 2}, {0, 7, 8, 0})));
  EXPECT_TRUE(Fails([&] { load(List({1, 4})); }, {"out of range"}));
}

TEST(Reader, EveryTruncationIsAnError) {
  const std::string bytes = ModelBuilder()
                                .Input("x")
                                .Initializer("w", Iota(kFloat32, {3}))
                                .Node("Add", {"x", "w"}, {"y"})
                                .Output("y")
                                .Bytes();
  for (size_t length = 1; length < bytes.size(); ++length) {
    ASSERT_TRUE(
        Fails([&] { const Session session(ModelBytes{std::string_view(bytes).substr(0, length)}); },
              {"truncated"}))
        << length;
  }
}

class ExternalData : public testing::Test {
 protected:
  static ModelBuilder Model(const std::map<std::string, std::string>& entries) {
    ModelBuilder model = Holding(Iota(kUint8, {3}));
    WeightOf(model).clear_raw_data();
    WeightOf(model).set_data_location(schema::TensorProto::EXTERNAL);
    for (const auto& [key, value] : entries) {
      schema::StringStringEntryProto& entry = *WeightOf(model).add_external_data();
      entry.set_key(key);
      entry.set_value(value);
    }
    return model;
  }

  Tensor Load(const std::map<std::string, std::string>& entries) const {
    return Session(folder_.Write("model/m.onnx", Model(entries).Bytes())).Run({})[0];
  }

  TemporaryFolder folder_;
  std::filesystem::path weights_ = folder_.Write("model/w.bin", "\1\2\3\4\5");
};

TEST_F(ExternalData, IsReadAtItsOffset) {
  EXPECT_TRUE(Same(Load({{"location", "w.bin"}}), Make(kUint8, {3}, {1, 2, 3})));
  EXPECT_TRUE(Same(Load({{"location", "w.bin"}, {"offset", "2"}, {"length", "3"}}),
                   Make(kUint8, {3}, {3, 4, 5})));
}

TEST_F(ExternalData, BytesNeedAFolder) {
  const std::string bytes = Model({{"location", "w.bin"}}).Bytes();
  EXPECT_TRUE(
      Fails([&] { const Session session(ModelBytes{bytes}); }, {"external data", "folder"}));
  EXPECT_TRUE(Same(Session(ModelBytes{bytes, weights_.parent_path()}).Run({})[0],
                   Make(kUint8, {3}, {1, 2, 3})));
}

TEST_F(ExternalData, SymbolicLinksAreFollowed) {
  std::filesystem::create_symlink(folder_.Write("blobs/1", "\7\7\7"),
                                  folder_.path() / "model/link.bin");
  EXPECT_TRUE(Same(Load({{"location", "link.bin"}}), Make(kUint8, {3}, {7, 7, 7})));
}

TEST_F(ExternalData, FaultsAreNamed) {
  folder_.Write("model/lfs.bin",
                "version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 3\n");
  EXPECT_TRUE(Fails([&] { Load({{"location", "gone.bin"}}); },
                    {"m.onnx", "'w'", "missing weights file", "gone.bin"}));
  EXPECT_TRUE(Fails([&] { Load({{"location", "lfs.bin"}}); }, {"lfs.bin", "Git LFS pointer"}));
  EXPECT_TRUE(
      Fails([&] { Load({{"location", "w.bin"}, {"offset", "3"}}); }, {"w.bin", "truncated"}));
  EXPECT_TRUE(Fails([&] { Load({{"location", "w.bin"}, {"offset", "18446744073709551615"}}); },
                    {"truncated"}));
  EXPECT_TRUE(Fails([&] { Load({{"location", "w.bin"}, {"offset", "-1"}}); }, {"offset"}));
  EXPECT_TRUE(Fails([&] { Load({{"location", "w.bin"}, {"length", "4"}}); }, {"length"}));
  EXPECT_TRUE(Fails([&] { Load({{"location", "../model/w.bin"}}); }, {"outside"}));
  EXPECT_TRUE(Fails([&] { Load({{"location", weights_}}); }, {"outside"}));
}

class ConfinedData : public ExternalData {
 protected:
  void Link(const std::string& path, const std::filesystem::path& target) const {
    std::filesystem::create_directories((folder_.path() / path).parent_path());
    std::filesystem::create_symlink(target, folder_.path() / path);
  }

  // Each way to load the model at `path`, whose bytes are `bytes`.
  std::vector<std::function<void()>> Loaders(const std::string& path, const std::string& bytes,
                                             bool confined) const {
    const std::filesystem::path file = folder_.path() / path;
    const Options options{.confine_external_data = confined};
    const auto source = [=](const std::string& kept) {
      return ModelBytes{kept, file.parent_path()};
    };
    const auto check = [](const Session& session) {
      EXPECT_TRUE(Same(session.Run({})[0], Make(kUint8, {3}, {1, 2, 3})));
    };
    return {[=] { check(Session(file, options)); }, [=] { check(Session(source(bytes), options)); },
            [=] { EXPECT_TRUE(CpuBackend(options).Check(file).problems.empty()); },
            [=] { EXPECT_TRUE(CpuBackend(options).Check(source(bytes)).problems.empty()); }};
  }

  void ExpectLoads(const std::string& path, const std::string& bytes) const {
    for (const auto& load : Loaders(path, bytes, true)) EXPECT_NO_THROW(load()) << path;
  }

  void ExpectRefused(const std::string& path, const std::string& location) const {
    const std::string bytes = At(location);
    folder_.Write(path, bytes);
    for (const auto& load : Loaders(path, bytes, true))
      EXPECT_TRUE(Fails(load, {"'w'", location, "link leads outside"})) << path;
    for (const auto& load : Loaders(path, bytes, false)) EXPECT_NO_THROW(load()) << path;
  }

  static std::string At(const std::string& location) {
    return Model({{"location", location}}).Bytes();
  }

  std::filesystem::path secret_ = folder_.Write("model2/secret", "\1\2\3");
};

TEST_F(ConfinedData, LinksWithinTheFolderAreFollowed) {
  Link("model/sub/link.bin", "../w.bin");
  Link("alias", "model");
  folder_.Write("model/m.onnx", At("sub/link.bin"));
  ExpectLoads("model/m.onnx", At("sub/link.bin"));
  ExpectLoads("alias/m.onnx", At("sub/link.bin"));
}

TEST_F(ConfinedData, LinksOutOfTheFolderAreRefused) {
  Link("model/relative", "../model2/secret");
  Link("model/absolute", secret_);
  Link("model/chain", "relative");
  Link("model/folder", "../model2");
  for (const char* location : {"relative", "absolute", "chain", "folder/secret"})
    ExpectRefused("model/m.onnx", location);
  // A link to the model does not open up the folder that the model really lies in.
  folder_.Write("model2/m.onnx", "");
  Link("model/linked.onnx", "../model2/m.onnx");
  ExpectRefused("model/linked.onnx", "relative");
}

TEST_F(ConfinedData, TheHuggingFaceCacheLoads) {
  const std::string bytes = At("w.bin");
  folder_.Write("repo/blobs/1", bytes);
  folder_.Write("repo/blobs/2", "\1\2\3");
  Link("repo/snapshots/abc/m.onnx", "../../blobs/1");
  Link("repo/snapshots/abc/w.bin", "../../blobs/2");
  Link("repo/snapshots/abc/onnx/m.onnx", "../../../blobs/1");
  Link("repo/snapshots/abc/onnx/w.bin", "../../../blobs/2");
  Link("latest", "repo/snapshots/abc");
  for (const char* path :
       {"repo/snapshots/abc/m.onnx", "repo/snapshots/abc/onnx/m.onnx", "latest/onnx/m.onnx"})
    ExpectLoads(path, bytes);
  Link("mine/m.onnx", "../latest/m.onnx");
  Link("mine/w.bin", "../latest/w.bin");
  EXPECT_NO_THROW(Session(folder_.path() / "mine/m.onnx", {.confine_external_data = true}));
}

TEST_F(ConfinedData, ACacheLayoutOpensOnlyItsOwnBlobs) {
  folder_.Write("other/blobs/2", "\1\2\3");
  Link("repo/snapshots/abc/foreign", "../../../other/blobs/2");
  Link("repo/blobs/3", secret_);
  Link("repo/snapshots/abc/onward", "../../blobs/3");
  ExpectRefused("repo/snapshots/abc/m.onnx", "foreign");
  ExpectRefused("repo/snapshots/abc/m.onnx", "onward");
  Link("fake/blobs", "../model2");
  Link("fake/snapshots/abc/w.bin", "../../blobs/secret");
  ExpectRefused("fake/snapshots/abc/m.onnx", "w.bin");
}

TEST_F(ConfinedData, TheCInterfaceHasTheOption) {
  Link("model/link.bin", secret_);
  const std::filesystem::path path = folder_.Write("model/m.onnx", At("link.bin"));
  lw_options* options = nullptr;
  lw_session* session = nullptr;
  ASSERT_EQ(lw_options_create(&options), LW_OK);
  for (const int enabled : {1, 0}) {
    EXPECT_EQ(lw_options_set_confine_external_data(options, enabled), LW_OK);
    EXPECT_EQ(lw_session_create(path.c_str(), options, &session),
              enabled != 0 ? LW_INVALID_MODEL : LW_OK);
  }
  lw_session_release(session);
  lw_options_release(options);
}

}  // namespace
}  // namespace lanewise
