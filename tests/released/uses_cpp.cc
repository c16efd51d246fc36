// Uses every public name of lanewise 0.1.0's C++ headers. A later release must still build and pass
// it, unchanged. It checks only what is documented: no counts of operators, lists of ISAs, or
// wording of messages beyond the names that they promise.
//
//   uses_cpp CASES
#include <lanewise/attributes.h>
#include <lanewise/custom_operator.h>
#include <lanewise/declaration.h>
#include <lanewise/element_type.h>
#include <lanewise/elementwise_helpers.h>
#include <lanewise/error.h>
#include <lanewise/export.h>
#include <lanewise/isa.h>
#include <lanewise/lanewise.h>
#include <lanewise/operator.h>
#include <lanewise/opset.h>
#include <lanewise/options.h>
#include <lanewise/proto_util.h>
#include <lanewise/run_options.h>
#include <lanewise/session.h>
#include <lanewise/shape.h>
#include <lanewise/tensor.h>
#include <lanewise/tensor_file.h>
#include <lanewise/type_solver.h>
#include <lanewise/value_info.h>
#include <lanewise/version.h>

#include <algorithm>
#include <atomic>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <functional>
#include <iostream>
#include <iterator>
#include <stdexcept>
#include <thread>

#ifndef LANEWISE_API
#error "export.h defines LANEWISE_API"
#endif

namespace {

namespace fs = std::filesystem;
namespace lw = lanewise;
using lw::ElementType;
using lw::ErrorCode;
using lw::Shape;
using lw::Tensor;
using Dims = std::vector<int64_t>;
using Names = std::vector<std::string>;

constexpr ElementType kFloat = ElementType::kFloat32;
constexpr int64_t kOpset = 21;

// ---- Checking.

// Unlike assert, this holds under NDEBUG too.
void Check(bool holds, int line = __builtin_LINE()) {
  if (holds) return;
  std::cerr << "uses_cpp.cc:" << line << ": check failed\n";
  std::exit(1);
}

// The message of the Error, which must have that code.
std::string Fails(ErrorCode code, const std::function<void()>& action,
                  int line = __builtin_LINE()) {
  try {
    action();
  } catch (const lw::Error& error) {
    Check(error.code() == code, line);
    return error.what();
  }
  Check(false, line);
  return {};
}

template <typename Exception>
std::string Throws(const std::function<void()>& action, int line = __builtin_LINE()) {
  try {
    action();
  } catch (const Exception& error) {
    return error.what();
  }
  Check(false, line);
  return {};
}

bool Has(std::string_view text, std::string_view part) { return text.find(part) != text.npos; }

template <typename T>
bool Holds(const Tensor& tensor, const Shape& shape, std::initializer_list<T> values) {
  return tensor.shape() == shape && std::ranges::equal(tensor.values<T>(), values);
}

// Within the tolerance of the cases' data.json.
bool Close(const Tensor& got, const Tensor& expected) {
  const auto close = [](float a, float b) { return std::abs(a - b) <= 5e-5 + 1e-3 * std::abs(b); };
  return got.shape() == expected.shape() &&
         std::ranges::equal(got.values<float>(), expected.values<float>(), close);
}

Tensor Floats(const Shape& shape, std::initializer_list<float> values) {
  return Tensor::From<float>(shape, values);
}

std::string ReadFile(const fs::path& path) {
  std::ifstream file(path, std::ios::binary);
  return {std::istreambuf_iterator<char>(file), {}};
}

// ---- Enough of protobuf's encoding to write small models. The numbers are onnx.proto's.

std::string Varint(uint64_t value) {
  std::string bytes;
  for (; value >= 128; value >>= 7) bytes += static_cast<char>(value | 128);
  return bytes + static_cast<char>(value);
}

std::string Field(uint64_t number, uint64_t value) { return Varint(number << 3) + Varint(value); }

std::string Field(uint64_t number, const std::string& bytes) {
  return Varint(number << 3 | 2) + Varint(bytes.size()) + bytes;
}

std::string IntAttribute(const std::string& name, uint64_t value) {
  return Field(5, Field(1, name) + Field(3, value) + Field(20, 2));
}

std::string GraphAttribute(const std::string& name, const std::string& graph) {
  return Field(5, Field(1, name) + Field(6, graph) + Field(20, 5));
}

std::string Node(std::string_view domain, std::string_view op, const Names& inputs,
                 const std::string& output, const std::string& attributes = {}) {
  std::string node;
  for (const std::string& input : inputs) node += Field(1, input);
  return Field(1, node + Field(2, output) + Field(3, "the_node") + Field(4, std::string(op)) +
                      attributes + Field(7, std::string(domain)));
}

// A float32 of rank 0.
std::string Initializer(const std::string& name, float value) {
  const std::string raw(reinterpret_cast<const char*>(&value), sizeof value);
  return Field(5, Field(2, 1) + Field(8, name) + Field(9, raw));
}

// Its inputs and its output are float32, of any shape.
std::string Graph(const std::string& contents, const Names& inputs, const std::string& output) {
  const std::string type = Field(2, Field(1, Field(1, 1)));
  std::string graph = contents + Field(2, "graph");
  for (const std::string& input : inputs) graph += Field(11, Field(1, input) + type);
  return graph + Field(12, Field(1, output) + type);
}

std::string Model(const std::string& graph) {
  const auto import = [](std::string_view domain, uint64_t version) {
    return Field(8, Field(1, std::string(domain)) + Field(2, version));
  };
  return Field(1, 10) + Field(7, graph) + import("", kOpset) + import("com.example", 1) +
         import(lw::kFrameworkDomain, 1) + Field(14, Field(1, "author") + Field(2, "nobody"));
}

// ---- One function for each header, or for each part of a large one.

void UseVersion() {
  int major = -1, minor = -1, patch = -1;
  Check(std::sscanf(lw::Version(), "%d.%d.%d", &major, &minor, &patch) == 3);
  static_assert(lw::kNewestOnnxOpset >= 27);
}

void UseErrors() {
  static_assert(std::is_base_of_v<std::runtime_error, lw::Error>);
  int number = 1;
  for (const ErrorCode code :
       {ErrorCode::kInvalidArgument, ErrorCode::kInvalidModel, ErrorCode::kUnsupported,
        ErrorCode::kFile, ErrorCode::kOutOfMemory, ErrorCode::kCancelled}) {
    Check(static_cast<int>(code) == number++);
    Check(Fails(code, [&] { throw lw::Error(code, "message"); }) == "message");
  }
  Check(lw::Printable("a\x01z") == "a\\x01z");
  Check(lw::Quoted("name") == "'name'");
}

template <typename T>
void UseElementType(ElementType type, int32_t code, std::string_view name, lw::TypeSet family) {
  Check(lw::ElementTypeOf<T>() == type && lw::ElementTypeOf<const T>() == type);
  Check(static_cast<int32_t>(type) == code && static_cast<size_t>(code) < lw::kElementTypeLimit);
  Check(lw::ElementSize(type) == sizeof(T) && lw::ToString(type) == name);
  Check(family.contains(type) && lw::kAllTypes.contains(type));
}

void UseElementTypes() {
  using enum ElementType;
  UseElementType<float>(kFloat32, 1, "float32", lw::kFloatTypes);
  UseElementType<uint8_t>(kUint8, 2, "uint8", lw::kUnsignedTypes);
  UseElementType<int8_t>(kInt8, 3, "int8", lw::kSignedTypes);
  UseElementType<uint16_t>(kUint16, 4, "uint16", lw::kUnsignedTypes);
  UseElementType<int16_t>(kInt16, 5, "int16", lw::kSignedTypes);
  UseElementType<int32_t>(kInt32, 6, "int32", lw::kIntegerTypes);
  UseElementType<int64_t>(kInt64, 7, "int64", lw::kNumericTypes);
  UseElementType<bool>(kBool, 9, "bool", lw::kAllTypes - lw::kNumericTypes);
  UseElementType<lw::Float16>(kFloat16, 10, "float16", lw::kFloatTypes);
  UseElementType<double>(kFloat64, 11, "float64", lw::kFloatTypes);
  UseElementType<uint32_t>(kUint32, 12, "uint32", lw::kUnsignedTypes);
  UseElementType<uint64_t>(kUint64, 13, "uint64", lw::kUnsignedTypes);
  UseElementType<lw::BFloat16>(kBFloat16, 16, "bfloat16", lw::kFloatTypes);
  static_assert(static_cast<int32_t>(kUndefined) == 0 && lw::ElementSize(kUndefined) == 0);

  constexpr lw::TypeSet kOne{kFloat32};
  constexpr lw::TypeSet kThree = kOne | lw::TypeSet{kInt32, kFloat64};
  static_assert(lw::TypeSet().empty() && kThree.size() == 3 && !kThree.contains(kBool));
  static_assert(kOne.only() == kFloat32 && kThree.only() == kUndefined);
  static_assert((kThree & kOne) == kOne && (kThree - lw::kFloatTypes).only() == kInt32);
  Check(kThree.members() == std::vector{kFloat32, kFloat64, kInt32});
  Check(lw::ToString(kOne) == "float32" && lw::ToString(kThree) == "float32, float64 or int32");

  constexpr lw::TypeHistory::Revision kFirst{.since = 7, .types = kOne};
  constexpr lw::TypeHistory kHistory{kFirst, {13, kThree}};
  static_assert(kHistory.since() == 7 && kHistory.newest() == kThree);
  static_assert(kHistory.at(6).empty() && kHistory.at(12) == kOne && kHistory.at(13) == kThree);
  static_assert(lw::TypeHistory(kOne).at(1) == kOne);
}

void UseShapes() {
  static_assert(lw::kMaxRank >= 16);
  const Dims dims = {2, 3, 4};
  Shape shape{2, 3};
  Check(lw::ToString(shape) == "[2, 3]");
  shape.push_back(4);
  Check(shape == Shape(dims) && shape == Shape(std::span(dims)) && shape != Shape());
  Check(shape.rank() == 3 && shape.element_count() == 24 && shape.Product(1, 3) == 12);
  Check(shape[0] == 2 && shape.back() == 4);
  Check(Dims(shape.begin(), shape.end()) == dims && std::ranges::equal(shape.dims(), dims));
  Check(lw::ToString(dims) == "[2, 3, 4]" && lw::ToString(std::span(dims)) == "[2, 3, 4]");
  Check(Shape().rank() == 0 && Shape().element_count() == 1 && Shape{0, 5}.element_count() == 0);
  Throws<lw::Error>([] { Shape{-1}; });
  Throws<lw::Error>([] { Shape{INT64_MAX, 2}; });
  Throws<lw::Error>([] { Shape(Dims(lw::kMaxRank + 1, 1)); });
}

void UseTensors() {
  Check(!Tensor().defined() && Tensor().size() == 0);

  Tensor owned(kFloat, {2, 3});
  Check(owned.defined() && owned.writable() && owned.type() == kFloat);
  Check(owned.shape() == Shape{2, 3} && owned.rank() == 2);
  Check(owned.size() == 6 && owned.byte_size() == 24 && owned.data() == owned.mutable_data());
  Check(lw::ToString(owned) == "float32[2, 3]");
  std::ranges::fill(owned.mutable_values<float>(), 7.0f);
  const Tensor copy = owned, clone = owned.Clone(), flat = owned.Reshaped({6});
  Check(copy.data() == owned.data() && flat.data() == owned.data() && flat.shape() == Shape{6});
  Check(clone.data() != owned.data() && Holds<float>(clone, {2, 3}, {7, 7, 7, 7, 7, 7}));
  Throws<lw::Error>([&] { owned.values<int32_t>(); });
  Throws<lw::Error>([&] { owned.Reshaped({5}); });

  std::vector<float> memory = {1, 2, 3};
  const std::span<const float> read_only(memory);
  const Tensor copied = Tensor::From({3}, read_only);
  Check(copied.data() != memory.data() && Holds<float>(copied, {3}, {1, 2, 3}));
  Check(Tensor::Borrow({3}, std::span(memory)).mutable_data() == memory.data());
  Check(Tensor::Borrow(kFloat, {3}, memory.data(), 12).writable());
  Check(!Tensor::Borrow(kFloat, {3}, read_only.data(), 12).writable());
  Throws<lw::Error>([&] { Tensor::Borrow({3}, read_only).mutable_data(); });
  Throws<lw::Error>([&] { Tensor::Borrow({4}, read_only); });

  const auto owner = std::make_shared<float>(5.0f);
  Tensor kept = Tensor::Borrow(kFloat, {}, owner.get(), sizeof(float), owner);
  Check(owner.use_count() > 1 && Holds<float>(kept, {}, {5}));
  kept = Tensor();
  Check(owner.use_count() == 1);
}

void UseTensorFiles(const fs::path& folder) {
  std::string name = (fs::temp_directory_path() / "uses_cpp.XXXXXX").string();
  Check(mkdtemp(name.data()) != nullptr);
  const fs::path temporary = name;
  lw::SaveNpy(temporary / "a.npy", Floats({1, 2}, {1, 2}));
  Check(Holds<float>(lw::LoadNpy(temporary / "a.npy"), {1, 2}, {1, 2}));
  Fails(ErrorCode::kFile, [&] { lw::LoadNpy(temporary / "absent.npy"); });
  fs::remove_all(temporary);

  const Tensor x = lw::LoadTensorProto(folder / "test_data_set_0/input_0.pb", &name);
  Check(name == "x" && x.type() == kFloat && x.shape().back() == 16);
}

void UseIsas() {
  using enum lw::Isa;
  const std::pair<lw::Isa, std::string> names[] = {{kBaseline, "baseline"}, {kSse4, "sse4"},
                                                   {kAvx2, "avx2"},         {kAvx512, "avx512"},
                                                   {kNeon, "neon"},         {kSve, "sve"}};
  for (const auto& [isa, name] : names) Check(lw::ToString(isa) == name);

  const std::vector<lw::Isa> compiled = lw::CompiledIsas(), available = lw::AvailableIsas();
  Check(std::ranges::count(available, lw::DefaultIsa()) == 1);
  for (const lw::Isa isa : available) {
    Check(std::ranges::count(compiled, isa) == 1 && lw::ParseIsa(lw::ToString(isa)) == isa);
    const lw::Context context({.isa = isa});
    Check(context.isa() == isa);
    Check(Holds<float>(lw::Call(context, "Sqrt", {Floats({2}, {4, 9})}), {2}, {2, 3}));
  }
  Check(Has(Throws<lw::Error>([] { lw::ParseIsa("made-up"); }), lw::ToString(available[0])));
  Check(!lw::CpuName().empty());
}

class CountingExecutor : public lw::Executor {
 public:
  size_t concurrency() const override { return 3; }
  void ParallelFor(size_t count, const std::function<void(size_t)>& task) override {
    ++calls;
    for (size_t i = count; i-- > 0;) task(i);
  }

  std::atomic<int> calls = 0;
};

void UseOptions() {
  const lw::Options defaults;
  Check(!defaults.isa && defaults.threads == 0 && !defaults.executor && !defaults.flush_to_zero);
  Check(defaults.cache_bytes > 0 && defaults.optimize && defaults.memory_limit == 0);
  Check(lw::Context().isa() == lw::DefaultIsa());
  Check(lw::DefaultThreadCount() >= 1 && lw::Context().threads() == lw::DefaultThreadCount());
  Check(lw::Context({.threads = 2}).threads() == 2);
  static_assert(lw::kMaxThreads >= 1024);
  Throws<lw::Error>([] { lw::Context({.threads = lw::kMaxThreads + 1}); });

  // Every field, in the order that designated initializers need.
  const auto executor = std::make_shared<CountingExecutor>();
  const lw::Context hosted({.isa = lw::DefaultIsa(),
                            .threads = 1,
                            .executor = executor,
                            .flush_to_zero = true,
                            .cache_bytes = 0,
                            .optimize = false,
                            .memory_limit = size_t{1} << 30});
  Tensor large(kFloat, {1 << 22});
  std::ranges::fill(large.mutable_values<float>(), 4.0f);
  const Tensor roots = lw::Call(hosted, "Sqrt", {large});
  Check(hosted.threads() == 3 && executor->calls > 0);
  Check(std::ranges::count(roots.values<float>(), 2.0f) == 1 << 22);

  const Tensor tiny = Floats({}, {0x1p-140f}), huge = Floats({}, {0x1p100f});
  Check(Holds<float>(lw::Call(hosted, "Mul", {tiny, huge}), {}, {0}));
  Check(Holds<float>(lw::Call(lw::Context(), "Mul", {tiny, huge}), {}, {0x1p-40f}));
  Fails(ErrorCode::kOutOfMemory,
        [&] { lw::Call(lw::Context({.memory_limit = 1 << 20}), "Sqrt", {large}); });
}

void UseOperators() {
  const lw::Context context;
  const Tensor a = Floats({2, 2}, {1, 2, 3, 4}), b = Floats({2}, {10, 20});
  const lw::Operator add(context, "Add", {kFloat, kFloat});
  Check(add.output_types() == std::vector{kFloat});
  Tensor sum = add(a, b);
  const void* memory = sum.data();
  add.RunInto(sum, sum, b);
  Check(sum.data() == memory && Holds<float>(sum, {2, 2}, {21, 42, 23, 44}));
  Check(lw::Call(context, "Identity", {a}).data() != a.data());

  // Two outputs, under an older opset.
  const lw::Operator split(context, "Split", {kFloat}, {{"split", Dims{1, 1}}}, 2, 11);
  Tensor rows[2];
  split.Run(std::array{&a}, rows);
  Check(Holds<float>(rows[0], {1, 2}, {1, 2}) && Holds<float>(rows[1], {1, 2}, {3, 4}));

  // An omitted input.
  const lw::Operator clip(context, "Clip", {kFloat, ElementType::kUndefined, kFloat});
  const Tensor most = Floats({}, {2});
  Tensor clipped;
  clip.Run(std::array<const Tensor*, 3>{&a, nullptr, &most}, {&clipped, 1});
  Check(Holds<float>(clipped, {2, 2}, {1, 2, 2, 2}) && clip(a, Tensor(), most).size() == 4);

  Check(Has(Fails(ErrorCode::kUnsupported, [&] { lw::Call(context, "MadeUp", {a}); }), "MadeUp"));
  Check(Has(Fails(ErrorCode::kInvalidArgument, [&] { add(a, Floats({3}, {1, 2, 3})); }), "Add"));
  Tensor misshapen(kFloat, {4});
  Fails(ErrorCode::kInvalidArgument, [&] { add.RunInto(misshapen, a, b); });
  context.trim();
}

void UseAttributes() {
  const lw::Context context;
  const auto constant = [&](const std::string& name, const lw::Attribute& value) {
    return lw::Call(context, "Constant", {}, lw::Attributes{{name, value}});
  };
  Check(Holds<int64_t>(constant("value_int", 3), {}, {3}));
  Check(Holds<float>(constant("value_float", 0.5f), {}, {0.5}));
  Check(Holds<int64_t>(constant("value_ints", Dims{1, 2}), {2}, {1, 2}));
  Check(Holds<float>(constant("value_floats", std::vector<float>{1, 2}), {2}, {1, 2}));
  Check(Holds<float>(constant("value", Floats({1}, {4})), {1}, {4}));
  const Tensor one = Floats({1}, {1});
  const Tensor gelu = lw::Call(context, "Gelu", {one}, {{"approximate", "tanh"}});
  Check(std::abs(gelu.values<float>()[0] - 0.841192f) < 1e-6f);

  Check(std::holds_alternative<Names>(lw::Attribute(Names{"a"})));
  Check(!std::get<std::shared_ptr<const lw::Graph>>(
      lw::Attribute(std::shared_ptr<const lw::Graph>())));
  const lw::Attribute unsupported = lw::UnsupportedAttribute{.description = "why"};
  Check(std::get<lw::UnsupportedAttribute>(unsupported).description == "why");

  Check(lw::Call(context, "Cast", {one}, {{"to", 10}}).values<lw::Float16>()[0].bits == 0x3c00);
  Check(lw::Call(context, "Cast", {one}, {{"to", 16}}).values<lw::BFloat16>()[0].bits == 0x3f80);
}

void UseElementwiseHelpers() {
  const Tensor x = Floats({2, 1}, {1, 4}), y = Floats({3}, {1, 2, 5});
  for (const lw::BroadcastInfo& info : {lw::CheckBinaryBroadcast("Op", "FLOAT", 1, x, y),
                                        lw::CheckBinaryBroadcastInOut("Op", "FLOAT", 1, x, y)}) {
    Check(info.shape == Dims{2, 3} && info.shape_x == Dims{2, 1} && info.shape_y == Dims{1, 3});
    Check(info.strides_x == Dims{1, 0} && info.strides_y == Dims{0, 1});
    Check(info.element_count == 6 && info.nx == 2 && info.ny == 3);
  }

  Tensor sums(kFloat, {2, 3}), less(ElementType::kBool, {2, 3});
  lw::CheckPreallocatedOutput("Op", "FLOAT", 1, {2, 3}, 24, sums);
  lw::BinaryElementwise<float, float>("Op", "FLOAT", 1, x, y, sums, std::plus<>());
  lw::BinaryElementwiseInOut<float, bool>("Op", "FLOAT", 1, "BOOL", 9, x, y, less, std::less<>());
  for (const Tensor& result :
       {sums, lw::BinaryElementwiseAlloc<float, float>("Op", "FLOAT", 1, x, y, std::plus<>())}) {
    Check(Holds<float>(result, {2, 3}, {2, 3, 6, 5, 6, 9}));
  }
  for (const Tensor& result : {less, lw::BinaryElementwiseAllocInOut<float, bool>(
                                         "Op", "FLOAT", 1, "BOOL", 9, x, y, std::less<>())}) {
    Check(Holds<bool>(result, {2, 3}, {false, true, true, false, false, true}));
  }
  lw::BinaryElementwise<float, float>("Op", "FLOAT", 1, sums, y, sums, std::minus<>());
  Check(Holds<float>(sums, {2, 3}, {1, 1, 1, 4, 4, 4}));

  using Invalid = std::invalid_argument;
  const std::string message =
      Throws<Invalid>([&] { lw::CheckBinaryBroadcast("Op", "FLOAT", 1, y, Floats({2}, {1, 2})); });
  Check(Has(message, "Op") && Has(message, "FLOAT") && Has(message, "[3]") && Has(message, "[2]"));
  Throws<Invalid>([&] { lw::CheckBinaryBroadcastInOut("Op", "INT32", 6, x, y); });
  Throws<Invalid>([&] { lw::CheckPreallocatedOutput("Op", "FLOAT", 1, {3, 2}, 24, sums); });
  Throws<Invalid>(
      [&] { lw::BinaryElementwise<float, float>("Op", "FLOAT", 1, y, y, sums, std::plus<>()); });
  Check(Holds<float>(sums, {2, 3}, {1, 1, 1, 4, 4, 4}));
}

struct HostFunction {
  std::string domain() const { return "local"; }
  std::string name() const { return "Combine"; }
  std::string overload() const { return "minus"; }
};

struct HostNode : HostFunction {
  std::string name() const { return "a label"; }
  std::string op_type() const { return "Combine"; }
};

void UseFunctionIds(const fs::path& cases) {
  static_assert(std::is_same_v<lw::FunctionSpecId, std::string>);
  static_assert(std::is_same_v<lw::FunctionImplId, std::string>);
  static_assert(lw::NormalizeDomain("ai.onnx").empty() && lw::NormalizeDomain("a.b") == "a.b");
  static_assert(lw::OverloadedMessage<HostNode> && !lw::OverloadedMessage<int>);
  static_assert(lw::NodeMessage<HostNode> && !lw::NodeMessage<HostFunction>);
  static_assert(lw::FunctionMessage<HostFunction> && !lw::FunctionMessage<HostNode>);
  Check(lw::GetFunctionImplId("ai.onnx", "Add", "") == "::Add");
  Check(lw::GetFunctionImplId("local", "Combine", "") == "local::Combine");
  Check(lw::GetFunctionImplId(HostFunction()) == "local::Combine::minus");
  Check(lw::GetCalleeId(HostNode()) == "local::Combine::minus");

  const fs::path folder = cases / "faults/function_overloads";
  const auto load = [&](const char* name) {
    return lw::LoadTensorProto(folder / "test_data_set_0" / name);
  };
  const std::vector<Tensor> results =
      lw::Session(folder / "model.onnx")
          .Run({{"a", load("input_0.pb")}, {"b", load("input_1.pb")}});
  Check(Close(results[0], load("output_0.pb")) && Close(results[1], load("output_1.pb")));
}

void UseDeclarations() {
  constexpr lw::Ports kPorts = lw::Input(1) | lw::Output(0);
  static_assert(kPorts.inputs == 2 && kPorts.outputs == 1);
  static_assert(kPorts.has_input(1) && !kPorts.has_input(0) && kPorts.has_output(0));
  static_assert(lw::InputsFrom(2).has_input(99) && !lw::InputsFrom(2).has_input(1));
  static_assert(lw::kAllInputs.has_input(0) && lw::kAllOutputs.has_output(99));

  using Kind = lw::TypeRelation::Kind;
  constexpr lw::TypeRelation kRelation{.kind = Kind::kTypeFromAttribute,
                                       .ports = lw::Output(0),
                                       .types = {kFloat},
                                       .attribute = "dtype",
                                       .first_version = 7,
                                       .last_version = 12};
  for (const Kind kind : {Kind::kSameElementType, kRelation.kind, Kind::kSameShape,
                          Kind::kBroadcastShape, Kind::kMatMulShape, Kind::kReducedShape}) {
    Check(!lw::ToString(lw::TypeRelation{kind, kPorts}).empty());
  }
  constexpr lw::TypeRelation kSame{lw::relations::kSameElementType,
                                   lw::kAllInputs | lw::kAllOutputs};
  Check(lw::ToString(kSame) == "same_element_type(inputs, outputs)");

  static_assert(lw::Arity{}.min == 1 && lw::Arity{}.max == 1 && lw::Arity{2}.max == 2);
  static constexpr lw::OperatorDeclaration kOps[] = {
      {.name = "Mine",
       .types = {{9, lw::kFloatTypes}},
       .relations = lw::relations::kElementwise,
       .inputs = {.min = 1, .max = lw::Arity::kVariadic},
       .outputs = {1}}};
  constexpr lw::OpsetDeclaration kMine{
      .name = "mine", .domain = "com.example", .version = 1, .ops = kOps};
  static_assert(kMine.Find("Mine")->since() == 9 && kMine.Find("MadeUp") == nullptr);
}

// What a set of relations makes of a node's output.
lw::ValueType Infer(std::span<const lw::TypeRelation> relations,
                    const std::vector<lw::ValueType>& inputs,
                    const lw::Attributes& attributes = {}) {
  const lw::OperatorDeclaration declaration{"Mine", lw::kAllTypes, relations, {inputs.size()}};
  lw::TypeSolver solver;
  std::vector<lw::ValueId> ids;
  for (const lw::ValueType& input : inputs) ids.push_back(solver.AddValue("input", input));
  const lw::ValueId output = solver.AddValue("output");
  solver.AddNode("node", declaration, kOpset, ids, {output}, attributes);
  solver.Solve();
  return solver[output];
}

void UseRelations() {
  namespace relations = lw::relations;
  const lw::ValueType column{.types = {kFloat}, .dims = Dims{2, 1}}, row{{kFloat}, Dims{1, 3}};
  const lw::ValueType mask{{ElementType::kBool}, Dims{3}}, open;
  const auto is = [](const lw::ValueType& value, ElementType type, const Dims& dims) {
    return value.types.only() == type && value.dims == dims;
  };
  Check(open.types == lw::kAllTypes && !open.dims);
  Check(is(Infer(relations::kBroadcastBinary, {column, row}), kFloat, {2, 3}));
  Check(is(Infer(relations::kElementwise, {column}), kFloat, {2, 1}));
  Check(is(Infer(relations::kMatMulBinary, {column, row}), kFloat, {2, 3}));
  Check(is(Infer(relations::kReduceAxis, {row}), kFloat, {1, 1}));
  Check(Infer(relations::kUnarySameElement, {row, open}).types.only() == kFloat);
  Check(is(Infer(relations::kComparison, {column, row}), ElementType::kBool, {2, 3}));
  Check(is(Infer(relations::kSelect, {mask, column, column}), kFloat, {2, 3}));
  Check(is(Infer(relations::kConvert, {row}, {{"to", 6}}), ElementType::kInt32, {1, 3}));
}

void UseTypeSolver() {
  lw::TypeSolver first;
  const lw::ValueId a = first.AddValue("a", {.dims = Dims{lw::kUnknownDim, 3}});
  const lw::ValueId b = first.AddValue("b"), c = first.AddValue("c");
  Check(a == 0 && b == 1 && c == 2);
  first.AddNode("negation", *lw::kOnnxV1Opset.Find("Neg"), kOpset, {a}, {b});
  first.AddNode("total", *lw::kOnnxV1Opset.Find("ReduceSum"), kOpset, {b, lw::kNoValue}, {c});
  first.Solve();
  Check(first[b].dims == Dims{lw::kUnknownDim, 3} && first[a].types.size() > 1);

  lw::TypeSolver second(std::move(first)), solver;
  solver = std::move(second);
  solver.Require(c, {ElementType::kInt32}, "it is declared");
  solver.Solve();
  Check(solver[a].types.only() == ElementType::kInt32);

  const std::string message = Throws<lw::Error>([&] {
    const lw::ValueId d = solver.AddValue("d", {{kFloat}});
    solver.AddNode("mixture", *lw::kOnnxV1Opset.Find("Add"), kOpset, {a, d},
                   {solver.AddValue("e")});
    solver.Solve();
  });
  Check(Has(message, "mixture") && Has(message, "int32") && Has(message, "float32"));
}

void UseOpsets() {
  const Names floor = {"Add",     "Sub",       "Mul",        "Div",       "Neg",
                       "Abs",     "Sqrt",      "Pow",        "Exp",       "Log",
                       "MatMul",  "ReduceSum", "ReduceMean", "ReduceMax", "ReduceMin",
                       "Reshape", "Transpose", "Concat",     "Slice",     "Split",
                       "Squeeze", "Unsqueeze", "Identity",   "Cast",      "Equal",
                       "Greater", "Less",      "Where",      "Constant",  "Gather"};
  Check(std::ranges::equal(lw::kPrimitiveOps, floor, {}, &lw::OperatorDeclaration::name));
  for (const char* name : {"Relu", "Sigmoid", "Tanh", "Softmax", "LeakyRelu", "Gelu", "Dot", "Gemm",
                           "Zeros", "Ones", "GlobalAveragePool"}) {
    Check(lw::kExtensionOpset.Find(name) != nullptr);
  }
  Check(lw::kStandardOpset.Find("Conv") != nullptr);

  static_assert(lw::kOnnxDomain == "ai.onnx" && lw::kExtensionDomain == "ai.onnx" &&
                lw::kStandardDomain == "ai.onnx");
  static_assert(lw::kOnnxVersion == 1 && lw::kExtensionVersion >= 2 && lw::kStandardVersion >= 3);
  const auto is = [](const lw::OpsetDeclaration& opset, std::string_view name, int64_t version,
                     std::span<const lw::OperatorDeclaration> ops) {
    return opset.name == name && opset.domain == "ai.onnx" && opset.version == version &&
           opset.ops.size() == ops.size();
  };
  const lw::CpuBackend backend;
  const std::span<const lw::OpsetDeclaration> others = backend.extension_opsets();
  Check(is(backend.atomic_opset(), "primitive", lw::kOnnxVersion, lw::kPrimitiveOps));
  Check(others.size() >= 2 && is(others[0], "extension", lw::kExtensionVersion, lw::kExtensionOps));
  Check(is(others[1], "standard", lw::kStandardVersion, lw::kStandardOps));

  using enum lw::OperatorClass;
  Check(backend.Classify("", "Add") == kPrimitive && lw::ToString(kPrimitive) == "primitive");
  Check(backend.Classify("ai.onnx", "Relu") == kExtension &&
        lw::ToString(kExtension) == "extension");
  Check(backend.Classify("", "MadeUp") == kUnsupported &&
        lw::ToString(kUnsupported) == "unsupported");

  const lw::OpsetDeclaration partial{"other", lw::kOnnxDomain, 1, lw::kPrimitiveOps.first(29)};
  Check(backend.MissingPrimitives(partial) == Names{"Gather"});
  Check(backend.MissingPrimitives(std::array{partial, lw::kOnnxV1Opset}).empty());
}

void UseInstallCheck(const fs::path& folder) {
  const lw::CpuBackend backend({.threads = 1});
  const lw::ModelReport fine = backend.Check(folder / "model.onnx");
  Check(fine.problems.empty() && fine.operators.size() == 3);
  const lw::ModelReport::Use& gemm = fine.operators[0];
  Check(gemm.domain.empty() && gemm.name == "Gemm" && gemm.node_count == 2);
  Check(gemm.operator_class == lw::OperatorClass::kExtension);

  const std::string model = Model(Graph(Node("com.example", "MadeUp", {"x"}, "y"), {"x"}, "y"));
  const lw::ModelReport lacking = backend.Check(lw::ModelBytes{model});
  Check(lacking.problems.size() == 1 && Has(lacking.problems[0], "MadeUp"));
  Check(lacking.operators[0].operator_class == lw::OperatorClass::kUnsupported);
  Check(Has(Fails(ErrorCode::kUnsupported, [&] { lw::Session(lw::ModelBytes{model}); }), "MadeUp"));
  Fails(ErrorCode::kInvalidModel, [&] { backend.Check(lw::ModelBytes{"\xff\xff"}); });
}

void UseBackendSubgraph() {
  static_assert(lw::kFrameworkDomain == "ai.bytesandbrains.framework");
  static_assert(lw::kBackendSubgraph == "BackendSubgraph");
  const std::string body = Graph(Node("", "Sub", {"a", "b"}, "c"), {"a", "b"}, "c");
  const lw::NamedTensors inputs = {{"a", Floats({2}, {5, 7})}, {"b", Floats({}, {1})}};
  const lw::NamedTensors outputs = lw::CpuBackend().invoke_backend_subgraph(body, kOpset, inputs);
  Check(Holds<float>(outputs.at("c"), {2}, {4, 6}));

  // The node's inputs pair off with the body's by name, whatever their order.
  const std::string carrier = Node(lw::kFrameworkDomain, lw::kBackendSubgraph, {"b", "a"}, "y",
                                   GraphAttribute("body", body));
  const std::string model = Model(Graph(carrier, {"a", "b"}, "y"));
  Check(Holds<float>(lw::Session(lw::ModelBytes{model}).Run(inputs)[0], {2}, {4, 6}));
}

void UseCustomOperators() {
  int prepared = 0;
  const lw::CustomOperator scale = {
      .domain = "com.example",
      .declaration = {.name = "Scale",
                      .types = lw::TypeSet{kFloat},
                      .relations = lw::relations::kElementwise},
      .prepare = [&](const lw::Attributes& attributes) -> lw::CustomKernel {
        ++prepared;
        const auto by = static_cast<float>(std::get<int64_t>(attributes.at("by")));
        return [by](std::span<const Tensor> inputs) {
          Check(!inputs[0].writable());
          if (inputs[0].size() == 0) throw std::runtime_error("nothing to scale");
          Tensor result = inputs[0].Clone();
          for (float& value : result.mutable_values<float>()) value *= by;
          return std::vector{result};
        };
      }};
  const std::string model =
      Model(Graph(Node("com.example", "Scale", {"x"}, "y", IntAttribute("by", 3)), {"x"}, "y"));
  const lw::Session session(lw::ModelBytes{model}, {}, {scale});
  Check(Holds<float>(session.Run({{"x", Floats({2}, {1, 2})}})[0], {2}, {3, 6}) && prepared == 1);
  const std::string message = Throws<lw::Error>([&] { session.Run({{"x", Floats({0}, {})}}); });
  Check(Has(message, "the_node") && Has(message, "nothing to scale"));
}

void UseSessions(const fs::path& folder) {
  const Tensor x = lw::LoadTensorProto(folder / "test_data_set_0/input_0.pb");
  const Tensor y = lw::LoadTensorProto(folder / "test_data_set_0/output_0.pb");
  const lw::Session session(folder / "model.onnx", {.threads = 2}, {});
  Check(session.isa() == lw::DefaultIsa() && session.threads() == 2);
  Check(session.inputs().size() == 1 && session.optional_inputs().empty());
  const lw::ValueInfo& input = session.inputs()[0];
  Check(input.name == "x" && input.type == kFloat && input.dims == Dims{lw::kUnknownDim, 16});
  Check(input.dim_names == Names{"batch", ""} && lw::kUnknownDim == -1);
  Check(lw::ToString(session.outputs()[0]) == "float32[batch, 4]");
  Check(session.external_files() == std::set<std::string>{"model.onnx.data"});

  const std::vector<Tensor> first = session.Run({{"x", x}});
  Check(Close(first[0], y) && session.Run({{"x", x}})[0].data() != first[0].data());
  Tensor outputs[1] = {Tensor(kFloat, y.shape())};
  const void* memory = outputs[0].data();
  session.Run(std::array{x}, outputs);
  Check(outputs[0].data() == memory && Close(outputs[0], y));
  outputs[0] = Tensor();
  session.Run(std::array{x}, outputs, lw::RunOptions());
  Check(Close(outputs[0], y));

  Check(Has(Fails(ErrorCode::kInvalidArgument, [&] { session.Run({{"x", y}}); }), "'x'"));
  Fails(ErrorCode::kInvalidArgument, [&] { session.Run({}); });
  Check(Has(Fails(ErrorCode::kFile, [&] { lw::Session(folder / "absent.onnx"); }), "absent.onnx"));
  Fails(ErrorCode::kOutOfMemory, [&] { lw::Session(folder / "model.onnx", {.memory_limit = 64}); });
  {
    const auto run = [copy = session, &x, &y] { Check(Close(copy.Run({{"x", x}})[0], y)); };
    const std::jthread one(run), another(run);
  }
  const size_t before = session.memory_bytes();
  session.trim();
  Check(session.memory_bytes() > 0 && session.memory_bytes() <= before);

  const std::string bytes = ReadFile(folder / "model.onnx");
  const std::string weights = ReadFile(folder / "model.onnx.data");
  for (const lw::ModelBytes& model :
       {lw::ModelBytes{.bytes = bytes, .folder = folder},
        lw::ModelBytes{.bytes = bytes, .files = {{"model.onnx.data", weights}}}}) {
    Check(Close(lw::Session(model, {.optimize = false}).Run({{"x", x}})[0], y));
  }
}

void UseRunOptions() {
  // `w` is an input with a default.
  const std::string model =
      Model(Graph(Node("", "Mul", {"x", "w"}, "y") + Initializer("w", 2), {"x", "w"}, "y"));
  const lw::Session session(lw::ModelBytes{model}, {.optimize = false});
  const Tensor x = Floats({1}, {3});
  Check(session.metadata().at("author") == "nobody");
  Check(session.optional_inputs()[0].name == "w" && !session.inputs()[0].dims);
  Check(Holds<float>(session.Run({{"x", x}, {"w", Floats({}, {5})}})[0], {1}, {15}));

  // The wording of steps may change, so only their fields are pinned.
  const std::vector<lw::StepInfo> steps = session.steps();
  const lw::StepInfo& step = steps.at(0);
  Check(step.graph == 0 && Has(step.operators, "Mul") && Has(step.nodes, "the_node"));
  Check(!step.inputs.empty() && !step.outputs.empty() && !step.once_per_shape);
  static_assert(std::is_same_v<decltype(step.method), std::string>);

  size_t reports = 0;
  const lw::RunOptions watched = {
      .deadline = lw::DeadlineAfter(3600),
      .is_cancelled = [] { return false; },
      .on_step =
          [&](const lw::RunOptions::StepReport& report) {
            ++reports;
            Check(report.step < steps.size() && report.start <= report.end);
            Check(report.outputs[0]->defined());
          }};
  Fails(ErrorCode::kCancelled, [&] { session.Run({{"x", x}}, {lw::DeadlineAfter(0)}); });
  Fails(ErrorCode::kCancelled,
        [&] { session.Run({{"x", x}}, {.is_cancelled = [] { return true; }}); });
  Check(Holds<float>(session.Run({{"x", x}}, watched)[0], {1}, {6}) && reports > 0);
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 2) {
    std::cerr << "usage: uses_cpp CASES\n";
    return 2;
  }
  const fs::path cases = argv[1];
  const fs::path mlp = cases / "models/mlp_dynamo";
  UseVersion();
  UseErrors();
  UseElementTypes();
  UseShapes();
  UseTensors();
  UseTensorFiles(mlp);
  UseIsas();
  UseOptions();
  UseOperators();
  UseAttributes();
  UseElementwiseHelpers();
  UseFunctionIds(cases);
  UseDeclarations();
  UseRelations();
  UseTypeSolver();
  UseOpsets();
  UseInstallCheck(mlp);
  UseBackendSubgraph();
  UseCustomOperators();
  UseSessions(mlp);
  UseRunOptions();
  std::cout << "ok\n";
  return 0;
} catch (const std::exception& error) {
  std::cerr << "unexpected exception: " << error.what() << '\n';
  return 1;
}
